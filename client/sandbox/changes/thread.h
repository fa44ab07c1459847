/* A thread of a sandbox's command, seen from outside. What is read from it may change at any time.
 */
#ifndef SANDBOX_CHANGES_THREAD_H
#define SANDBOX_CHANGES_THREAD_H

#include "base/common.h"

#include <limits.h>
#include <stdint.h>
#include <sys/stat.h>

/* Each descriptor is opened when it is first needed. */
struct thread {
    pid_t id; /* 0 in an unused slot */
    int directory;
    int status;
    int pidfd;
    int64_t used_at_ms;
};

enum {
    THREADS_CACHED = 16
};

/* Gives the slot for `id`, which lasts until the next call. The slots start zeroed. */
struct thread *thread_find(struct thread slots[THREADS_CACHED], pid_t id, int64_t now_ms);

/* Each of these gives false or -1 on failure. */
MUST_CHECK bool thread_read(const struct thread *thread, uint64_t address, void *out, size_t len);
MUST_CHECK bool thread_read_string(const struct thread *thread, uint64_t address, char *out,
                                   size_t size);

/* A copy of its descriptor `fd`. */
MUST_CHECK int thread_take_fd(struct thread *thread, int fd);

/* The path of its descriptor `fd`, or for AT_FDCWD of its working directory. */
MUST_CHECK bool thread_path_of(struct thread *thread, int fd, char out[PATH_MAX]);

/* The last number of a line in its status file, such as "Tgid". */
MUST_CHECK long thread_status(struct thread *thread, const char *field, int base);

/* The path of one of this process's own descriptors, if it has one. */
MUST_CHECK bool descriptor_path(int fd, char out[PATH_MAX]);

#endif
