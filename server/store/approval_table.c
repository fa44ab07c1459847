#include "store/approval_table.h"

#include "store/query.h"

#define APPROVALS                                                                                  \
    "SELECT a.*, (SELECT name FROM clients WHERE id = a.client_id) AS client FROM approvals a "    \
    "WHERE "

static const struct row_column approval_columns[] = {
    COLUMN(approval, seq, COLUMN_COMPUTED),
    COLUMN(approval, id, 0),
    COLUMN(approval, client_id, 0),
    COLUMN(approval, client, COLUMN_NULLABLE | COLUMN_COMPUTED),
    COLUMN(approval, user_name, 0),
    COLUMN(approval, task, 0),
    COLUMN(approval, request, 0),
    COLUMN(approval, request_reason, COLUMN_NULLABLE),
    COLUMN(approval, grounds, 0),
    COLUMN(approval, proof, COLUMN_NULLABLE),
    COLUMN(approval, renews, COLUMN_NULLABLE),
    COLUMN(approval, policy_version, 0),
    COLUMN(approval, created_at, 0),
    COLUMN(approval, deadline, 0),
    COLUMN(approval, state, 0),
    COLUMN(approval, decided_at, COLUMN_NULLABLE),
    COLUMN(approval, decided_by, COLUMN_NULLABLE),
    COLUMN(approval, decision_reason, COLUMN_NULLABLE),
    COLUMN(approval, collected_at, COLUMN_NULLABLE),
    COLUMN(approval, collection_hash, COLUMN_NULLABLE),
    COLUMN(approval, idempotency_hash, COLUMN_NULLABLE),
    COLUMN(approval, body_hash, COLUMN_NULLABLE),
    {0},
};

remit_status approval_row_insert(struct sql *sql, const struct approval *approval, remit_error *err)
{
    return query_append(sql, "approvals", row_encode(approval_columns, approval), err);
}

remit_status approval_row_update(struct sql *sql, const struct approval *approval, remit_error *err)
{
    return sql_query(
        sql,
        "UPDATE approvals SET state = $2, decided_at = nullif($3, 0), decided_by = $4,"
        " decision_reason = $5, collected_at = nullif($6, 0), collection_hash = $7 WHERE id = $1",
        json_pack("[s,s,I,s?,s?,I,s?]", approval->id, approval->state,
                  (json_int_t)approval->decided_at, approval->decided_by, approval->decision_reason,
                  (json_int_t)approval->collected_at, approval->collection_hash),
        NULL, err);
}

remit_status approval_row_by_id(struct sql *sql, const char *id, struct approval *out,
                                remit_error *err)
{
    TRY(sql_find(sql, APPROVALS "id = $1", json_pack("[s]", id), &out->storage, err));
    return ROW_DECODE(approval_columns, out, err);
}

remit_status approval_row_by_idempotency(struct sql *sql, const char *client_id, const char *hash,
                                         struct approval *out, remit_error *err)
{
    TRY(sql_find(sql, APPROVALS "client_id = $1 AND idempotency_hash = $2",
                 json_pack("[s,s]", client_id, hash), &out->storage, err));
    return ROW_DECODE(approval_columns, out, err);
}

remit_status approval_row_count(struct sql *sql, const char *client_id, const char *user,
                                int64_t now, struct pending_counts *out, remit_error *err)
{
    static const struct row_column columns[] = {
        COLUMN(pending_counts, of_client, 0), COLUMN(pending_counts, of_user, 0), {0}};
    json_auto_t *row = NULL;
    TRY(sql_find(sql,
                 "SELECT count(*) AS of_client, count(CASE WHEN user_name = $2 THEN 1 END) AS"
                 " of_user FROM approvals"
                 " WHERE state = 'pending' AND client_id = $1 AND deadline > $3",
                 json_pack("[s,s,I]", client_id, user, (json_int_t)now), &row, err));
    return row_decode(columns, row, out, err);
}

remit_status approval_row_count_pending(struct sql *sql, int64_t now, int64_t *count,
                                        remit_error *err)
{
    return sql_number(sql,
                      "SELECT count(*) FROM approvals WHERE state = 'pending' AND deadline > $1",
                      json_pack("[I]", (json_int_t)now), count, err);
}

remit_status approval_rows(struct sql *sql, const struct approval_filter *filter,
                           struct approval_list *out, remit_error *err)
{
    static const char *const statuses[] = {
        [APPROVALS_PENDING] = "state = 'pending' AND deadline > ?",
        [APPROVALS_CLOSED] = "(state <> 'pending' OR deadline <= ?)",
        [APPROVALS_ALL] = "TRUE",
        [APPROVALS_OVERDUE] = "state = 'pending' AND deadline <= ?"};
    SCOPED(query) query = query_start(APPROVALS);
    if (filter->status == APPROVALS_ALL)
        buffer_add_string(&query.text, statuses[filter->status]);
    else
        query_add(&query, statuses[filter->status], json_integer(filter->now));
    query_add_text(&query, " AND id = ?", filter->id);
    query_add_text(&query, " AND client_id = ?", filter->client_id);
    query_add_text(&query, " AND user_name = ?", filter->user);
    query_add_text(&query, " AND task = ?", filter->task);
    if (filter->only_renewals)
        buffer_add_string(&query.text, " AND renews IS NOT NULL");
    query_add_number(&query, " AND seq < ?", filter->before_seq);
    buffer_add_string(&query.text, " ORDER BY seq DESC");
    query_add_number(&query, " LIMIT ?", filter->limit);
    TRY(query_run(sql, &query, &out->rows, err));
    return ROWS_DECODE(approval_columns, out, err);
}
