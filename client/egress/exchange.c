#include "egress/exchange.h"

#include <pthread.h>
#include <sys/socket.h>
#include <time.h>

void exchange_clear(struct exchange *exchange)
{
    buffer_clear(&exchange->permit);
    buffer_clear(&exchange->path);
    buffer_clear(&exchange->credentials);
    scrub_clear(&exchange->scrub);
    http_copy_clear(&exchange->upload);
}

remit_status exchange_apply_permit(struct exchange *exchange, remit_error *err)
{
    struct http_head *head = &exchange->request->head;
    struct buffer *fields = &exchange->credentials;
    struct span rest = buffer_span(&exchange->permit);
    struct span path;
    if (!span_take_framed(&rest, &path))
        return FAIL(err, REMIT_SYSTEM, "the supervisor's permit is malformed");
    buffer_add(&exchange->path, path.data, path.len);
    TRY(buffer_check(&exchange->path, err));
    for (struct span name, value, secret, encoded; rest.len > 0;) {
        if (!span_take_framed(&rest, &name) || !span_take_framed(&rest, &value) ||
            !span_take_framed(&rest, &secret) || !span_take_framed(&rest, &encoded) ||
            !scrub_add_secret(&exchange->scrub, secret) ||
            !scrub_add_secret(&exchange->scrub, encoded))
            return FAIL(err, REMIT_SYSTEM, "a request cannot have so many credentials");
        http_remove_field(head, name);
        if (value.len > 0)
            buffer_printf(fields, "%.*s: %.*s\r\n", (int)name.len, name.data, (int)value.len,
                          value.data);
    }
    /* An echo could not be found in a compressed answer. */
    if (fields->len > 0) {
        http_remove_field(head, span_of("Accept-Encoding"));
        buffer_add_string(fields, "Accept-Encoding: identity\r\n");
    }
    TRY(buffer_check(&head->fields, err));
    return buffer_check(fields, err);
}

/* A server that expects no body may take it for a further request, unless it is to close. */
static bool has_unusual_body(const struct http_request *request)
{
    static const char *const usual[] = {"POST", "PUT", "PATCH", NULL};
    return http_has_body(&request->head) && !string_among(request->method, usual);
}

static remit_status write_head(struct exchange *exchange, struct buffer *out, remit_error *err)
{
    const struct http_request *request = exchange->request;
    TRY(route_begin_request(exchange->link, request, buffer_text(&exchange->path), out, err));
    http_write_fields(out, &request->head, exchange->upgrades);
    buffer_add_string(out, buffer_text(&exchange->credentials));
    const char *connection = exchange->keeps_server ? NULL : "close";
    route_end_request(exchange->link, exchange->upgrades ? "Upgrade" : connection, out);
    return buffer_check(out, err);
}

static void *upload(void *context)
{
    struct exchange *exchange = context;
    exchange->is_uploaded = http_copy_body(&exchange->upload, &exchange->request->head);
    if (!exchange->is_uploaded)
        shutdown(exchange->server->fd, SHUT_WR);
    return NULL;
}

static bool send_head(struct exchange *exchange, const struct http_head *answer,
                      const char *connection)
{
    SCOPED(buffer) head = {0};
    route_write_answer(answer, connection, &head);
    scrub_whole(&exchange->scrub, &head);
    return !head.failed && stream_send(exchange->client, buffer_span(&head));
}

static remit_status switch_protocols(struct exchange *exchange, const struct http_head *answer,
                                     remit_error *err)
{
    if (!exchange->upgrades || !http_field_has(answer, "Upgrade", "websocket"))
        return FAIL(err, REMIT_UNAVAILABLE,
                    "the server switched to a protocol that is not checked");
    struct byte_counts counts = {0};
    if (send_head(exchange, answer, "Upgrade"))
        stream_relay(exchange->client, exchange->server, &counts);
    exchange->outcome.received = counts.received;
    exchange->upload.count = counts.sent;
    exchange->keeps_client = false;
    return REMIT_OK;
}

