#include "store/client_table.h"

#include "store/query.h"

#define LIVE_CLIENTS "SELECT * FROM clients WHERE removed_at IS NULL"

static const struct row_column client_columns[] = {
    COLUMN(client, id, 0),
    COLUMN(client, name, 0),
    COLUMN(client, role, 0),
    COLUMN(client, key_hash, 0),
    COLUMN(client, old_key_hash, COLUMN_NULLABLE),
    COLUMN(client, old_key_until, COLUMN_NULLABLE),
    COLUMN(client, audience, COLUMN_NULLABLE),
    COLUMN(client, policy, COLUMN_NULLABLE),
    COLUMN(client, identity, COLUMN_NULLABLE),
    COLUMN(client, policy_version, COLUMN_NULLABLE),
    COLUMN(client, created_at, 0),
    COLUMN(client, removed_at, COLUMN_NULLABLE),
    {0},
};

remit_status client_row_insert(struct sql *sql, const struct client *client, remit_error *err)
{
    return query_insert(sql, "clients", row_encode(client_columns, client), err);
}

remit_status client_row_by_key(struct sql *sql, const char *key_hash, int64_t now,
                               struct client *out, remit_error *err)
{
    TRY(sql_find(sql, LIVE_CLIENTS " AND key_hash = $1", json_pack("[s]", key_hash), &out->storage,
                 err));
    /* Apart, so that a current key is found by its index. */
    if (!ROW_FOUND(out))
        TRY(sql_find(sql, LIVE_CLIENTS " AND old_key_hash = $1 AND old_key_until > $2",
                     json_pack("[s,I]", key_hash, (json_int_t)now), &out->storage, err));
    return ROW_DECODE(client_columns, out, err);
}

remit_status client_row_by_name(struct sql *sql, const char *name, struct client *out,
                                remit_error *err)
{
    TRY(sql_find(sql, LIVE_CLIENTS " AND name = $1", json_pack("[s]", name), &out->storage, err));
    return ROW_DECODE(client_columns, out, err);
}

remit_status client_rows(struct sql *sql, struct client_list *out, remit_error *err)
{
    TRY(sql_query(sql, LIVE_CLIENTS " ORDER BY name", json_array(), &out->rows, err));
    return ROWS_DECODE(client_columns, out, err);
}

remit_status client_rows_with_identity(struct sql *sql, struct client_list *out, remit_error *err)
{
    TRY(sql_query(sql, LIVE_CLIENTS " AND identity IS NOT NULL ORDER BY name", json_array(),
                  &out->rows, err));
    return ROWS_DECODE(client_columns, out, err);
}

remit_status client_row_set_keys(struct sql *sql, const struct client *client, remit_error *err)
{
    return sql_query(sql,
                     "UPDATE clients SET key_hash = $1, old_key_hash = $2,"
                     " old_key_until = nullif(CAST($3 AS BIGINT), 0), identity = $4 WHERE id = $5",
                     json_pack("[s,s?,I,s?,s]", client->key_hash, client->old_key_hash,
                               (json_int_t)client->old_key_until, client->identity, client->id),
                     NULL, err);
}

/* SQLite lets an edit set the id to NULL, which reads as "". Such a client must be removable. */
remit_status client_row_remove(struct sql *sql, const char *id, int64_t now, remit_error *err)
{
    return sql_query(sql, "UPDATE clients SET removed_at = $1 WHERE coalesce(id, '') = $2",
                     json_pack("[I,s]", (json_int_t)now, id), NULL, err);
}

remit_status client_row_set_policy(struct sql *sql, const struct client *client, remit_error *err)
{
    return sql_query(
        sql, "UPDATE clients SET policy = $1, policy_version = $2 WHERE id = $3",
        json_pack("[s,I,s]", client->policy, (json_int_t)client->policy_version, client->id), NULL,
        err);
}

remit_status client_rows_all(struct sql *sql, struct client_list *out, remit_error *err)
{
    TRY(sql_query(sql, "SELECT * FROM clients ORDER BY created_at, name", json_array(), &out->rows,
                  err));
    return ROWS_DECODE(client_columns, out, err);
}

remit_status client_row_is_removed(struct sql *sql, const char *id, bool *out, remit_error *err)
{
    int64_t count = 0;
    TRY(sql_number(sql, "SELECT count(removed_at) FROM clients WHERE id = $1", json_pack("[s]", id),
                   &count, err));
    *out = count > 0;
    return REMIT_OK;
}

remit_status client_row_is_rotated(struct sql *sql, const struct client *client, bool *out,
                                   remit_error *err)
{
    int64_t count = 0;
    TRY(sql_number(
        sql,
        "SELECT count(*) FROM clients WHERE id = $1"
        " AND (key_hash <> $2 OR coalesce(identity, '') <> $3)",
        json_pack("[s,s,s]", client->id, client->key_hash, text_or_empty(client->identity)), &count,
        err));
    *out = count > 0;
    return REMIT_OK;
}
