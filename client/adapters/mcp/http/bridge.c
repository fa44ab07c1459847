#include "adapters/mcp/http/bridge.h"

#include "adapters/mcp/http/events.h"
#include "adapters/mcp/http/mirror.h"
#include "adapters/mcp/link.h"
#include "adapters/mcp/methods.h"
#include "base/clock.h"
#include "base/file.h"

#include <sys/param.h>

enum {
    EXCHANGES_MAX = 256,
    TRIES_MAX = 3, /* to resume the stream of an answer */
    TICK_MS = 1000,
    RETRY_MS = 1000,
    RETRY_MIN_MS = 100,
    BACKOFF_MAX = 6, /* doublings */
    DRAIN_MS = 1000, /* for a stream to end after its answer, which saves the connection */
    HANDSHAKE_MS = 60 * 1000,
    GOODBYE_MS = 400 /* the proxy waits a little longer before it kills this process */
};

/* A message and its answer, over one POST and any GETs that resume it; or else the GET stream. */
struct exchange {
    struct bridge *bridge; /* NULL for a free slot */
    json_t *message;       /* NULL for the GET stream */
    struct transfer transfer;
    struct events events;
    struct buffer received; /* a body that is not events */
    int64_t due_ms;         /* 0, or when to end its transfer, or to open the next */
    int failures;           /* in a row */
    bool has_streamed;
    bool is_answered;
};

struct bridge {
    struct remote_server *server;
    void (*notify)(const char *message);
    CURLM *multi;
    struct link proxy; /* only read from: waiting in a write is what slows a fast server down */
    struct exchange exchanges[EXCHANGES_MAX];
    struct buffer session;
    json_t *version;  /* that `initialize` agreed on */
    json_t *mirrored; /* see mirror.h */
    bool handshake_failed;
    bool has_expired;
    bool is_stopped;
};

static const json_t *awaited_id(const json_t *message)
{
    return json_object_get(message, "method") != NULL ? json_object_get(message, "id") : NULL;
}

static void write_line(struct bridge *bridge, struct buffer *text)
{
    buffer_add_byte(text, '\n');
    bridge->is_stopped |= text->failed || !file_write_fd(STDOUT_FILENO, buffer_span(text));
}

static void report_failure(struct bridge *bridge, const json_t *message, const remit_error *error)
{
    bridge->notify(error->message);
    if (awaited_id(message) == NULL)
        return;
    SCOPED(buffer) text = {0};
    json_auto_t *answer = link_make_error(awaited_id(message), RPC_REFUSED, error->message);
    document_write(&text, answer);
    write_line(bridge, &text);
}

static void close_transfer(struct exchange *exchange)
{
    if (exchange->transfer.curl != NULL)
        curl_multi_remove_handle(exchange->bridge->multi, exchange->transfer.curl);
    transfer_clear(&exchange->transfer);
    buffer_clear(&exchange->received);
    events_restart(&exchange->events);
}

static void end_exchange(struct exchange *exchange)
{
    close_transfer(exchange);
    events_clear(&exchange->events);
    json_decref(exchange->message);
    *exchange = (struct exchange){0};
}

/* ---- What the server sends ---- */

static void note_session(struct exchange *exchange)
{
    const char *id = transfer_header(&exchange->transfer, "Mcp-Session-Id");
    if (id != NULL && message_is(exchange->message, "initialize") && exchange->transfer.is_sent) {
        buffer_clear(&exchange->bridge->session);
        buffer_add_string(&exchange->bridge->session, id);
    }
}

