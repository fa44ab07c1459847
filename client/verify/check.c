/* The public checks: each is a decision and its receipt. */
#include "verify/decision.h"

#include "scope/host.h"
#include "verify/state/registry.h"

remit_status check_target(const struct request_context *context, enum kind kind, const char *target,
                          bool is_part, remit_error *err)
{
    if (context->token == NULL || target == NULL)
        return FAIL_NULL(err);
    SCOPED(buffer) named = {0};
    const remit_status verdict = decide_target(context, kind, target, &named, err);
    const struct audit_event event = {kind_name(kind), USE_CHECKED, buffer_text(&named),
                                      .is_part = is_part};
    return enforce_and_record(context, &event, verdict, err);
}

remit_status remit_check_read(const remit_token *token, const char *path, remit_error *err)
{
    return check_target(&(struct request_context){token}, KIND_READ, path, false,
                        ERROR_OR_SPARE(err));
}

remit_status remit_check_write(const remit_token *token, const char *path, remit_error *err)
{
    return check_target(&(struct request_context){token}, KIND_WRITE, path, false,
                        ERROR_OR_SPARE(err));
}

remit_status remit_check_env(const remit_token *token, const char *name, remit_error *err)
{
    return check_target(&(struct request_context){token}, KIND_ENV, name, false,
                        ERROR_OR_SPARE(err));
}

remit_status remit_check_credential(const remit_token *token, const char *name, remit_error *err)
{
    return check_target(&(struct request_context){token}, KIND_CREDENTIAL, name, false,
                        ERROR_OR_SPARE(err));
}

remit_status check_exec(const struct request_context *context, const char *const argv[],
                        remit_error *err)
{
    if (context->token == NULL || argv == NULL)
        return FAIL_NULL(err);
    SCOPED(resolved_path) program = {0};
    remit_status verdict = decide_exec(context, argv, &program, err);
    /* A registered tool need not be on PATH. */
    if (verdict == REMIT_NOT_FOUND && registry_has(token_home(context->token), argv[0]))
        verdict = REMIT_OK;
    return enforce_and_record(context, &(struct audit_event){"exec", USE_CHECKED, .argv = argv},
                              verdict, err);
}

remit_status remit_check_exec(const remit_token *token, const char *const argv[], remit_error *err)
{
    return check_exec(&(struct request_context){token}, argv, ERROR_OR_SPARE(err));
}

static remit_status enforce_and_record_net(const struct request_context *context, const char *host,
                                           uint16_t port, struct audit_event event,
                                           remit_status verdict, remit_error *err)
{
    SCOPED(buffer) target = {0};
    endpoint_write(&target, host, port);
    TRY(buffer_check(&target, err));
    event.target = target.data;
    return enforce_and_record(context, &event, verdict, err);
}

remit_status enforce_and_record_connection(const struct request_context *context, const char *host,
                                           uint16_t port, json_t *details, remit_status verdict,
                                           remit_error *err)
{
    const struct audit_event event = {"net", USE_OPENED, .details = details, .is_part = true};
    return enforce_and_record_net(context, host, port, event, verdict, err);
}

/* A malformed host may be a URL with a password, so it is left out of the receipt. */
static remit_status refuse_host(const struct request_context *context, remit_status refusal,
                                remit_error *err)
{
    error_locate(err, "invalid host or URL");
    return enforce_and_record(context, &(struct audit_event){"net", .target = ""}, refusal, err);
}

remit_status remit_check_net(const remit_token *token, const char *host, uint16_t port,
                             remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || host == NULL)
        return FAIL_NULL(err);
    const struct request_context *context = &(struct request_context){token};
    char normal[HOST_SIZE];
    const remit_status parsed = port == 0 ? FAIL_INPUT(err, "a port is a number from 1 to 65535")
                                          : host_normalize(span_of(host), normal, err);
    if (parsed != REMIT_OK)
        return refuse_host(context, parsed, err);
    return enforce_and_record_net(context, normal, port, (struct audit_event){"net", USE_CHECKED},
                                  decide_net(context, normal, port, err), err);
}

remit_status remit_check_url(const remit_token *token, const char *url, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || url == NULL)
        return FAIL_NULL(err);
    const struct request_context *context = &(struct request_context){token};
    if (!host_is_url(url))
        return refuse_host(context, FAIL_INPUT(err, "expected SCHEME://HOST"), err);
    return check_target(context, KIND_NET, url, false, err);
}

remit_status check_http(const struct request_context *context, const char *method, const char *url,
                        remit_error *err)
{
    if (context->token == NULL || method == NULL || url == NULL)
        return FAIL_NULL(err);
    SCOPED(http_target) target = {0};
    SCOPED(buffer) named = {0};
    const remit_status verdict = decide_http(context, method, url, &target, &named, err);
    return enforce_and_record(
        context, &(struct audit_event){"http", USE_CHECKED, buffer_text(&named)}, verdict, err);
}

remit_status remit_check_http(const remit_token *token, const char *method, const char *url,
                              remit_error *err)
{
    return check_http(&(struct request_context){token}, method, url, ERROR_OR_SPARE(err));
}

remit_status enforce_and_record_call(const struct request_context *context,
                                     const struct audit_event *call, remit_status verdict,
                                     json_t *parts, remit_error *err)
{
    bool is_part = call != NULL;
    if (call != NULL) {
        struct audit_event whole = *call;
        if (whole.details == NULL)
            whole.details = json_object_get(parts, PARTS_DETAILS);
        TRY(enforce_and_record(context, &whole, verdict, err));
    }
    const char *action = NULL;
    json_t *kind = NULL;
    json_object_foreach(parts, action, kind) {
        if (string_equal(action, PARTS_DETAILS))
            continue;
        const struct audit_event event = {kind_name((enum kind)json_integer_value(kind)),
                                          USE_CHECKED, strchr(action, ' ') + 1, .is_part = is_part};
        TRY(enforce_and_record(context, &event, verdict, err));
        is_part = true;
    }
    return verdict;
}

static remit_status decide_tool_json(const struct request_context *context, const char *name,
                                     const char *args_json, json_t *parts, remit_error *err)
{
    json_auto_t *args = NULL;
    if (args_json != NULL)
        TRY_AT(document_parse_object(span_of(args_json), &args, err), err, "the tool's arguments");
    TRY(decide_tool(context, name, args, parts, err));
    return pin_check_tool(context, name, NULL, err);
}

remit_status check_tool(const struct request_context *context, const char *name,
                        const char *args_json, remit_error *err)
{
    if (context->token == NULL || name == NULL)
        return FAIL_NULL(err);
    json_auto_t *parts = json_object();
    return enforce_and_record_call(context, &(struct audit_event){"tool", USE_CHECKED, name},
                                   decide_tool_json(context, name, args_json, parts, err), parts,
                                   err);
}

remit_status remit_check_tool(const remit_token *token, const char *name, const char *args_json,
                              remit_error *err)
{
    return check_tool(&(struct request_context){token}, name, args_json, ERROR_OR_SPARE(err));
}
