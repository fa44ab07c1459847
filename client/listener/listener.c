#include "listener/listener.h"

#include "base/text.h"
#include "scope/host.h"

#include <arpa/inet.h>
#include <netdb.h>

static remit_status resolve(const char *address, struct addrinfo **out, remit_error *err)
{
    const char *colon = strrchr(address, ':');
    int64_t port = 0;
    if (colon == NULL || host_is_url(address) ||
        !text_to_number(span_of(colon + 1), UINT16_MAX, &port))
        return FAIL_INPUT(err, "expected HOST:PORT, with a port from 0 to 65535");
    char host[HOST_SIZE];
    TRY(host_normalize((struct span){address, (size_t)(colon - address)}, host, err));
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int failure = getaddrinfo(host, colon + 1, &hints, out);
    return failure == 0 ? REMIT_OK : FAIL(err, REMIT_SETUP, "%s", gai_strerror(failure));
}

static bool is_loopback(const struct addrinfo *address)
{
    const void *raw = address->ai_addr;
    if (address->ai_family == AF_INET)
        return ntohl(((const struct sockaddr_in *)raw)->sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&((const struct sockaddr_in6 *)raw)->sin6_addr);
}

static remit_status write_url(int fd, struct buffer *url, remit_error *err)
{
    struct sockaddr_storage bound;
    socklen_t len = sizeof bound;
    char host[NI_MAXHOST];
    char port[NI_MAXSERV];
    if (getsockname(fd, (struct sockaddr *)&bound, &len) != 0 ||
        getnameinfo((struct sockaddr *)&bound, len, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return FAIL(err, REMIT_SYSTEM, "cannot tell the socket's address");
    endpoint_write(url, host, (uint16_t)strtoul(port, NULL, 10));
    return buffer_check(url, err);
}

static remit_status bind_to(const struct addrinfo *address, const char *if_not_loopback, int *out,
                            remit_error *err)
{
    if (if_not_loopback != NULL && !is_loopback(address))
        return FAIL(err, REMIT_SETUP, "%s", if_not_loopback);
    const int on = 1;
    SCOPED_FD fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(fd, address->ai_addr, address->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot bind");
    *out = fd_take(&fd);
    return REMIT_OK;
}

remit_status listener_open(const char *address, const char *if_not_loopback, int *fd,
                           struct buffer *url, remit_error *err)
{
    struct addrinfo *found = NULL;
    TRY_AT(resolve(address, &found, err), err, "--listen %.300s", address);
    remit_status status = bind_to(found, if_not_loopback, fd, err);
    freeaddrinfo(found);
    TRY_AT(status, err, "--listen %.300s", address);
    return write_url(*fd, url, err);
}
