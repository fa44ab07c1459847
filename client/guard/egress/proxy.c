/* The HTTP proxy: CONNECT, and one plain request a connection. It follows no redirect. */
#include "guard/egress/egress.h"

#include "base/text.h"
#include "guard/egress/stream.h"

#include <strings.h>

#define FIELD_NAME TEXT_ALNUM "!#$%&'*+-.^_`|~"

enum {
    HEAD_SECONDS = 60,
    DRAIN_SECONDS = 1,
    DRAIN_READS_MAX = 1024
};

struct request {
    struct buffer head; /* cut into the strings below */
    const char *method;
    const char *version;
    struct endpoint target;
    bool is_tunnel;
    struct buffer fields; /* the header lines to pass on */
    int64_t length;
    bool is_chunked;
    bool upgrades;
    size_t framings;
};

static void request_clear(struct request *request)
{
    buffer_clear(&request->head);
    buffer_clear(&request->fields);
}

static bool is_field(const char *line, const char *name)
{
    return strncasecmp(line, name, strlen(name)) == 0 && line[strlen(name)] == ':';
}

static remit_status take_field(struct request *request, const char *line, remit_error *err)
{
    size_t name_len = strspn(line, FIELD_NAME);
    if (name_len == 0 || line[name_len] != ':')
        return FAIL_INPUT(err, "a header line is malformed");
    struct span value = text_trim(span_of(line + name_len + 1));
    bool has_length = is_field(line, "Content-Length");
    bool has_encoding = is_field(line, "Transfer-Encoding");
    request->is_chunked |= has_encoding;
    request->upgrades |= is_field(line, "Upgrade");
    request->framings += has_length || has_encoding;
    if (request->framings > 1 ||
        (has_length && !text_to_number(value, INT64_MAX, &request->length)) ||
        (has_encoding && !span_equal(value, span_of("chunked"))))
        return FAIL_INPUT(err, "the body's length is unclear");
    /* Host is written afresh, so that it cannot name another site than the one that was checked. */
    if (!is_field(line, "Host") && !is_field(line, "Connection") && !is_field(line, "Keep-Alive") &&
        strncasecmp(line, "Proxy-", strlen("Proxy-")) != 0)
        buffer_printf(&request->fields, "%s\r\n", line);
    return buffer_check(&request->fields, err);
}

static remit_status take_request_line(struct request *request, char *line, remit_error *err)
{
    request->method = strsep(&line, " ");
    const char *target = strsep(&line, " ");
    request->version = line;
    if (line == NULL || !text_is_made_of(request->method, FIELD_NAME) ||
        strchr(target, '\t') != NULL ||
        (!string_equal(line, "HTTP/1.1") && !string_equal(line, "HTTP/1.0")))
        return FAIL_INPUT(err, "expected an HTTP/1 request");
    request->is_tunnel = string_equal(request->method, "CONNECT");
    if (request->is_tunnel ? host_is_url(target)
                           : strncasecmp(target, "http://", strlen("http://")) != 0)
        return FAIL_INPUT(
            err, "this is a proxy: it takes CONNECT HOST:PORT, or a request for an http:// URL");
    return endpoint_parse(target, false, &request->target, err);
}

static remit_status read_request(int client, struct request *request, remit_error *err)
{
    if (!stream_read_head(client, &request->head))
        return FAIL_INPUT(err, "the request's head is cut short or too large");
    char *rest = request->head.data;
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        char *end = line + strcspn(line, "\r");
        if (end[0] != '\0' && end[1] != '\0')
            return FAIL_INPUT(err, "a line of the request holds a carriage return");
        *end = '\0';
        if (request->method == NULL)
            TRY(take_request_line(request, line, err));
        else if (line[0] != '\0')
            TRY(take_field(request, line, err));
    }
    return REMIT_OK;
}

/* Closing on unread data would reset the connection, and lose the answer. */
static void hang_up(int client)
{
    shutdown(client, SHUT_WR);
    stream_set_patience(client, DRAIN_SECONDS);
    for (int i = 0; i < DRAIN_READS_MAX && recv(client, NULL, DOCUMENT_MAX, MSG_TRUNC) > 0; i++)
        continue;
}

