#include "store/feed_table.h"

#include "store/grant_table.h"
#include "store/query.h"

static const struct row_column feed_entry_columns[] = {
    COLUMN(feed_entry, seq, COLUMN_COMPUTED),
    COLUMN(feed_entry, audience, COLUMN_NULLABLE),
    COLUMN(feed_entry, grant_id, COLUMN_NULLABLE),
    COLUMN(feed_entry, hop_id, COLUMN_NULLABLE),
    COLUMN(feed_entry, revoked_at, COLUMN_NULLABLE),
    COLUMN(feed_entry, expires_at, COLUMN_NULLABLE),
    {0},
};

remit_status feed_row_insert(struct sql *sql, const struct feed_entry *entry, remit_error *err)
{
    return query_append(sql, "feed", row_encode(feed_entry_columns, entry), err);
}

remit_status feed_last_seq(struct sql *sql, int64_t *seq, remit_error *err)
{
    return sql_number(sql, "SELECT " FEED_LAST_SEQ, json_array(), seq, err);
}

remit_status feed_rows_after(struct sql *sql, const char *audience, int64_t after, int64_t now,
                             int64_t limit, struct feed_entry_list *out, remit_error *err)
{
    TRY(sql_query(
        sql,
        "SELECT * FROM feed WHERE audience = $1 AND seq > $2 AND expires_at > $3"
        " ORDER BY seq LIMIT $4",
        json_pack("[s,I,I,I]", audience, (json_int_t)after, (json_int_t)now, (json_int_t)limit),
        &out->rows, err));
    return ROWS_DECODE(feed_entry_columns, out, err);
}

remit_status feed_row_find(struct sql *sql, const char *grant_id, const char *hop_id,
                           struct feed_entry *out, remit_error *err)
{
    TRY(sql_find(sql, "SELECT * FROM feed WHERE grant_id = $1 AND hop_id = $2",
                 json_pack("[s,s]", grant_id, hop_id), &out->storage, err));
    return ROW_DECODE(feed_entry_columns, out, err);
}

remit_status feed_hops_of_line(struct sql *sql, const char *line, struct feed_entry_list *out,
                               remit_error *err)
{
    TRY(sql_query(sql,
                  "SELECT * FROM feed WHERE hop_id <> '' AND grant_id IN"
                  " (SELECT id FROM grants WHERE " LINE_OF_ID " = $1)",
                  json_pack("[s]", line), &out->rows, err));
    return ROWS_DECODE(feed_entry_columns, out, err);
}

remit_status feed_row_extend(struct sql *sql, int64_t seq, int64_t expires_at, remit_error *err)
{
    return sql_query(sql,
                     "UPDATE feed SET seq = " FEED_LAST_SEQ " + 1, expires_at = $2"
                     " WHERE seq = $1 AND expires_at < $2",
                     json_pack("[I,I]", (json_int_t)seq, (json_int_t)expires_at), NULL, err);
}
