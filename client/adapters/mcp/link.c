#include "adapters/mcp/link.h"

#include "base/text.h"

#include <limits.h>

enum {
    READ_STEP = 64 * 1024,
    ID_MAX = 1024,
    PARSE_FLAGS = JSON_ALLOW_NUL | DOCUMENT_KEEP_NUMBERS | DOCUMENT_DEEP,
    ESCAPE_LEN = sizeof "\\u0000" - 1
};

void link_clear(struct link *link)
{
    buffer_clear(&link->received);
    buffer_clear(&link->queue);
    json_decref(link->batch);
    json_decref(link->awaited);
    *link = (struct link){-1, -1};
}

void link_watch(const struct link *link, bool reads, struct pollfd events[2])
{
    events[0] = (struct pollfd){reads ? link->in : -1, POLLIN};
    events[1] = (struct pollfd){link_backlog(link) > 0 ? link->out : -1, POLLOUT};
}

static void drop_front(struct buffer *buffer, size_t len)
{
    if (len == buffer->len) {
        buffer_clear(buffer);
    } else if (len > 0) {
        memmove(buffer->data, buffer->data + len, buffer->len - len);
        buffer_truncate(buffer, buffer->len - len);
    }
}

static void receive(struct link *link)
{
    drop_front(&link->received, link->taken);
    link->scanned -= link->taken;
    link->taken = 0;
    char chunk[READ_STEP];
    const ssize_t got = read(link->in, chunk, sizeof chunk);
    if (got < 0 && (errno == EINTR || errno == EAGAIN))
        return;
    /* The last line may lack its newline. */
    buffer_add(&link->received, got > 0 ? chunk : "\n", got > 0 ? (size_t)got : 1);
    if (got <= 0 || link->received.failed)
        link->in = -1;
}

static void end_output(struct link *link)
{
    buffer_clear(&link->queue);
    link->sent = 0;
    link->out = -1;
}

/* The descriptor may be shared, so it stays blocking. After a poll, PIPE_BUF bytes cannot block. */
static void transmit(struct link *link)
{
    do {
        const size_t len = link_backlog(link) < PIPE_BUF ? link_backlog(link) : PIPE_BUF;
        const ssize_t written = write(link->out, link->queue.data + link->sent, len);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            end_output(link);
        link->sent += written > 0 ? (size_t)written : 0;
    } while (link_backlog(link) > 0 && poll(&(struct pollfd){link->out, POLLOUT}, 1, 0) > 0);
    if (link->sent >= link_backlog(link)) {
        drop_front(&link->queue, link->sent);
        link->sent = 0;
    }
}

void link_transfer(struct link *link, const struct pollfd events[2])
{
    if (events[0].revents != 0)
        receive(link);
    if (events[1].revents != 0 && link_backlog(link) > 0)
        transmit(link);
}

bool link_next(struct link *link, struct span *line)
{
    while (link->scanned < link->received.len) {
        const char *data = link->received.data;
        const char *newline =
            memchr(data + link->scanned, '\n', link->received.len - link->scanned);
        const size_t end = newline != NULL ? (size_t)(newline - data) : link->received.len;
        const bool was_skipping = link->skips;
        const bool is_long = end - link->taken > LINK_LINE_MAX;
        *line = (struct span){is_long ? NULL : data + link->taken, end - link->taken};
        link->scanned = end + (newline != NULL);
        link->skips = newline == NULL && (was_skipping || is_long);
        if (newline != NULL || link->skips)
            link->taken = link->scanned;
        if (!was_skipping && (is_long || (newline != NULL && text_trim(*line).len > 0)))
            return true;
    }
    return false;
}

static bool is_text(const json_t *value)
{
    return json_is_string(value) && document_verbatim_text(value) == NULL;
}

static bool message_is_id(const json_t *id)
{
    return json_is_integer(id) || (is_text(id) && json_string_length(id) <= ID_MAX);
}

