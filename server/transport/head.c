#include "transport/head.h"

#include "base/text.h"

#include <strings.h>

struct header_count {
    const char *name;
    size_t count;
};

static enum MHD_Result count_header(void *context, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    (void)kind;
    (void)value;
    struct header_count *header_count = context;
    header_count->count += strcasecmp(name, header_count->name) == 0;
    return MHD_YES;
}

const char *head_header(struct MHD_Connection *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, name);
}

void head_refuse_large_body(struct reply *reply)
{
    reply_problem(reply, MHD_HTTP_CONTENT_TOO_LARGE,
                  "the body is over the limit of 1 MiB (%d bytes)", BODY_MAX);
}

/* A proxy in front might read any of these another way, and so see another request. */
bool head_check_framing(struct MHD_Connection *connection, struct reply *reply)
{
    static const char *const single[] = {"Authorization",     "Content-Length",
                                         "Transfer-Encoding", "Idempotency-Key",
                                         "Remit-Client",      "Remit-Subject-Token"};
    for (size_t i = 0; i < COUNT(single); i++) {
        struct header_count header_count = {.name = single[i]};
        MHD_get_connection_values(connection, MHD_HEADER_KIND, count_header, &header_count);
        if (header_count.count > 1) {
            reply_problem(reply, MHD_HTTP_BAD_REQUEST, "the %s header is repeated", single[i]);
            return false;
        }
    }

    const char *length = head_header(connection, "Content-Length");
    const char *encoding = head_header(connection, "Transfer-Encoding");
    int64_t declared = 0;
    if (encoding != NULL && (length != NULL || strcasecmp(encoding, "chunked") != 0))
        reply_problem(reply, MHD_HTTP_BAD_REQUEST,
                      "send either Content-Length or chunked encoding alone");
    else if (length != NULL && !text_is_made_of(length, TEXT_DIGITS))
        reply_problem(reply, MHD_HTTP_BAD_REQUEST, "Content-Length is not a number");
    else if (length != NULL && !text_to_number(span_of(length), BODY_MAX, &declared))
        head_refuse_large_body(reply);
    return reply->status == 0;
}

struct query_parser {
    json_t *query;
    remit_status status;
    remit_error *err;
};

static remit_status add_parameter(json_t *query, struct span name, struct span value,
                                  remit_error *err)
{
    if (!text_is_utf8(name) || !text_is_utf8(value))
        return FAIL_INPUT(err, "the query is not UTF-8 text");
    if (value.len == 0)
        return REMIT_OK;
    if (json_object_get(query, name.data) != NULL)
        return FAIL_INPUT(err, "the query repeats \"%.100s\"", name.data);
    return document_set(query, name.data, json_stringn(value.data, value.len), err);
}

static enum MHD_Result visit_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                       size_t name_len, const char *value, size_t value_len)
{
    (void)kind;
    struct query_parser *parser = context;
    parser->status = add_parameter(parser->query, (struct span){name, name_len},
                                   (struct span){value, value_len}, parser->err);
    return parser->status == REMIT_OK ? MHD_YES : MHD_NO;
}

remit_status head_read_query(struct MHD_Connection *connection, json_t **out, remit_error *err)
{
    *out = json_object();
    if (*out == NULL)
        return FAIL_MEMORY(err);
    struct query_parser parser = {*out, REMIT_OK, err};
    MHD_get_connection_values_n(connection, MHD_GET_ARGUMENT_KIND, visit_parameter, &parser);
    return parser.status;
}
