#include "verify/anchor.h"

#include "scope/path.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

struct fd_link anchor_link(int fd)
{
    struct fd_link link;
    (void)snprintf(link.path, sizeof link.path, FD_DIRECTORY "%d", fd);
    return link;
}

bool anchor_is_at(int fd, const char *path)
{
    char actual[PATH_MAX];
    ssize_t len = readlink(anchor_link(fd).path, actual, sizeof actual);
    /* Without /proc nothing can be confirmed, and that must not pass for a missing file. */
    errno = len < 0 ? ENOSYS : ESTALE;
    return len >= 0 && span_equal((struct span){actual, (size_t)len}, span_of(path));
}

static int open_name(int directory, struct span name)
{
    char text[NAME_MAX + 1];
    (void)snprintf(text, sizeof text, "%.*s", (int)name.len, name.data);
    SCOPED_FD fd = openat(directory, text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return -1;
    errno = ESTALE;
    return S_ISLNK(info.st_mode) ? -1 : fd_take(&fd);
}

int anchor_open(const char *path)
{
    SCOPED_FD fd = open("/", O_PATH | O_CLOEXEC);
    for (struct span rest = span_of(path), name; fd >= 0 && path_next(&rest, &name);) {
        SCOPED_FD directory = fd_take(&fd);
        fd = open_name(directory, name);
    }
    return fd >= 0 && anchor_is_at(fd, path) ? fd_take(&fd) : -1;
}

int anchor_open_parent(const char *path)
{
    char parent[PATH_MAX];
    int len = (int)(path_base(path) - path);
    (void)snprintf(parent, sizeof parent, "%.*s", len > 1 ? len - 1 : len, path);
    return anchor_open(parent);
}

int anchor_reopen(int fd, int flags)
{
    return open(anchor_link(fd).path, flags | O_CLOEXEC | O_NOCTTY);
}

bool anchor_is_script(int fd)
{
    SCOPED_FD file = fd < 0 ? -1 : anchor_reopen(fd, O_RDONLY | O_NONBLOCK);
    char start[2];
    return file >= 0 && read(file, start, sizeof start) == sizeof start &&
           memcmp(start, "#!", sizeof start) == 0;
}
