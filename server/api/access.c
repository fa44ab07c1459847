#include "api/access.h"

#include "api/handlers.h"
#include "api/routes.h"
#include "base/text.h"

#include <strings.h>

void access_reply_unauthorized(struct reply *reply, const char *why)
{
    reply_problem(reply, MHD_HTTP_UNAUTHORIZED, "%s", why);
    reply_header(reply, "WWW-Authenticate", "Bearer");
}

static void reply_ambiguous(struct reply *reply, json_t *matches)
{
    SCOPED(buffer) names = {0};
    for (size_t i = 0; i < json_array_size(matches); i++)
        buffer_printf(&names, "%s%s (%s)", i == 0 ? "" : ", ",
                      document_text(json_array_get(matches, i), "name"),
                      document_text(json_array_get(matches, i), "role"));
    reply_problem(reply, MHD_HTTP_FORBIDDEN,
                  "the bearer token matches several clients; name one in REMIT_CLIENT, or in the "
                  "header Remit-Client: %.600s",
                  buffer_text(&names));
    reply_extend(reply, "clients", matches);
}

static void authenticate(struct exchange *exchange)
{
    static const char scheme[] = "Bearer ";
    const char *header = exchange->authorization;
    const char *name = text_or_empty(exchange->client_name);
    remit_error error;
    if (header == NULL || strncasecmp(header, scheme, strlen(scheme)) != 0) {
        access_reply_unauthorized(&exchange->reply, "send an API key, or an OpenID Connect token, "
                                                    "as Authorization: Bearer KEY");
        return;
    }
    auth_clear(&exchange->auth);
    const remit_status status = caller_authenticate(
        exchange->service, text_trim(span_of(header + strlen(scheme))),
        name[0] != '\0' ? name : NULL, &exchange->client, &exchange->auth, &error);
    exchange->is_postponed = status == REMIT_OK && !ROW_FOUND(&exchange->client);
    if (status == REMIT_DENIED)
        access_reply_unauthorized(&exchange->reply, error.message);
    else if (status == REMIT_CONFLICT)
        reply_ambiguous(&exchange->reply, exchange->auth.matches);
    else if (exchange->auth.lacks_keys)
        reply_problem(&exchange->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error.message);
    else if (status != REMIT_OK)
        reply_error(&exchange->reply, &error);
}

bool access_authorize(struct exchange *exchange)
{
    if (exchange->arrived_during_drain) {
        reply_stopping(&exchange->reply);
        return false;
    }
    authenticate(exchange);
    if (!ROW_FOUND(&exchange->client))
        return false;
    if ((client_role(&exchange->client) & exchange->route->roles) != 0)
        return true;
    reply_problem(&exchange->reply, MHD_HTTP_FORBIDDEN, "the role %s may not %s %s",
                  exchange->client.role, exchange->route->method, exchange->route->path);
    return false;
}

/*
 * Gives the `identity` of the client's policy, if this route needs the user's proof by it. A mint
 * checks its own, as its refusals are recorded. Any route that is not named here is isolated.
 */
static remit_status find_required_identity(const struct route *route, const struct client *client,
                                           json_t **out, remit_error *err)
{
    json_auto_t *policy = NULL;
    if (client->policy == NULL || client->identity != NULL || route->change == record_mint ||
        route->prepare == show_caller)
        return REMIT_OK;
    TRY(column_parse(client->policy, "policy", &policy, err));
    json_t *identity = document_field(policy, "identity");
    if (route->change == collect_token || json_is_true(document_field(identity, "isolate_users")))
        *out = json_incref(identity);
    return REMIT_OK;
}

/* Takes `subject_token` out of the body, which the handler then reads without it. */
static remit_status take_subject_token(struct exchange *exchange, remit_error *err)
{
    json_auto_t *body = NULL;
    const char *token = NULL;
    if (document_parse_object(buffer_span(&exchange->body), &body, NULL) != REMIT_OK ||
        json_object_get(body, "subject_token") == NULL)
        return REMIT_OK;
    TRY(document_string(body, "subject_token", &token, err));
    if (token != NULL) {
        TRY(string_copy(token, &exchange->body_token, err));
        exchange->subject_token = exchange->body_token;
    }
    json_object_del(body, "subject_token");
    buffer_clear(&exchange->body);
    document_write(&exchange->body, body);
    return buffer_check(&exchange->body, err);
}

remit_status access_prove_user(struct exchange *exchange, remit_error *err)
{
    json_auto_t *identity = NULL;
    struct proof *proof = &exchange->auth.proof;
    if (!ROW_FOUND(&exchange->client) || exchange->route->change == record_mint)
        return REMIT_OK;
    if (client_role(&exchange->client) == ROLE_HARNESS)
        TRY(take_subject_token(exchange, err));
    /* Much of a body is logged, such as a reason. */
    proof_overwrite(&exchange->body, exchange->auth.token.data);
    proof_overwrite(&exchange->body, exchange->subject_token);
    TRY(find_required_identity(exchange->route, &exchange->client, &identity, err));
    if (identity == NULL || exchange->client.user != NULL)
        return REMIT_OK;

    proof_clear(proof);
    const remit_status status =
        caller_prove_user(exchange->service, identity, exchange->subject_token, proof, err);
    exchange->is_postponed = proof->is_postponed;
    if (status == REMIT_OK)
        return caller_set_user(&exchange->client, proof->user, err);
    if (status == REMIT_UNAVAILABLE && !proof->is_postponed)
        reply_problem(&exchange->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", err->message);
    return status == REMIT_UNAVAILABLE ? REMIT_OK : status;
}

remit_status access_recheck(struct sql *sql, struct exchange *exchange, remit_error *err)
{
    SCOPED(client) current = {0};
    TRY(caller_recheck(sql, &exchange->client, &exchange->auth, &current, err));
    if (current.policy_version != exchange->client.policy_version) {
        json_auto_t *checked = NULL;
        json_auto_t *required = NULL;
        TRY(find_required_identity(exchange->route, &exchange->client, &checked, err));
        TRY(find_required_identity(exchange->route, &current, &required, err));
        if (required != NULL && !json_equal(required, checked))
            return FAIL(err, REMIT_CONFLICT,
                        "the harness's policy now requires other proof of the user; ask again");
    }
    client_clear(&exchange->client);
    exchange->client = client_retain(&current);
    return REMIT_OK;
}
