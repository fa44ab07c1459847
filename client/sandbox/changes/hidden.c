/*
 * Seeing an attempt to read a hidden file, though reads do not stop at the supervisor. Each mask is
 * readable and has a lease on it, so an open waits in the kernel, and the supervisor gets a signal.
 * It then makes the mask unreadable and has the open start again, which now fails. The lease stays
 * a little longer, for an open that had passed the check of the mode but was not yet waiting.
 */
#include "sandbox/changes/state.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "sandbox/runtime/runtime.h"
#include "scope/path.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

enum {
    LOCKS_MAX = 16 * 1024 * 1024,
    WAITERS_MAX = 64,
    ATTEMPTS_MAX = 64, /* an open that is not started again succeeds, and reads the mask's text */
    ROUNDS_MAX = 8,
    REARM_MS = 20,
    SIGNAL_WAIT_MS = 100
};

struct mask {
    const char *path;
    int fd;
    int rounds; /* how many more times a broken lease is searched for waiters */
};

struct masks {
    struct changes *changes;
    size_t count;
    struct mask items[];
};

/* A mask that cannot be leased stays unreadable, and unwatched. */
static void arm(int fd)
{
    if (fcntl(fd, F_SETLEASE, F_WRLCK) == 0)
        fchmod(fd, 0444);
}

/* The kernel lists a page at a time, and skips entries if others go between two pages. */
static char *find_lease(int fd, struct buffer *table)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return NULL;
    char file[sizeof " ffffffff:ffffffff:18446744073709551615 "];
    (void)snprintf(file, sizeof file, " %02x:%02x:%llu ", major(info.st_dev), minor(info.st_dev),
                   (unsigned long long)info.st_ino);
    char *found = NULL;
    for (int tries = 0; found == NULL && tries < ATTEMPTS_MAX; tries++) {
        buffer_clear(table);
        if (file_read("/proc/locks", LOCKS_MAX, table, NULL) == REMIT_OK)
            found = strstr(buffer_text(table), file);
    }
    return found;
}

/* In /proc/locks, the lines with an arrow after a lock's own are the processes that wait for it. */
static size_t find_waiters(int fd, pid_t waiters[WAITERS_MAX])
{
    SCOPED(buffer) table = {0};
    char *rest = find_lease(fd, &table);
    strsep(&rest, "\n");
    size_t count = 0;
    for (const char *line; count < WAITERS_MAX && (line = strsep(&rest, "\n")) != NULL &&
                           (line = strstr(line, "->")) != NULL;)
        waiters[count++] = (pid_t)strtol(line + strcspn(line, TEXT_DIGITS), NULL, 10);
    return count;
}

static bool may_wait_for_lease(int threads, const char *id)
{
    char path[NAME_MAX + sizeof "/wchan"];
    char function[NAME_MAX] = {0};
    (void)snprintf(path, sizeof path, "%s/wchan", id);
    SCOPED_FD fd = openat(threads, path, O_RDONLY | O_CLOEXEC);
    return read(fd, function, sizeof function - 1) <= 1 || strstr(function, "break_lease") != NULL;
}

/* A thread that is stopped by a tracer starts its call again, and notices nothing. */
static void restart_thread(pid_t process, pid_t thread)
{
    int status = 0;
    if (ptrace(PTRACE_SEIZE, thread, NULL, NULL) != 0) {
        /* It has a tracer already, which even a signal that it ignores stops it for. */
        if (tgkill(process, thread, SIGURG) == 0)
            usleep(SIGNAL_WAIT_MS * 1000);
        return;
    }
    ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
    if (waitpid(thread, &status, __WALL) == thread && WIFSTOPPED(status))
        ptrace(PTRACE_DETACH, thread, NULL, status >> 16 == 0 ? (long)WSTOPSIG(status) : 0L);
}

/* False after a fault. */
static bool restart_opens(pid_t process)
{
    char path[sizeof "/proc/-2147483648/task"];
    SCOPED(listing) threads = {0};
    (void)snprintf(path, sizeof path, "/proc/%d/task", process);
    if (!listing_open(&threads, AT_FDCWD, path))
        return !os_error_is_fault(errno);
    for (const struct dirent *entry; (entry = listing_next(&threads)) != NULL;)
        if (may_wait_for_lease(dirfd(threads.stream), entry->d_name))
            restart_thread(process, (pid_t)strtol(entry->d_name, NULL, 10));
    return errno == 0;
}

