#include "scope/http.h"

#include "base/text.h"
#include "scope/kind.h"
#include "scope/url_path.h"

#include <strings.h>

remit_status http_check_method(struct span method, remit_error *err)
{
    if (method.len == 0 || method.len >= METHOD_SIZE ||
        strspn(method.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") < method.len)
        return FAIL_INPUT(err, "a method is a word in capitals, such as GET");
    if (span_equal(method, span_of("CONNECT")))
        return FAIL_INPUT(err, "CONNECT asks for a tunnel, which only net grants");
    return REMIT_OK;
}

remit_status http_parse_origin(const char *url, bool in_rule, struct endpoint *out, bool *is_plain,
                               remit_error *err)
{
    *is_plain = strncasecmp(url, "http://", strlen("http://")) == 0;
    if (!*is_plain && strncasecmp(url, "https://", strlen("https://")) != 0)
        return FAIL_INPUT(err, "expected a URL that starts with https:// or http://");
    return endpoint_parse(url, in_rule, out, err);
}

static char fold(char byte)
{
    if (byte == '_' || byte == '.')
        return '-';
    return (char)(byte >= 'A' && byte <= 'Z' ? byte - 'A' + 'a' : byte);
}

bool http_names_match(struct span a, struct span b)
{
    for (size_t i = 0; i < a.len && i < b.len; i++)
        if (fold(a.data[i]) != fold(b.data[i]))
            return false;
    return a.len == b.len;
}

remit_status http_refuse_override(struct span name, remit_error *err)
{
    static const char *const names[] = {
        "X-HTTP-Method-Override", "X-HTTP-Method",    "X-Method-Override",  "X-Original-Method",
        "X-Forwarded-Method",     "X-Original-URL",   "X-Original-URI",     "X-Rewrite-URL",
        "X-Forwarded-Uri",        "X-Forwarded-Path", "X-Forwarded-Prefix", "X-Forwarded-Host",
        "X-Original-Host",        "X-Host",           "Forwarded"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (http_names_match(name, span_of(names[i])))
            return FAIL_INPUT(err, "the header %s could override the method, host or path",
                              names[i]);
    return REMIT_OK;
}

/* Frameworks take these parameters for the method, and PHP reads ".method" as the first. */
static remit_status refuse_method_in_query(struct span query, remit_error *err)
{
    static const char *const names[] = {"_method", "_HttpMethod", "$httpMethod",
                                        "X-HTTP-Method-Override"};
    SCOPED(buffer) plain = {0};
    text_decode_percent_lenient(query, &plain);
    TRY(buffer_check(&plain, err));
    for (size_t at = 0; at < plain.len; at += strcspn(plain.data + at, "&;") + 1) {
        const char *name = plain.data + at + strspn(plain.data + at, " +");
        for (size_t i = 0; i < COUNT(names); i++)
            if (http_names_match((struct span){name, strcspn(name, "=[&;")}, span_of(names[i])))
                return FAIL_INPUT(err, "the query's %s could override the method", names[i]);
    }
    return REMIT_OK;
}

remit_status http_target_parse(const char *method, const char *url, struct http_target *out,
                               remit_error *err)
{
    *out = (struct http_target){0};
    TRY(http_check_method(span_of(method), err));
    memcpy(out->method, method, strlen(method) + 1);
    TRY(http_parse_origin(url, false, &out->endpoint, &out->rule.is_plain, err));
    const char *path = out->endpoint.path;
    const size_t len = strcspn(path, "?#");
    TRY(url_path_normalize((struct span){path, len}, false, &out->path, err));
    if (path[len] == '?')
        TRY(refuse_method_in_query((struct span){path + len + 1, strcspn(path + len + 1, "#")},
                                   err));
    out->rule.methods = out->method;
    out->rule.path = out->path.data;
    out->rule.shows_port = endpoint_port(&out->endpoint) != out->endpoint.usual_port;
    return REMIT_OK;
}

void http_target_clear(struct http_target *target)
{
    buffer_clear(&target->path);
}

struct action http_target_action(const struct http_target *target)
{
    return (struct action){KIND_HTTP, endpoint_port(&target->endpoint),
                           .name = target->endpoint.host, .http = &target->rule};
}

void http_action_write(struct buffer *out, const struct action *action)
{
    const struct http_rule *rule = action->http;
    buffer_printf(out, "%s %s://", rule->methods, rule->is_plain ? "http" : "https");
    endpoint_write(out, action->name, rule->shows_port ? action->port : 0);
    buffer_add_string(out, rule->path[0] != '\0' ? rule->path : "/");
}
