#include "store/grant_table.h"

#include "store/closure_table.h"
#include "store/grant_search.h"

#define REVOKED_AT "(SELECT revoked_at FROM feed WHERE grant_id = g.id AND hop_id = '')"
#define GRANTS                                                                                     \
    "SELECT g.*, (SELECT name FROM clients WHERE id = g.client_id) AS client, " REVOKED_AT         \
    " AS revoked_at FROM grants g WHERE "

#define IN_LINE_OF_G "SELECT 1 FROM grants o WHERE substr(o.id, 17) = substr(g.id, 17)"

enum {
    FEW_ROWS = 4096
};

static const struct row_column grant_columns[] = {
    COLUMN(grant, seq, COLUMN_COMPUTED),
    COLUMN(grant, id, 0),
    COLUMN(grant, client_id, 0),
    COLUMN(grant, client, COLUMN_NULLABLE | COLUMN_COMPUTED),
    COLUMN(grant, user_name, COLUMN_NULLABLE),
    COLUMN(grant, task, COLUMN_NULLABLE),
    COLUMN(grant, audience, COLUMN_NULLABLE),
    COLUMN(grant, request, 0),
    COLUMN(grant, request_reason, COLUMN_NULLABLE),
    COLUMN(grant, refusal, COLUMN_NULLABLE),
    COLUMN(grant, proof, COLUMN_NULLABLE),
    COLUMN(grant, approved_by, COLUMN_NULLABLE),
    COLUMN(grant, renews, COLUMN_NULLABLE),
    COLUMN(grant, policy_version, COLUMN_NULLABLE),
    COLUMN(grant, created_at, 0),
    COLUMN(grant, expires_at, COLUMN_NULLABLE),
    COLUMN(grant, revoked_at, COLUMN_NULLABLE | COLUMN_COMPUTED),
    COLUMN(grant, audience_generation, COLUMN_NULLABLE),
    COLUMN(grant, seal_generation, COLUMN_NULLABLE),
    COLUMN(grant, idempotency_hash, COLUMN_NULLABLE),
    COLUMN(grant, body_hash, COLUMN_NULLABLE),
    {0},
};

remit_status grant_row_insert(struct sql *sql, const struct grant *grant, remit_error *err)
{
    return query_append(sql, "grants", row_encode(grant_columns, grant), err);
}

remit_status grant_row_by_idempotency(struct sql *sql, const char *client_id, const char *hash,
                                      struct grant *out, remit_error *err)
{
    TRY(sql_find(sql, GRANTS "client_id = $1 AND idempotency_hash = $2",
                 json_pack("[s,s]", client_id, hash), &out->storage, err));
    return ROW_DECODE(grant_columns, out, err);
}

remit_status grant_row_by_id(struct sql *sql, const char *id, struct grant *out, remit_error *err)
{
    TRY(sql_find(sql, GRANTS "id = $1", json_pack("[s]", id), &out->storage, err));
    return ROW_DECODE(grant_columns, out, err);
}

/*
 * Reading from the newest row soon fills a page if many rows are from `time` on, and reads the
 * whole table if few are. Those are taken from the column's index instead, which changes no result.
 */
static remit_status add_index_hint(struct sql *sql, struct query *query, const char *column,
                                   int64_t time, remit_error *err)
{
    if (time == 0)
        return REMIT_OK;
    SCOPED(query) probe = query_start("SELECT count(*) FROM (SELECT 1 FROM grants WHERE ");
    int64_t count = 0;
    buffer_add_string(&probe.text, column);
    query_add_number(&probe, " >= ?", time);
    query_add_number(&probe, " LIMIT ?) some_rows", FEW_ROWS);
    TRY(buffer_check(&probe.text, err));
    TRY(sql_number(sql, probe.text.data, json_incref(probe.params), &count, err));
    if (count < FEW_ROWS) {
        buffer_printf(&query->text, " AND seq IN (SELECT seq FROM grants WHERE %s", column);
        query_add_number(query, " >= ?)", time);
    }
    return REMIT_OK;
}

/* Narrowest first. A concatenation keeps the planner off the index of each later one. */
static void add_owners(struct query *query, const struct grant_filter *filter)
{
    const char *const labels[][2] = {{LINE_OF_ID, filter->line},
                                     {"task", filter->task},
                                     {"user_name", filter->user},
                                     {"client_id", filter->client_id}};
    const char *suffix = "";
    for (size_t i = 0; i < COUNT(labels); i++) {
        if (labels[i][1] == NULL)
            continue;
        buffer_printf(&query->text, " AND %s%s", labels[i][0], suffix);
        query_add_text(query, " = ?", labels[i][1]);
        suffix = " || ''";
    }
}

remit_status grant_spans(struct sql *sql, const struct grant_filter *filter,
                         struct audience_span_list *out, remit_error *err)
{
    static const struct row_column columns[] = {COLUMN(audience_span, audience, 0),
                                                COLUMN(audience_span, created_at, 0),
                                                COLUMN(audience_span, expires_at, 0),
                                                {0}};
    SCOPED(query)
    query =
        query_start("SELECT audience, min(created_at) AS created_at, max(expires_at) AS expires_at"
                    " FROM grants WHERE refusal IS NULL");
    query_add_text(&query, " AND id = ?", filter->id);
    add_owners(&query, filter);
    buffer_add_string(&query.text, " GROUP BY audience");
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(columns, out, err);
}