static void note_answer(struct exchange *exchange, const json_t *message)
{
    struct bridge *bridge = exchange->bridge;
    if (json_object_get(message, "method") != NULL ||
        !json_equal(json_object_get(message, "id"), awaited_id(exchange->message)))
        return;
    exchange->is_answered = true;
    exchange->due_ms = clock_awake_ms() + DRAIN_MS;
    const json_t *result = json_object_get(message, "result");
    if (message_is(exchange->message, "initialize") && result != NULL) {
        json_decref(bridge->version);
        bridge->version = json_incref(json_object_get(result, "protocolVersion"));
        bridge->handshake_failed = false;
    }
    if (message_is(exchange->message, "tools/list") && mirror_version(exchange->message) != NULL)
        mirror_note_tools(bridge->mirrored, json_object_get(result, "tools"), bridge->notify);
}

/* The secret is hidden before anything reads the message, and whatever escapes the server used. */
static json_t *parse_message(const struct exchange *exchange, struct span text)
{
    json_auto_t *sent = NULL;
    json_t *clean = NULL;
    SCOPED(buffer) plain = {0};
    if (link_parse(text, true, &sent, NULL) != REMIT_OK)
        return NULL;
    if (exchange->bridge->server->credential == NULL)
        return json_incref(sent);
    document_write(&plain, sent);
    transfer_hide_secret(&exchange->transfer, &plain);
    if (plain.failed || link_parse(buffer_span(&plain), false, &clean, NULL) != REMIT_OK)
        return NULL;
    return clean;
}

static void deliver(struct exchange *exchange, const json_t *message)
{
    SCOPED(buffer) text = {0};
    note_answer(exchange, message);
    for (size_t i = 0; i < json_array_size(message); i++)
        note_answer(exchange, json_array_get(message, i));
    document_write(&text, message);
    write_line(exchange->bridge, &text);
}

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;
    struct span input = {data, size * count};
    note_session(exchange);
    if (!transfer_has_events(&exchange->transfer)) {
        buffer_add(&exchange->received, input.data, input.len);
        return exchange->received.failed || exchange->received.len > LINK_LINE_MAX ? 0 : input.len;
    }
    for (struct span event; events_next(&exchange->events, &input, &event);) {
        json_auto_t *message = parse_message(exchange, event);
        if (message != NULL)
            deliver(exchange, message);
        else
            exchange->bridge->notify("an event from the server is not valid JSON, and was dropped");
    }
    return events_overflow(&exchange->events, LINK_LINE_MAX) ? 0 : size * count;
}

/* A JSON-RPC error may come with any status, and often lacks its request's id. */
static void deliver_body(struct exchange *exchange, long status)
{
    const json_t *id = awaited_id(exchange->message);
    json_auto_t *body = parse_message(exchange, buffer_span(&exchange->received));
    json_t *error = json_object_get(body, "error");
    if (id == NULL || body == NULL || status == 401 || status / 100 == 3)
        return;
    if (json_is_integer(json_object_get(error, "code"))) {
        json_auto_t *answer =
            json_pack("{s:s,s:O,s:O}", "jsonrpc", "2.0", "id", id, "error", error);
        deliver(exchange, answer);
    } else if (status / 100 == 2) {
        deliver(exchange, body);
    }
}

/* ---- Requests ---- */

static void add_session_headers(const struct bridge *bridge, struct headers *headers)
{
    if (bridge->session.len > 0)
        headers_add(headers, "Mcp-Session-Id", bridge->session.data);
    headers_add_json(headers, "MCP-Protocol-Version", bridge->version);
}

