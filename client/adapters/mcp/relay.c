/* Passing messages between client and server. Only what was parsed is written out again. */
#include "adapters/mcp/proxy.h"

#include "base/text.h"

enum {
    PENDING_MAX = 4096,
    LOOKUP_BYTES_MAX = 8 * LINK_LINE_MAX,
    PAGES_MAX = 1000
};

/* A model reads a tool's result, where a protocol error may never reach it. */
static void refuse(struct proxy *proxy, const json_t *request, const char *reason)
{
    const json_t *id = json_object_get(request, "id");
    if (!message_is(request, "tools/call")) {
        link_answer(&proxy->client, link_make_error(id, RPC_REFUSED, reason));
        return;
    }
    const bool is_typed = json_object_get(message_param(request, "_meta"), META_VERSION) != NULL;
    link_answer(&proxy->client,
                json_pack("{s:s,s:O,s:{s:[{s:s,s:s+}],s:b,s:s*}}", "jsonrpc", "2.0", "id", id,
                          "result", "content", "type", "text", "text", "Remit: ", reason, "isError",
                          true, "resultType", is_typed ? "complete" : NULL));
}

static void forget(struct proxy *proxy, const char *key)
{
    link_forget(&proxy->client, key);
    json_object_del(proxy->session.streams, key);
    json_object_del(proxy->pending, key);
}

void relay_refuse_request(struct proxy *proxy, const json_t *request, const char *refusal)
{
    SCOPED(buffer) key = {0};
    refuse(proxy, request, refusal);
    forget(proxy, link_key(json_object_get(request, "id"), &key));
}

void relay_refuse_pending(struct proxy *proxy, const char *reason, bool is_final)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(proxy->pending, next, key, value)
    {
        if (is_final || !message_is(value, METHOD_LISTEN))
            relay_refuse_request(proxy, value, reason);
    }
    /* The next server may use the same ids, and must not get the answers to these. */
    json_object_foreach(proxy->server_requests, key, value) {
        link_send(&proxy->client, message_cancelling(value, reason));
        link_answer(&proxy->server.link, link_make_error(value, RPC_REFUSED, reason));
    }
    json_object_clear(proxy->server_requests);
    json_object_clear(proxy->lookups);
    session_send_deferred(proxy);
}

bool relay_send_request(struct proxy *proxy, const char *method, json_t *params, json_t *lookup)
{
    char nonce[ID_SIZE];
    secret_random_id(nonce);
    json_auto_t *id = json_pack("s+", "remit-", nonce);
    SCOPED(buffer) key = {0};
    session_send(proxy, json_pack("{s:s,s:O,s:s,s:o}", "jsonrpc", "2.0", "id", id, "method", method,
                                  "params", params));
    return json_object_set(proxy->lookups, link_key(id, &key), lookup) == 0;
}

static void check_and_forward(struct proxy *proxy, json_t *request, const json_t *hashes)
{
    remit_error error;
    SCOPED(buffer) text = {0};
    const char *key = link_key(json_object_get(request, "id"), &text);
    remit_status verdict = method_check(proxy_guarded(proxy), request, hashes, &error);
    if (verdict == REMIT_OK)
        verdict = session_note_request(&proxy->session, request, key, &error);
    if (verdict != REMIT_OK || proxy->server.pid == 0) {
        relay_refuse_request(proxy, request,
                             verdict != REMIT_OK ? error.message : proxy->outage.message);
        return;
    }
    session_send(proxy, json_incref(request));
    /* Until the answer comes, only what a refusal needs is kept. */
    json_object_del(json_object_get(request, "params"), "arguments");
}

/* A server may change a tool without notice, so the list is fetched again for each call. */
static void request_tool_list(struct proxy *proxy, json_t *lookup, const json_t *cursor)
{
    const json_t *call = json_object_get(lookup, "call");
    json_t *meta = json_copy(message_param(call, "_meta"));
    json_object_del(meta, "progressToken");
    if (!relay_send_request(proxy, "tools/list",
                            json_pack("{s:o*,s:O*}", "_meta", meta, "cursor", cursor), lookup))
        relay_refuse_request(proxy, call, "out of memory");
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
        relay_refuse_request(proxy, call, "too many calls wait for the server to list its tools");
    else
        request_tool_list(proxy, lookup, NULL);
}

