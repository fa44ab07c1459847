#include "adapters/authorize/forwarded.h"

#include "base/text.h"
#include "verify/decision.h"

#include <strings.h>

#define BEARER "Bearer "

static const char *const names[FORWARDED_COUNT] = {"Authorization", "X-Forwarded-Method",
                                                   "X-Forwarded-Proto", "X-Forwarded-Host",
                                                   "X-Forwarded-Uri"};

/* A proxy replaces the header that it names, and a CGI or WSGI service reads _ as - too. */
static remit_status refuse_lookalike(const char *name, remit_error *err)
{
    static const char *const answers[] = {"Remit-User", "Remit-Task", "Remit-Grant"};
    for (size_t i = 0; i < COUNT(answers); i++)
        if (http_names_match(span_of(name), span_of(answers[i])) &&
            strcasecmp(name, answers[i]) != 0)
            return FAIL_INPUT(err, "the header %.32s could pass for %s", name, answers[i]);
    return REMIT_OK;
}

static remit_status add_header(struct forwarded *request, const char *name, const char *value,
                               remit_error *err)
{
    for (size_t i = 0; i < FORWARDED_COUNT; i++) {
        if (strcasecmp(name, names[i]) != 0)
            continue;
        if (request->values[i] != NULL)
            return FAIL_INPUT(err, "the header %s is repeated", names[i]);
        request->values[i] = value;
        return REMIT_OK;
    }
    TRY(refuse_lookalike(name, err));
    return http_refuse_override(span_of(name), err);
}

void forwarded_add_header(struct forwarded *request, const char *name, const char *value)
{
    remit_error error;
    if (add_header(request, name, value, &error) != REMIT_OK && request->fault.status == REMIT_OK)
        request->fault = error;
}

/* Each part is checked by itself, or one could pass for a piece of another once they are joined. */
static remit_status write_url(const struct forwarded *request, struct buffer *out, remit_error *err)
{
    for (size_t i = FORWARDED_METHOD; i < FORWARDED_COUNT; i++)
        if (request->values[i] == NULL)
            return FAIL_INPUT(err, "the reverse proxy did not send %s", names[i]);
    const char *proto = request->values[FORWARDED_PROTO];
    const char *host = request->values[FORWARDED_HOST];
    const char *uri = request->values[FORWARDED_URI];
    if (!string_equal(proto, "https") && !string_equal(proto, "http"))
        return FAIL_INPUT(err, "%s: expected https or http", names[FORWARDED_PROTO]);
    if (!text_is_made_of(host, TEXT_ALNUM "-._:[]"))
        return FAIL_INPUT(err, "%s: expected one HOST[:PORT]", names[FORWARDED_HOST]);
    /* A client drops a fragment, but a server that gets one may take it for more of the path. */
    if (uri[0] != '/' || strchr(uri, '#') != NULL)
        return FAIL_INPUT(err, "%s: expected a path that starts with /, and no #",
                          names[FORWARDED_URI]);
    buffer_printf(out, "%s://%s%s", proto, host, uri);
    return buffer_check(out, err);
}

/* A header loses the blanks around its value, so the service would see another name. */
static remit_status check_label(const char *key, const char *label, remit_error *err)
{
    if (strpbrk(label, "\r\n") != NULL || text_trim(span_of(label)).len != strlen(label))
        return FAIL_INPUT(
            err,
            "the token's %s has a line break or a blank at one end, so a header cannot carry it",
            key);
    return REMIT_OK;
}

static remit_status decide_forwarded(const struct request_context *context,
                                     const struct forwarded *request, struct buffer *named,
                                     remit_error *err)
{
    SCOPED(buffer) url = {0};
    SCOPED(http_target) target = {0};
    TRY(write_url(request, &url, err));
    TRY(decide_http(context, request->values[FORWARDED_METHOD], url.data, &target, named, err));
    TRY(check_label("user", remit_token_user(context->token), err));
    TRY(check_label("task", remit_token_task(context->token), err));
    *err = request->fault;
    return request->fault.status;
}

/* An expired or revoked token is left for the decision to deny, so the receipt names the request.
 */
static remit_status authenticate(remit_verifier *verifier, const char *header, remit_token **out,
                                 remit_error *err)
{
    if (header == NULL || strncasecmp(header, BEARER, strlen(BEARER)) != 0)
        return FAIL(err, REMIT_INVALID_TOKEN, "send a Remit token as Authorization: Bearer TOKEN");
    const remit_status status =
        token_authenticate(verifier, span_of(header + strlen(BEARER)), NULL, out, err);
    if (status == REMIT_INVALID_TOKEN)
        receipt_write_unverified(verifier, err);
    return status;
}

remit_status forwarded_check(remit_verifier *verifier, const struct forwarded *request,
                             remit_token **token, remit_error *err)
{
    TRY(authenticate(verifier, request->values[FORWARDED_AUTHORIZATION], token, err));
    const struct request_context *context = &(struct request_context){*token};
    SCOPED(buffer) named = {0};
    const remit_status verdict =
        error_recast(decide_forwarded(context, request, &named, err), REMIT_DENIED, err);
    return enforce_and_record(
        context, &(struct audit_event){"http", USE_CHECKED, buffer_text(&named)}, verdict, err);
}
