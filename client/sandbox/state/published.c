/* Each port is one byte of a file, which its publisher keeps locked. */
#include "sandbox/state/published.h"

#include "base/file.h"
#include "verify/state/home.h"

#include <arpa/inet.h>
#include <fcntl.h>

remit_status published_mark(const char *home, uint16_t port, int *out, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_PUBLISHED, &path, err));
    SCOPED_FD fd = open(path, O_RDONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
    struct flock lock = {.l_type = F_RDLCK, .l_start = port, .l_len = 1};
    if (fd < 0 || fcntl(fd, F_OFD_SETLK, &lock) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock %.512s", path);
    *out = fd_take(&fd);
    return REMIT_OK;
}

/* 0 if the peer is not on loopback. */
static uint16_t loopback_port(int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in four;
        struct sockaddr_in6 six;
    } peer = {.six = {0}};
    if (getpeername(socket, &peer.any, &(socklen_t){sizeof peer}) != 0)
        return 0;
    if (peer.any.sa_family == AF_INET)
        return peer.four.sin_addr.s_addr == htonl(INADDR_LOOPBACK) ? ntohs(peer.four.sin_port) : 0;
    const struct in6_addr *address = &peer.six.sin6_addr;
    const bool is_loopback =
        IN6_IS_ADDR_LOOPBACK(address) ||
        (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr32[3] == htonl(INADDR_LOOPBACK));
    return peer.any.sa_family == AF_INET6 && is_loopback ? ntohs(peer.six.sin6_port) : 0;
}

bool published_is_peer(const char *home, int socket)
{
    struct flock lock = {.l_type = F_WRLCK, .l_start = loopback_port(socket), .l_len = 1};
    SCOPED_STRING path = NULL;
    if (lock.l_start == 0)
        return false;
    if (home_path(home, HOME_PUBLISHED, &path, NULL) != REMIT_OK)
        return true;
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW);
    if (fd < 0)
        return errno != ENOENT;
    return fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type != F_UNLCK;
}
