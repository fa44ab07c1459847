#include "http/server.h"

#include "base/clock.h"
#include "http/head.h"
#include "http/routes.h"
#include "http/socket.h"
#include "own_host.h"

#include <sys/resource.h>

enum {
    IDLE_SECONDS = 30,
    THREADS_MAX = 16,
    CONNECTIONS_MAX = 10000,
    SPARE_DESCRIPTORS = 256,
    /* A reply in mid-upload is lost, so this much of a refused body is read before giving up. */
    DISCARD_MAX = 64 * BODY_MAX
};

struct call {
    struct exchange exchange;
    struct server *server;
    struct MHD_Connection *connection;
    bool path_is_escaped;
    bool started;
    bool left_unread;
    bool has_waited;
    bool must_publish;
    struct call *next_waiting;
    size_t received;
    struct change change;
};

/* Only here is the target seen before libmicrohttpd decodes %2F and cuts it at %00. */
static void *open_call(void *server, const char *target, struct MHD_Connection *connection)
{
    struct call *call = calloc(1, sizeof *call);
    if (call == NULL)
        return NULL;
    call->server = server;
    call->connection = connection;
    call->exchange.service = call->server->service;
    call->path_is_escaped = target != NULL && target[strcspn(target, "%?")] == '%';
    return call;
}

static void close_call(void *context, struct MHD_Connection *connection, void **state,
                       enum MHD_RequestTerminationCode reason)
{
    (void)reason;
    struct server *server = context;
    struct call *call = *state;
    if (call == NULL)
        return;
    if (call->left_unread)
        socket_linger(
            MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd);
    if (call->has_waited) {
        pthread_mutex_lock(&server->lock);
        server->suspended--;
        pthread_cond_signal(&server->idle);
        pthread_mutex_unlock(&server->lock);
    }
    exchange_clear(&call->exchange);
    free(call);
    *state = NULL;
}

/* The body stays in the exchange, which wipes it once the reply is sent. */
static enum MHD_Result send_reply(struct call *call)
{
    const struct reply *reply = &call->exchange.reply;
    if (reply->body.failed)
        return MHD_NO;
    struct MHD_Response *response =
        MHD_create_response_from_buffer(reply->body.len, reply->body.data, MHD_RESPMEM_PERSISTENT);
    if (response == NULL)
        return MHD_NO;
    if (reply->content_type != NULL)
        MHD_add_response_header(response, "Content-Type", reply->content_type);
    else if (reply->body.len > 0)
        MHD_add_response_header(response, "Content-Type",
                                reply->status >= HTTP_BAD_REQUEST ? "application/problem+json"
                                                                  : "application/json");
    MHD_add_response_header(response, "Cache-Control", "no-store");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (reply->header_name != NULL)
        MHD_add_response_header(response, reply->header_name, buffer_text(&reply->header_value));
    enum MHD_Result result = MHD_queue_response(call->connection, reply->status, response);
    MHD_destroy_response(response);
    return result;
}

/* Most refusals wait for the end of the body, because an earlier reply ends the connection. */
static enum MHD_Result take_head(struct call *call, const char *method, const char *path)
{
    struct exchange *exchange = &call->exchange;
    call->started = true;
    call->left_unread = !head_check_framing(call->connection, &exchange->reply);
    if (call->left_unread)
        return send_reply(call);

    remit_error error;
    exchange->idempotency_key = head_header(call->connection, "Idempotency-Key");
    if (call->path_is_escaped)
        reply_problem(&exchange->reply, HTTP_BAD_REQUEST, "no route has a %% escape in its path");
    else if (head_read_query(call->connection, &exchange->query, &error) != REMIT_OK)
        reply_error(&exchange->reply, &error);
    else
        route_request(exchange, method, path, head_header(call->connection, "Authorization"));
    return MHD_YES;
}

static enum MHD_Result take_body(struct call *call, const char *data, size_t len)
{
    struct exchange *exchange = &call->exchange;
    call->received += len;
    if (exchange->reply.status == 0 && call->received > BODY_MAX)
        head_refuse_large_body(&exchange->reply);
    if (exchange->reply.status == 0 && exchange->route->prepare != NULL)
        buffer_add(&exchange->body, data, len);
    return call->received > DISCARD_MAX || exchange->body.failed ? MHD_NO : MHD_YES;
}

static void resume(struct change *change)
{
    struct call *call = (struct call *)(void *)((char *)change - offsetof(struct call, change));
    if (change->status != REMIT_OK)
        reply_error(&call->exchange.reply, &change->error);
    call->must_publish = change->status == REMIT_OK && call->exchange.route->moves_feed;
    MHD_resume_connection(call->connection);
}

/* Under the lock. False once the server is stopping, when nothing may be suspended any more. */
static bool suspend(struct call *call)
{
    if (call->server->stopping) {
        reply_problem(&call->exchange.reply, HTTP_UNAVAILABLE, "the service is stopping");
        return false;
    }
    call->server->suspended += !call->has_waited;
    call->has_waited = true;
    MHD_suspend_connection(call->connection);
    return true;
}

