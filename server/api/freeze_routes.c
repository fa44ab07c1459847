/* /v1/freezes */
#include "api/handlers.h"

#include "domain/freezes.h"
#include "domain/local_host.h"
#include "scope/request.h"
#include "store/fields.h"

/* An empty user must not be taken for everyone. */
static remit_status read_target(const json_t *fields, bool is_all, const char **user,
                                remit_error *err)
{
    *user = NULL;
    TRY(request_parse_label(fields, "user", false, user, err));
    if (is_all == (*user != NULL) || is_all != (document_field(fields, "all") != NULL))
        return FAIL_INPUT(err, "name a user, or set all to true");
    if (is_all)
        *user = FREEZE_ALL;
    else if (secret_appears_in(*user))
        return FAIL_INPUT(err, "user: that is a token or a key, not a name");
    return REMIT_OK;
}

/* A misspelt name must not pass for a freeze of the person who was meant. */
static remit_status warn_if_unknown(struct sql *sql, const char *user, json_t *answer,
                                    remit_error *err)
{
    SCOPED(grant_list) rows = {0};
    if (string_equal(user, FREEZE_ALL) || json_array_size(json_object_get(answer, "cancelled")) > 0)
        return REMIT_OK;
    TRY(grant_rows(sql, &(struct grant_filter){.user = user, .status = GRANTS_ALL, .limit = 1},
                   &rows, err));
    if (rows.count > 0)
        return REMIT_OK;
    return document_append(json_object_get(answer, "warnings"),
                           json_sprintf("no grant has the user \"%s\". A name must match whole, in "
                                        "the same letter case",
                                        user),
                           err);
}

/* This home gets the feed before the reply is sent. */
static void drop_own_host(const struct service *service, json_t *hosts)
{
    json_auto_t *own = local_host_name(service);
    for (size_t i = json_array_size(hosts); i-- > 0;) {
        const json_t *host = json_array_get(hosts, i);
        if (json_equal(json_object_get(host, "name"), own) &&
            string_equal(document_text(host, "audience"), AUDIENCE_DEFAULT)) {
            json_array_remove(hosts, i);
            return;
        }
    }
}

remit_status add_freeze(struct sql *sql, void *context, remit_error *err)
{
    static const char *const fields[] = {"user", "all", "reason", NULL};
    struct exchange *exchange = context;
    const json_t *request = exchange->request;
    const char *user = NULL;
    json_auto_t *revoked = json_array();
    json_auto_t *cancelled = json_array();
    if (cancelled == NULL)
        return FAIL_MEMORY(err);
    struct revoke_context revocation = {sql,  exchange->service, &exchange->client,
                                        NULL, revoked,           cancelled};
    TRY(document_check_fields(request, fields, err));
    TRY(read_target(request, json_is_true(json_object_get(request, "all")), &user, err));
    TRY(document_string(request, "reason", &revocation.reason, err));

    SCOPED(freeze) freeze = {0};
    json_auto_t *answer = NULL;
    TRY(freeze_begin(&revocation, user, &freeze, err));
    TRY(freeze_describe(sql, exchange->service, &freeze, &answer, err));
    drop_own_host(exchange->service, json_object_get(answer, "unheard"));
    if (json_object_update_new(answer, json_pack("{s:O,s:O,s:I,s:[]}", "revoked", revoked,
                                                 "cancelled", cancelled, "closed",
                                                 (json_int_t)revocation.closed, "warnings")) != 0)
        return FAIL_MEMORY(err);
    TRY(warn_if_unknown(sql, user, answer, err));
    return reply_json(&exchange->reply, MHD_HTTP_CREATED, json_incref(answer), err);
}

remit_status list_freezes(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(freeze_list) rows = {0};
    json_auto_t *freezes = json_array();
    TRY(freeze_rows(sql, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        json_t *freeze = NULL;
        TRY(freeze_describe(sql, exchange->service, &rows.items[i], &freeze, err));
        TRY(document_append(freezes, freeze, err));
    }
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_pack("{s:O}", "freezes", freezes), err);
}

remit_status remove_freeze(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    const bool is_all = string_equal(document_text(exchange->query, "all"), "true");
    const char *user = NULL;
    TRY(read_target(exchange->query, is_all, &user, err));
    TRY(freeze_end(sql, exchange->service, user, client_actor(&exchange->client), err));
    return reply_json(&exchange->reply, MHD_HTTP_OK,
                      json_pack("{s:s?,s:b}", "user", is_all ? NULL : user, "all", is_all), err);
}
