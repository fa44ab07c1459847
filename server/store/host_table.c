#include "store/host_table.h"

#include "store/query.h"

static const struct row_column host_columns[] = {
    COLUMN(host, id, COLUMN_NULLABLE),
    COLUMN(host, name, 0),
    COLUMN(host, audience, 0),
    COLUMN(host, feed_seq, 0),
    COLUMN(host, seen_at, 0),
    COLUMN(host, complete_until, 0),
    COLUMN(host, retired_at, COLUMN_NULLABLE),
    {0},
};

static const struct row_column host_status_columns[] = {
    COLUMN(host_status, name, 0),
    COLUMN(host_status, audience, 0),
    COLUMN(host_status, feed_seq, 0),
    COLUMN(host_status, seen_at, 0),
    COLUMN(host_status, complete_until, 0),
    COLUMN(host_status, removed_at, COLUMN_NULLABLE),
    {0},
};

static const struct row_column missing_host_columns[] = {
    COLUMN(missing_host, name, 0),
    {0},
};

remit_status host_row_save(struct sql *sql, const struct host *host, remit_error *err)
{
    return sql_query(sql,
                     "INSERT INTO hosts (id, name, audience, feed_seq, seen_at, complete_until)"
                     " VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (id) DO UPDATE "
                     "SET name = $2, seen_at = $5, retired_at = NULL,"
                     " feed_seq = CASE WHEN $4 > hosts.feed_seq THEN $4 ELSE hosts.feed_seq END,"
                     " complete_until = CASE WHEN $6 > hosts.complete_until THEN $6 ELSE "
                     "hosts.complete_until END",
                     json_pack("[s,s,s,I,I,I]", host->id, host->name, host->audience,
                               (json_int_t)host->feed_seq, (json_int_t)host->seen_at,
                               (json_int_t)host->complete_until),
                     NULL, err);
}

remit_status host_row_rename_local(struct sql *sql, const char *id, remit_error *err)
{
    return sql_query(sql, "UPDATE hosts SET id = $1 WHERE id = ''", json_pack("[s]", id), NULL,
                     err);
}

remit_status host_row_retire(struct sql *sql, const char *name, int64_t now, bool *found,
                             remit_error *err)
{
    json_auto_t *row = NULL;
    TRY(sql_find(sql,
                 "UPDATE hosts SET retired_at = coalesce(retired_at, $2) WHERE name = $1"
                 " AND id NOT IN (SELECT id FROM clients) RETURNING name",
                 json_pack("[s,I]", name, (json_int_t)now), &row, err));
    *found = row != NULL;
    return REMIT_OK;
}

/* A verifier that has never reported is listed too, since it may have receipts all the same. */
remit_status host_rows(struct sql *sql, const char *audience, struct host_status_list *out,
                       remit_error *err)
{
    SCOPED(query)
    query =
        query_start("SELECT * FROM (SELECT h.name, h.audience, feed_seq, seen_at, complete_until, "
                    "coalesce(removed_at, retired_at) AS removed_at"
                    " FROM hosts h LEFT JOIN clients c ON c.id = " HOST_CLIENT_ID
                    " UNION ALL SELECT name, audience, 0, 0, 0, removed_at FROM clients"
                    " WHERE role = 'verifier' AND id NOT IN"
                    " (SELECT " HOST_CLIENT_ID " FROM hosts h)) AS every_host");
    query_add_text(&query, " WHERE audience = ?", audience);
    buffer_add_string(&query.text, " ORDER BY name");
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(host_status_columns, out, err);
}

remit_status host_rows_stored(struct sql *sql, struct host_list *out, remit_error *err)
{
    TRY(sql_query(sql, "SELECT * FROM hosts ORDER BY name", json_array(), &out->rows, err));
    return ROWS_DECODE(host_columns, out, err);
}

remit_status host_rows_missing(struct sql *sql, struct missing_host_list *out, remit_error *err)
{
    TRY(sql_query(sql,
                  "SELECT coalesce(c.name, m.id) AS name FROM"
                  " (SELECT substr(name, length($1) + 1) AS id FROM log_marks"
                  " WHERE name LIKE $1 || '%') AS m LEFT JOIN clients c ON c.id = m.id"
                  " WHERE NOT EXISTS (SELECT 1 FROM hosts h WHERE h.id = m.id) ORDER BY 1",
                  json_pack("[s]", HOST_MARK), &out->rows, err));
    return ROWS_DECODE(missing_host_columns, out, err);
}
