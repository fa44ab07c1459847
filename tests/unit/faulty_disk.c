/*
 * Preloaded into a database's process. While the file that REMIT_FAULT_FILE names holds "full",
 * writes at an offset fail with ENOSPC; with "write" they fail with EIO; with "sync", syncs do.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static bool fails(const char *fault, int cause)
{
    char text[16] = "";
    const char *path = getenv("REMIT_FAULT_FILE");
    const int fd = path == NULL ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    const bool is_set = read(fd, text, sizeof text - 1) > 0 && strcmp(text, fault) == 0;
    close(fd);
    errno = cause;
    return is_set;
}

#pragma GCC visibility push(default)

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
ssize_t pwrite64(int fd, const void *data, size_t len, off64_t offset)
{
    if (fails("full", ENOSPC) || fails("write", EIO))
        return -1;
    return syscall(SYS_pwrite64, fd, data, len, offset);
}

ssize_t pwrite(int fd, const void *data, size_t len, off_t offset)
{
    return pwrite64(fd, data, len, offset);
}

int fdatasync(int fd)
{
    return fails("sync", EIO) ? -1 : (int)syscall(SYS_fdatasync, fd);
}

int fsync(int fd)
{
    return fails("sync", EIO) ? -1 : (int)syscall(SYS_fsync, fd);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