/* A field that is not known here, such as "Method", might be read by the other side. */
remit_status message_check(const json_t *message, remit_error *err)
{
    static const char *const of_call[] = {"jsonrpc", "id", "method", "params", NULL};
    static const char *const of_answer[] = {"jsonrpc", "id", "result", "error", NULL};
    const json_t *id = json_object_get(message, "id");
    const json_t *method = json_object_get(message, "method");
    const json_t *params = document_field(message, "params");
    TRY(document_check_fields(message, method != NULL ? of_call : of_answer, err));
    if (!string_equal(document_text(message, "jsonrpc"), "2.0"))
        return FAIL_INPUT(err, "jsonrpc: expected \"2.0\"");
    if (id != NULL && !message_is_id(id) && (method != NULL || !json_is_null(id)))
        return FAIL_INPUT(err, "id: expected an integer, or a string of at most %d bytes", ID_MAX);
    if (method == NULL) {
        const bool has_result = json_object_get(message, "result") != NULL;
        const bool has_error = json_object_get(message, "error") != NULL;
        return has_result != has_error
                   ? REMIT_OK
                   : FAIL_INPUT(err, "expected one of method, result and error");
    }
    if (!is_text(method) || document_has_nul(method) || (params != NULL && !json_is_object(params)))
        return FAIL_INPUT(err, "the method is a string, and its params an object");
    return REMIT_OK;
}

static bool is_surrogate(const char *at, const char *end, const char *kinds)
{
    return end - at >= ESCAPE_LEN && at[0] == '\\' && at[1] == 'u' && (at[2] | ' ') == 'd' &&
           at[3] != '\0' && strchr(kinds, at[3]) != NULL;
}

/* JavaScript writes half of a pair where a text was cut inside a character. */
static void repair_surrogates(char *at, const char *end)
{
    for (; at < end; at += 1 + (*at == '\\')) {
        if (is_surrogate(at, end, "89abAB") && is_surrogate(at + ESCAPE_LEN, end, "cdefCDEF"))
            at += ESCAPE_LEN;
        else if (is_surrogate(at, end, "89abcdefABCDEF"))
            memcpy(at + 2, (const char[]){'f', 'f', 'f', 'd'}, 4);
    }
}

static remit_status parse_repaired(struct span line, json_t **out, remit_error *err)
{
    SCOPED(buffer) copy = {0};
    buffer_add(&copy, line.data, line.len);
    TRY(buffer_check(&copy, err));
    repair_surrogates(copy.data, copy.data + copy.len);
    return document_parse(buffer_span(&copy), PARSE_FLAGS, out, err);
}

json_t *link_parse_lenient(struct span line)
{
    json_t *value = NULL;
    if (line.data == NULL ||
        document_parse(line, PARSE_FLAGS | DOCUMENT_ALLOW_DUPLICATES, &value, NULL) != REMIT_OK)
        return NULL;
    return value;
}

remit_status link_parse(struct span line, bool repairs, json_t **out, remit_error *err)
{
    if (line.data == NULL)
        return FAIL_INPUT(err, "the line is longer than the limit of 16 MiB");
    const remit_status status = document_parse(line, PARSE_FLAGS, out, err);
    if (status == REMIT_INVALID_INPUT && repairs)
        return parse_repaired(line, out, err);
    return status;
}

json_t *message_cancelling(const json_t *id, const char *reason)
{
    return json_pack("{s:s,s:s,s:{s:O,s:s+}}", "jsonrpc", "2.0", "method",
                     "notifications/cancelled", "params", "requestId", id, "reason",
                     "Remit: ", reason);
}

void link_send(struct link *link, json_t *message)
{
    if (link->out >= 0) {
        document_write(&link->queue, message);
        buffer_add_byte(&link->queue, '\n');
    }
    if (link->queue.failed)
        end_output(link);
    json_decref(message);
}

void link_send_lines(struct link *link, const struct buffer *lines)
{
    if (link->out >= 0)
        buffer_add(&link->queue, lines->data, lines->len);
    if (lines->failed || link->queue.failed)
        end_output(link);
}