static void pass_final_answer(struct exchange *exchange, const struct http_head *answer)
{
    const bool has_body = !string_equal(exchange->request->method, "HEAD") &&
                          answer->status != HTTP_STATUS_NO_CONTENT &&
                          answer->status != HTTP_STATUS_NOT_MODIFIED;
    const bool is_framed = !has_body || answer->is_chunked || answer->has_length;
    /* A server that closes may not want the rest of the body, and the client must be told so. */
    exchange->keeps_client &= is_framed && (!exchange->has_sender || http_keeps_alive(answer));
    exchange->keeps_server &= is_framed && http_keeps_alive(answer);
    SCOPED(http_copy) copy = {exchange->server, exchange->client, &exchange->scrub};
    route_write_answer(answer, exchange->keeps_client ? NULL : "close", &copy.output);
    scrub_whole(&exchange->scrub, &copy.output);
    exchange->is_truncated = !(has_body ? http_copy_body(&copy, answer) : http_copy_flush(&copy));
    exchange->outcome.received = copy.count;
}

static remit_status pass_answer(struct exchange *exchange, remit_error *err)
{
    /* The server closed a kept connection just as it was used. Clients know to try again. */
    if (exchange->reuses_server && !stream_fill(exchange->server)) {
        exchange->is_truncated = true;
        return REMIT_OK;
    }
    for (;;) {
        SCOPED(http_head) answer = {0};
        if (http_read_answer(exchange->server, &answer, NULL) != REMIT_OK)
            return FAIL(err, REMIT_UNAVAILABLE, "%s gave no HTTP/1 answer",
                        exchange->request->target.host);
        exchange->outcome.status = answer.status;
        if (answer.status == HTTP_STATUS_SWITCHING_PROTOCOLS)
            return switch_protocols(exchange, &answer, err);
        if (answer.status >= HTTP_STATUS_OK) {
            pass_final_answer(exchange, &answer);
            return REMIT_OK;
        }
        if (!send_head(exchange, &answer, NULL))
            return FAIL(err, REMIT_UNAVAILABLE, "the client has gone");
    }
}

/* A server may answer before it has the whole body, and still want the rest. */
static void finish_upload(struct exchange *exchange, pthread_t sender)
{
    if (!exchange->keeps_client)
        stream_finish(exchange->client);
    pthread_join(sender, NULL);
}

/* The thread gets a moment to fail by itself, since SHUT_RD may lose the client its answer. */
static void abort_upload(struct exchange *exchange, pthread_t sender)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec++;
    shutdown(exchange->server->fd, SHUT_RDWR);
    if (pthread_timedjoin_np(sender, NULL, &deadline) == 0)
        return;
    shutdown(exchange->client->fd, SHUT_RD);
    pthread_join(sender, NULL);
}

remit_status exchange_run(struct exchange *exchange, remit_error *err)
{
    const struct http_head *head = &exchange->request->head;
    exchange->keeps_client &= http_keeps_alive(head);
    exchange->keeps_server =
        exchange->keeps_client && !exchange->upgrades && !has_unusual_body(exchange->request);
    exchange->upload = (struct http_copy){exchange->client, exchange->server};
    TRY(write_head(exchange, &exchange->upload.output, err));

    /* A body that has come with the head is too short to block. */
    const bool has_sender = head->is_chunked || head->length > exchange->client->pending.len;
    exchange->has_sender = has_sender;
    pthread_t sender;
    if (has_sender) {
        stream_set_read_timeout(exchange->client, 0);
        if (pthread_create(&sender, NULL, upload, exchange) != 0)
            return FAIL_MEMORY(err);
    } else {
        upload(exchange);
    }
    const remit_status status = pass_answer(exchange, err);
    if (has_sender) {
        if (status == REMIT_OK && !exchange->is_truncated)
            finish_upload(exchange, sender);
        else
            abort_upload(exchange, sender);
        stream_set_read_timeout(exchange->client, HEAD_SECONDS);
    }
    exchange->outcome.sent = exchange->upload.count;
    exchange->keeps_client &= exchange->is_uploaded && !exchange->is_truncated;
    exchange->keeps_server &= exchange->keeps_client;
    return status;
}