/* An open with O_NONBLOCK fails at once, and leaves no trace of its process. */
static void report(struct changes *changes, const char *path, const pid_t *waiters, size_t count)
{
    struct resolved_path hidden = {.type = S_IFREG};
    remit_error reason;
    memcpy(hidden.path, path, strlen(path) + 1);
    if (path_refusal(changes, KIND_READ, &hidden, &reason) == REMIT_NO_MEMORY)
        return;
    if (count == 0)
        refusal_report(changes, &(struct refusal){KIND_READ, path, &reason, getpid(), -1});
    for (size_t i = 0; i < count; i++)
        refusal_report_to(changes, thread_find(changes->threads, waiters[i], clock_awake_ms()),
                          KIND_READ, path, &reason);
}

static bool is_opened(const struct mask *mask)
{
    struct stat info;
    return fcntl(mask->fd, F_GETLEASE) != F_WRLCK && fstat(mask->fd, &info) == 0 &&
           (info.st_mode & S_IRUSR) != 0;
}

/* The caller holds the lock. */
static size_t disarm(struct changes *changes, const struct mask *mask, pid_t waiters[WAITERS_MAX])
{
    fchmod(mask->fd, 0);
    const size_t count = find_waiters(mask->fd, waiters);
    report(changes, mask->path, waiters, count);
    return count;
}

/* The lease is given up once a later round finds that nothing waits. */
static bool refuse_opens(struct changes *changes, struct mask *mask)
{
    pid_t waiters[WAITERS_MAX];
    size_t count = 0;
    if (mask->rounds > 0) {
        count = find_waiters(mask->fd, waiters);
        mask->rounds = count > 0 ? mask->rounds - 1 : 0;
    } else {
        if (!changes_lock(changes))
            return false;
        count = disarm(changes, mask, waiters);
        changes_unlock(changes);
        mask->rounds = ROUNDS_MAX;
    }
    for (size_t i = 0; i < count; i++)
        for (int attempt = 0; attempt < ATTEMPTS_MAX && !restart_opens(waiters[i]); attempt++)
            continue;
    if (mask->rounds == 0)
        fcntl(mask->fd, F_SETLEASE, F_UNLCK);
    return true;
}

/* Every signal is blocked in the supervisor, so SIGIO waits for this thread. */
static void *watch_masks(void *context)
{
    struct masks *masks = context;
    sigset_t breaks;
    sigemptyset(&breaks);
    sigaddset(&breaks, SIGIO);
    if (!privileges_drop())
        return NULL;
    for (bool is_armed = true;;) {
        const struct timespec pause = {0, REARM_MS * 1000L * 1000};
        const bool is_quiet =
            sigtimedwait(&breaks, NULL, is_armed ? NULL : &pause) < 0 && errno == EAGAIN;
        is_armed = is_quiet;
        for (struct mask *mask = masks->items; mask < masks->items + masks->count; mask++) {
            if ((mask->rounds > 0 ? is_quiet : is_opened(mask)) &&
                !refuse_opens(masks->changes, mask))
                return NULL;
            if (is_quiet && mask->rounds == 0 && fcntl(mask->fd, F_GETLEASE) == F_UNLCK)
                arm(mask->fd);
            is_armed &= mask->rounds == 0;
        }
    }
}

void hidden_finish(struct changes *changes)
{
    pid_t waiters[WAITERS_MAX];
    for (size_t i = 0; changes->masks != NULL && i < changes->masks->count; i++)
        if (is_opened(&changes->masks->items[i]))
            disarm(changes, &changes->masks->items[i], waiters);
}

remit_status hidden_start(struct changes *changes, remit_error *err)
{
    const struct mounts *mounts = &changes->setup.view->mounts;
    struct masks *masks = changes->masks =
        calloc(1, sizeof *masks + mounts->count * sizeof *masks->items);
    if (masks == NULL)
        return FAIL_MEMORY(err);
    masks->changes = changes;
    for (size_t i = 0; i < mounts->count; i++) {
        if (!mounts->items[i].is_watched)
            continue;
        const struct watched_mask file = watched_mask(i);
        const char *name = path_base(file.path);
        const int parts = changes->setup.parts;
        const int fd =
            fchmodat(parts, name, S_IRUSR, 0) == 0 ? openat(parts, name, O_RDONLY | O_CLOEXEC) : -1;
        if (fchmodat(parts, name, 0, 0) != 0)
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot hide %.512s", mounts->items[i].path);
        masks->items[masks->count++] = (struct mask){mounts->items[i].path, fd};
        arm(fd);
    }
    if (masks->count > 0 && !thread_start(watch_masks, masks))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    return REMIT_OK;
}
