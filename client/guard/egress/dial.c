/* Making a permitted connection: the name is resolved once, and what was checked is what is
 * dialled. */
#include "guard/egress/egress.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

enum {
    CONNECT_SECONDS = 15
};

struct addresses {
    struct addrinfo *list;
};

static void addresses_clear(struct addresses *addresses)
{
    if (addresses->list != NULL)
        freeaddrinfo(addresses->list);
}

/* From the sandbox's network if `inside` is given, else from the host's. */
static int connect_to(struct egress *inside, const struct addrinfo *address)
{
    SCOPED_FD fd = inside != NULL ? egress_inner_socket(inside, address->ai_family)
                                  : socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const struct timeval limit = {.tv_sec = CONNECT_SECONDS};
    const int on = 1;
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) != 0 ||
        connect(fd, address->ai_addr, address->ai_addrlen) != 0) {
        errno = errno == EINPROGRESS ? ETIMEDOUT : errno;
        return -1;
    }
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){0}, sizeof limit);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd_take(&fd);
}

static int resolve(const struct endpoint *target, struct addresses *out)
{
    char port[sizeof "65535"];
    (void)snprintf(port, sizeof port, "%u", endpoint_port(target));
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    if (!host_is_loopback(target->host) || !string_ends(target->host, "localhost"))
        return getaddrinfo(target->host, port, &hints, &out->list);
    /* No resolver has a say in what localhost is. */
    int failure = getaddrinfo("127.0.0.1", port, &hints, &out->list);
    return failure != 0 ? failure : getaddrinfo("::1", port, &hints, &out->list->ai_next);
}

/* For what the token does not govern: the sandbox's own servers, and the upstream proxy. */
static int connect_unchecked(struct egress *inside, const struct endpoint *target)
{
    SCOPED(addresses) addresses = {0};
    int fd = -1;
    if (resolve(target, &addresses) == 0)
        for (const struct addrinfo *at = addresses.list; at != NULL && fd < 0; at = at->ai_next)
            fd = connect_to(inside, at);
    return fd;
}

int dial_inside(struct egress *egress, const struct endpoint *target)
{
    uint16_t port = endpoint_port(target);
    /* The keeper's own listeners are not the sandbox's servers. */
    bool is_ours = port == egress->port;
    for (size_t i = 0; i < egress->forward_count; i++)
        is_ours |= egress->forwards[i].port == port;
    return is_ours || !host_is_loopback(target->host) ? -1 : connect_unchecked(egress, target);
}

static remit_status name_address(const struct addrinfo *address, char out[HOST_SIZE],
                                 remit_error *err)
{
    char text[NI_MAXHOST];
    if (getnameinfo(address->ai_addr, address->ai_addrlen, text, sizeof text, NULL, 0,
                    NI_NUMERICHOST) != 0)
        return FAIL(err, REMIT_DENIED, "the name resolves to an address of an unknown kind");
    return host_normalize((struct span){text, strcspn(text, "%")}, out, err);
}

static remit_status check_address(const struct egress *egress, const struct endpoint *target,
                                  const struct addrinfo *address, bool *is_loopback,
                                  remit_error *err)
{
    char text[HOST_SIZE];
    TRY(name_address(address, text, err));
    TRY(decide_address(egress->token, target->host, text, endpoint_port(target), err));
    *is_loopback |= host_is_loopback(text);
    return REMIT_OK;
}

/*
 * One permitted address is enough to dial. An upstream proxy might pick any, so it needs them all.
 */
static remit_status check_addresses(const struct egress *egress, const struct endpoint *target,
                                    const struct addrinfo *list, const struct upstream **via,
                                    remit_error *err)
{
    size_t refused = 0;
    size_t permitted = 0;
    bool is_loopback = false;
    for (const struct addrinfo *address = list; address != NULL; address = address->ai_next)
        if (check_address(egress, target, address, &is_loopback, refused == 0 ? err : NULL) ==
            REMIT_OK)
            permitted++;
        else
            refused++;
    if (refused > 0 && (permitted == 0 || *via != NULL))
        return error_recast(REMIT_DENIED, REMIT_DENIED, err);
    if (is_loopback)
        *via = NULL;
    return REMIT_OK;
}

static remit_status dial_directly(const struct egress *egress, const struct endpoint *target,
                                  const struct addrinfo *list, int *fd, remit_error *err)
{
    bool is_loopback = false;
    int cause = 0;
    for (const struct addrinfo *address = list; address != NULL; address = address->ai_next) {
        if (check_address(egress, target, address, &is_loopback, NULL) != REMIT_OK)
            continue;
        if ((*fd = connect_to(NULL, address)) >= 0)
            return REMIT_OK;
        cause = errno;
    }
    errno = cause;
    return FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot connect to %s port %u", target->host,
                      endpoint_port(target));
}

static remit_status dial_upstream(const struct upstream *upstream, int *fd, remit_error *err)
{
    *fd = connect_unchecked(NULL, &upstream->endpoint);
    return *fd >= 0 ? REMIT_OK
                    : FAIL(err, REMIT_UNAVAILABLE, "cannot connect to the upstream proxy");
}

remit_status dial(struct egress *egress, const struct endpoint *target, const struct upstream **via,
                  int *fd, remit_error *err)
{
    err = ERROR_OR_SPARE(err);
    if (host_is_loopback(target->host))
        *via = NULL;
    /* A look-up is a message too, so only a name that a live token permits is resolved. */
    SCOPED(addresses) addresses = {0};
    remit_status verdict = decide_alive(egress->token, err);
    if (verdict == REMIT_OK)
        verdict = decide_net(egress->token, target->host, endpoint_port(target), err);
    int failure = verdict == REMIT_OK ? resolve(target, &addresses) : 0;
    if (verdict == REMIT_OK)
        verdict = check_addresses(egress, target, addresses.list, via, err);
    TRY(conclude_connection(egress->token, target->host, endpoint_port(target), verdict, err));

    /* Behind a proxy, outside names often do not resolve at all, and the proxy is left to do it. */
    if (*via != NULL)
        return dial_upstream(*via, fd, err);
    if (failure != 0)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot resolve %s: %s", target->host,
                    gai_strerror(failure));
    return dial_directly(egress, target, addresses.list, fd, err);
}