static remit_status open_transfer(struct exchange *exchange, bool posts, remit_error *err)
{
    struct bridge *bridge = exchange->bridge;
    struct transfer *transfer = &exchange->transfer;
    if (posts)
        document_write(&transfer->body, exchange->message);
    else if (exchange->events.last_id.len > 0)
        headers_add(&transfer->headers, "Last-Event-ID", exchange->events.last_id.data);
    if (mirror_version(exchange->message) != NULL)
        mirror_add_headers(&transfer->headers, bridge->mirrored, exchange->message);
    else if (!posts || !message_is(exchange->message, "initialize"))
        add_session_headers(bridge, &transfer->headers);
    TRY(transfer_open(transfer, bridge->server, err));
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(transfer->curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(transfer->curl, CURLOPT_PRIVATE, exchange);
    return curl_multi_add_handle(bridge->multi, transfer->curl) == CURLM_OK ? REMIT_OK
                                                                            : FAIL_MEMORY(err);
}

/* Nothing may overtake the handshake, although each message has a connection of its own. */
static bool holds_others(const struct exchange *exchange)
{
    return !exchange->is_answered && (message_is(exchange->message, "initialize") ||
                                      message_is(exchange->message, "notifications/initialized"));
}

static struct exchange *new_exchange(struct bridge *bridge, json_t *message)
{
    for (struct exchange *slot = bridge->exchanges; slot < bridge->exchanges + EXCHANGES_MAX;
         slot++)
        if (slot->bridge == NULL) {
            *slot = (struct exchange){bridge, json_incref(message), .events.retry_ms = RETRY_MS};
            return slot;
        }
    return NULL;
}

static void start_transfer(struct exchange *exchange, bool posts)
{
    remit_error error;
    exchange->due_ms = holds_others(exchange) ? clock_awake_ms() + HANDSHAKE_MS : 0;
    if (open_transfer(exchange, posts, &error) != REMIT_OK) {
        report_failure(exchange->bridge, exchange->message, &error);
        end_exchange(exchange);
    }
}

static void open_get_stream(struct bridge *bridge)
{
    for (size_t i = 0; i < EXCHANGES_MAX; i++)
        if (bridge->exchanges[i].bridge != NULL && bridge->exchanges[i].message == NULL)
            end_exchange(&bridge->exchanges[i]);
    struct exchange *stream = new_exchange(bridge, NULL);
    if (stream != NULL)
        start_transfer(stream, false);
}

/* From 2026-07-28, closing a request's stream cancels it. True if the server needs a message too.
 */
static bool cancel_request(struct bridge *bridge, const json_t *id)
{
    bool needs_message = bridge->version != NULL;
    for (size_t i = 0; i < EXCHANGES_MAX; i++) {
        struct exchange *exchange = &bridge->exchanges[i];
        if (json_equal(awaited_id(exchange->message), id)) {
            needs_message = mirror_version(exchange->message) == NULL;
            end_exchange(exchange);
        }
    }
    return needs_message;
}

static void send_line(struct bridge *bridge, struct span line)
{
    json_auto_t *message = NULL;
    remit_error error;
    /* The proxy's line may have grown past the limit. Its id is unknown, so only ending answers it.
     */
    if (link_parse(line, false, &message, &error) != REMIT_OK) {
        bridge->notify(error.message);
        bridge->has_expired = true;
        return;
    }
    if (message_is(message, "notifications/cancelled") &&
        !cancel_request(bridge, message_param(message, "requestId")))
        return;
    bridge->handshake_failed |= message_is(message, "initialize") && bridge->version == NULL;
    struct exchange *exchange = new_exchange(bridge, message);
    if (exchange != NULL) {
        start_transfer(exchange, true);
        return;
    }
    error_set(&error, REMIT_UNAVAILABLE, 0, "%d requests wait for the server", EXCHANGES_MAX);
    report_failure(bridge, message, &error);
}

/* ---- The end of a transfer ---- */

/*
 * What the proxy repeats to a new session does not count, or it could start one after another. Nor
 * does a first GET, to which servers without a stream answer 404.
 */
static bool shows_lost_session(const struct exchange *exchange, long status)
{
    static const char *const repeated[] = {"initialize", "logging/setLevel", "resources/subscribe",
                                           METHOD_LISTEN, NULL};
    const json_t *message = exchange->message;
    if (message == NULL && !exchange->has_streamed)
        return false;
    if (message != NULL && (awaited_id(message) == NULL || mirror_version(message) != NULL ||
                            string_among(document_text(message, "method"), repeated)))
        return false;
    return (status == 404 && exchange->bridge->session.len > 0) ||
           (status == 400 && exchange->bridge->handshake_failed);
}

static bool may_resume(const struct exchange *exchange, CURLcode result, long status)
{
    const bool may_pass = exchange->failures == 0 || status == 0 || status == 401 ||
                          status == 409 || status == 429 || status >= 500;
    if (exchange->message == NULL)
        return may_pass;
    return may_pass && result != CURLE_WRITE_ERROR && exchange->failures < TRIES_MAX &&
           !exchange->is_answered && awaited_id(exchange->message) != NULL &&
           exchange->events.last_id.len > 0 && mirror_version(exchange->message) == NULL;
}

static void finish_transfer(struct exchange *exchange, CURLcode result)
{
    struct bridge *bridge = exchange->bridge;
    const long status = transfer_status(&exchange->transfer);
    const bool has_events = transfer_has_events(&exchange->transfer);
    exchange->has_streamed |= has_events;
    exchange->failures = has_events ? 0 : MIN(exchange->failures + 1, BACKOFF_MAX);
    if (status == 401)
        remote_server_forget_secret(bridge->server);
    if (shows_lost_session(exchange, status)) {
        bridge->has_expired = true;
        if (!exchange->has_streamed)
            end_exchange(exchange);
        return;
    }
    if (result == CURLE_OK && !has_events)
        deliver_body(exchange, status);
    if (may_resume(exchange, result, status)) {
        close_transfer(exchange);
        exchange->due_ms =
            clock_awake_ms() + (MAX(exchange->events.retry_ms, RETRY_MIN_MS) << exchange->failures);
        return;
    }
    const bool is_done =
        awaited_id(exchange->message) != NULL ? exchange->is_answered : status / 100 == 2;
    if (!is_done && exchange->message != NULL) {
        remit_error error;
        transfer_explain(&exchange->transfer,
                         exchange->has_streamed && result == CURLE_OK ? CURLE_PARTIAL_FILE : result,
                         &error);
        report_failure(bridge, exchange->message, &error);
    }
    const bool listens = is_done && message_is(exchange->message, "notifications/initialized");
    end_exchange(exchange);
    if (listens)
        open_get_stream(bridge);
}

static void run_transfers(struct bridge *bridge)
{
    int count = 0;
    bridge->is_stopped |= curl_multi_perform(bridge->multi, &count) != CURLM_OK;
    for (const CURLMsg *news; (news = curl_multi_info_read(bridge->multi, &count)) != NULL;) {
        char *exchange = NULL;
        curl_easy_getinfo(news->easy_handle, CURLINFO_PRIVATE, &exchange);
        finish_transfer((void *)exchange, news->data.result);
    }
    for (size_t i = 0; i < EXCHANGES_MAX; i++) {
        struct exchange *exchange = &bridge->exchanges[i];
        if (exchange->due_ms == 0 || exchange->due_ms > clock_awake_ms() || bridge->has_expired)
            continue;
        if (exchange->transfer.curl != NULL)
            finish_transfer(exchange, CURLE_OPERATION_TIMEDOUT);
        else
            start_transfer(exchange, false);
    }
}

/* ---- The loop ---- */

static bool any_exchange(const struct bridge *bridge, bool (*test)(const struct exchange *exchange))
{
    for (size_t i = 0; i < EXCHANGES_MAX; i++)
        if (test(&bridge->exchanges[i]))
            return true;
    return false;
}

static bool is_unfinished(const struct exchange *exchange)
{
    return exchange->message != NULL && !exchange->is_answered &&
           !message_is(exchange->message, METHOD_LISTEN);
}

static void wait_for_work(struct bridge *bridge, int signals)
{
    int64_t timeout = TICK_MS;
    for (size_t i = 0; i < EXCHANGES_MAX; i++)
        if (bridge->exchanges[i].due_ms != 0)
            timeout = MIN(timeout, bridge->exchanges[i].due_ms - clock_awake_ms());
    struct pollfd events[3] = {[2] = {signals, POLLIN}};
    link_watch(&bridge->proxy, !any_exchange(bridge, holds_others), events);
    struct curl_waitfd own[] = {{signals, CURL_WAIT_POLLIN}, {events[0].fd, CURL_WAIT_POLLIN}};
    curl_multi_poll(bridge->multi, own, events[0].fd >= 0 ? 2 : 1, (int)MAX(timeout, 0), NULL);
    /* libcurl does not report that a pipe was closed. */
    poll(events, COUNT(events), 0);
    link_transfer(&bridge->proxy, events);
    bridge->is_stopped |= events[2].revents != 0;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the signature. */
static size_t discard(char *data, size_t size, size_t count, void *context)
{
    (void)data, (void)context;
    return size * count;
}

static void end_session(struct bridge *bridge)
{
    SCOPED(transfer) transfer = {0};
    add_session_headers(bridge, &transfer.headers);
    if (bridge->session.len == 0 || transfer_open(&transfer, bridge->server, NULL) != REMIT_OK)
        return;
    curl_easy_setopt(transfer.curl, CURLOPT_CUSTOMREQUEST, "DELETE");
    curl_easy_setopt(transfer.curl, CURLOPT_TIMEOUT_MS, (long)GOODBYE_MS);
    curl_easy_setopt(transfer.curl, CURLOPT_WRITEFUNCTION, discard);
    /* Through `multi`, which has a connection already. */
    int running = curl_multi_add_handle(bridge->multi, transfer.curl) == CURLM_OK;
    while (running > 0 && curl_multi_poll(bridge->multi, NULL, 0, TICK_MS, NULL) == CURLM_OK &&
           curl_multi_perform(bridge->multi, &running) == CURLM_OK)
        continue;
    curl_multi_remove_handle(bridge->multi, transfer.curl);
}

/* The proxy tells the client to try again, which is right only for what was never carried out. */
static remit_status abandon_session(struct bridge *bridge, remit_error *err)
{
    error_set(err, REMIT_EXPIRED, 0, ANSWER_LOST ": the session has ended");
    for (size_t i = 0; i < EXCHANGES_MAX; i++)
        if (is_unfinished(&bridge->exchanges[i]))
            report_failure(bridge, bridge->exchanges[i].message, err);
    return REMIT_EXPIRED;
}

static void bridge_clear(struct bridge *bridge)
{
    for (size_t i = 0; i < EXCHANGES_MAX; i++)
        end_exchange(&bridge->exchanges[i]);
    if (!bridge->has_expired)
        end_session(bridge);
    curl_multi_cleanup(bridge->multi);
    link_clear(&bridge->proxy);
    buffer_clear(&bridge->session);
    json_decref(bridge->version);
    json_decref(bridge->mirrored);
}

remit_status bridge_run(struct remote_server *server, int signals,
                        void (*notify)(const char *message), remit_error *err)
{
    SCOPED(bridge)
    bridge = {server, notify, curl_multi_init(), {STDIN_FILENO, -1}, .mirrored = json_object()};
    if (bridge.multi == NULL || bridge.mirrored == NULL)
        return FAIL_MEMORY(err);
    while (!bridge.is_stopped && !bridge.has_expired &&
           (bridge.proxy.in >= 0 || any_exchange(&bridge, is_unfinished))) {
        wait_for_work(&bridge, signals);
        if (bridge.is_stopped)
            break;
        run_transfers(&bridge);
        for (struct span line; !bridge.has_expired && !any_exchange(&bridge, holds_others) &&
                               link_next(&bridge.proxy, &line);)
            send_line(&bridge, line);
    }
    return bridge.has_expired ? abandon_session(&bridge, err) : REMIT_OK;
}
