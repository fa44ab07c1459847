/* /v1/feed, /v1/receipts, /v1/hosts, /v1/revocations and /v1/keys */
#include "api/handlers.h"

#include "api/paging.h"
#include "base/clock.h"
#include "domain/hosts.h"
#include "domain/keyring.h"
#include "domain/revocations.h"

remit_status show_feed(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    int64_t after = 0;
    int64_t seq = 0;
    TRY(paging_read_number(exchange->query, "after", 0, INT64_MAX, &after, err));
    TRY(paging_read_wait(exchange, err));
    TRY(feed_last_seq(sql, &seq, err));
    if (seq == after && clock_now() < exchange->wait_until)
        return REMIT_OK;

    json_t *feed = NULL;
    TRY(host_make_feed(sql, exchange->service, exchange->client.audience, after, &feed, &seq, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, feed, err);
}

remit_status receive_receipts(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *counts = NULL;
    char id[HOST_ID_SIZE];
    host_make_id(&exchange->client, client_actor(&exchange->client), id);
    const struct host host = {
        .id = id, .name = client_actor(&exchange->client), .audience = exchange->client.audience};
    TRY(host_record_report(sql, exchange->service, &host, exchange->request, &counts, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(counts), err);
}

remit_status list_hosts(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_t *hosts = NULL;
    TRY(hosts_describe(sql, exchange->service, NULL, &hosts, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:o}", "hosts", hosts), err);
}

remit_status add_revocation(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_auto_t *revoked = json_array();
    json_auto_t *cancelled = json_array();
    if (cancelled == NULL)
        return FAIL_MEMORY(err);
    struct revoke_context revocation = {sql,  exchange->service, &exchange->client,
                                        NULL, revoked,           cancelled};
    TRY(revoke_requested(&revocation, exchange->request, err));
    return reply_json(&exchange->reply, MHD_HTTP_CREATED,
                      json_pack("{s:O,s:O*,s:o*}", "revoked", revoked, "cancelled",
                                json_array_size(cancelled) > 0 ? cancelled : NULL, "closed",
                                revocation.closed > 0 ? json_integer(revocation.closed) : NULL),
                      err);
}

remit_status list_keys(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    json_t *keys = NULL;
    TRY(keyring_describe(sql, exchange->service, &keys, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:o}", "keys", keys), err);
}

remit_status rotate_key(struct sql *sql, void *context, remit_error *err)
{
    static const char *const fields[] = {"audience", "seal", NULL};
    struct exchange *exchange = context;
    const char *audience = document_text(exchange->request, "audience");
    TRY(document_check_fields(exchange->request, fields, err));
    if (json_object_size(exchange->request) != 1 ||
        (audience[0] == '\0' && !json_is_true(json_object_get(exchange->request, "seal"))))
        return FAIL_INPUT(err, "expected {\"audience\":NAME} or {\"seal\":true}");
    TRY(keyring_rotate(sql, exchange->service, audience[0] != '\0' ? audience : SEAL_RING,
                       client_actor(&exchange->client), err));
    return reply_json(&exchange->reply, MHD_HTTP_CREATED, json_incref(exchange->request), err);
}