/* While the change waits for its commit, this thread serves other connections. */
static enum MHD_Result submit(struct call *call)
{
    struct server *server = call->server;
    pthread_mutex_lock(&server->lock);
    bool waits = suspend(call);
    pthread_mutex_unlock(&server->lock);
    if (!waits)
        return send_reply(call);
    call->change =
        (struct change){.apply = route_change, .done = resume, .context = &call->exchange};
    store_submit(server->service->store, &call->change);
    return MHD_YES;
}

/* Under the lock. Each poll that is resumed looks at the feed again. */
static void wake(struct server *server, int64_t due)
{
    for (struct call **link = &server->waiting; *link != NULL;) {
        struct call *call = *link;
        if (call->exchange.wait_until > due) {
            link = &call->next_waiting;
            continue;
        }
        *link = call->next_waiting;
        MHD_resume_connection(call->connection);
    }
}

static enum MHD_Result wait_for_feed(struct call *call, uint64_t seen)
{
    struct server *server = call->server;
    pthread_mutex_lock(&server->lock);
    bool waits = suspend(call);
    if (waits) {
        call->next_waiting = server->waiting;
        server->waiting = call;
    }
    if (server->feed_changes != seen)
        wake(server, INT64_MAX);
    pthread_mutex_unlock(&server->lock);
    return waits ? MHD_YES : send_reply(call);
}

static void publish(struct call *call)
{
    struct server *server = call->server;
    call->must_publish = false;
    pthread_mutex_lock(&server->lock);
    server->feed_changes++;
    wake(server, INT64_MAX);
    pthread_mutex_unlock(&server->lock);
    remit_error error;
    if (own_host_publish(server->service, &error) != REMIT_OK)
        reply_error(&call->exchange.reply, &error);
}

static remit_status prepare_and_read(struct exchange *exchange, remit_error *err)
{
    if (exchange->route->prepare != NULL)
        TRY(exchange->route->prepare(exchange, err));
    if (exchange->route->read != NULL)
        TRY(store_read(exchange->service->store, exchange->route->read, exchange, err));
    return REMIT_OK;
}

static enum MHD_Result answer(struct call *call)
{
    struct exchange *exchange = &call->exchange;
    const uint64_t seen = call->server->feed_changes;
    remit_error error;
    if (call->must_publish)
        publish(call);
    if (exchange->reply.status == 0 && prepare_and_read(exchange, &error) != REMIT_OK)
        reply_error(&exchange->reply, &error);
    if (exchange->reply.status != 0)
        return send_reply(call);
    return exchange->route->change != NULL && !exchange->is_postponed ? submit(call)
                                                                      : wait_for_feed(call, seen);
}

/* It is called for the head, for each part of the body, at the end, and again after a resume. */
static enum MHD_Result serve(void *context, struct MHD_Connection *connection, const char *path,
                             const char *method, const char *version, const char *data, size_t *len,
                             void **state)
{
    (void)context;
    (void)connection;
    (void)version;
    struct call *call = *state;
    size_t arrived = *len;
    *len = 0;
    if (call == NULL)
        return MHD_NO;
    if (!call->started)
        return take_head(call, method, path);
    return arrived > 0 ? take_body(call, data, arrived) : answer(call);
}

/* Connections must not use up the descriptors that the store needs. */
static unsigned connection_limit(void)
{
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    if (files.rlim_cur > CONNECTIONS_MAX + SPARE_DESCRIPTORS)
        return CONNECTIONS_MAX;
    return (unsigned)(files.rlim_cur > (rlim_t)2 * SPARE_DESCRIPTORS
                          ? files.rlim_cur - SPARE_DESCRIPTORS
                          : files.rlim_cur / 2);
}

remit_status server_start(struct server *server, struct service *service, int listener,
                          remit_error *err)
{
    *server = (struct server){
        .service = service, .lock = PTHREAD_MUTEX_INITIALIZER, .idle = PTHREAD_COND_INITIALIZER};
    long cores = sysconf(_SC_NPROCESSORS_ONLN);
    unsigned threads = cores < 2 ? 2 : (cores > THREADS_MAX ? THREADS_MAX : (unsigned)cores);
    server->daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, serve, NULL,
        MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_THREAD_POOL_SIZE, threads,
        MHD_OPTION_CONNECTION_LIMIT, connection_limit(), MHD_OPTION_CONNECTION_TIMEOUT,
        (unsigned)IDLE_SECONDS, MHD_OPTION_URI_LOG_CALLBACK, open_call, server,
        MHD_OPTION_NOTIFY_COMPLETED, close_call, server, MHD_OPTION_END);
    return server->daemon != NULL ? REMIT_OK
                                  : FAIL(err, REMIT_SYSTEM, "cannot start the HTTP server");
}

void server_tick(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    wake(server, clock_now());
    pthread_mutex_unlock(&server->lock);
}

/* libmicrohttpd aborts if it is stopped while a connection is suspended. */
void server_stop(struct server *server)
{
    pthread_mutex_lock(&server->lock);
    server->stopping = true;
    wake(server, INT64_MAX);
    while (server->suspended > 0)
        pthread_cond_wait(&server->idle, &server->lock);
    pthread_mutex_unlock(&server->lock);
    MHD_stop_daemon(server->daemon);
}
