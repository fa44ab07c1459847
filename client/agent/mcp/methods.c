#include "agent/mcp/methods.h"

#include "base/text.h"
#include "scope/host.h"
#include "scope/kind.h"

#include <strings.h>

#define READ_RESOURCE "resources/read"
#define GET_PROMPT "prompts/get"

enum treatment {
    PASS,    /* it does nothing, or only follows up on a call that was permitted */
    CALL,    /* the tool that it names */
    BY_NAME, /* the tool SERVER/GRANT, with its params as arguments; no wildcard grants it */
    OFFERED  /* it passes if SERVER/GRANT might be permitted */
};

static const struct method {
    const char *name;
    enum treatment treatment;
    const char *grant;
    const char *params[7]; /* where they are checked, another such as "Name" must not slip by */
} methods[] = {
    {"initialize"},
    {"server/discover"},
    {"ping"},
    {"logging/setLevel"},
    {"subscriptions/listen"},
    {"tasks/get"},
    {"tasks/result"},
    {"tasks/list"},
    {"tasks/cancel"},
    {"tools/list"},
    {"tools/call",
     CALL,
     NULL,
     {"name", "arguments", "task", "_meta", "inputResponses", "requestState"}},
    {"resources/list", OFFERED, READ_RESOURCE},
    {"resources/templates/list", OFFERED, READ_RESOURCE},
    {"resources/unsubscribe", OFFERED, READ_RESOURCE},
    {"resources/subscribe", BY_NAME, READ_RESOURCE, {"uri", "_meta"}},
    {READ_RESOURCE, BY_NAME, READ_RESOURCE, {"uri", "_meta", "inputResponses", "requestState"}},
    {"prompts/list", OFFERED, GET_PROMPT},
    {GET_PROMPT,
     BY_NAME,
     GET_PROMPT,
     {"name", "arguments", "_meta", "inputResponses", "requestState"}},
    {"completion/complete",
     BY_NAME,
     "completion/complete",
     {"ref", "argument", "context", "_meta"}},
};

static const struct method *find_method(const char *name)
{
    for (size_t i = 0; i < COUNT(methods); i++)
        if (string_equal(methods[i].name, name))
            return &methods[i];
    return NULL;
}

bool method_is_known(const char *method)
{
    return find_method(method) != NULL;
}

/* A name that cannot be written, or that C would cut short, becomes one that is refused. */
static const char *name_tool(struct guarded_server server, const json_t *holder, struct buffer *out)
{
    const json_t *name = json_object_get(holder, "name");
    buffer_printf(out, "%s/%s", server.name,
                  document_has_nul(name) ? "" : document_text(holder, "name"));
    return out->failed ? "" : buffer_text(out);
}

static bool is_offered(struct guarded_server server, const char *grant)
{
    SCOPED(buffer) name = {0};
    buffer_printf(&name, "%s/%s", server.name, grant);
    return !name.failed &&
           rules_may_permit(&server.token->held.claims.rules, KIND_TOOL, name.data, true);
}

bool method_needs_listing(struct guarded_server server, const json_t *request)
{
    SCOPED(buffer) text = {0};
    const char *name = name_tool(server, json_object_get(request, "params"), &text);
    return string_equal(document_text(request, "method"), "tools/call") &&
           rules_may_permit(&server.token->held.claims.rules, KIND_TOOL, name, false) &&
           pin_check_tool(server.token, name, NULL, NULL) != REMIT_OK;
}

static remit_status decide_call(const remit_token *token, const char *name, const json_t *params,
                                const json_t *hashes, json_t *reached, remit_error *err)
{
    const json_t *arguments = document_field(params, "arguments");
    if (arguments != NULL && !json_is_object(arguments))
        return FAIL_INPUT(err, "the tool's arguments: expected a JSON object");
    TRY(decide_tool(token, name, arguments, reached, err));
    size_t index = 0;
    do
        TRY(pin_check_tool(token, name, json_string_value(json_array_get(hashes, index)), err));
    while (++index < json_array_size(hashes));
    return REMIT_OK;
}

/*
 * A resource that is a file or a URL is that action too. URL readers differ on all but plain ones.
 */
