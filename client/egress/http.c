/*
 * http-parser reads the fields, the framing and the chunks. Debian builds it in its lenient mode,
 * so the checks here refuse what it would let through, and all that is passed on is written afresh.
 */
#include "egress/http.h"

#include "base/text.h"
#include "scope/http.h"

#include <inttypes.h>
#include <strings.h>

#define TOKEN TEXT_ALNUM "!#$%&'*+-.^_`|~"

enum {
    HEAD_MAX = 64 * 1024
};

void http_head_clear(struct http_head *head)
{
    buffer_clear(&head->start);
    buffer_clear(&head->fields);
}

void http_request_clear(struct http_request *request)
{
    http_head_clear(&request->head);
}

static bool equal_in_any_case(struct span a, struct span b)
{
    return a.len == b.len && strncasecmp(a.data, b.data, a.len) == 0;
}

static bool is_named(struct span name, const char *wanted)
{
    return equal_in_any_case(name, span_of(wanted));
}

static bool is_framing(struct span name)
{
    return is_named(name, "Content-Length") || is_named(name, "Transfer-Encoding");
}

bool http_next_field(struct span *rest, struct span *name, struct span *value)
{
    const bool has_name = span_split(rest, '\0', name);
    span_split(rest, '\0', value);
    return has_name;
}

size_t http_get(const struct http_head *head, const char *name, struct buffer *out)
{
    size_t count = 0;
    for (struct span rest = buffer_span(&head->fields), at, value;
         http_next_field(&rest, &at, &value);)
        if (is_named(at, name))
            buffer_printf(out, "%s%s", count++ > 0 ? "," : "", value.data);
    return count;
}

static bool list_has(struct span list, struct span item)
{
    for (struct span word; list.len > 0;) {
        span_split(&list, ',', &word);
        if (equal_in_any_case(text_trim(word), item))
            return true;
    }
    return false;
}

bool http_field_has(const struct http_head *head, const char *name, const char *item)
{
    SCOPED(buffer) list = {0};
    http_get(head, name, &list);
    return list_has(buffer_span(&list), span_of(item));
}

void http_remove_field(struct http_head *head, struct span name)
{
    struct buffer kept = {.failed = head->fields.failed};
    struct span rest = buffer_span(&head->fields);
    for (struct span at, value; http_next_field(&rest, &at, &value);)
        if (!http_names_match(at, name))
            buffer_printf(&kept, "%s%c%s%c", at.data, '\0', value.data, '\0');
    buffer_clear(&head->fields);
    head->fields = kept;
}

bool http_keeps_alive(const struct http_head *head)
{
    return head->parser.http_minor == 1 && !http_field_has(head, "Connection", "close");
}

bool http_asks_upgrade(const struct http_request *request, bool only_websocket)
{
    SCOPED(buffer) protocols = {0};
    if (http_get(&request->head, "Upgrade", &protocols) == 0 || http_has_body(&request->head) ||
        !string_equal(request->version, "HTTP/1.1"))
        return false;
    return !only_websocket || is_named(text_trim(buffer_span(&protocols)), "websocket");
}

/* The parser is given whole lines, so a name comes in one piece. */
static int on_name(http_parser *parser, const char *data, size_t len)
{
    struct http_head *head = parser->data;
    if (head->fields.len > 0)
        buffer_add_byte(&head->fields, '\0');
    const size_t start = head->fields.len;
    /* RFC 9112 has a proxy take blanks off the names in an answer, and refuse them in a request. */
    struct span name = {data, len};
    if (parser->type == HTTP_RESPONSE)
        name = text_trim(name);
    buffer_add(&head->fields, name.data, name.len);
    buffer_add_byte(&head->fields, '\0');
    return head->fields.failed || !text_is_made_of(head->fields.data + start, TOKEN);
}

/* A folded value comes in several pieces, which join into one line. */
static int on_value(http_parser *parser, const char *data, size_t len)
{
    struct http_head *head = parser->data;
    buffer_add(&head->fields, data, len);
    return head->fields.failed;
}

