#include "egress/inspect.h"

#include "egress/exchange.h"
#include "egress/tls.h"
#include "scope/http.h"

enum {
    TLS_HANDSHAKE_RECORD = 22,
    CLIENT_CHECK_SECONDS = 5 /* after so long without a byte, is the client still there? */
};

struct inspection {
    const struct proxy_host *host;
    struct stream *client;
    bool is_proxied; /* the client's next request might be for another host */
    struct server_link link;
    struct stream tls;
    struct stream *server;     /* one of the two above, or NULL */
    bool may_carry_credential; /* the supervisor made the link for a request that had one */
};

static void inspection_clear(struct inspection *inspection)
{
    stream_clear(&inspection->tls);
    server_link_clear(&inspection->link);
    inspection->server = NULL;
}

static remit_status check_host(const struct inspection *inspection,
                               const struct http_request *request, remit_error *err)
{
    const struct endpoint *target = &request->target;
    SCOPED(buffer) field = {0};
    struct endpoint named;
    const size_t count = http_get(&request->head, "Host", &field);
    TRY(buffer_check(&field, err));
    if (count > 0 && (host_is_url(buffer_text(&field)) ||
                      endpoint_parse(buffer_text(&field), false, &named, NULL) != REMIT_OK ||
                      !string_equal(named.host, target->host) ||
                      (named.port != 0 && named.port != endpoint_port(target))))
        return FAIL(err, REMIT_DENIED, "its Host header names another server than %s",
                    target->host);
    if (inspection->client->tls != NULL && !tls_agrees_on_host(inspection->client, target->host))
        return FAIL(err, REMIT_DENIED, "its TLS handshake names another server than %s",
                    target->host);
    return REMIT_OK;
}

static remit_status check_head(const struct inspection *inspection,
                               const struct http_request *request, remit_error *err)
{
    struct span rest = buffer_span(&request->head.fields);
    for (struct span name, value; http_next_field(&rest, &name, &value);)
        TRY(http_refuse_override(name, err));
    return check_host(inspection, request, err);
}

static remit_status connect_server(struct inspection *inspection, const struct endpoint *target,
                                   bool upgrades, remit_error *err)
{
    struct server_link *link = &inspection->link;
    const bool has_tls = inspection->client->tls != NULL;
    TRY(inspection->host->connect(inspection->host->context, &link->route, err));
    link->socket.fd = link->route.fd;
    if (has_tls || upgrades)
        TRY(route_open_tunnel(link, target, err));
    if (has_tls) {
        stream_set_read_timeout(&link->socket, HEAD_SECONDS);
        TRY(tls_connect(&link->socket, target->host, &inspection->tls, err));
    }
    link->socket.watched_fd = inspection->client->fd;
    stream_set_read_timeout(&link->socket, CLIENT_CHECK_SECONDS);
    inspection->server = has_tls ? &inspection->tls : &link->socket;
    return REMIT_OK;
}

static remit_status forward(struct inspection *inspection, struct exchange *exchange,
                            remit_error *err)
{
    exchange->upgrades = http_asks_upgrade(exchange->request, true);
    TRY(exchange_apply_permit(exchange, err));
    const bool has_credential = exchange->credentials.len > 0;
    /* What an idle server sends is the end of its connection, or an answer to nothing. */
    exchange->reuses_server = inspection->server != NULL && !exchange->upgrades &&
                              (inspection->may_carry_credential || !has_credential) &&
                              !stream_is_ready(inspection->server);
    if (!exchange->reuses_server) {
        inspection_clear(inspection);
        inspection->may_carry_credential = has_credential;
        TRY(connect_server(inspection, &exchange->request->target, exchange->upgrades, err));
    }
    exchange->server = inspection->server;
    return exchange_run(exchange, err);
}

static void refuse(struct inspection *inspection, const remit_error *error)
{
    inspection->host->report(inspection->host->context, error);
    route_refuse(inspection->client, &inspection->link, error);
}

/* `fault` is from reading the head. True if the client may send another request. */
static bool serve_request(struct inspection *inspection, struct http_request *request,
                          const remit_error *fault)
{
    const struct proxy_host *host = inspection->host;
    remit_error own;
    remit_error error;
    if (fault == NULL && check_head(inspection, request, &own) != REMIT_OK)
        fault = &own;
    const bool is_named = request->target.path != NULL;
    const struct proxy_question question = {is_named ? request->method : "",
                                            is_named ? request->target.path : "",
                                            inspection->client->tls == NULL, fault};
    SCOPED(exchange)
    exchange = {inspection->client, &inspection->link, request,
                .keeps_client = !inspection->is_proxied};
    if (host->ask(host->context, &question, &exchange.permit, &error) != REMIT_OK) {
        refuse(inspection, &error);
        return false;
    }
    const remit_status status = forward(inspection, &exchange, &error);
    host->finish(host->context, &exchange.outcome);
    if (status != REMIT_OK)
        refuse(inspection, &error);
    else if (!exchange.keeps_client && !exchange.is_truncated)
        stream_hang_up(inspection->client);
    if (!exchange.keeps_server)
        inspection_clear(inspection);
    return status == REMIT_OK && exchange.keeps_client;
}

void inspect_request(const struct proxy_host *host, struct stream *client,
                     struct http_request *request)
{
    SCOPED(inspection) inspection = {host, client, true, SERVER_LINK_INIT};
    serve_request(&inspection, request, NULL);
}

static void serve_requests(const struct proxy_host *host, struct stream *client,
                           struct endpoint origin)
{
    SCOPED(inspection) inspection = {host, client, false, SERVER_LINK_INIT};
    const uint16_t port = endpoint_port(&origin);
    origin.usual_port = client->tls != NULL ? PORT_DEFAULT : PORT_PLAIN;
    origin.port = port != origin.usual_port ? port : 0;
    for (bool is_open = true; is_open && stream_fill(client);) {
        SCOPED(http_request) request = {0};
        remit_error fault;
        const bool is_read = http_read_request(client, &origin, &request, &fault) == REMIT_OK;
        is_open = serve_request(&inspection, &request, is_read ? NULL : &fault);
    }
}

void inspect_connection(const struct proxy_host *host, struct stream *client,
                        const struct endpoint *target)
{
    stream_set_read_timeout(client, HEAD_SECONDS);
    if (!stream_fill(client))
        return;
    if (client->pending.data[0] != TLS_HANDSHAKE_RECORD) {
        serve_requests(host, client, *target);
        return;
    }
    SCOPED(stream) tls = {0};
    remit_error error;
    if (tls_accept(client, target->host, &tls, &error) == REMIT_OK)
        serve_requests(host, &tls, *target);
    else if (error.status != REMIT_UNAVAILABLE)
        host->report(host->context, &error);
}
