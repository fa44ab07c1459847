/* /v1/clients and /v1/whoami */
#include "api/handlers.h"

#include "domain/revocations.h"
#include "policy/policy.h"
#include "store/fields.h"

remit_status show_caller(struct exchange *exchange, remit_error *err)
{
    const struct client *client = &exchange->client;
    json_auto_t *caller = json_pack("{s:s,s:s}", "name", client->name, "role", client->role);
    TRY(document_set_text(caller, "user", client->user, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(caller), err);
}

remit_status prepare_client(struct exchange *exchange, remit_error *err)
{
    json_auto_t *request = NULL;
    TRY(document_parse_object(buffer_span(&exchange->body), &request, err));
    return client_prepare(request, &exchange->new_client, err);
}

remit_status add_client(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *client = NULL;
    TRY(client_describe(&exchange->new_client.client, &client, err));
    TRY(document_set_text(client, "key", exchange->new_client.key, err));
    TRY(document_set(client, "warnings", json_incref(exchange->new_client.warnings), err));
    TRY(client_insert(sql, exchange->service, &exchange->new_client.client,
                      client_actor(&exchange->client), err));
    return reply_json(&exchange->reply, MHD_HTTP_CREATED, json_incref(client), err);
}

remit_status list_clients(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(client_list) rows = {0};
    json_auto_t *clients = json_array();
    TRY(client_rows(sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        json_t *client = NULL;
        TRY(client_describe(&rows.items[i], &client, err));
        TRY(document_append(clients, client, err));
    }
    return reply_json(&exchange->reply, MHD_HTTP_OK,
                      json_pack("{s:O,s:n}", "clients", clients, "next"), err);
}

remit_status remove_client(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    const char *revokes = field_text(exchange->query, "revoke");
    if (revokes != NULL && !string_equal(revokes, "true"))
        return FAIL_INPUT(err, "revoke: expected true, or leave it out");
    SCOPED(client) removed = {0};
    TRY(client_remove(sql, exchange->service, exchange->subject, &exchange->client, &removed, err));
    exchange->reply.status = MHD_HTTP_NO_CONTENT;
    if (revokes == NULL)
        return REMIT_OK;

    json_auto_t *revoked = json_array();
    const struct revoke_context revocation = {sql, exchange->service, &exchange->client,
                                              "its harness was removed", revoked};
    TRY(revoke_matching(&revocation, (struct grant_filter){.client_id = removed.id}, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:O}", "revoked", revoked), err);
}

remit_status prepare_policy(struct exchange *exchange, remit_error *err)
{
    TRY(document_parse_object(buffer_span(&exchange->body), &exchange->request, err));
    exchange->warnings = json_array();
    if (exchange->warnings == NULL)
        return FAIL_MEMORY(err);
    TRY_AT(policy_accept(exchange->request, exchange->warnings, err), err, "policy");
    return REMIT_OK;
}

remit_status replace_policy(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(client) row = {0};
    TRY(client_replace_policy(sql, exchange->service, exchange->subject, exchange->request,
                              client_actor(&exchange->client), &row, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK,
                      json_pack("{s:s,s:I,s:O}", "name", exchange->subject, "version",
                                (json_int_t)row.policy_version, "warnings", exchange->warnings),
                      err);
}

remit_status rotate_client(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(new_client) rotated = {0};
    json_auto_t *client = NULL;
    TRY(client_rotate(sql, exchange->service, exchange->subject, exchange->request,
                      client_actor(&exchange->client), &rotated, err));
    TRY(client_describe(&rotated.client, &client, err));
    TRY(document_set_text(client, "key", rotated.key, err));
    TRY(document_set_text(client, "replaces", rotated.key != NULL ? rotated.replaces : NULL, err));
    return reply_json(&exchange->reply, MHD_HTTP_CREATED, json_incref(client), err);
}