static int on_head_end(http_parser *parser)
{
    struct http_head *head = parser->data;
    head->is_complete = true;
    head->status = parser->status_code;
    head->is_chunked = (parser->flags & F_CHUNKED) != 0;
    head->has_length = (parser->flags & F_CONTENTLENGTH) != 0;
    if (head->has_length)
        head->length = parser->content_length;
    return 0;
}

static remit_status parse(struct http_head *head, struct span text, remit_error *err)
{
    static const http_parser_settings settings = {.on_header_field = on_name,
                                                  .on_header_value = on_value,
                                                  .on_headers_complete = on_head_end};
    head->parser.data = head;
    /* It would take no bytes for the end of the stream. */
    if (text.len > 0)
        http_parser_execute(&head->parser, &settings, text.data, text.len);
    TRY(buffer_check(&head->fields, err));
    const enum http_errno failure = HTTP_PARSER_ERRNO(&head->parser);
    if (failure == HPE_CB_header_field)
        return FAIL_INPUT(err, "a header's name is malformed");
    if (failure != HPE_OK)
        return FAIL_INPUT(err, "the head is malformed: %s", http_errno_description(failure));
    return REMIT_OK;
}

static remit_status parse_line(struct http_head *head, struct span line, remit_error *err)
{
    struct span value = line;
    struct span name;
    const bool is_request = head->parser.type == HTTP_REQUEST;
    if (is_request && line.len > 0 && (line.data[0] == ' ' || line.data[0] == '\t'))
        return FAIL_INPUT(err, "a header is folded over two lines");
    /* Like all typed numbers and words, these may have Unicode's blanks around them. */
    if (is_request && span_split(&value, ':', &name) && is_framing(name)) {
        TRY(parse(head, (struct span){name.data, name.len + 1}, err));
        line = text_trim(value);
    }
    SCOPED(buffer) whole = {0};
    buffer_printf(&whole, "%.*s\r\n", (int)line.len, line.data);
    TRY(buffer_check(&whole, err));
    return parse(head, buffer_span(&whole), err);
}

/* Gives the line without its ending, and takes its length off `room`. */
static remit_status read_line(struct stream *from, size_t *room, struct buffer *line,
                              remit_error *err)
{
    if (!stream_read_line(from, *room, line))
        return FAIL_INPUT(err, "the head is cut short or too large");
    *room -= line->len;
    const bool has_return = line->len > 1 && line->data[line->len - 2] == '\r';
    buffer_truncate(line, line->len - 1 - has_return);
    for (size_t i = 0; i < line->len; i++) {
        const unsigned char byte = (unsigned char)line->data[i];
        if ((byte < ' ' && byte != '\t') || byte == 0x7f)
            return FAIL_INPUT(err, "a line of the head holds a control character");
    }
    return REMIT_OK;
}

static remit_status read_fields(struct stream *from, size_t room, struct http_head *head,
                                remit_error *err)
{
    while (!head->is_complete) {
        SCOPED(buffer) line = {0};
        TRY(read_line(from, &room, &line, err));
        TRY(parse_line(head, buffer_span(&line), err));
    }
    return REMIT_OK;
}

static remit_status split_request_line(struct http_request *request, const struct endpoint *origin,
                                       remit_error *err)
{
    char *rest = request->head.start.data;
    request->method = strsep(&rest, " ");
    const char *target = strsep(&rest, " ");
    request->version = rest;
    if (rest == NULL || !text_is_made_of(request->method, TOKEN) || strchr(target, '\t') != NULL ||
        (!string_equal(rest, "HTTP/1.1") && !string_equal(rest, "HTTP/1.0")))
        return FAIL_INPUT(err, "expected an HTTP/1 request");
    if (origin != NULL) {
        if (target[0] != '/')
            return FAIL_INPUT(err, "expected a request for a path");
        request->target = *origin;
        request->target.path = target;
        return REMIT_OK;
    }
    request->is_tunnel = string_equal(request->method, "CONNECT");
    if (request->is_tunnel ? host_is_url(target)
                           : strncasecmp(target, "http://", strlen("http://")) != 0)
        return FAIL_INPUT(
            err, "this is a proxy: it takes CONNECT HOST:PORT, or a request for an http:// URL");
    return endpoint_parse(target, false, &request->target, err);
}