static void continue_lookup(struct proxy *proxy, json_t *lookup, const json_t *result)
{
    json_t *call = json_object_get(lookup, "call");
    SCOPED(buffer) key = {0};
    /* It was no listing, or its call has been cancelled. */
    if (call == NULL ||
        json_object_get(proxy->pending, link_key(json_object_get(call, "id"), &key)) != call)
        return;
    json_t *hashes = json_object_get(lookup, "hashes");
    json_t *pages = json_object_get(lookup, "pages");
    bool failed = json_integer_set(pages, json_integer_value(pages) + 1) != 0 ||
                  json_integer_value(pages) > PAGES_MAX ||
                  !json_is_array(json_object_get(result, "tools"));
    size_t index = 0;
    const json_t *tool = NULL;
    char hash[PIN_HASHES_SIZE];
    json_array_foreach(json_object_get(result, "tools"), index, tool)
        if (json_equal(json_object_get(tool, "name"), message_param(call, "name")))
            failed |= pin_tool_hashes(tool, hash, NULL) != REMIT_OK ||
                      json_array_append_new(hashes, json_string(hash)) != 0;

    const json_t *cursor = json_object_get(result, "nextCursor");
    if (!failed && json_is_string(cursor))
        request_tool_list(proxy, lookup, cursor);
    else
        check_and_forward(proxy, call, failed ? NULL : hashes);
}

static void start_request(struct proxy *proxy, json_t *request, const char *key, size_t bytes)
{
    link_await(&proxy->client, key);
    if (proxy->server.pid != 0 && method_needs_listing(proxy_guarded(proxy), request))
        start_lookup(proxy, request, bytes);
    else
        check_and_forward(proxy, request, NULL);
}

static void handle_request(struct proxy *proxy, json_t *request, size_t bytes)
{
    const json_t *id = json_object_get(request, "id");
    SCOPED(buffer) text = {0};
    const char *key = link_key(id, &text);
    if (json_object_get(proxy->pending, key) != NULL)
        link_send_error(&proxy->client, id, RPC_INVALID_REQUEST, "this id is in use");
    else if (proxy->client.batch != NULL && message_is(request, "initialize"))
        link_send_error(&proxy->client, id, RPC_INVALID_REQUEST, "initialize cannot be in a batch");
    else if (!method_is_known(document_text(request, "method")))
        link_send_error(&proxy->client, id, RPC_UNKNOWN_METHOD,
                        "a method that is not known cannot be checked, so it is refused");
    else if (proxy->token == NULL || proxy->server_died)
        refuse(proxy, request, proxy->outage.message);
    else if (json_object_size(proxy->pending) >= PENDING_MAX ||
             json_object_set(proxy->pending, key, request) != 0)
        refuse(proxy, request, "too many requests wait for the server");
    else
        start_request(proxy, request, key, bytes);
}

static void handle_notification(struct proxy *proxy, json_t *message)
{
    static const char *const passed[] = {
        "notifications/initialized",        "notifications/cancelled",    "notifications/progress",
        "notifications/roots/list_changed", "notifications/tasks/status", NULL};
    SCOPED(buffer) key = {0};
    if (message_is(message, "notifications/cancelled"))
        forget(proxy, link_key(message_param(message, "requestId"), &key));
    if (!string_among(document_text(message, "method"), passed))
        proxy->command->notify("a notification from the client is not known, and was dropped",
                               NULL);
    else if (proxy->server.pid != 0)
        session_send(proxy, json_incref(message));
}

/* Where even a bad request has an id, the client gets an answer that it can match. */
static void refuse_message(struct proxy *proxy, const json_t *message, const char *reason)
{
    const json_t *id = json_object_get(message, "id");
    const bool has_id = json_is_integer(id) || json_is_string(id);
    if (json_object_get(message, "method") == NULL || !has_id)
        id = session_unknown_id(&proxy->session);
    link_send_error(&proxy->client, id, message != NULL ? RPC_INVALID_REQUEST : RPC_PARSE_ERROR,
                    reason);
}

