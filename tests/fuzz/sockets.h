/* Socket pairs that stand in for the proxy's clients and servers. */
#ifndef FUZZ_SOCKETS_H
#define FUZZ_SOCKETS_H

#include "fuzz.h"

#include "egress/stream.h"

#include <sys/socket.h>

enum {
    INPUT_MAX = 4096 /* so that no socket's buffer fills */
};

/* Gives our end of a connection on which `text` has been said, and nothing more will be. */
static inline int say(struct span text, int *other_end)
{
    int ends[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
    REQUIRE(stream_send(&(struct stream){ends[0]}, text) && shutdown(ends[0], SHUT_WR) == 0);
    *other_end = ends[1];
    return ends[0];
}

static inline void hear(int fd, struct buffer *out)
{
    char chunk[INPUT_MAX];
    for (ssize_t got; (got = recv(fd, chunk, sizeof chunk, MSG_DONTWAIT)) > 0;)
        buffer_add(out, chunk, (size_t)got);
}

#endif
