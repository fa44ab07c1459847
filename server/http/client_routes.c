/* /v1/clients */
#include "http/routes.h"

#include "store/tables.h"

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
    TRY(client_describe(exchange->new_client.row, &client, err));
    TRY(document_set(client, "key", json_string(exchange->new_client.key), err));
    TRY(client_insert(sql, &exchange->new_client, err));
    return reply_json(&exchange->reply, HTTP_CREATED, json_incref(client), err);
}

remit_status list_clients(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *rows = NULL;
    json_auto_t *clients = json_array();
    TRY(client_rows(sql, &rows, err));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *client = NULL;
        TRY(client_describe(json_array_get(rows, i), &client, err));
        TRY(document_append(clients, client, err));
    }
    return reply_json(&exchange->reply, HTTP_OK, json_pack("{s:O,s:n}", "clients", clients, "next"),
                      err);
}

remit_status remove_client(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    TRY(client_remove(sql, exchange->subject, err));
    exchange->reply.status = HTTP_NO_CONTENT;
    return REMIT_OK;
}
