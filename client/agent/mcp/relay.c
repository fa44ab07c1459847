/* Passing messages between client and server. Only what was parsed is written out again. */
#include "agent/mcp/proxy.h"

#include "base/text.h"

#define LISTEN "subscriptions/listen"
#define TOOLS_CHANGED "notifications/tools/list_changed"

enum {
    PENDING_MAX = 4096,
    LOOKUP_BYTES_MAX = 8 * LINK_LINE_MAX,
    PAGES_MAX = 1000
};

/* The integer 1 and the string "1" are different ids. */
static const char *key_of(const json_t *id, struct buffer *text)
{
    document_write(text, id);
    return text->failed ? "" : buffer_text(text);
}

static struct guarded_server guarded(const struct proxy *proxy)
{
    return (struct guarded_server){proxy->token, proxy->command->name};
}

static json_t *param(const json_t *request, const char *name)
{
    return json_object_get(json_object_get(request, "params"), name);
}

static bool is_method(const json_t *message, const char *method)
{
    return string_equal(document_text(message, "method"), method);
}

/* A model reads a tool's result, where a protocol error may never reach it. */
static void refuse(struct proxy *proxy, const json_t *request, const char *reason)
{
    const json_t *id = json_object_get(request, "id");
    if (!is_method(request, "tools/call")) {
        link_send_error(&proxy->client, id, RPC_REFUSED, reason);
        return;
    }
    const bool is_typed = json_object_get(param(request, "_meta"), META_VERSION) != NULL;
    link_send(&proxy->client,
              json_pack("{s:s,s:O,s:{s:[{s:s,s:s+}],s:b,s:s*}}", "jsonrpc", "2.0", "id", id,
                        "result", "content", "type", "text", "text", "Remit: ", reason, "isError",
                        true, "resultType", is_typed ? "complete" : NULL));
}

void relay_refuse_pending(struct proxy *proxy, const char *reason, bool for_good)
{
    const char *key = NULL;
    json_t *request = NULL;
    void *next = NULL;
    json_object_foreach_safe(proxy->pending, next, key, request)
    {
        if (!for_good && is_method(request, LISTEN))
            continue;
        refuse(proxy, request, reason);
        json_object_del(proxy->pending, key);
    }
    json_object_clear(proxy->lookups);
    json_object_clear(proxy->asked);
}

/*
 * Sends a request of the proxy's own, and consumes `params`. Its `lookup` is {}, or for a call that
 * waits for the server's tools, {"call":REQUEST,"bytes":N,"hashes":[...],"pages":N}.
 */
static bool ask(struct proxy *proxy, const char *method, json_t *params, json_t *lookup)
{
    char nonce[ID_SIZE];
    secret_random_id(nonce);
    json_auto_t *id = json_pack("s+", "remit-", nonce);
    SCOPED(buffer) key = {0};
    link_send(&proxy->server.link, json_pack("{s:s,s:O,s:s,s:o}", "jsonrpc", "2.0", "id", id,
                                             "method", method, "params", params));
    return json_object_set(proxy->lookups, key_of(id, &key), lookup) == 0;
}

void relay_resume(struct proxy *proxy)
{
    json_auto_t *nothing = json_object();
    if (proxy->handshake != NULL &&
        ask(proxy, "initialize", json_incref(proxy->handshake), nothing))
        link_send(&proxy->server.link,
                  json_pack("{s:s,s:s}", "jsonrpc", "2.0", "method", "notifications/initialized"));
    const char *key = NULL;
    json_t *subscription = NULL;
    json_object_foreach(proxy->pending, key, subscription)
        link_send(&proxy->server.link, json_incref(subscription));
}

void relay_announce_tools(struct proxy *proxy)
{
    if (proxy->handshake != NULL)
        link_send(&proxy->client,
                  json_pack("{s:s,s:s}", "jsonrpc", "2.0", "method", TOOLS_CHANGED));
    const char *key = NULL;
    json_t *request = NULL;
    json_object_foreach(proxy->pending, key, request)
        if (json_is_true(json_object_get(param(request, "notifications"), "toolsListChanged")))
            link_send(&proxy->client,
                      json_pack("{s:s,s:s,s:{s:{s:O}}}", "jsonrpc", "2.0", "method", TOOLS_CHANGED,
                                "params", "_meta", "io.modelcontextprotocol/subscriptionId",
                                json_object_get(request, "id")));
}

static void settle(struct proxy *proxy, const json_t *request, const char *refusal)
{
    SCOPED(buffer) key = {0};
    refuse(proxy, request, refusal);
    json_object_del(proxy->pending, key_of(json_object_get(request, "id"), &key));
}

