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

/* Dials, or with no `fd` only checks, the addresses that the token permits. */
static remit_status try_addresses(const struct egress *egress, const struct endpoint *target,
                                  const struct addrinfo *list, int *fd, bool *is_loopback,
                                  remit_error *err)
{
    remit_status status = REMIT_DENIED;
    for (const struct addrinfo *address = list; address != NULL; address = address->ai_next) {
        char text[HOST_SIZE];
        remit_error *why = status == REMIT_DENIED ? err : NULL;
        bool permitted = name_address(address, text, why) == REMIT_OK &&
                         decide_address(egress->token, target->host, text, endpoint_port(target),
                                        why) == REMIT_OK;
        *is_loopback |= permitted && host_is_loopback(text);
        /* An upstream proxy might pick any of them. */
        if (!permitted && fd == NULL)
            return REMIT_DENIED;
        if (!permitted || fd == NULL)
            continue;
        *fd = connect_to(NULL, address);
        if (*fd >= 0)
            return REMIT_OK;
        status = FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot connect to %s port %u", target->host,
                            endpoint_port(target));
    }
    return fd == NULL ? REMIT_OK : status;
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
    TRY(remit_check_net(egress->token, target->host, endpoint_port(target), err));
    if (host_is_loopback(target->host))
        *via = NULL;

    SCOPED(addresses) addresses = {0};
    bool is_loopback = false;
    int failure = resolve(target, &addresses);
    /* Behind a proxy, outside names often do not resolve at all, and the proxy is left to do it. */
    if (*via != NULL) {
        TRY(try_addresses(egress, target, addresses.list, NULL, &is_loopback, err));
        if (!is_loopback)
            return dial_upstream(*via, fd, err);
        *via = NULL;
    }
    if (failure != 0)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot resolve %s: %s", target->host,
                    gai_strerror(failure));
    return try_addresses(egress, target, addresses.list, fd, &is_loopback, err);
}
