#include "sandbox/changes/thread.h"

#include "verify/anchor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/uio.h>

enum {
    SLOT_LIFETIME_MS = 200, /* too short for an id to come round again */
    STRING_STEP = 256,      /* divides every page size, so that no step crosses into a hole */
    STATUS_MAX = 16384,
    PIDFD_OF_THREAD = O_EXCL /* Linux 6.9 */
};

struct thread *thread_find(struct thread slots[THREADS_CACHED], pid_t id, int64_t now_ms)
{
    struct thread *slot = &slots[id % THREADS_CACHED];
    if (slot->id != id || now_ms - slot->used_at_ms > SLOT_LIFETIME_MS) {
        if (slot->id != 0) {
            fd_clear(&slot->directory);
            fd_clear(&slot->status);
            fd_clear(&slot->pidfd);
        }
        *slot = (struct thread){id, -1, -1, -1};
    }
    slot->used_at_ms = now_ms;
    return slot;
}

bool thread_read(const struct thread *thread, uint64_t address, void *out, size_t len)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address in another process
    const struct iovec remote = {(void *)(uintptr_t)address, len};
    return process_vm_readv(thread->id, &(struct iovec){out, len}, 1, &remote, 1, 0) ==
           (ssize_t)len;
}

bool thread_read_string(const struct thread *thread, uint64_t address, char *out, size_t size)
{
    for (size_t len = 0; len < size;) {
        size_t step = STRING_STEP - (address + len) % STRING_STEP;
        step = step < size - len ? step : size - len;
        if (!thread_read(thread, address + len, out + len, step))
            return false;
        if (memchr(out + len, '\0', step) != NULL)
            return true;
        len += step;
    }
    return false;
}

static int open_directory(struct thread *thread)
{
    if (thread->directory < 0) {
        char path[sizeof "/proc/-2147483648"];
        (void)snprintf(path, sizeof path, "/proc/%d", thread->id);
        thread->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    }
    return thread->directory;
}

long thread_status(struct thread *thread, const char *field, int base)
{
    if (thread->status < 0)
        thread->status = openat(open_directory(thread), "status", O_RDONLY | O_CLOEXEC);
    char text[STATUS_MAX];
    const ssize_t len = pread(thread->status, text, sizeof text - 1, 0);
    text[len > 0 ? len : 0] = '\0';
    /* The kernel escapes a line break in the thread's name. */
    char *rest = text;
    for (const char *line; (line = strsep(&rest, "\n")) != NULL;)
        if (string_starts(line, field) && string_starts(line + strlen(field), ":\t"))
            return strtol(strrchr(line, '\t'), NULL, base);
    return -1;
}

int thread_take_fd(struct thread *thread, int fd)
{
    if (thread->pidfd < 0)
        thread->pidfd = pidfd_open(thread->id, PIDFD_OF_THREAD);
    if (thread->pidfd < 0)
        thread->pidfd = pidfd_open((pid_t)thread_status(thread, "Tgid", 10), 0);
    return pidfd_getfd(thread->pidfd, fd, 0);
}

static bool read_path(int directory, const char *name, char out[PATH_MAX])
{
    const ssize_t len = readlinkat(directory, name, out, PATH_MAX - 1);
    out[len > 0 ? len : 0] = '\0';
    return out[0] == '/';
}

bool descriptor_path(int fd, char out[PATH_MAX])
{
    return read_path(AT_FDCWD, anchor_link(fd).path, out);
}

bool thread_path_of(struct thread *thread, int fd, char out[PATH_MAX])
{
    char name[sizeof "fd/-2147483648"] = "cwd";
    if (fd != AT_FDCWD)
        (void)snprintf(name, sizeof name, "fd/%d", fd);
    if (read_path(open_directory(thread), name, out))
        return true;
    /* A process that cannot be dumped shows no descriptors there. */
    SCOPED_FD copy = fd != AT_FDCWD ? thread_take_fd(thread, fd) : -1;
    return copy >= 0 && descriptor_path(copy, out);
}
