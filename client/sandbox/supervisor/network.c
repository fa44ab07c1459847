/* The listeners, and a thread for each connection. */
#include "sandbox/supervisor/network.h"

#include "base/clock.h"
#include "program/helper.h"
#include "program/thread.h"
#include "sandbox/runtime/runtime.h"
#include "sandbox/supervisor/caller.h"

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <signal.h>

enum {
    FIRST_PORT = 61080, /* above the range that the kernel hands out */
    CONNECTIONS_MAX = 256,
    NOTICES_MAX = 20, /* in a minute */
    DRAIN_MS = 1000,
    PAUSE_MICROSECONDS = 10000
};

static bool note_grant(const struct entry *entry, void *context)
{
    struct network *network = context;
    if (!kind_is_network(entry->kind))
        return true;
    const bool is_address = inet_pton(AF_INET, entry->name, &(struct in_addr){0}) == 1;
    const bool is_loopback =
        host_is_loopback(entry->name) && !string_ends(entry->name, ".localhost");
    network->has_hosts = true;
    network->has_names |= !is_address && !is_loopback;
    if (entry->port == 0 || !(is_address || is_loopback) || network->forward_count == FORWARDS_MAX)
        return true;
    for (size_t i = 0; i < network->forward_count; i++)
        if (network->forwards[i].port == entry->port &&
            string_equal(network->forwards[i].host, entry->name))
            return true;
    struct endpoint *forward = &network->forwards[network->forward_count++];
    memcpy(forward->host, entry->name, strlen(entry->name) + 1);
    forward->port = entry->port;
    return true;
}

static remit_status start_egress(struct network *network, int program, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    network->egress = ends[0];
    SCOPED_FD far_end = ends[1];
    const struct helper_launch launch = {
        program, (const char *const[]){EGRESS_PROGRAM, NULL}, {far_end}, .fd_count = 1};
    TRY(helper_spawn(&launch, &network->egress_pid, err));
    fd_clear(&far_end);
    struct message answer;
    if (!channel_receive(network->egress, &answer, NULL))
        return FAIL(err, REMIT_SETUP, "%s did not start; a library of its may be missing",
                    EGRESS_PROGRAM);
    if (answer.type != MESSAGE_READY)
        TRY_AT(message_failure(&answer, err), err, EGRESS_PROGRAM);
    return REMIT_OK;
}

remit_status network_plan(struct network *network, int program, remit_error *err)
{
    rules_remaining(token_rules(network->context->token), note_grant, network);
    network->has_names |= network->may_widen;
    if (!network->has_hosts && !network->may_widen)
        return REMIT_OK;
    network->proxy_port = FIRST_PORT;
    /* Each round may move the port onto a forward that it has passed already. */
    for (size_t round = 0; round < network->forward_count; round++)
        for (size_t i = 0; i < network->forward_count; i++)
            if (network->forwards[i].port == network->proxy_port)
                network->proxy_port++;
    TRY(upstream_configure(network, err));
    TRY(start_egress(network, program, err));
    return trust_start(network, err);
}

remit_status network_show(const struct network *network, struct view *view, remit_error *err)
{
    TRY(names_plan(network, view, err));
    return trust_plan(network, view, err);
}

void network_report(struct network *network, const char *text)
{
    remit_error safe;
    error_set(&safe, REMIT_DENIED, 0, "%s", text);
    const int64_t minute = (clock_awake_ms() - network->started_at_ms) / 1000 / MINUTE;
    if (atomic_exchange(&network->notice_minute, minute) != minute)
        network->notices = 0;
    if (network->notices < NOTICES_MAX && network->notices++ < NOTICES_MAX)
        caller_notify(safe.message);
}

/* Its copies here are closed, so that the peers see it when remit-egress closes its own. */
int network_hand_over(struct network *network, const struct message *message, int socket)
{
    SCOPED(received_fds) fds = {{-1, socket}, .count = 2};
    int ends[2];
    if (channel_open(ends, NULL) != REMIT_OK)
        return -1;
    fds.items[0] = ends[1];
    if (!channel_send_message(network->egress, message, fds.items, fds.count))
        network_report(network, "a connection is dropped, because " EGRESS_PROGRAM " has ended");
    return ends[0];
}

int network_inner_socket(struct network *network, int family, int type)
{
    struct message answer;
    int fd = -1;
    pthread_mutex_lock(&network->lock);
    channel_send(network->init, MESSAGE_SOCKET, family | type << SOCKET_TYPE_SHIFT, -1);
    bool answered = channel_receive(network->init, &answer, &fd);
    pthread_mutex_unlock(&network->lock);
    return answered ? fd : -1;
}

