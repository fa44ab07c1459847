#include "egress/proxy.h"

#include "egress/inspect.h"

#include <pthread.h>
#include <sys/socket.h>

struct session {
    const struct proxy_host *host;
    struct stream client;
    struct http_request request;
    struct server_link server;
    bool upgrades;
    bool has_sender;
    pthread_t sender;
    struct byte_counts counts;
};

static void session_clear(struct session *session)
{
    const struct proxy_host *host = session->host;
    if (session->server.route.fd >= 0)
        host->finish(host->context,
                     &(struct egress_outcome){session->counts.sent, session->counts.received});
    stream_clear(&session->client);
    http_request_clear(&session->request);
    server_link_clear(&session->server);
}

static remit_status send_request(struct session *session, remit_error *err)
{
    const struct http_request *request = &session->request;
    SCOPED(buffer) head = {0};
    TRY(route_begin_request(&session->server, request, request->target.path, &head, err));
    http_write_fields(&head, &request->head, session->upgrades);
    route_end_request(&session->server, session->upgrades ? "Upgrade" : "close", &head);
    TRY(buffer_check(&head, err));
    session->counts.sent = head.len;
    if (!stream_send(&session->server.socket, buffer_span(&head)))
        return FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot send the request");
    return REMIT_OK;
}

/* A second request might be meant for another host, and would go unchecked, so none is passed. */
static void *pass_body(void *context)
{
    struct session *session = context;
    SCOPED(http_copy) copy = {&session->client, &session->server.socket};
    if (http_copy_body(&copy, &session->request.head))
        stream_await_end(&session->client);
    session->counts.sent += copy.count;
    stream_finish(&session->server.socket);
    return NULL;
}

static bool start_sender(struct session *session)
{
    if (!session->has_sender)
        session->has_sender = pthread_create(&session->sender, NULL, pass_body, session) == 0;
    return session->has_sender;
}

static bool send_answer(struct session *session, const struct http_head *answer,
                        const char *connection)
{
    SCOPED(buffer) head = {0};
    route_write_answer(answer, connection, &head);
    session->counts.received += head.len;
    return !head.failed && stream_send(&session->client, buffer_span(&head));
}

/* False if the server gave no final answer. */
static bool pass_answer(struct session *session)
{
    struct stream *server = &session->server.socket;
    for (;;) {
        SCOPED(http_head) answer = {0};
        /* While the client's bytes may be for an upgrade, no sender notices that it leaves. */
        if (!session->has_sender && !stream_await_before(server, &session->client) &&
            !stream_fill(&session->client))
            stream_finish(server);
        if (http_read_answer(server, &answer, NULL) != REMIT_OK)
            return false;
        if (answer.status == HTTP_STATUS_SWITCHING_PROTOCOLS) {
            if (session->upgrades && send_answer(session, &answer, "Upgrade"))
                stream_relay(&session->client, server, &session->counts);
            return session->upgrades;
        }
        if (answer.status >= HTTP_STATUS_OK) {
            if (!start_sender(session))
                return false;
            /* Whatever the server says, the client must not use this connection again. */
            if (send_answer(session, &answer, "close"))
                session->counts.received += stream_copy_rest(server, &session->client);
            return true;
        }
        if (!send_answer(session, &answer, NULL))
            return true;
    }
}

/* The body has a thread of its own, because a server may answer before it has read it all. */
static remit_status exchange(struct session *session, remit_error *err)
{
    stream_set_read_timeout(&session->client, 0);
    if (!session->upgrades && !start_sender(session))
        return FAIL_MEMORY(err);
    bool answered = pass_answer(session);
    shutdown(session->server.route.fd, SHUT_RDWR);
    if (answered)
        stream_hang_up(&session->client);
    else
        route_refuse(&session->client, &session->server,
                     &(remit_error){REMIT_UNAVAILABLE, 0, "the server gave no HTTP answer"});
    shutdown(session->client.fd, SHUT_RD);
    if (session->has_sender)
        pthread_join(session->sender, NULL);
    return REMIT_OK;
}

static remit_status dial(struct session *session, const struct endpoint *target, bool is_tunnel,
                         remit_error *err)
{
    struct server_link *server = &session->server;
    TRY(session->host->dial(session->host->context, target, is_tunnel, &server->route, err));
    server->socket.fd = server->route.fd;
    return is_tunnel ? route_open_tunnel(server, target, err) : REMIT_OK;
}

static void serve_tunnel(struct session *session, const struct endpoint *target)
{
    if (session->server.route.is_inspected)
        inspect_connection(session->host, &session->client, target);
    else
        stream_relay(&session->client, &session->server.socket, &session->counts);
}

static remit_status serve(struct session *session, remit_error *err)
{
    struct http_request *request = &session->request;
    stream_set_read_timeout(&session->client, HEAD_SECONDS);
    TRY(http_read_request(&session->client, NULL, request, err));
    TRY(dial(session, &request->target, request->is_tunnel, err));
    if (request->is_tunnel) {
        if (stream_send(&session->client, span_of("HTTP/1.1 200 Connection established\r\n\r\n")))
            serve_tunnel(session, &request->target);
        return REMIT_OK;
    }
    if (session->server.route.is_inspected) {
        inspect_request(session->host, &session->client, request);
        return REMIT_OK;
    }
    /* Past an upstream an upgrade needs a tunnel. Many refuse one, and only a WebSocket must. */
    session->upgrades = http_asks_upgrade(request, session->server.route.upstream_fields != NULL);
    /* An upstream that passed on a 101 without switching would take frames for requests. */
    if (session->upgrades)
        TRY(route_open_tunnel(&session->server, &request->target, err));
    TRY(send_request(session, err));
    return exchange(session, err);
}

void proxy_serve(const struct proxy_host *host, int client)
{
    SCOPED(session) session = {host, {client}, .server = SERVER_LINK_INIT};
    remit_error error;
    if (serve(&session, &error) == REMIT_OK)
        return;
    if (error.status == REMIT_DENIED)
        host->report(host->context, &error);
    route_refuse(&session.client, &session.server, &error);
}

void proxy_serve_direct(const struct proxy_host *host, int client, const struct endpoint *target)
{
    SCOPED(session) session = {host, {client}, .server = SERVER_LINK_INIT};
    remit_error error;
    if (dial(&session, target, true, &error) == REMIT_OK)
        serve_tunnel(&session, target);
    /* The client sees only that the connection ends. Programs poll loopback until it answers. */
    else if (error.status == REMIT_DENIED || !host_is_loopback(target->host))
        host->report(host->context, &error);
}
