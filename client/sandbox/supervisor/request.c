#include "sandbox/supervisor/request.h"

#include "credential/cache.h"
#include "credential/fetch.h"
#include "scope/url_path.h"

enum {
    STATUS_UNAUTHORIZED = 401
};

void permitted_request_clear(struct permitted_request *request)
{
    buffer_clear(&request->named);
    buffer_clear(&request->credentials);
    request->refusal.status = REMIT_OK;
}

struct permit_builder {
    const struct request_context *context;
    const struct http_target *target;
    struct permitted_request *request;
    struct buffer *permit;
    struct buffer headers; /* that have been set, framed */
};

static void permit_builder_clear(struct permit_builder *builder)
{
    buffer_clear(&builder->headers);
}

static remit_status claim_header(struct permit_builder *builder, const char *header,
                                 remit_error *err)
{
    for (struct span rest = buffer_span(&builder->headers), set; span_take_framed(&rest, &set);)
        if (http_names_match(set, span_of(header)))
            return FAIL(err, REMIT_DENIED,
                        "another of the token's credentials sets %s for that host too; narrow it "
                        "to one, with --deny-credential",
                        header);
    buffer_add_framed(&builder->headers, span_of(header));
    return buffer_check(&builder->headers, err);
}

static remit_status add_credential(struct permit_builder *builder, const char *name,
                                   remit_error *err)
{
    const struct endpoint *server = &builder->target->endpoint;
    SCOPED(credential) credential = {0};
    const remit_status found =
        credential_load(token_home(builder->context->token), name, &credential, err);
    if (found != REMIT_OK)
        return found == REMIT_NOT_FOUND ? REMIT_OK : found;
    if (!credential_may_go_to(&credential, server->host, endpoint_port(server),
                              builder->request->is_plain))
        return REMIT_OK;
    if (string_equal(builder->target->method, "TRACE"))
        return FAIL(err, REMIT_DENIED, "TRACE would echo it");

    /* The request's own header is removed even if a caveat has dropped the credential. */
    SCOPED(buffer) secret = {0};
    SCOPED(buffer) value = {0};
    if (decide_credential(builder->context, name, NULL) == REMIT_OK) {
        TRY(claim_header(builder, credential.header, err));
        TRY(credential_cache_get(name, &credential, builder->context->token, &secret, err));
        credential_write_value(&credential, buffer_span(&secret), &value);
        TRY(buffer_check(&value, err));
        struct buffer *names = &builder->request->credentials;
        buffer_printf(names, "%s%s", names->len > 0 ? "," : "", name);
    }
    struct span encoded = credential.value[0] == '\0' ? buffer_span(&value) : span_of("");
    span_skip(&encoded, "Basic ");
    const bool is_hidden = secret.len >= CREDENTIAL_SHORTEST_HIDDEN;
    const struct span fields[] = {span_of(credential.header), buffer_span(&value),
                                  is_hidden ? buffer_span(&secret) : span_of(""),
                                  is_hidden ? encoded : span_of("")};
    for (size_t i = 0; i < COUNT(fields); i++)
        buffer_add_framed(builder->permit, fields[i]);
    return buffer_check(&builder->request->credentials, err);
}

static remit_status build_permit(struct permit_builder *builder, remit_error *err)
{
    const char *typed = builder->target->endpoint.path;
    const size_t len = strcspn(typed, "?#");
    SCOPED(buffer) path = {0};
    url_path_write((struct span){typed, len}, &path);
    buffer_add(&path, typed + len, strcspn(typed + len, "#"));
    TRY(buffer_check(&path, err));
    buffer_add_framed(builder->permit, buffer_span(&path));
    SCOPE_FOREACH(entry, token_sealed_allow(builder->context->token))
        if (entry->kind == KIND_CREDENTIAL)
            TRY_AT(add_credential(builder, entry->name, err), err,
                   "http %.512s cannot have the credential %s", builder->request->named.data,
                   entry->name);
    return buffer_check(builder->permit, err);
}

static remit_status judge(const struct request_context *context, const struct asked_request *asked,
                          struct permitted_request *out, struct buffer *permit, remit_error *err)
{
    char *path = asked->line->data;
    const char *method = strsep(&path, " ");
    if (path == NULL)
        return FAIL_INPUT(err, "expected a method and a path");
    SCOPED(buffer) url = {0};
    buffer_add_string(&url, asked->is_plain ? "http://" : "https://");
    endpoint_write(&url, asked->target->host, asked->target->port);
    buffer_printf(&url, "%s%s", path[0] == '/' ? "" : "/", path);
    TRY(buffer_check(&url, err));

    SCOPED(http_target) target = {0};
    const remit_status verdict = decide_http(context, method, url.data, &target, &out->named, err);
    if (asked->fault != NULL)
        return FAIL(err, asked->fault->status == REMIT_DENIED ? REMIT_DENIED : REMIT_INVALID_INPUT,
                    "http %.512s is refused: %.256s", buffer_text(&out->named),
                    asked->fault->message);
    TRY(verdict);
    TRY(decide_alive(context->token, err));
    SCOPED(permit_builder) builder = {context, &target, out, permit};
    return build_permit(&builder, err);
}

remit_status request_decide(const struct request_context *context,
                            const struct asked_request *asked, struct permitted_request *out,
                            struct buffer *permit, remit_error *err)
{
    permitted_request_clear(out);
    out->is_plain = asked->is_plain;
    const remit_status verdict = judge(context, asked, out, permit, err);
    if (verdict == REMIT_OK)
        return REMIT_OK;
    const struct audit_event event = {"http", USE_OPENED, buffer_text(&out->named),
                                      .is_part = true};
    return enforce_and_record(context, &event, verdict, err);
}

remit_status request_record(const struct request_context *context,
                            const struct permitted_request *request, json_t *details)
{
    const bool is_refused = request->refusal.status != REMIT_OK;
    if (json_integer_value(json_object_get(details, "status")) == STATUS_UNAUTHORIZED)
        credential_cache_forget(buffer_span(&request->credentials));
    if (request->credentials.len > 0 && !is_refused)
        TRY(document_set(details, "credential", json_string(request->credentials.data), NULL));
    const struct audit_event event = {"http", USE_OPENED, buffer_text(&request->named),
                                      .details = details};
    return receipt_write(context, &event, is_refused ? &request->refusal : NULL, NULL);
}
