/* Making a permitted connection: the name is resolved once, and what was checked is what is
 * dialled. */
#include "sandbox/supervisor/network.h"

#include "base/clock.h"

#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <stdio.h>

enum {
    CONNECT_MS = 15000,
    HEAD_START_MS = 250, /* that one address has over the next, as in RFC 8305 */
    ATTEMPTS_MAX = 8
};

struct addresses {
    struct addrinfo *list;
};

static void addresses_clear(struct addresses *addresses)
{
    if (addresses->list != NULL)
        freeaddrinfo(addresses->list);
}

/* Connections under way, the oldest first. */
struct attempts {
    struct pollfd sockets[ATTEMPTS_MAX];
    size_t count;
    int failure; /* the last errno */
};

static int attempts_take(struct attempts *attempts, size_t index)
{
    const int fd = attempts->sockets[index].fd;
    attempts->count--;
    memmove(&attempts->sockets[index], &attempts->sockets[index + 1],
            (attempts->count - index) * sizeof attempts->sockets[0]);
    return fd;
}

static void attempts_clear(struct attempts *attempts)
{
    for (size_t i = 0; i < attempts->count; i++)
        fd_clear(&attempts->sockets[i].fd);
}

/* From the sandbox's network if `inside` is given, else from the host's. */
static bool attempts_start(struct attempts *attempts, struct network *inside,
                           const struct addrinfo *address)
{
    SCOPED_FD fd = inside != NULL ? network_inner_socket(inside, address->ai_family, SOCK_STREAM)
                                  : socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) != 0 ||
        (connect(fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS)) {
        attempts->failure = errno;
        return false;
    }
    if (attempts->count == ATTEMPTS_MAX)
        close(attempts_take(attempts, 0));
    attempts->sockets[attempts->count++] = (struct pollfd){fd_take(&fd), POLLOUT};
    return true;
}

/* Waits for one attempt to end. Gives its socket if it has connected, or else -1. */
static int attempts_await(struct attempts *attempts, int milliseconds)
{
    if (poll(attempts->sockets, attempts->count, milliseconds) <= 0)
        return -1;
    size_t index = 0;
    while (attempts->sockets[index].revents == 0)
        index++;
    SCOPED_FD fd = attempts_take(attempts, index);
    socklen_t len = sizeof attempts->failure;
    if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &attempts->failure, &len) != 0 ||
        fcntl(fd, F_SETFL, 0) != 0)
        attempts->failure = errno;
    if (attempts->failure != 0)
        return -1;
    const int on = 1;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    return fd_take(&fd);
}

