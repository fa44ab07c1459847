/*
 * Opening a checked path by descriptor. No link is followed on the way, and the kernel is then
 * asked where the descriptor really is, so neither a swapped link nor a moved directory can
 * redirect it. The anchor_open functions return a close-on-exec O_PATH descriptor, or -1 with errno
 * set. ESTALE means that the path has changed since it was checked, and must be checked again.
 */
#ifndef VERIFY_ANCHOR_H
#define VERIFY_ANCHOR_H

#include "base/common.h"

#define FD_DIRECTORY "/proc/thread-self/fd/"

/* A path that leads to the very file that `fd` holds, for calls that take no O_PATH descriptor. */
struct fd_link {
    char path[sizeof FD_DIRECTORY "-2147483648"];
};
struct fd_link anchor_link(int fd);

/* `path` is absolute and had no link in it. */
MUST_CHECK int anchor_open(const char *path);
MUST_CHECK int anchor_open_parent(const char *path);

/* Is `fd` at `path` now? If not, errno says why. */
MUST_CHECK bool anchor_is_at(int fd, const char *path);

/* Opens the file behind an O_PATH descriptor for I/O. */
MUST_CHECK int anchor_reopen(int fd, int flags);

/* Can the regular file that `fd` holds be read, and does it start with #!? */
bool anchor_is_script(int fd);

#endif