/* A listener or a connection, and where it leads. Port 0 is the proxy. */
struct socket_task {
    struct network *network;
    struct endpoint forward;
    int fd;
};

static void *serve_connection(void *context)
{
    struct socket_task *task = context;
    const int on = 1;
    setsockopt(task->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    connection_serve(task->network, task->forward.port != 0 ? &task->forward : NULL, task->fd);
    task->network->connections--;
    free(task);
    return NULL;
}

/* Past the limit, connections wait in the listener's backlog. */
static void *accept_connections(void *context)
{
    const struct socket_task *listener = context;
    struct network *network = listener->network;
    for (;;) {
        /* It is counted while it is still in the backlog, so that a drain cannot miss it. */
        poll(&(struct pollfd){listener->fd, POLLIN}, 1, -1);
        SCOPED_FD client = network->connections++ < CONNECTIONS_MAX
                               ? accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC)
                               : -1;
        const struct socket_task task = {network, listener->forward, client};
        if (client >= 0 && thread_start_with(serve_connection, &task, sizeof task)) {
            fd_take(&client);
        } else {
            network->connections--;
            usleep(PAUSE_MICROSECONDS);
        }
    }
    return NULL;
}

socklen_t network_address(const char *host, uint16_t port, struct sockaddr_storage *out)
{
    struct sockaddr_in four = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {AF_INET6, htons(port), .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    if (strchr(host, ':') != NULL) {
        memcpy(out, &six, sizeof six);
        return sizeof six;
    }
    inet_pton(AF_INET, host, &four.sin_addr);
    memcpy(out, &four, sizeof four);
    return sizeof four;
}

bool network_listen(struct network *network, const char *address, uint16_t port,
                    const struct endpoint *forward)
{
    struct sockaddr_storage name;
    const socklen_t len = network_address(address, port, &name);
    SCOPED_FD fd = network_inner_socket(network, name.ss_family, SOCK_STREAM);
    const struct socket_task task = {network, forward != NULL ? *forward : (struct endpoint){""},
                                     fd};
    if (fd < 0 || bind(fd, (struct sockaddr *)&name, len) != 0 || listen(fd, SOMAXCONN) != 0 ||
        !thread_start_with(accept_connections, &task, sizeof task))
        return false;
    pthread_mutex_lock(&network->lock);
    network->listeners[network->listener_count] = (struct pollfd){fd_take(&fd), POLLIN};
    network->listener_count++;
    pthread_mutex_unlock(&network->lock);
    return true;
}

bool network_has_listener(const struct network *network, const void *address, socklen_t len)
{
    for (size_t i = 0; i < network->listener_count; i++) {
        struct sockaddr_storage bound;
        socklen_t bound_len = sizeof bound;
        if (getsockname(network->listeners[i].fd, (struct sockaddr *)&bound, &bound_len) != 0 ||
            (bound_len == len && memcmp(&bound, address, len) == 0))
            return true;
    }
    return false;
}

void network_drain(struct network *network)
{
    for (int waited = 0;
         waited < DRAIN_MS &&
         (poll(network->listeners, network->listener_count, 0) > 0 || network->connections > 0);
         waited++)
        usleep(1000);
}

void network_stop(struct network *network)
{
    if (network->egress_pid > 0 && kill(network->egress_pid, SIGKILL) == 0)
        helper_reap(network->egress_pid);
    network->egress_pid = 0;
    for (int waited = 0; waited < DRAIN_MS && network->receipts_owed > 0; waited++)
        usleep(1000);
}

/* A forward that fails, as the second of two for one address does, still has the proxy. */
static void start_forwards(struct network *network)
{
    while (network->forwards_started < network->forward_count) {
        const size_t index = network->forwards_started++;
        const struct endpoint *forward = &network->forwards[index];
        if (!host_is_loopback(forward->host) && !names_add_address(network, forward->host, index))
            continue;
        network_listen(network, forward->host, forward->port, forward);
        if (string_equal(forward->host, "localhost"))
            network_listen(network, "::1", forward->port, forward);
    }
}

remit_status network_start(struct network *network, int init, remit_error *err)
{
    /* A published port needs these even where no host is granted. */
    network->init = init;
    pthread_mutex_init(&network->lock, NULL);
    if (network->proxy_port == 0)
        return REMIT_OK;
    network->started_at_ms = clock_awake_ms();
    if (!network_listen(network, "127.0.0.1", network->proxy_port, NULL))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the proxy");
    start_forwards(network);
    return names_start(network, err);
}

void network_renew(struct network *network, const struct request_context *context)
{
    network->context = context;
    if (!network->may_widen)
        return;
    rules_remaining(token_rules(context->token), note_grant, network);
    start_forwards(network);
}