remit_status grant_rows(struct sql *sql, const struct grant_filter *filter, struct grant_list *out,
                        remit_error *err)
{
    static const char *const statuses[] = {
        [GRANTS_ISSUED] = "refusal IS NULL",
        [GRANTS_ACTIVE] = "expires_at > ? AND " REVOKED_AT " IS NULL",
        [GRANTS_EXPIRED] = "expires_at <= ? AND " REVOKED_AT " IS NULL",
        [GRANTS_REVOKED] = "id IN (SELECT grant_id FROM feed WHERE hop_id = '')",
        [GRANTS_REFUSED] = "refusal IS NOT NULL",
        [GRANTS_ALL] = "TRUE"};
    SCOPED(query) query = query_start(GRANTS);
    if (strchr(statuses[filter->status], '?') != NULL)
        query_add(&query, statuses[filter->status], json_integer(filter->now));
    else
        buffer_add_string(&query.text, statuses[filter->status]);
    query_add_text(&query, " AND id = ?", filter->id);
    add_owners(&query, filter);
    query_add_text(&query, " AND audience = ?", filter->audience);
    if (filter->text != NULL)
        grant_search_add(&query, filter->text, filter->now);
    query_add_number(&query, " AND created_at >= ?", filter->since);
    query_add_number(&query, " AND created_at <= ?", filter->until);
    query_add_number(&query, " AND expires_at > ? AND coalesce(" REVOKED_AT ", expires_at) >= ?",
                     filter->alive_since);
    query_add_number(&query, " AND EXISTS (" IN_LINE_OF_G " AND o.audience_generation = ?)",
                     filter->audience_generation);
    query_add_number(&query, " AND EXISTS (" IN_LINE_OF_G " AND o.seal_generation = ?)",
                     filter->seal_generation);
    if (filter->folds_lines)
        query_add(&query,
                  " AND NOT EXISTS (" IN_LINE_OF_G " AND o.seq > g.seq"
                  " AND (g.expires_at <= ? OR o.request = g.request OR " REVOKED_AT
                  " IS NOT NULL))",
                  json_integer(filter->now));
    TRY(add_index_hint(sql, &query, "created_at", filter->since, err));
    if (filter->line == NULL)
        TRY(add_index_hint(sql, &query, "expires_at",
                           filter->status == GRANTS_ACTIVE ? filter->now : filter->alive_since,
                           err));
    query_add_number(&query, " AND seq < ?", filter->before_seq);
    query_add(&query, " ORDER BY seq DESC LIMIT ?", json_integer(filter->limit));
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(grant_columns, out, err);
}

remit_status line_read_expiry(struct sql *sql, const char *line, int64_t *latest, remit_error *err)
{
    return sql_number(sql, "SELECT max(expires_at) FROM grants WHERE " LINE_OF_ID " = $1",
                      json_pack("[s]", line), latest, err);
}

remit_status line_read_state(struct sql *sql, const char *line, struct line_state *out,
                             remit_error *err)
{
    static const struct row_column columns[] = {COLUMN(line_state, grants, 0),

                                                COLUMN(line_state, has_first, 0),
                                                COLUMN(line_state, revocations, 0),
                                                {0}};
    json_auto_t *row = NULL;
    TRY(sql_find(sql,
                 "SELECT count(*) AS grants,"
                 " count(*) - count(renews) AS has_first,"
                 " count(CASE WHEN " IS_CLOSED " OR " REVOKED_AT " IS NOT NULL"
                 " OR EXISTS (SELECT 1 FROM ring_keys k WHERE k.is_revoked = 1"
                 " AND ((k.ring = '' AND k.generation = g.seal_generation)"
                 " OR (k.ring = g.audience AND k.generation = g.audience_generation)))"
                 " THEN 1 END) AS revocations FROM grants g WHERE " LINE_OF_ID " = $1",
                 json_pack("[s]", line), &row, err));
    return row_decode(columns, row, out, err);
}

remit_status lines_count_open(struct sql *sql, const struct grant_filter *filter,
                              struct open_lines *out, remit_error *err)
{
    static const struct row_column columns[] = {
        COLUMN(open_lines, count, 0), COLUMN(open_lines, examined, 0), {0}};
    SCOPED(query) query = query_start("SELECT count(*) AS examined,");
    json_auto_t *rows = NULL;
    /* A line counts once, by the newest grant that could be renewed. */
    query_add(&query,
              " count(CASE WHEN expires_at > ? AND " REVOKED_AT " IS NULL AND NOT " IS_CLOSED
              " AND NOT EXISTS (" IN_LINE_OF_G " AND o.seq > g.seq AND o.expires_at > ?)"
              " THEN 1 END) AS count FROM (SELECT * FROM grants WHERE TRUE",
              json_integer(filter->alive_since));
    add_owners(&query, filter);
    query_add(&query, " ORDER BY seq DESC LIMIT ?) g", json_integer(filter->limit));
    TRY(query_run(sql, &query, &rows, err));
    return row_decode(columns, json_array_get(rows, 0), out, err);
}