/* Some servers take Transfer_Encoding for the real field, and the body for further requests. */
static bool has_misspelt_framing(const struct http_head *head)
{
    struct span rest = buffer_span(&head->fields);
    for (struct span name, value; http_next_field(&rest, &name, &value);)
        if (!is_framing(name) && (http_names_match(name, span_of("Content-Length")) ||
                                  http_names_match(name, span_of("Transfer-Encoding"))))
            return true;
    return false;
}

static remit_status check_framing(const struct http_request *request, remit_error *err)
{
    const struct http_head *head = &request->head;
    SCOPED(buffer) framing = {0};
    const size_t encodings = http_get(head, "Transfer-Encoding", &framing);
    const size_t lengths = http_get(head, "Content-Length", &framing);
    TRY(buffer_check(&framing, err));
    const bool is_plain_chunked = head->is_chunked && is_named(buffer_span(&framing), "chunked") &&
                                  string_equal(request->version, "HTTP/1.1");
    if (encodings + lengths > 1 || head->length > INT64_MAX ||
        (encodings > 0 && !is_plain_chunked) || has_misspelt_framing(head))
        return FAIL_INPUT(err, "the body's length is unclear");
    return REMIT_OK;
}

remit_status http_read_request(struct stream *from, const struct endpoint *origin,
                               struct http_request *out, remit_error *err)
{
    size_t room = HEAD_MAX;
    TRY(read_line(from, &room, &out->head.start, err));
    /* RFC 9112, 2.2: some clients send an empty line after a body. */
    if (out->head.start.len == 0)
        TRY(read_line(from, &room, &out->head.start, err));
    TRY(split_request_line(out, origin, err));
    /* The parser knows only some methods, and a URL must be read just as the token's hosts are. */
    http_parser_init(&out->head.parser, HTTP_REQUEST);
    TRY(parse(&out->head, span_of("POST / HTTP/1.1\r\n"), err));
    TRY(read_fields(from, room, &out->head, err));
    out->head.parser.http_minor = string_equal(out->version, "HTTP/1.1");
    return check_framing(out, err);
}

remit_status http_read_answer(struct stream *from, struct http_head *out, remit_error *err)
{
    size_t room = HEAD_MAX;
    TRY(read_line(from, &room, &out->start, err));
    if (!string_starts(buffer_text(&out->start), "HTTP/1."))
        return FAIL_INPUT(err, "expected an HTTP/1 answer");
    http_parser_init(&out->parser, HTTP_RESPONSE);
    TRY(parse_line(out, buffer_span(&out->start), err));
    TRY(read_fields(from, room, out, err));
    return out->status >= HTTP_STATUS_CONTINUE ? REMIT_OK : FAIL_INPUT(err, "expected a status");
}

/* The framing stays whatever Connection names, since the body does. */
static bool is_for_one_hop(struct span name, struct span connection, bool upgrades)
{
    if (is_named(name, "Upgrade"))
        return !upgrades;
    return is_named(name, "Connection") || is_named(name, "Keep-Alive") || is_named(name, "TE") ||
           strncasecmp(name.data, "Proxy-", strlen("Proxy-")) == 0 ||
           (!is_framing(name) && list_has(connection, name));
}

void http_write_fields(struct buffer *out, const struct http_head *head, bool upgrades)
{
    const bool is_request = head->parser.type == HTTP_REQUEST;
    SCOPED(buffer) connection = {0};
    http_get(head, "Connection", &connection);
    out->failed |= connection.failed;
    struct span rest = buffer_span(&head->fields);
    for (struct span name, value; http_next_field(&rest, &name, &value);) {
        if (is_for_one_hop(name, buffer_span(&connection), upgrades) ||
            (is_request && is_named(name, "Host")))
            continue;
        if (!is_request || !is_framing(name))
            buffer_printf(out, "%s: %s\r\n", name.data, value.data);
        else if (head->is_chunked)
            buffer_add_string(out, "Transfer-Encoding: chunked\r\n");
        else
            buffer_printf(out, "Content-Length: %" PRIu64 "\r\n", head->length);
    }
}
