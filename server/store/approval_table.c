#include "store/tables.h"

#include "store/query.h"

#define APPROVALS                                                                                  \
    "SELECT a.*, (SELECT name FROM clients WHERE id = a.client_id) AS client FROM approvals a "    \
    "WHERE "

remit_status approval_row_insert(struct sql *sql, const json_t *row, remit_error *err)
{
    static const char *const columns[] = {"id",
                                          "client_id",
                                          "user_name",
                                          "task",
                                          "request",
                                          "request_reason",
                                          "grounds",
                                          "proof",
                                          "state",
                                          "policy_version",
                                          "created_at",
                                          "deadline",
                                          "idempotency_hash",
                                          "body_hash",
                                          NULL};
    return query_append(sql, "approvals", columns, row, err);
}

remit_status approval_row_update(struct sql *sql, const json_t *row, remit_error *err)
{
    return sql_run(sql,
                   "UPDATE approvals SET state = $2, decided_at = $3, decided_by = $4,"
                   " decision_reason = $5, collected_at = $6, collection_hash = $7 WHERE id = $1",
                   json_pack("[s,s,O?,s?,s?,O?,s?]", row_text(row, "id"), row_text(row, "state"),
                             json_object_get(row, "decided_at"), row_text(row, "decided_by"),
                             row_text(row, "decision_reason"), json_object_get(row, "collected_at"),
                             row_text(row, "collection_hash")),
                   NULL, err);
}

remit_status approval_row_by_id(struct sql *sql, const char *id, json_t **row, remit_error *err)
{
    return sql_find(sql, APPROVALS "id = $1", json_pack("[s]", id), row, err);
}

remit_status approval_row_by_idempotency(struct sql *sql, const char *client_id, const char *hash,
                                         json_t **row, remit_error *err)
{
    return sql_find(sql, APPROVALS "client_id = $1 AND idempotency_hash = $2",
                    json_pack("[s,s]", client_id, hash), row, err);
}

remit_status approval_row_count(struct sql *sql, const char *client_id, const char *user,
                                int64_t now, json_t **row, remit_error *err)
{
    return sql_find(sql,
                    "SELECT count(*) AS of_client, count(CASE WHEN user_name = $2 THEN 1 END) AS"
                    " of_user FROM approvals"
                    " WHERE state = 'pending' AND client_id = $1 AND deadline > $3",
                    json_pack("[s,s,I]", client_id, user, (json_int_t)now), row, err);
}

remit_status approval_rows(struct sql *sql, const struct approval_filter *filter, json_t **rows,
                           remit_error *err)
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
    query_add_number(&query, " AND seq < ?", filter->before_seq);
    buffer_add_string(&query.text, " ORDER BY seq DESC");
    query_add_number(&query, " LIMIT ?", filter->limit);
    return query_run(sql, &query, rows, err);
}
