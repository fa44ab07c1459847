#include "store/key_table.h"

#include "store/feed_table.h"
#include "store/host_table.h"
#include "store/query.h"

#define CURRENT(ring)                                                                              \
    "(SELECT max(generation) FROM ring_keys WHERE ring = " ring                                    \
    " AND is_active = 1 AND is_revoked = 0)"
#define AUDIENCE_CURRENT CURRENT("$1")
#define SEAL_CURRENT CURRENT("''")

static const struct row_column ring_key_columns[] = {
    COLUMN(ring_key, ring, 0),
    COLUMN(ring_key, generation, 0),
    COLUMN(ring_key, current, 0),
    COLUMN(ring_key, needed_until, 0),
    {0},
};

static const struct row_column stored_key_columns[] = {
    COLUMN(stored_key, ring, 0),
    COLUMN(stored_key, generation, 0),
    COLUMN(stored_key, is_live, 0),
    COLUMN(stored_key, is_overkept, 0),
    {0},
};

remit_status ring_ensure(struct sql *sql, const char *ring, remit_error *err)
{
    return sql_query(sql,
                     "INSERT INTO ring_keys (ring, generation, is_active)"
                     " SELECT $1, coalesce((SELECT max(fresh_number) FROM service), 1), 1"
                     " WHERE NOT EXISTS (SELECT 1 FROM ring_keys WHERE ring = $1)",
                     json_pack("[s]", ring), NULL, err);
}

remit_status ring_generations(struct sql *sql, const char *audience, struct generations *out,
                              remit_error *err)
{
    static const char statement[] =
        "SELECT " AUDIENCE_CURRENT " AS audience_generation, " SEAL_CURRENT " AS seal_generation"
        " WHERE EXISTS (SELECT 1 FROM ring_keys WHERE ring = $1)";
    static const struct row_column columns[] = {
        COLUMN(generations, audience_generation, 0), COLUMN(generations, seal_generation, 0), {0}};
    json_auto_t *row = NULL;
    TRY(sql_find(sql, statement, json_pack("[s]", audience), &row, err));
    if (row == NULL)
        return FAIL(err, REMIT_NOT_FOUND, "there is no audience \"%.100s\"", audience);
    return row_decode(columns, row, out, err);
}

remit_status key_rows(struct sql *sql, const char *ring, int64_t now, struct ring_key_list *out,
                      remit_error *err)
{
    SCOPED(query)
    query = query_start(
        "SELECT k.*, " CURRENT("k.ring") " AS current FROM ring_keys k WHERE is_revoked = 0");
    query_add(&query, " AND (needed_until > ? OR generation >= " CURRENT("k.ring") ")",
              json_integer(now));
    query_add_text(&query, " AND ring = ?", ring);
    buffer_add_string(&query.text, " ORDER BY ring, generation");
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(ring_key_columns, out, err);
}

remit_status key_row_add(struct sql *sql, const char *ring, bool is_active, int64_t now,
                         remit_error *err)
{
    return sql_query(sql,
                     "INSERT INTO ring_keys (ring, generation, is_active, created_at, feed_seq)"
                     " SELECT $1, max(generation) + 1, $2, $3, " FEED_LAST_SEQ
                     " FROM ring_keys WHERE ring = $1",
                     json_pack("[s,i,I]", ring, (int)is_active, (json_int_t)now), NULL, err);
}

remit_status key_row_revoke(struct sql *sql, const char *ring, int64_t generation, remit_error *err)
{
    return sql_query(sql, "UPDATE ring_keys SET is_revoked = 1 WHERE ring = $1 AND generation = $2",
                     json_pack("[s,I]", ring, (json_int_t)generation), NULL, err);
}

remit_status key_rows_all(struct sql *sql, int64_t now, struct stored_key_list *out,
                          remit_error *err)
{
    TRY(sql_query(sql,
                  "SELECT ring, generation, CASE WHEN is_revoked = 0 THEN 1 ELSE 0 END AS is_live,"
                  " CASE WHEN needed_until > $1 AND NOT EXISTS (SELECT 1 FROM grants g"
                  " WHERE g.expires_at = k.needed_until"
                  " AND ((k.ring = '' AND g.seal_generation = k.generation)"
                  " OR (k.ring = g.audience AND g.audience_generation = k.generation)))"
                  " THEN 1 ELSE 0 END AS is_overkept FROM ring_keys k ORDER BY ring, generation",
                  json_pack("[I]", (json_int_t)now), &out->rows, err));
    return ROWS_DECODE(stored_key_columns, out, err);
}

remit_status key_rows_extend(struct sql *sql, const struct grant *grant, remit_error *err)
{
    return sql_query(sql,
                     "UPDATE ring_keys SET needed_until = $4 WHERE needed_until < $4"
                     " AND ((ring = $1 AND generation = $2) OR (ring = '' AND generation = $3))",
                     json_pack("[s,I,I,I]", grant->audience, (json_int_t)grant->audience_generation,
                               (json_int_t)grant->seal_generation, (json_int_t)grant->expires_at),
                     NULL, err);
}

remit_status pending_rings(struct sql *sql, struct pending_ring_list *out, remit_error *err)
{
    static const struct row_column columns[] = {COLUMN(pending_ring, ring, 0), {0}};
    TRY(sql_query(sql, "SELECT DISTINCT ring FROM ring_keys WHERE is_active = 0", json_array(),
                  &out->rows, err));
    return ROWS_DECODE(columns, out, err);
}

remit_status key_rows_activate(struct sql *sql, const char *ring, int64_t overdue, remit_error *err)
{
    return sql_query(sql,
                     "UPDATE ring_keys SET is_active = 1 WHERE is_active = 0 AND ring = $2"
                     " AND (created_at < $1 OR NOT EXISTS"
                     " (SELECT 1 FROM hosts h WHERE ring IN ('', h.audience)"
                     " AND h.feed_seq < ring_keys.feed_seq AND h.retired_at IS NULL"
                     " AND " HOST_CLIENT_ID " NOT IN"
                     " (SELECT id FROM clients WHERE removed_at IS NOT NULL)))",
                     json_pack("[I,s]", (json_int_t)overdue, ring), NULL, err);
}
