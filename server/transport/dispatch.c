#include "transport/dispatch.h"

#include "api/journal.h"
#include "api/metrics.h"
#include "api/routes.h"
#include "domain/local_host.h"
#include "transport/connections.h"
#include "transport/head.h"
#include "transport/linger.h"
#include "transport/quota.h"
#include "transport/send.h"
#include "transport/tls.h"

enum {
    LONG_PAST = 1 /* as a time, where 0 would mean none */
};

struct http_request {
    struct exchange exchange;
    struct dispatcher *dispatcher;
    struct MHD_Connection *mhd;
    struct connection *connection;
    const char *method; /* ours, not the caller's text; NULL until the head has arrived */
    int64_t began_at;
    bool path_is_escaped;
    bool left_unread;
    bool awaits_keys;
    bool must_publish;
    unsigned sent;
    struct http_request *next_waiting;
    size_t received;
    struct reservation reservation;
    struct change change;
};

/* Only here is the target seen before libmicrohttpd decodes %2F and cuts it at %00. */
void *dispatch_open(void *dispatcher, const char *target, struct MHD_Connection *mhd)
{
    struct connection *connection =
        MHD_get_connection_info(mhd, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    struct http_request *request = connection != NULL ? calloc(1, sizeof *request) : NULL;
    if (request == NULL)
        return NULL;
    request->dispatcher = dispatcher;
    request->mhd = mhd;
    request->connection = connection;
    request->began_at = limits_now_ns();
    request->exchange.service = request->dispatcher->service;
    request->path_is_escaped = target != NULL && target[strcspn(target, "%?")] == '%';
    /* Counted first, so that a drain either waits for it or is seen by it. */
    request->dispatcher->in_flight++;
    request->exchange.arrived_during_drain = request->dispatcher->is_draining;
    request->dispatcher->in_flight -= request->exchange.arrived_during_drain;
    connection_wait_for_peer(connection);
    tls_session_progress(connection->tls);
    return request;
}

/* Nothing that the caller wrote is logged, since it may be a secret. An issuer wrote the user. */
static void log_request(const struct http_request *request, bool is_complete)
{
    const struct exchange *exchange = &request->exchange;
    const int64_t elapsed = limits_now_ns() - request->began_at;
    const char *close_reason = request->connection->close_reason;
    const char *broken = NULL;
    if (!is_complete && !request->left_unread)
        broken = close_reason != NULL ? close_reason : "closed";
    const size_t index = route_index(exchange->route);
    metrics_count_request((struct route_labels){index, routes[index].method, routes[index].path},
                          request->sent, elapsed);
    journal_write("request",
                  json_pack("{s:s,s:s?,s:s?,s:s?,s:i,s:I,s:I,s:I,s:s*,s:s*}", "peer",
                            request->connection->peer, "client",
                            ROW_FOUND(&exchange->client) ? exchange->client.name : NULL, "method",
                            request->method, "route",
                            exchange->route != NULL ? exchange->route->path : NULL, "status",
                            (int)request->sent, "duration_us", (json_int_t)(elapsed / 1000),
                            "bytes_in", (json_int_t)request->received, "bytes_out",
                            (json_int_t)(request->sent != 0 ? exchange->reply.body.len : 0),
                            "broken", broken, "user", exchange->client.user));
}

void dispatch_close(void *dispatcher, struct MHD_Connection *mhd, void **state,
                    enum MHD_RequestTerminationCode reason)
{
    (void)dispatcher;
    (void)mhd;
    struct http_request *request = *state;
    if (request == NULL)
        return;
    log_request(request, reason == MHD_REQUEST_TERMINATED_COMPLETED_OK);
    if (request->left_unread)
        socket_linger(request->connection->fd);
    connection_wait_for_peer(request->connection);
    quota_release(request->dispatcher->quota, &request->exchange, &request->reservation);
    request->dispatcher->in_flight -= !request->exchange.arrived_during_drain;
    exchange_clear(&request->exchange);
    free(request);
    *state = NULL;
}

static enum MHD_Result reply(struct http_request *request)
{
    request->sent = request->exchange.reply.status;
    connection_wait_for_peer(request->connection);
    return send_reply(request->mhd, &request->exchange.reply, request->dispatcher->is_draining);
}

static const char *name_method(const char *method)
{
    static const char *const known[] = {"GET", "HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"};
    for (size_t i = 0; i < COUNT(known); i++)
        if (string_equal(method, known[i]))
            return known[i];
    return "other";
}

static void route(struct http_request *request, const char *method, const char *path)
{
    struct exchange *exchange = &request->exchange;
    remit_error error;
    exchange->authorization = head_header(request->mhd, "Authorization");
    exchange->client_name = head_header(request->mhd, "Remit-Client");
    exchange->subject_token = head_header(request->mhd, "Remit-Subject-Token");
    exchange->idempotency_key = head_header(request->mhd, "Idempotency-Key");
    if (request->path_is_escaped)
        reply_problem(&exchange->reply, MHD_HTTP_BAD_REQUEST,
                      "no route has a %% escape in its path");
    else if (exchange->query == NULL &&
             head_read_query(request->mhd, &exchange->query, &error) != REMIT_OK)
        reply_error(&exchange->reply, &error);
    else
        route_request(exchange, method, path);

    const struct in6_addr *network = &request->connection->network;
    if (quota_admit(request->dispatcher->quota, exchange,
                    (struct span){(const char *)network, sizeof *network}) &&
        ROW_FOUND(&exchange->client))
        connection_set_authenticated(request->connection);
}

static bool wait_for_feed(struct http_request *request, uint64_t seen);

/* Most refusals wait for the end of the body, because an earlier reply ends the connection. */
static enum MHD_Result on_headers(struct http_request *request, const char *method,
                                  const char *path)
{
    request->method = name_method(method);
    request->left_unread = !head_check_framing(request->mhd, &request->exchange.reply);
    if (request->left_unread)
        return reply(request);
    quota_release(request->dispatcher->quota, &request->exchange, &request->reservation);
    route(request, method, path);
    /* The body stays unread while an issuer's keys are fetched, and then this is called again. */
    request->awaits_keys =
        request->exchange.is_postponed && wait_for_feed(request, request->dispatcher->feed_changes);
    return MHD_YES;
}

/* Only a chunked body gets here, since a declared length is judged with the head. */
static enum MHD_Result refuse_rest(struct http_request *request)
{
    struct reply *refusal = &request->exchange.reply;
    if (ROW_FOUND(&request->exchange.client) || refusal->status == 0)
        head_refuse_large_body(refusal);
    request->left_unread = true;
    request->sent = refusal->status;
    send_reply_early(request->mhd, refusal);
    return MHD_NO;
}

static enum MHD_Result on_body(struct http_request *request, const char *data, size_t len)
{
    struct exchange *exchange = &request->exchange;
    request->received += len;
    if (request->received > BODY_MAX)
        return refuse_rest(request);
    if (exchange->reply.status != 0 || !ROW_FOUND(&exchange->client) ||
        exchange->route->prepare == NULL)
        return MHD_YES;
    if (quota_hold_body(request->dispatcher->quota, exchange, request->received,
                        &request->reservation)) {
        buffer_add(&exchange->body, data, len);
    } else {
        buffer_clear(&exchange->body);
        quota_release(request->dispatcher->quota, exchange, &request->reservation);
    }
    return exchange->body.failed ? MHD_NO : MHD_YES;
}

/* Under the lock. From then on the request is its serving thread's again, and may be freed. */
static void resume(struct http_request *request)
{
    request->dispatcher->suspended--;
    MHD_resume_connection(request->mhd);
}

static void finish_change(struct change *change)
{
    struct http_request *request =
        (struct http_request *)(void *)((char *)change - offsetof(struct http_request, change));
    if (change->status != REMIT_OK)
        reply_error(&request->exchange.reply, &change->error);
    request->must_publish = change->status == REMIT_OK &&
                            (request->exchange.route->moves_feed || request->exchange.moves_feed);
    struct dispatcher *dispatcher = request->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    resume(request);
    pthread_mutex_unlock(&dispatcher->lock);
}

/* Under the lock. False once the dispatcher is stopping, when nothing may be suspended any more. */
static bool suspend(struct http_request *request)
{
    if (request->dispatcher->stopping) {
        reply_stopping(&request->exchange.reply);
        return false;
    }
    request->dispatcher->suspended++;
    MHD_suspend_connection(request->mhd);
    return true;
}

/* While the change waits for its commit, this thread serves other connections. */
static enum MHD_Result submit(struct http_request *request)
{
    struct dispatcher *dispatcher = request->dispatcher;
    pthread_mutex_lock(&dispatcher->lock);
    bool waits = suspend(request);
    pthread_mutex_unlock(&dispatcher->lock);
    if (!waits)
        return reply(request);
    request->change = (struct change){
        .apply = route_change, .done = finish_change, .context = &request->exchange};
    store_submit(dispatcher->service->store, &request->change);
    return MHD_YES;
}

void dispatch_wake(struct dispatcher *dispatcher, int64_t due)
{
    for (struct http_request **link = &dispatcher->waiting; *link != NULL;) {
        struct http_request *request = *link;
        if (request->exchange.wait_until > due) {
            link = &request->next_waiting;
            continue;
        }
        *link = request->next_waiting;
        resume(request);
    }
}

void dispatch_notify(void *context)
{
    struct dispatcher *dispatcher = context;
    pthread_mutex_lock(&dispatcher->lock);
    dispatcher->feed_changes++;
    dispatch_wake(dispatcher, INT64_MAX);
    pthread_mutex_unlock(&dispatcher->lock);
}

/* False, with the reply set, if it may not wait. */
static bool wait_for_feed(struct http_request *request, uint64_t seen)
{
    struct dispatcher *dispatcher = request->dispatcher;
    if (!quota_hold_wait(dispatcher->quota, &request->exchange, &request->reservation))
        return false;
    pthread_mutex_lock(&dispatcher->lock);
    bool waits = suspend(request);
    if (waits) {
        request->next_waiting = dispatcher->waiting;
        dispatcher->waiting = request;
    }
    if (dispatcher->feed_changes != seen)
        dispatch_wake(dispatcher, INT64_MAX);
    pthread_mutex_unlock(&dispatcher->lock);
    return waits;
}

static void publish(struct http_request *request)
{
    request->must_publish = false;
    dispatch_notify(request->dispatcher);
    remit_error error;
    if (local_host_publish(request->dispatcher->service, &error) != REMIT_OK)
        reply_failure(&request->exchange.reply,
                      "the change is recorded, but the service's own home may not have it yet",
                      &error);
}

static enum MHD_Result answer(struct http_request *request)
{
    struct exchange *exchange = &request->exchange;
    const uint64_t seen = request->dispatcher->feed_changes;
    remit_error error;
    if (!connection_serve(request->connection))
        return MHD_NO;
    if (request->dispatcher->is_draining)
        exchange->wait_until = LONG_PAST;
    if (request->must_publish)
        publish(request);
    if (exchange->reply.status == 0 && route_prepare_and_read(exchange, &error) != REMIT_OK)
        reply_error(&exchange->reply, &error);
    if (exchange->reply.status != 0)
        return reply(request);
    if (exchange->route->change != NULL && !exchange->is_postponed)
        return submit(request);
    return wait_for_feed(request, seen) ? MHD_YES : reply(request);
}

/* It is called for the head, for each part of the body, at the end, and again after a resume. */
enum MHD_Result dispatch_serve(void *dispatcher, struct MHD_Connection *mhd, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *len, void **state)
{
    (void)dispatcher;
    (void)mhd;
    (void)version;
    struct http_request *request = *state;
    size_t arrived = *len;
    *len = 0;
    if (request == NULL)
        return MHD_NO;
    tls_session_progress(request->connection->tls);
    if (request->method == NULL || request->awaits_keys)
        return on_headers(request, method, path);
    if (arrived > 0)
        return on_body(request, data, arrived);
    return answer(request);
}