/* The first address to accept, or -1 with errno. One that is silent does not hold up the rest. */
static int connect_any(struct network *inside, const struct addrinfo *next)
{
    SCOPED(attempts) attempts = {.failure = EHOSTUNREACH};
    const int64_t deadline = clock_uptime_ms() + CONNECT_MS;
    for (int64_t left = CONNECT_MS; left > 0; left = deadline - clock_uptime_ms()) {
        for (bool has_started = false; next != NULL && !has_started; next = next->ai_next)
            has_started = attempts_start(&attempts, inside, next);
        if (attempts.count == 0) {
            errno = attempts.failure;
            return -1;
        }
        const int fd = attempts_await(&attempts, next != NULL ? HEAD_START_MS : (int)left);
        if (fd >= 0)
            return fd;
    }
    errno = ETIMEDOUT;
    return -1;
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

/* Takes an address out of a list. */
static void drop_address(struct addrinfo **link)
{
    struct addrinfo *dropped = *link;
    *link = dropped->ai_next;
    dropped->ai_next = NULL;
    freeaddrinfo(dropped);
}

int dial_inside(struct network *network, struct endpoint target)
{
    /* Servers print the address that they are bound to, and these two lead to loopback. */
    if (string_equal(target.host, "0.0.0.0"))
        memcpy(target.host, "127.0.0.1", sizeof "127.0.0.1");
    if (string_equal(target.host, "::"))
        memcpy(target.host, "::1", sizeof "::1");
    SCOPED(addresses) addresses = {0};
    if (!host_is_loopback(target.host) || resolve(&target, &addresses) != 0)
        return -1;
    for (struct addrinfo **link = &addresses.list; *link != NULL;) {
        if (network_has_listener(network, (*link)->ai_addr, (*link)->ai_addrlen))
            drop_address(link);
        else
            link = &(*link)->ai_next;
    }
    return connect_any(network, addresses.list);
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

static remit_status check_address(const struct network *network, const struct endpoint *target,
                                  const struct addrinfo *address, bool *is_loopback,
                                  remit_error *err)
{
    char text[HOST_SIZE];
    TRY(name_address(address, text, err));
    TRY(decide_address(network->context, target->host, text, endpoint_port(target), err));
    *is_loopback |= host_is_loopback(text);
    return REMIT_OK;
}

/*
 * Leaves only the permitted addresses. One is enough to dial, but an upstream proxy might pick any,
 * so it needs them all.
 */
static remit_status check_addresses(const struct network *network, const struct endpoint *target,
                                    struct addresses *addresses, const struct upstream **via,
                                    remit_error *err)
{
    bool has_refused = false;
    bool is_loopback = false;
    for (struct addrinfo **link = &addresses->list; *link != NULL;) {
        if (check_address(network, target, *link, &is_loopback, has_refused ? NULL : err) ==
            REMIT_OK) {
            link = &(*link)->ai_next;
        } else {
            has_refused = true;
            drop_address(link);
        }
    }
    if (has_refused && (addresses->list == NULL || *via != NULL))
        return error_recast(REMIT_DENIED, REMIT_DENIED, err);
    if (is_loopback)
        *via = NULL;
    return REMIT_OK;
}

static remit_status dial_upstream(const struct upstream *upstream, int *fd, remit_error *err)
{
    SCOPED(addresses) addresses = {0};
    if (resolve(&upstream->endpoint, &addresses) != 0 ||
        (*fd = connect_any(NULL, addresses.list)) < 0)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot connect to the upstream proxy");
    return REMIT_OK;
}

struct lookup {
    struct addresses addresses;
    int failure;
};

static void lookup_clear(struct lookup *lookup)
{
    addresses_clear(&lookup->addresses);
}

static remit_status look_up(const struct network *network, const struct endpoint *target,
                            struct lookup *lookup, struct dialled *out, remit_error *err)
{
    if (host_is_loopback(target->host))
        out->via = NULL;
    lookup->failure = resolve(target, &lookup->addresses);
    return check_addresses(network, target, &lookup->addresses, &out->via, err);
}

static remit_status connect_outside(const struct endpoint *target, const struct lookup *lookup,
                                    struct dialled *out, remit_error *err)
{
    /* Behind a proxy, outside names often do not resolve at all, and the proxy is left to do it. */
    if (out->via != NULL)
        return dial_upstream(out->via, &out->fd, err);
    if (lookup->failure != 0)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot resolve %s: %s", target->host,
                    gai_strerror(lookup->failure));
    if ((out->fd = connect_any(NULL, lookup->addresses.list)) < 0)
        return FAIL_ERRNO(err, REMIT_UNAVAILABLE, "cannot connect to %s port %u", target->host,
                          endpoint_port(target));
    return REMIT_OK;
}

/* A request's receipt comes at its end, so this is what is on record before it is sent. */
static remit_status record_inspected(const struct network *network, const struct endpoint *target,
                                     remit_error *err)
{
    json_auto_t *details = json_pack("{s:b}", "inspected", true);
    if (details == NULL)
        return FAIL_MEMORY(err);
    return enforce_and_record_connection(network->context, target->host, endpoint_port(target),
                                         details, REMIT_OK, err);
}

remit_status dial(struct network *network, const struct endpoint *target, struct dialled *out,
                  remit_error *err)
{
    const struct request_context *context = network->context;
    const uint16_t port = endpoint_port(target);
    err = ERROR_OR_SPARE(err);
    /* A look-up is a message too, so only a name that a live token permits is resolved. */
    SCOPED(lookup) lookup = {0};
    remit_status verdict = decide_alive(context->token, err);
    if (verdict == REMIT_OK) {
        verdict = decide_net(context, target->host, port, err);
        out->is_inspected = verdict == REMIT_DENIED &&
                            decide_inspected(context, target->host, port, NULL) == REMIT_OK;
    }
    if (out->is_inspected)
        return record_inspected(network, target, err);
    if (verdict == REMIT_OK)
        verdict = look_up(network, target, &lookup, out, err);
    /* Clients send loopback to the proxy too. What stays inside needs no grant and no receipt. */
    if (verdict != REMIT_OK && (out->fd = dial_inside(network, *target)) >= 0) {
        *out = (struct dialled){NULL, out->fd, .is_inside = true};
        return REMIT_OK;
    }
    TRY(enforce_and_record_connection(context, target->host, port, NULL, verdict, err));
    return connect_outside(target, &lookup, out, err);
}

remit_status dial_for_request(struct network *network, const struct endpoint *target,
                              struct dialled *out, remit_error *err)
{
    SCOPED(lookup) lookup = {0};
    TRY(look_up(network, target, &lookup, out, err));
    return connect_outside(target, &lookup, out, err);
}
