#include "transport/linger.h"

#include "base/clock.h"
#include "base/common.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    LINGER_SECONDS = 5,
    LINGERING_MAX = 32,
    DISCARD_STEP = 64 * 1024
};

/* Each slot is a descriptor plus one, or 0 while it is free. */
static atomic_int lingering[LINGERING_MAX];

static void *discard(void *context)
{
    atomic_int *slot = context;
    struct pollfd socket = {.fd = *slot - 1, .events = POLLIN};
    for (int64_t deadline = clock_now() + LINGER_SECONDS; clock_now() < deadline;)
        if (poll(&socket, 1, 1000) > 0 && recv(socket.fd, NULL, DISCARD_STEP, MSG_TRUNC) <= 0)
            break;
    close(socket.fd);
    *slot = 0;
    return NULL;
}

void socket_linger(int fd)
{
    SCOPED_FD copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    for (size_t i = 0; i < LINGERING_MAX && copy >= 0; i++) {
        int free_slot = 0;
        pthread_t thread;
        if (!atomic_compare_exchange_strong(&lingering[i], &free_slot, copy + 1))
            continue;
        if (pthread_create(&thread, NULL, discard, &lingering[i]) == 0) {
            pthread_detach(thread);
            fd_take(&copy);
        } else {
            lingering[i] = 0;
        }
        return;
    }
}