static void handle_client_message(struct proxy *proxy, json_t *message, size_t bytes)
{
    remit_error error;
    SCOPED(buffer) key = {0};
    if (message_check(message, &error) != REMIT_OK)
        refuse_message(proxy, message, error.message);
    else if (json_object_get(message, "method") == NULL) {
        if (json_object_del(proxy->server_requests,
                            link_key(json_object_get(message, "id"), &key)) == 0)
            link_answer(&proxy->server.link, json_incref(message));
    } else if (json_object_get(message, "id") == NULL)
        handle_notification(proxy, message);
    else
        handle_request(proxy, message, bytes);
}

static remit_status check_batch(const struct proxy *proxy, const json_t *batch, remit_error *err)
{
    if (!session_has_batches(&proxy->session))
        return FAIL_INPUT(err, "only MCP 2025-03-26 has batches: send one message a line");
    if (json_array_size(batch) == 0 || json_array_size(batch) > PENDING_MAX)
        return FAIL_INPUT(err, "a batch has from 1 to %d messages", PENDING_MAX);
    return REMIT_OK;
}

static remit_status parse_line(const struct proxy *proxy, struct span line, bool repairs,
                               json_t **out, remit_error *err)
{
    TRY(link_parse(line, repairs, out, err));
    return json_is_array(*out) ? check_batch(proxy, *out, err) : REMIT_OK;
}

/* Each member of a batch is checked and passed on by itself. */
static void handle_each(struct proxy *proxy, struct link *from, json_t *parsed, size_t bytes,
                        void (*handle)(struct proxy *proxy, json_t *message, size_t bytes))
{
    if (!json_is_array(parsed)) {
        handle(proxy, parsed, bytes);
        return;
    }
    link_open_batch(from);
    for (size_t i = 0; i < json_array_size(parsed); i++)
        handle(proxy, json_array_get(parsed, i), bytes / json_array_size(parsed));
    link_close_batch(from);
}

void relay_from_client(struct proxy *proxy, struct span line)
{
    json_auto_t *parsed = NULL;
    remit_error error;
    if (parse_line(proxy, line, false, &parsed, &error) == REMIT_OK) {
        handle_each(proxy, &proxy->client, parsed, line.len, handle_client_message);
        return;
    }
    json_auto_t *lenient = link_parse_lenient(line);
    refuse_message(proxy, lenient, error.message);
}

/* Forwards an error that has no request id. */
static void pass_stray_error(struct proxy *proxy, json_t *error)
{
    link_send(&proxy->client, json_pack("{s:s,s:O*,s:O}", "jsonrpc", "2.0", "id",
                                        session_unknown_id(&proxy->session), "error", error));
}

static void handle_response(struct proxy *proxy, json_t *answer)
{
    SCOPED(buffer) text = {0};
    const char *key = link_key(json_object_get(answer, "id"), &text);
    json_t *result = json_object_get(answer, "result");
    json_t *request = json_object_get(proxy->pending, key);
    json_auto_t *lookup = json_incref(json_object_get(proxy->lookups, key));
    if (json_object_del(proxy->lookups, key) == 0) {
        if (json_object_get(lookup, "is_handshake") != NULL)
            session_send_deferred(proxy);
        continue_lookup(proxy, lookup, result);
    } else if (request != NULL) {
        session_note_answer(&proxy->session, request, result);
        method_filter_result(proxy_guarded(proxy), result);
        link_answer(&proxy->client, json_incref(answer));
        forget(proxy, key);
    } else if (result == NULL && document_field(answer, "id") == NULL) {
        pass_stray_error(proxy, json_object_get(answer, "error"));
    }
}

