/* The decision on tunnels, addresses, HTTP requests and credentials. */
#include "verify/decision.h"

#include "scope/denial.h"
#include "scope/guarded.h"
#include "scope/request.h"
#include "verify/state/credentials.h"

const struct scope *token_sealed_allow(const remit_token *token)
{
    static const struct scope nothing;
    const struct rules *rules = token_rules(token);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->effect == EFFECT_ALLOW && rule->origin.hop + rule->origin.discharge == 0)
            return &rule->scope;
    return &nothing;
}

/* Only the sealed grant counts, or a caveat that dropped the credential would open a tunnel. */
static remit_status refuse_credentials_hosts(const remit_token *token, const char *host,
                                             uint16_t port, remit_error *err)
{
    SCOPE_FOREACH(entry, token_sealed_allow(token)) {
        if (entry->kind != KIND_CREDENTIAL)
            continue;
        SCOPED(credential) credential = {0};
        const remit_status status =
            credential_load(token_home(token), entry->name, &credential, err);
        if (status != REMIT_NOT_FOUND)
            TRY_AT(error_recast(status, REMIT_DENIED, err), err,
                   "net %s is denied, because the hosts of the credential %s are unknown", host,
                   entry->name);
        if (status == REMIT_OK && credential_is_for(&credential, host, port))
            return FAIL(err, REMIT_DENIED,
                        "net %s is denied: the task's grant has the credential %s for that host, "
                        "so only HTTP requests may go there, and no tunnel",
                        host, entry->name);
    }
    return REMIT_OK;
}

remit_status decide_net(const struct request_context *context, const char *host, uint16_t port,
                        remit_error *err)
{
    TRY(rules_permit(token_rules(context->token), &(struct action){KIND_NET, port, .name = host},
                     err));
    return refuse_credentials_hosts(context->token, host, port, err);
}

remit_status decide_inspected(const struct request_context *context, const char *host,
                              uint16_t port, remit_error *err)
{
    return rules_permit(token_rules(context->token),
                        &(struct action){KIND_NET, port, .is_inspected = true, .name = host}, err);
}

/*
 * An `http` entry names the address only in an allow that has no `net` for the host. That does not
 * depend on whether this connection is a tunnel, which an appended deny could change.
 */
static bool names_address(const struct scope *allow, const char *host, const char *address,
                          uint16_t port)
{
    struct action action = {KIND_NET, port, .name = host};
    action.is_inspected = !scope_allows(allow, &action, NULL);
    action.name = address;
    if (scope_allows(allow, &action, NULL))
        return true;
    action.name = "localhost";
    return host_is_loopback(address) && scope_allows(allow, &action, NULL);
}

remit_status decide_address(const struct request_context *context, const char *host,
                            const char *address, uint16_t port, remit_error *err)
{
    const struct rules *rules = token_rules(context->token);
    /* An `http` deny of the address cannot judge requests that go there under another name. */
    const bool is_same = string_equal(host, address) || host_is_loopback(host);
    const struct action by_address = {KIND_NET, port, .is_inspected = is_same, .name = address};
    const struct action by_name = {KIND_NET, port, .is_inspected = is_same, .name = "localhost"};
    TRY_AT(rules_refuse_denied(rules, &by_address, err), err, "%s resolves to %s", host, address);
    if (host_is_loopback(address))
        TRY_AT(rules_refuse_denied(rules, &by_name, err), err, "%s resolves to %s", host, address);
    for (size_t i = 0; i < rules->count && guarded_host(address); i++) {
        const struct rule *rule = &rules->items[i];
        if (rule->effect == EFFECT_ALLOW && !names_address(&rule->scope, host, address, port))
            TRY_AT(denial_by_allow(rules, rule, &by_address, err), err,
                   "%s resolves to a loopback, private or link-local address", host);
    }
    return REMIT_OK;
}

/* What cannot be parsed may hold a password or a query, so `named` gets only its origin. */
remit_status decide_http(const struct request_context *context, const char *method, const char *url,
                         struct http_target *target, struct buffer *named, remit_error *err)
{
    const remit_status parsed = http_target_parse(method, url, target, err);
    if (parsed != REMIT_OK) {
        struct endpoint origin;
        if (host_is_url(url) && endpoint_parse(url, false, &origin, NULL) == REMIT_OK)
            endpoint_write(named, origin.host, endpoint_port(&origin));
        TRY_AT(parsed, err, "a request%s%s is refused", named->len > 0 ? " to " : "",
               buffer_text(named));
    }
    const struct action action = http_target_action(target);
    http_action_write(named, &action);
    TRY(buffer_check(named, err));
    return rules_permit(token_rules(context->token), &action, err);
}

remit_status decide_credential(const struct request_context *context, const char *name,
                               remit_error *err)
{
    TRY_AT(name_validate(name, err), err, "the credential's name");
    return rules_permit(token_rules(context->token),
                        &(struct action){KIND_CREDENTIAL, .name = name}, err);
}
