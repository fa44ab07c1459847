#include "store/tables.h"

#define LIVE_CLIENTS "SELECT * FROM clients WHERE removed_at IS NULL"

/* `table` and `columns` are literals of this file; values only ever travel as parameters. */
static remit_status insert(struct sql *sql, const char *table, const char *const columns[],
                           const json_t *row, remit_error *err)
{
    SCOPED(buffer) names = {0};
    SCOPED(buffer) places = {0};
    json_auto_t *params = json_array();
    for (size_t i = 0; columns[i] != NULL; i++) {
        json_t *value = json_object_get(row, columns[i]);
        buffer_printf(&names, "%s%s", i == 0 ? "" : ",", columns[i]);
        buffer_printf(&places, "%s$%zu", i == 0 ? "" : ",", i + 1);
        TRY(document_append(params, value == NULL ? json_null() : json_incref(value), err));
    }
    SCOPED(buffer) statement = {.failed = names.failed || places.failed};
    buffer_printf(&statement, "INSERT INTO %s (%s) VALUES (%s)", table, buffer_text(&names),
                  buffer_text(&places));
    TRY(buffer_check(&statement, err));
    return sql_run(sql, statement.data, json_incref(params), NULL, err);
}

remit_status service_row_find(struct sql *sql, json_t **row, remit_error *err)
{
    return sql_find(sql, "SELECT * FROM service", json_array(), row, err);
}

remit_status service_row_insert(struct sql *sql, const char *master_fingerprint, remit_error *err)
{
    return sql_run(sql, "INSERT INTO service VALUES ($1, 1)", json_pack("[s]", master_fingerprint),
                   NULL, err);
}

remit_status audience_row_ensure(struct sql *sql, const char *name, remit_error *err)
{
    return sql_run(sql, "INSERT INTO audiences VALUES ($1, 1) ON CONFLICT DO NOTHING",
                   json_pack("[s]", name), NULL, err);
}

remit_status audience_row_find(struct sql *sql, const char *name, json_t **row, remit_error *err)
{
    return sql_find(sql,
                    "SELECT generation AS audience_generation, seal_generation"
                    " FROM audiences, service WHERE name = $1",
                    json_pack("[s]", name), row, err);
}

remit_status client_row_insert(struct sql *sql, const json_t *row, remit_error *err)
{
    static const char *const columns[] = {"id",       "name",   "role",       "key_hash",
                                          "audience", "policy", "created_at", NULL};
    return insert(sql, "clients", columns, row, err);
}

remit_status client_row_by_key(struct sql *sql, const char *key_hash, json_t **row,
                               remit_error *err)
{
    return sql_find(sql, LIVE_CLIENTS " AND key_hash = $1", json_pack("[s]", key_hash), row, err);
}

remit_status client_row_by_name(struct sql *sql, const char *name, json_t **row, remit_error *err)
{
    return sql_find(sql, LIVE_CLIENTS " AND name = $1", json_pack("[s]", name), row, err);
}

remit_status client_rows(struct sql *sql, json_t **rows, remit_error *err)
{
    return sql_run(sql, LIVE_CLIENTS " ORDER BY name", json_array(), rows, err);
}

remit_status client_row_remove(struct sql *sql, const char *id, int64_t now, remit_error *err)
{
    return sql_run(sql, "UPDATE clients SET removed_at = $1 WHERE id = $2",
                   json_pack("[I,s]", (json_int_t)now, id), NULL, err);
}

remit_status grant_row_insert(struct sql *sql, const json_t *row, remit_error *err)
{
    static const char *const columns[] = {"id",
                                          "client_id",
                                          "user_name",
                                          "task",
                                          "request",
                                          "refusal",
                                          "created_at",
                                          "expires_at",
                                          "audience_generation",
                                          "seal_generation",
                                          "idempotency_hash",
                                          "body_hash",
                                          NULL};
    return insert(sql, "grants", columns, row, err);
}

remit_status grant_row_by_idempotency(struct sql *sql, const char *client_id, const char *hash,
                                      json_t **row, remit_error *err)
{
    return sql_find(sql, "SELECT * FROM grants WHERE client_id = $1 AND idempotency_hash = $2",
                    json_pack("[s,s]", client_id, hash), row, err);
}

struct query {
    struct buffer text;
    json_t *params;
};

static void query_clear(struct query *query)
{
    buffer_clear(&query->text);
    json_decref(query->params);
}

/* Adds a clause that ends in a parameter. It consumes `value`. */
static void add_clause(struct query *query, const char *clause, json_t *value)
{
    query->text.failed |= json_array_append_new(query->params, value) != 0;
    buffer_printf(&query->text, " %s $%zu", clause, json_array_size(query->params));
}

static void add_text(struct query *query, const char *clause, const char *value)
{
    if (value != NULL)
        add_clause(query, clause, json_string(value));
}

static void add_number(struct query *query, const char *clause, int64_t value)
{
    if (value != 0)
        add_clause(query, clause, json_integer(value));
}

remit_status grant_rows(struct sql *sql, const struct grant_filter *filter, json_t **rows,
                        remit_error *err)
{
    SCOPED(query) query = {.params = json_array()};
    buffer_add_string(&query.text, "SELECT g.*, (SELECT name FROM clients WHERE id = g.client_id)"
                                   " AS client FROM grants g WHERE ");
    buffer_add_string(&query.text, filter->status == GRANTS_ALL       ? "TRUE"
                                   : filter->status == GRANTS_REFUSED ? "refusal IS NOT NULL"
                                                                      : "refusal IS NULL");
    add_number(&query, "AND expires_at >", filter->status == GRANTS_ACTIVE ? filter->now : 0);
    add_number(&query, "AND expires_at <=", filter->status == GRANTS_EXPIRED ? filter->now : 0);
    add_text(&query, "AND id =", filter->id);
    add_text(&query, "AND client_id =", filter->client_id);
    add_text(&query, "AND user_name =", filter->user);
    add_text(&query, "AND task =", filter->task);
    add_number(&query, "AND created_at >=", filter->since);
    add_number(&query, "AND created_at <=", filter->until);
    add_number(&query, "AND seq <", filter->before_seq);
    add_clause(&query, "ORDER BY seq DESC LIMIT", json_integer(filter->limit));
    TRY(buffer_check(&query.text, err));
    return sql_run(sql, query.text.data, json_incref(query.params), rows, err);
}
