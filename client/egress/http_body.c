/* Copying a body in bounded memory. Chunks are written afresh, without extensions or trailers. */
#include "egress/http.h"

void http_copy_clear(struct http_copy *copy)
{
    buffer_clear(&copy->output);
}

bool http_copy_flush(struct http_copy *copy)
{
    const bool is_sent = !copy->output.failed && stream_send(copy->to, buffer_span(&copy->output));
    buffer_truncate(&copy->output, 0);
    return is_sent;
}

static bool add(struct http_copy *copy, struct span data, bool is_last)
{
    copy->count += data.len;
    if (copy->scrub != NULL && !scrub_part(copy->scrub, &data, is_last))
        return false;
    if (data.len == 0)
        return true;
    if (!copy->is_chunked && copy->output.len == 0)
        return !copy->output.failed && stream_send(copy->to, data);
    if (copy->is_chunked)
        buffer_printf(&copy->output, "%zx\r\n", data.len);
    buffer_add(&copy->output, data.data, data.len);
    buffer_add_string(&copy->output, copy->is_chunked ? "\r\n" : "");
    return !copy->output.failed;
}

/* What has come is passed on before waiting for more, so that events are not delayed. */
static bool fill(struct http_copy *copy)
{
    return copy->from->pending.len > 0 || (http_copy_flush(copy) && stream_fill(copy->from));
}

static int on_chunk_start(http_parser *parser)
{
    return parser->content_length > INT64_MAX;
}

static int on_chunk_data(http_parser *parser, const char *data, size_t len)
{
    return !add(parser->data, (struct span){data, len}, false);
}

static int on_body_end(http_parser *parser)
{
    struct http_copy *copy = parser->data;
    copy->is_complete = true;
    http_parser_pause(parser, 1);
    return 0;
}

static bool copy_chunks(struct http_copy *copy, http_parser parser)
{
    static const http_parser_settings settings = {.on_chunk_header = on_chunk_start,
                                                  .on_body = on_chunk_data,
                                                  .on_message_complete = on_body_end};
    const struct span *pending = &copy->from->pending;
    parser.data = copy;
    /* With this flag the parser would stop before the body. */
    parser.upgrade = 0;
    while (HTTP_PARSER_ERRNO(&parser) == HPE_OK && fill(copy))
        stream_take(copy->from,
                    http_parser_execute(&parser, &settings, pending->data, pending->len));
    return copy->is_complete;
}

static bool copy_bytes(struct http_copy *copy, uint64_t len)
{
    while (copy->count < len)
        if (!fill(copy) || !add(copy, stream_take(copy->from, len - copy->count), false))
            return false;
    return true;
}

bool http_copy_body(struct http_copy *copy, const struct http_head *head)
{
    const bool ends_at_close = head->parser.type == HTTP_RESPONSE && !head->has_length;
    copy->is_chunked = head->is_chunked;
    const bool is_whole = head->is_chunked
                              ? copy_chunks(copy, head->parser)
                              : copy_bytes(copy, ends_at_close ? UINT64_MAX : head->length);
    /* Many servers end TLS without an alert. The client sees the same end, after the same bytes. */
    const bool is_added =
        (is_whole || (ends_at_close && !head->is_chunked)) && add(copy, span_of(""), true);
    if (is_added && head->is_chunked)
        buffer_add_string(&copy->output, "0\r\n\r\n");
    return http_copy_flush(copy) && is_added && !copy->from->is_truncated;
}