static void handle_server_request(struct proxy *proxy, json_t *request)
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
    json_t *id = json_object_get(request, "id");
    SCOPED(buffer) text = {0};
    const char *key = link_key(id, &text);
    struct link *server = &proxy->server.link;
    if (!string_among(document_text(request, "method"), passed)) {
        link_send_error(server, id, RPC_UNKNOWN_METHOD, "this method is not known");
    } else if (json_object_get(proxy->server_requests, key) != NULL) {
        link_send_error(server, id, RPC_INVALID_REQUEST, "this id is in use");
    } else if (json_object_size(proxy->server_requests) >= PENDING_MAX ||
               json_object_set(proxy->server_requests, key, id) != 0) {
        link_send_error(server, id, RPC_REFUSED, "too many requests wait for the client");
    } else {
        link_await(server, key);
        link_send(&proxy->client, json_incref(request));
    }
}

/* A server cancels a request of its own, or ends one of the client's streams. */
static void note_cancellation(struct proxy *proxy, const json_t *id)
{
    SCOPED(buffer) text = {0};
    const char *key = link_key(id, &text);
    if (json_object_del(proxy->server_requests, key) == 0)
        link_forget(&proxy->server.link, key);
    else if (json_object_get(proxy->session.streams, key) != NULL)
        forget(proxy, key);
}

/* An update may be about a part of what was subscribed to, or about an earlier token's resource. */
static void handle_server_notification(struct proxy *proxy, json_t *message)
{
    if (!string_starts(document_text(message, "method"), "notifications/"))
        return;
    if (message_is(message, "notifications/resources/updated") &&
        !method_may_read(proxy_guarded(proxy), message_param(message, "uri")))
        return;
    if (message_is(message, "notifications/cancelled"))
        note_cancellation(proxy, message_param(message, "requestId"));
    if (message_is(message, "notifications/subscriptions/acknowledged"))
        session_pass_acknowledgment(proxy, message);
    else
        link_send(&proxy->client, json_incref(message));
}

/* If the message may have answered any request, all are refused, so that none waits for ever. */
static void drop_message(struct proxy *proxy, const json_t *message, bool may_be_any,
                         remit_error *error)
{
    error_locate(error, "a line from the server was dropped");
    proxy->command->notify(error->message, NULL);
    error_locate(error, ANSWER_LOST);
    const json_t *id =
        json_object_get(message, "method") == NULL ? json_object_get(message, "id") : NULL;
    SCOPED(buffer) text = {0};
    const char *key = link_key(id, &text);
    const json_t *request = json_object_get(proxy->pending, key);
    if (request != NULL)
        relay_refuse_request(proxy, request, error->message);
    else if (may_be_any || json_object_get(proxy->lookups, key) != NULL)
        relay_refuse_pending(proxy, error->message, false);
}

static void handle_server_message(struct proxy *proxy, json_t *message, size_t bytes)
{
    (void)bytes;
    remit_error error;
    if (message_check(message, &error) != REMIT_OK)
        drop_message(proxy, message, false, &error);
    else if (json_object_get(message, "method") == NULL)
        handle_response(proxy, message);
    else if (json_object_get(message, "id") != NULL)
        handle_server_request(proxy, message);
    else
        handle_server_notification(proxy, message);
}

/* A log line may start with "[" too, but rarely with "[{" or "{". */
static bool starts_like_message(struct span line)
{
    line = text_trim(line);
    span_skip(&line, "[");
    line = text_trim(line);
    return span_skip(&line, "{");
}

void relay_from_server(struct proxy *proxy, struct span line)
{
    json_auto_t *parsed = NULL;
    remit_error error;
    if (parse_line(proxy, line, true, &parsed, &error) == REMIT_OK) {
        handle_each(proxy, &proxy->server.link, parsed, line.len, handle_server_message);
        return;
    }
    json_auto_t *lenient = link_parse_lenient(line);
    const bool is_unreadable = lenient == NULL && (line.data == NULL || starts_like_message(line));
    const bool is_batch = json_object_get(json_array_get(lenient, 0), "jsonrpc") != NULL;
    drop_message(proxy, lenient, is_unreadable || is_batch, &error);
}