static void check_and_forward(struct proxy *proxy, json_t *request, const json_t *hashes)
{
    remit_error error;
    const remit_status verdict = method_check(guarded(proxy), request, hashes, &error);
    if (verdict != REMIT_OK || proxy->server.pid == 0) {
        settle(proxy, request, verdict != REMIT_OK ? error.message : proxy->outage.message);
        return;
    }
    if (is_method(request, "initialize")) {
        json_decref(proxy->handshake);
        proxy->handshake = json_incref(json_object_get(request, "params"));
    }
    link_send(&proxy->server.link, json_incref(request));
    /* Until the answer comes, only what a refusal needs is kept. */
    json_object_del(json_object_get(request, "params"), "arguments");
}

/* A server may change a tool without a word, so it is asked anew for each call. */
static void ask_for_tools(struct proxy *proxy, json_t *lookup, const json_t *cursor)
{
    const json_t *call = json_object_get(lookup, "call");
    json_t *meta = json_copy(param(call, "_meta"));
    json_object_del(meta, "progressToken");
    if (!ask(proxy, "tools/list", json_pack("{s:o*,s:O*}", "_meta", meta, "cursor", cursor),
             lookup))
        settle(proxy, call, "out of memory");
}

static void start_lookup(struct proxy *proxy, json_t *call, size_t bytes)
{
    json_int_t total = (json_int_t)bytes;
    const char *key = NULL;
    json_t *other = NULL;
    json_object_foreach(proxy->lookups, key, other)
        total += json_integer_value(json_object_get(other, "bytes"));
    json_auto_t *lookup = json_pack("{s:O,s:I,s:[],s:i}", "call", call, "bytes", (json_int_t)bytes,
                                    "hashes", "pages", 0);
    if (lookup == NULL || total > LOOKUP_BYTES_MAX)
        settle(proxy, call, "too many calls wait for the server to list its tools");
    else
        ask_for_tools(proxy, lookup, NULL);
}

static void continue_lookup(struct proxy *proxy, json_t *lookup, const json_t *result)
{
    json_t *call = json_object_get(lookup, "call");
    SCOPED(buffer) key = {0};
    /* It was no listing, or its call has been cancelled. */
    if (call == NULL ||
        json_object_get(proxy->pending, key_of(json_object_get(call, "id"), &key)) != call)
        return;
    json_t *hashes = json_object_get(lookup, "hashes");
    json_t *pages = json_object_get(lookup, "pages");
    bool failed = json_integer_set(pages, json_integer_value(pages) + 1) != 0 ||
                  json_integer_value(pages) > PAGES_MAX ||
                  !json_is_array(json_object_get(result, "tools"));
    size_t index = 0;
    const json_t *tool = NULL;
    char hash[HASH_HEX_SIZE];
    json_array_foreach(json_object_get(result, "tools"), index, tool)
        if (json_equal(json_object_get(tool, "name"), param(call, "name")))
            failed |= pin_hash_tool(tool, hash, NULL) != REMIT_OK ||
                      json_array_append_new(hashes, json_string(hash)) != 0;

    const json_t *cursor = json_object_get(result, "nextCursor");
    if (!failed && json_is_string(cursor))
        ask_for_tools(proxy, lookup, cursor);
    else
        check_and_forward(proxy, call, failed ? NULL : hashes);
}

static void take_request(struct proxy *proxy, json_t *request, size_t bytes)
{
    const json_t *id = json_object_get(request, "id");
    SCOPED(buffer) text = {0};
    const char *key = key_of(id, &text);
    if (json_object_get(proxy->pending, key) != NULL)
        link_send_error(&proxy->client, id, RPC_INVALID_REQUEST, "this id is in use");
    else if (!method_is_known(document_text(request, "method")))
        link_send_error(&proxy->client, id, RPC_UNKNOWN_METHOD,
                        "a method that is not known cannot be checked, so it is refused");
    else if (proxy->token == NULL || proxy->server_died)
        refuse(proxy, request, proxy->outage.message);
    else if (json_object_size(proxy->pending) >= PENDING_MAX ||
             json_object_set(proxy->pending, key, request) != 0)
        refuse(proxy, request, "too many requests wait for the server");
    else if (proxy->server.pid != 0 && method_needs_listing(guarded(proxy), request))
        start_lookup(proxy, request, bytes);
    else
        check_and_forward(proxy, request, NULL);
}

