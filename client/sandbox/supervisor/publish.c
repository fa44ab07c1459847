/* Letting the host's loopback reach a server in the sandbox. The bytes are only copied. */
#include "sandbox/supervisor/sandbox.h"

#include "program/thread.h"
#include "sandbox/state/published.h"

#include <arpa/inet.h>

enum {
    PORTS_MAX = 64,
    CONNECTIONS_MAX = 256,
    COPY_STEP = 64 * 1024,
    PAUSE_MICROSECONDS = 10000
};

struct published_socket {
    struct network *network;
    uint16_t port;
    int fd;
};

static atomic_int connections;

/* `ends` is the source and the target. */
static void *copy_bytes(void *context)
{
    const int *ends = context;
    char bytes[COPY_STEP];
    ssize_t len = 0;
    while ((len = recv(ends[0], bytes, sizeof bytes, 0)) > 0 &&
           send(ends[1], bytes, (size_t)len, MSG_NOSIGNAL) == len)
        continue;
    shutdown(ends[1], len == 0 ? SHUT_WR : SHUT_RDWR);
    return NULL;
}

static void *relay(void *context)
{
    struct published_socket *client = context;
    SCOPED_FD server = dial_inside(client->network, (struct endpoint){"localhost", client->port});
    int back[] = {server, client->fd};
    pthread_t thread;
    if (server >= 0 && pthread_create(&thread, NULL, copy_bytes, back) == 0) {
        copy_bytes((int[]){client->fd, server});
        pthread_join(thread, NULL);
    }
    close(client->fd);
    free(client);
    connections--;
    return NULL;
}

static void *accept_clients(void *context)
{
    const struct published_socket *listener = context;
    for (;;) {
        struct published_socket client = *listener;
        client.fd =
            connections++ < CONNECTIONS_MAX ? accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (client.fd >= 0 && thread_start_with(relay, &client, sizeof client))
            continue;
        fd_clear(&client.fd);
        connections--;
        usleep(PAUSE_MICROSECONDS);
    }
    return NULL;
}

static bool listen_outside(struct network *network, const char *address, uint16_t port)
{
    struct sockaddr_storage name;
    const socklen_t len = network_address(address, port, &name);
    SCOPED_FD fd = socket(name.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct published_socket listener = {network, port, fd};
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, (struct sockaddr *)&name, len) != 0 || listen(fd, SOMAXCONN) != 0 ||
        !thread_start_with(accept_clients, &listener, sizeof listener))
        return false;
    fd_take(&fd);
    return true;
}

/* The caller holds `renewing`. */
static remit_status publish_port(struct sandbox *sandbox, uint16_t port, remit_error *err)
{
    static uint16_t ports[PORTS_MAX];
    for (int i = 0; i < sandbox->published; i++)
        if (ports[i] == port)
            return REMIT_OK;
    if (sandbox->published == PORTS_MAX)
        return FAIL_INPUT(err, "a sandbox publishes at most %d ports", PORTS_MAX);
    SCOPED_FD mark = -1;
    TRY(published_mark(token_home(sandbox->term->context.token), port, &mark, err));
    if (!listen_outside(&sandbox->network, "127.0.0.1", port))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot publish port %u", port);
    /* A browser may try this one first. Not every host has it. */
    listen_outside(&sandbox->network, "::1", port);
    fd_take(&mark);
    ports[sandbox->published++] = port;
    return REMIT_OK;
}

remit_status publish_ports(struct sandbox *sandbox, struct span ports, remit_error *err)
{
    remit_status status = REMIT_OK;
    for (struct span bytes; status == REMIT_OK && span_take(&ports, sizeof(uint16_t), &bytes);) {
        uint16_t port = 0;
        memcpy(&port, bytes.data, sizeof port);
        pthread_mutex_lock(&sandbox->renewing);
        status = publish_port(sandbox, port, err);
        pthread_mutex_unlock(&sandbox->renewing);
    }
    return status;
}