static void refuse(int client, const remit_error *error)
{
    const char *status = "502 Bad Gateway";
    if (error->status == REMIT_DENIED || error->status == REMIT_EXPIRED)
        status = "403 Forbidden";
    else if (error->status == REMIT_INVALID_INPUT)
        status = "400 Bad Request";
    SCOPED(buffer) reply = {0};
    buffer_printf(
        &reply,
        "HTTP/1.1 %s\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: %zu\r\n"
        "Connection: close\r\n\r\nremit: %s\n",
        status, strlen("remit: \n") + strlen(error->message), error->message);
    if (stream_send(client, buffer_span(&reply)))
        hang_up(client);
}

static remit_status send_head(int server, const struct request *request, const struct upstream *via,
                              remit_error *err)
{
    const struct endpoint *target = &request->target;
    SCOPED(buffer) authority = {0};
    SCOPED(buffer) head = {0};
    endpoint_write(&authority, target->host,
                   request->is_tunnel ? endpoint_port(target) : target->port);
    TRY(buffer_check(&authority, err));
    if (request->is_tunnel) {
        buffer_printf(&head, "CONNECT %s HTTP/1.1\r\nHost: %s\r\n", authority.data, authority.data);
    } else {
        buffer_printf(&head, "%s %s%s%s%s %s\r\nHost: %s\r\n%sConnection: %s\r\n", request->method,
                      via != NULL ? "http://" : "", via != NULL ? authority.data : "",
                      target->path[0] == '/' ? "" : "/", target->path, request->version,
                      authority.data, buffer_text(&request->fields),
                      request->upgrades && via == NULL ? "Upgrade" : "close");
    }
    buffer_printf(&head, "%s\r\n", via != NULL ? buffer_text(&via->authorization) : "");
    TRY(buffer_check(&head, err));
    return stream_send(server, buffer_span(&head))
               ? REMIT_OK
               : FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot send the request");
}

static remit_status open_tunnel(int server, const struct request *request,
                                const struct upstream *via, remit_error *err)
{
    SCOPED(buffer) answer = {0};
    TRY(send_head(server, request, via, err));
    stream_set_patience(server, HEAD_SECONDS);
    if (!stream_read_head(server, &answer) ||
        !string_starts(answer.data + strcspn(answer.data, " "), " 2"))
        return FAIL(err, REMIT_UNAVAILABLE, "the upstream proxy refused: %.*s",
                    (int)strcspn(buffer_text(&answer), "\r\n"), buffer_text(&answer));
    return REMIT_OK;
}

/* A second request on this connection would reach the upstream proxy unchecked, so none is read. */
static void pass_one_body(int client, int server, const struct request *request)
{
    stream_set_patience(client, 0);
    bool sent = request->is_chunked ? stream_copy_chunks(client, server)
                                    : stream_copy(client, server, (uint64_t)request->length);
    if (!sent)
        shutdown(server, SHUT_WR);
    /* The answer ends with the connection, so this copy always stops short. */
    if (!stream_copy(server, client, UINT64_MAX))
        hang_up(client);
}

static remit_status serve(struct egress *egress, int client, remit_error *err)
{
    SCOPED(request) request = {0};
    stream_set_patience(client, HEAD_SECONDS);
    TRY(read_request(client, &request, err));

    const struct upstream *via = upstream_for(egress, request.target.host, request.is_tunnel);
    SCOPED_FD server = -1;
    remit_status status = dial(egress, &request.target, &via, &server, err);
    /* Clients send loopback to the proxy too, and a server in the sandbox needs no grant. */
    if (status == REMIT_DENIED && (server = dial_inside(egress, &request.target)) >= 0)
        via = NULL;
    else
        TRY(status);

    if (!request.is_tunnel)
        TRY(send_head(server, &request, via, err));
    else if (via != NULL)
        TRY(open_tunnel(server, &request, via, err));
    if (!request.is_tunnel && via != NULL)
        pass_one_body(client, server, &request);
    else if (!request.is_tunnel ||
             stream_send(client, span_of("HTTP/1.1 200 Connection established\r\n\r\n")))
        stream_relay(client, server);
    return REMIT_OK;
}

void proxy_serve(struct egress *egress, int client)
{
    remit_error error;
    if (serve(egress, client, &error) == REMIT_OK)
        return;
    /* Few clients show why a CONNECT failed. */
    if (error.status == REMIT_DENIED)
        egress_report(egress, &error);
    refuse(client, &error);
}