static remit_status decide_resource(const remit_token *token, const json_t *params, json_t *reached,
                                    remit_error *err)
{
    const char *uri = document_text(params, "uri");
    const size_t scheme_len = strspn(uri, TEXT_ALNUM "+-.");
    if (scheme_len == 0 || uri[scheme_len] != ':' ||
        document_has_nul(json_object_get(params, "uri")) || !text_is_printable(uri))
        return FAIL_INPUT(err, "uri: expected SCHEME:...");
    if (strncasecmp(uri, "http:", scheme_len + 1) == 0 ||
        strncasecmp(uri, "https:", scheme_len + 1) == 0)
        return host_is_url(uri) ? decide_part(token, KIND_NET, uri, reached, err)
                                : FAIL_INPUT(err, "uri: expected SCHEME://HOST");
    if (strncasecmp(uri, "file:", scheme_len + 1) != 0)
        return REMIT_OK;
    SCOPED(buffer) path = {0};
    const bool is_plain = string_starts(uri + scheme_len, ":///") &&
                          strpbrk(uri, "?#\\ ") == NULL &&
                          text_decode_percent(uri + strlen("file://"), &path);
    TRY(buffer_check(&path, err));
    if (!is_plain || strstr(path.data, "/..") != NULL)
        return FAIL_INPUT(err, "uri: expected file:///PATH, without .., a query or a fragment");
    return decide_part(token, KIND_READ, path.data, reached, err);
}

static remit_status decide_method(const remit_token *token, const struct method *method,
                                  const char *name, const json_t *params, const json_t *hashes,
                                  json_t *reached, remit_error *err)
{
    if (method->params[0] != NULL)
        TRY_AT(document_check_fields(params, method->params, err), err, "params");
    if (method->treatment == CALL)
        return decide_call(token, name, params, hashes, reached, err);
    TRY(decide_tool_by_name(token, name, params, reached, err));
    return string_equal(method->grant, READ_RESOURCE) ? decide_resource(token, params, reached, err)
                                                      : REMIT_OK;
}

remit_status method_check(struct guarded_server server, const json_t *request, const json_t *hashes,
                          remit_error *err)
{
    const json_t *params = json_object_get(request, "params");
    const json_t *watched =
        json_object_get(json_object_get(params, "notifications"), "resourceSubscriptions");
    const struct method *method = find_method(document_text(request, "method"));
    /* Listening for changes to resources says no more than listing them. */
    if (method->treatment == PASS && json_array_size(watched) > 0)
        method = find_method("resources/list");
    if (method->treatment == PASS ||
        (method->treatment == OFFERED && is_offered(server, method->grant)))
        return decide_alive(server.token, err);

    SCOPED(buffer) text = {0};
    if (method->treatment != CALL)
        buffer_printf(&text, "%s/%s", server.name, method->grant);
    const char *name =
        method->treatment == CALL ? name_tool(server, params, &text) : buffer_text(&text);
    TRY(buffer_check(&text, err));
    json_auto_t *reached = json_object();
    return conclude_call(server.token, &(struct deed){"tool", USE_CHECKED, name},
                         decide_method(server.token, method, name, params, hashes, reached, err),
                         reached, err);
}

/* A tool that has changed is worth a receipt, even if nobody goes on to call it. */
static bool is_listed(struct guarded_server server, const json_t *tool)
{
    SCOPED(buffer) text = {0};
    const char *name = name_tool(server, tool, &text);
    if (tool_check_name(name, NULL) != REMIT_OK ||
        !rules_may_permit(&server.token->held.claims.rules, KIND_TOOL, name, false))
        return false;
    char hash[HASH_HEX_SIZE];
    remit_error error;
    remit_status verdict = pin_hash_tool(tool, hash, &error);
    if (verdict == REMIT_OK)
        verdict = pin_check_tool(server.token, name, hash, &error);
    return verdict == REMIT_OK || conclude(server.token, &(struct deed){"tool", .target = name},
                                           verdict, &error) == REMIT_OK;
}

/* It goes by the result's shape, so no trick with ids can pass a listing off as another answer. */
void method_filter_result(struct guarded_server server, json_t *result)
{
    static const char *const features[][2] = {{"resources", READ_RESOURCE},
                                              {"prompts", GET_PROMPT},
                                              {"completions", "completion/complete"}};
    json_t *capabilities = json_object_get(result, "capabilities");
    for (size_t i = 0; capabilities != NULL && i < COUNT(features); i++)
        if (!is_offered(server, features[i][1]))
            json_object_del(capabilities, features[i][0]);
    /* The list changes with the token, and is this token's alone. */
    json_object_set_new(json_object_get(capabilities, "tools"), "listChanged", json_true());

    json_t *tools = json_object_get(result, "tools");
    for (size_t i = json_array_size(tools); i-- > 0;)
        if (!is_listed(server, json_array_get(tools, i)))
            json_array_remove(tools, i);
    if (tools != NULL || capabilities != NULL)
        json_object_update_existing_new(
            result, json_pack("{s:i,s:s}", "ttlMs", 0, "cacheScope", "private"));
}
