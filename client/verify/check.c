/* The public checks: each is a decision and its receipt. */
#include "verify/decision.h"

#include "scope/host.h"
#include "scope/kind.h"

static remit_status check_path(const remit_token *token, enum kind kind, const char *path,
                               remit_error *err)
{
    if (token == NULL || path == NULL)
        return FAIL_NULL(err);
    SCOPED(place) place = {0};
    remit_status resolved = place_resolve(path, 0, &place, err);
    const struct deed deed = {kind_name(kind), USE_CHECKED,
                              resolved == REMIT_OK ? place.path : path};
    return conclude(token, &deed,
                    resolved == REMIT_OK ? decide_path(token, kind, &place, err) : resolved, err);
}

remit_status remit_check_read(const remit_token *token, const char *path, remit_error *err)
{
    return check_path(token, KIND_READ, path, ERROR_OR_SPARE(err));
}

remit_status remit_check_write(const remit_token *token, const char *path, remit_error *err)
{
    return check_path(token, KIND_WRITE, path, ERROR_OR_SPARE(err));
}

remit_status remit_check_exec(const remit_token *token, const char *const argv[], remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || argv == NULL)
        return FAIL_NULL(err);
    SCOPED(place) program = {0};
    return conclude(token, &(struct deed){"exec", USE_CHECKED, .argv = argv},
                    decide_exec(token, argv, &program, err), err);
}

remit_status conclude_net(const remit_token *token, const char *host, uint16_t port,
                          const char *use, remit_status verdict, remit_error *err)
{
    SCOPED(buffer) target = {0};
    endpoint_write(&target, host, port);
    TRY(buffer_check(&target, err));
    return conclude(token, &(struct deed){"net", use, target.data}, verdict, err);
}

/* What is not a host may be a URL with a password, so it is left out of the receipt. */
static remit_status check_host(const remit_token *token, const struct endpoint *endpoint,
                               remit_status parsed, remit_error *err)
{
    if (parsed != REMIT_OK) {
        error_locate(err, "invalid host or URL");
        return conclude(token, &(struct deed){"net", .target = ""}, parsed, err);
    }
    uint16_t port = endpoint_port(endpoint);
    return conclude_net(token, endpoint->host, port, USE_CHECKED,
                        decide_net(token, endpoint->host, port, err), err);
}

remit_status remit_check_net(const remit_token *token, const char *host, uint16_t port,
                             remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || host == NULL)
        return FAIL_NULL(err);
    struct endpoint endpoint = {.port = port};
    return check_host(token, &endpoint,
                      port == 0 ? FAIL_INPUT(err, "a port is a number from 1 to 65535")
                                : host_normalize(span_of(host), endpoint.host, err),
                      err);
}

remit_status check_endpoint(const remit_token *token, const char *text, remit_error *err)
{
    struct endpoint endpoint;
    return check_host(token, &endpoint, endpoint_parse(text, false, &endpoint, err), err);
}

remit_status remit_check_url(const remit_token *token, const char *url, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || url == NULL)
        return FAIL_NULL(err);
    return host_is_url(url)
               ? check_endpoint(token, url, err)
               : check_host(token, NULL, FAIL_INPUT(err, "expected SCHEME://HOST"), err);
}

/* The arguments may be secret, so only the paths and hosts among them get receipts. */
remit_status remit_check_tool(const remit_token *token, const char *name, const char *args_json,
                              remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || name == NULL)
        return FAIL_NULL(err);
    json_auto_t *reached = json_object();
    TRY(conclude(token, &(struct deed){"tool", USE_CHECKED, name},
                 decide_tool(token, name, args_json, reached, err), err));
    const char *action = NULL;
    json_t *kind = NULL;
    json_object_foreach(reached, action, kind) {
        const struct deed deed = {kind_name((enum kind)json_integer_value(kind)), USE_CHECKED,
                                  strchr(action, ' ') + 1};
        TRY(conclude(token, &deed, REMIT_OK, err));
    }
    return REMIT_OK;
}

remit_status remit_check_env(const remit_token *token, const char *name, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (token == NULL || name == NULL)
        return FAIL_NULL(err);
    /* What is not a name may be NAME=VALUE. */
    const struct deed deed = {"env", USE_CHECKED,
                              env_check_name(name, NULL) == REMIT_OK ? name : ""};
    return conclude(token, &deed, decide_env(token, name, err), err);
}
