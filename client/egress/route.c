#include "egress/route.h"

#include <strings.h>

void server_link_clear(struct server_link *link)
{
    stream_clear(&link->socket);
    fd_clear(&link->route.fd);
    buffer_clear(&link->retry_after);
}

void route_end_request(const struct server_link *link, const char *connection, struct buffer *out)
{
    const char *fields = link->route.upstream_fields;
    if (connection != NULL)
        buffer_printf(out, "Connection: %s\r\n", connection);
    buffer_printf(out, "%s\r\n", fields != NULL ? fields : "");
}

remit_status route_open_tunnel(struct server_link *link, const struct endpoint *target,
                               remit_error *err)
{
    if (link->route.upstream_fields == NULL)
        return REMIT_OK;
    SCOPED(buffer) authority = {0};
    SCOPED(buffer) head = {0};
    endpoint_write(&authority, target->host, endpoint_port(target));
    TRY(buffer_check(&authority, err));
    buffer_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.data, authority.data);
    route_end_request(link, NULL, &head);
    TRY(buffer_check(&head, err));
    if (!stream_send(&link->socket, buffer_span(&head)))
        return FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot send the request");

    SCOPED(http_head) answer = {0};
    stream_set_read_timeout(&link->socket, HEAD_SECONDS);
    TRY_AT(error_recast(http_read_answer(&link->socket, &answer, err), REMIT_UNAVAILABLE, err), err,
           "the upstream proxy's answer");
    if (answer.status / 100 != 2) {
        http_get(&answer, "Retry-After", &link->retry_after);
        return FAIL(err, REMIT_UNAVAILABLE, "the upstream proxy refused: %s", answer.start.data);
    }
    stream_set_read_timeout(&link->socket, 0);
    link->route.upstream_fields = NULL;
    return REMIT_OK;
}

remit_status route_begin_request(const struct server_link *link, const struct http_request *request,
                                 const char *path, struct buffer *out, remit_error *err)
{
    const bool is_upstream = link->route.upstream_fields != NULL;
    if (is_upstream && strcasecmp(request->method, "TRACE") == 0)
        return FAIL(err, REMIT_DENIED,
                    "TRACE is refused: the upstream proxy would echo its password");
    SCOPED(buffer) authority = {0};
    endpoint_write(&authority, request->target.host, request->target.port);
    TRY(buffer_check(&authority, err));
    buffer_printf(out, "%s ", request->method);
    if (is_upstream)
        buffer_printf(out, "http://%s", authority.data);
    buffer_printf(out, "%s%s %s\r\nHost: %s\r\n", path[0] == '/' ? "" : "/", path, request->version,
                  authority.data);
    return REMIT_OK;
}

void route_write_answer(const struct http_head *answer, const char *connection, struct buffer *out)
{
    buffer_printf(out, "%s\r\n", answer->start.data);
    http_write_fields(out, answer, answer->status == HTTP_STATUS_SWITCHING_PROTOCOLS);
    if (connection != NULL)
        buffer_printf(out, "Connection: %s\r\n", connection);
    buffer_add_string(out, "\r\n");
}

void route_refuse(struct stream *client, const struct server_link *link, const remit_error *error)
{
    enum http_status status = HTTP_STATUS_BAD_GATEWAY;
    if (error->status == REMIT_DENIED || error->status == REMIT_EXPIRED)
        status = HTTP_STATUS_FORBIDDEN;
    else if (error->status == REMIT_INVALID_INPUT)
        status = HTTP_STATUS_BAD_REQUEST;
    SCOPED(buffer) reply = {0};
    buffer_printf(&reply, "HTTP/1.1 %u %s\r\n", status, http_status_str(status));
    if (link->retry_after.len > 0)
        buffer_printf(&reply, "Retry-After: %s\r\n", link->retry_after.data);
    buffer_printf(&reply,
                  "Content-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
                  "Connection: close\r\n\r\nremit: %s\n",
                  strlen("remit: \n") + strlen(error->message), error->message);
    if (!reply.failed && stream_send(client, buffer_span(&reply)))
        stream_hang_up(client);
}