static void take_notification(struct proxy *proxy, json_t *message)
{
    static const char *const passed[] = {
        "notifications/initialized",        "notifications/cancelled",    "notifications/progress",
        "notifications/roots/list_changed", "notifications/tasks/status", NULL};
    SCOPED(buffer) key = {0};
    if (is_method(message, "notifications/cancelled"))
        json_object_del(proxy->pending, key_of(param(message, "requestId"), &key));
    if (!string_among(document_text(message, "method"), passed))
        proxy->command->notify("a notification from the client is not known, and was dropped",
                               NULL);
    else if (proxy->server.pid != 0)
        link_send(&proxy->server.link, json_incref(message));
}

/* Where a lax reader finds an id, the client gets an answer that it can match. */
static void refuse_line(struct proxy *proxy, struct span line, const char *reason)
{
    json_auto_t *lax = link_parse_laxly(line);
    const json_t *id = json_object_get(lax, "method") != NULL ? json_object_get(lax, "id") : NULL;
    link_send_error(&proxy->client, json_is_integer(id) || json_is_string(id) ? id : NULL,
                    lax != NULL ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR, reason);
}

void relay_from_client(struct proxy *proxy, struct span line)
{
    json_auto_t *message = NULL;
    remit_error error;
    SCOPED(buffer) key = {0};
    if (link_parse(line, false, &message, &error) != REMIT_OK)
        refuse_line(proxy, line, error.message);
    else if (json_object_get(message, "method") == NULL) {
        if (json_object_del(proxy->asked, key_of(json_object_get(message, "id"), &key)) == 0)
            link_send(&proxy->server.link, json_incref(message));
    } else if (json_object_get(message, "id") == NULL)
        take_notification(proxy, message);
    else
        take_request(proxy, message, line.len);
}

static void take_answer(struct proxy *proxy, json_t *answer)
{
    SCOPED(buffer) text = {0};
    const char *key = key_of(json_object_get(answer, "id"), &text);
    json_auto_t *lookup = json_incref(json_object_get(proxy->lookups, key));
    if (json_object_del(proxy->lookups, key) == 0) {
        continue_lookup(proxy, lookup, json_object_get(answer, "result"));
    } else if (json_object_del(proxy->pending, key) == 0) {
        method_filter_result(guarded(proxy), json_object_get(answer, "result"));
        link_send(&proxy->client, json_incref(answer));
    }
}

static void take_server_request(struct proxy *proxy, json_t *request)
{
    static const char *const passed[] = {"ping",
                                         "roots/list",
                                         "sampling/createMessage",
                                         "elicitation/create",
                                         "tasks/get",
                                         "tasks/result",
                                         "tasks/list",
                                         "tasks/cancel",
                                         NULL};
    const json_t *id = json_object_get(request, "id");
    SCOPED(buffer) key = {0};
    if (!string_among(document_text(request, "method"), passed))
        link_send_error(&proxy->server.link, id, RPC_UNKNOWN_METHOD, "this method is not known");
    else if (json_object_size(proxy->asked) >= PENDING_MAX ||
             json_object_set_new(proxy->asked, key_of(id, &key), json_true()) != 0)
        link_send_error(&proxy->server.link, id, RPC_REFUSED,
                        "too many requests wait for the client");
    else
        link_send(&proxy->client, json_incref(request));
}

/* Where it cannot be told whose answer a line was, no request is left to wait for it. */
static void drop_line(struct proxy *proxy, struct span line, remit_error *error)
{
    error_locate(error, "a line from the server was dropped");
    proxy->command->notify(error->message, NULL);
    error_locate(error, "the request may have been carried out, but its answer is lost");
    json_auto_t *lax = link_parse_laxly(line);
    const json_t *id = json_object_get(lax, "method") == NULL ? json_object_get(lax, "id") : NULL;
    SCOPED(buffer) key = {0};
    const json_t *request = json_object_get(proxy->pending, key_of(id, &key));
    if (request != NULL)
        settle(proxy, request, error->message);
    else if (lax == NULL ? line.data == NULL || text_trim(line).data[0] == '{'
                         : json_object_get(proxy->lookups, buffer_text(&key)) != NULL)
        relay_refuse_pending(proxy, error->message, false);
}

void relay_from_server(struct proxy *proxy, struct span line)
{
    json_auto_t *message = NULL;
    remit_error error;
    if (link_parse(line, true, &message, &error) != REMIT_OK) {
        drop_line(proxy, line, &error);
    } else if (json_object_get(message, "method") == NULL) {
        take_answer(proxy, message);
    } else if (json_object_get(message, "id") != NULL) {
        take_server_request(proxy, message);
    } else if (string_starts(document_text(message, "method"), "notifications/")) {
        link_send(&proxy->client, json_incref(message));
    }
}
