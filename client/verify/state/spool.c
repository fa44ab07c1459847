/* The writer's side of the spool. */
#include "verify/state/spool.h"

#include "verify/state/home.h"
#include "verify/state/spool_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <time.h>

void spool_make_id(char id[ID_SIZE])
{
    enum {
        TIME_DIGITS = 12
    };
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    uint64_t time = (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
    secret_random_id(id);
    for (size_t i = TIME_DIGITS; i-- > 0; time /= 16)
        id[i] = "0123456789abcdef"[time % 16];
}

void spool_add_line(struct buffer *out, const json_t *value)
{
    buffer_add_byte(out, '\n');
    document_write(out, value);
    buffer_add_byte(out, '\n');
}

int spool_open_directory(const char *home)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", home, HOME_RECEIPTS) >= (int)sizeof path)
        return -1;
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0 && errno == ENOENT && (mkdir(path, 0700) == 0 || errno == EEXIST))
        fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd;
}

/* New files get the spool's permissions, whatever the umask, so other users' tools can write. */
static int open_lines(int spool, const char *grant, int *directory)
{
    struct stat shared;
    if (fstat(spool, &shared) != 0)
        return -1;
    bool is_new = mkdirat(spool, grant, shared.st_mode & 0770) == 0;
    if (!is_new && errno != EEXIST)
        return -1;
    *directory = openat(spool, grant, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (*directory < 0 || (is_new && fchmod(*directory, shared.st_mode & (S_ISGID | 0770)) != 0))
        return -1;
    /* On NFS a shared lock needs a descriptor that can read. */
    const int flags = O_RDWR | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    int fd = openat(*directory, SPOOL_LINES, flags);
    if (fd < 0 && errno == ENOENT &&
        (fd = openat(*directory, SPOOL_LINES, flags | O_CREAT | O_EXCL, 0600)) >= 0)
        fchmod(fd, shared.st_mode & 0660);
    return fd;
}

/*
 * Takes a shared lock, and checks that the shipper has not renamed the file. The lock keeps the
 * shipper from reading it, so what is written next will be sent.
 */
static bool lock_if_current(int spool, const char *grant, int fd, struct stat *info)
{
    char path[NAME_MAX + sizeof "/" SPOOL_LINES];
    struct stat named;
    (void)snprintf(path, sizeof path, "%s/" SPOOL_LINES, grant);
    if (flock(fd, LOCK_SH | LOCK_NB) != 0 || fstat(fd, info) != 0 ||
        fstatat(spool, path, &named, 0) != 0)
        return false;
    errno = ESTALE;
    return S_ISREG(info->st_mode) && named.st_ino == info->st_ino && named.st_dev == info->st_dev;
}

/* A chain's marker is a hard link to the file that has it, so a new file does not inherit it. */
static bool has_chain(int directory, const char *chain_id, const struct stat *file)
{
    struct stat marker;
    if (fstatat(directory, chain_id, &marker, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    if (marker.st_ino != file->st_ino)
        unlinkat(directory, chain_id, 0);
    return marker.st_ino == file->st_ino;
}

/* A single write(2), so that lines from several processes never interleave. */
static remit_status write_entry(int directory, int fd, const struct stat *file,
                                const struct spool_entry *entry, remit_error *err)
{
    if (file->st_size >= SPOOL_QUOTA)
        return FAIL(err, REMIT_SYSTEM,
                    "this grant has %d MiB of receipts that remitd or remit sync has not collected",
                    SPOOL_QUOTA / (1024 * 1024));
    SCOPED(buffer) text = {0};
    bool needs_chain = entry->chain_id != NULL && !has_chain(directory, entry->chain_id, file);
    if (needs_chain)
        entry->write_chain(entry->context, &text);
    buffer_add(&text, entry->lines.data, entry->lines.len);
    TRY(buffer_check(&text, err));
    /* Writing past the process's own limit would kill it with SIGXFSZ. */
    struct rlimit limit;
    bool fits =
        getrlimit(RLIMIT_FSIZE, &limit) != 0 || (rlim_t)file->st_size + text.len <= limit.rlim_cur;
    errno = fits ? ENOSPC : EFBIG;
    if (!fits || write(fd, text.data, text.len) != (ssize_t)text.len)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write to %s", HOME_RECEIPTS);
    /* If the marker cannot be made, the chain is merely written again. */
    if (needs_chain && linkat(directory, SPOOL_LINES, directory, entry->chain_id, 0) != 0)
        errno = 0;
    return REMIT_OK;
}

void spool_writer_clear(struct spool_writer *writer)
{
    if (writer->owner != 0 && writer->owner == getpid())
        close(writer->fd);
    writer->owner = 0;
    string_clear(&writer->path);
}

static const char *chain_of(const struct spool_entry *entry)
{
    return entry->chain_id != NULL ? entry->chain_id : "";
}

static void keep_open(const char *home, const struct spool_entry *entry, int *fd,
                      const struct stat *file)
{
    struct spool_writer *writer = entry->writer;
    if (writer == NULL || !trylock_acquire(&writer->lock))
        return;
    spool_writer_clear(writer);
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/" HOME_RECEIPTS "/%s/" SPOOL_LINES, home, entry->grant);
    if (buffer_take(&path, &writer->path, NULL) == REMIT_OK) {
        writer->owner = getpid();
        writer->fd = fd_take(fd);
        writer->device = file->st_dev;
        writer->inode = file->st_ino;
        (void)snprintf(writer->grant, sizeof writer->grant, "%s", entry->grant);
        (void)snprintf(writer->chain_id, sizeof writer->chain_id, "%s", chain_of(entry));
    }
    trylock_release(&writer->lock);
}

bool spool_writer_serves(const struct spool_writer *writer, const struct spool_entry *entry)
{
    return string_equal(writer->grant, entry->grant) &&
           string_equal(writer->chain_id, chain_of(entry));
}

bool spool_writer_is_current(const struct spool_writer *writer, uint64_t *size)
{
    /* Asking for the file's times would make the kernel update them at every write. */
    struct statx named;
    if (statx(AT_FDCWD, writer->path, 0, STATX_INO | STATX_SIZE, &named) != 0)
        return false;
    *size = named.stx_size;
    return named.stx_ino == writer->inode &&
           makedev(named.stx_dev_major, named.stx_dev_minor) == writer->device;
}

/*
 * The fast path needs no file lock: if the path still names the file after the write, the shipper
 * has not taken it. Otherwise the entry is written again, and the service drops the duplicate by
 * its id.
 */
static bool append_to_open_file(const struct spool_entry *entry)
{
    struct spool_writer *writer = entry->writer;
    if (writer == NULL || !trylock_acquire(&writer->lock))
        return false;
    struct rlimit limit;
    uint64_t size = 0;
    const bool is_written =
        writer->owner == getpid() && spool_writer_serves(writer, entry) &&
        getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur == RLIM_INFINITY &&
        write(writer->fd, entry->lines.data, entry->lines.len) == (ssize_t)entry->lines.len &&
        spool_writer_is_current(writer, &size);
    if (!is_written || size >= SPOOL_QUOTA)
        spool_writer_clear(writer);
    trylock_release(&writer->lock);
    return is_written;
}

remit_status spool_append(const char *home, const struct spool_entry *entry, remit_error *err)
{
    if (append_to_open_file(entry))
        return REMIT_OK;
    for (int attempt = 0; attempt < SPOOL_ATTEMPTS_MAX; attempt++) {
        SCOPED_FD spool = spool_open_directory(home);
        SCOPED_FD directory = -1;
        SCOPED_FD fd = spool < 0 ? -1 : open_lines(spool, entry->grant, &directory);
        struct stat info;
        if (fd >= 0 && lock_if_current(spool, entry->grant, fd, &info)) {
            const remit_status status = write_entry(directory, fd, &info, entry, err);
            /* A child that another thread has just forked would keep the lock past the close. */
            if (flock(fd, LOCK_UN) == 0 && status == REMIT_OK)
                keep_open(home, entry, &fd, &info);
            return status;
        }
        /* The shipper has just taken it, or another writer is just making it. */
        if (spool < 0 || (errno != ENOENT && errno != ESTALE && errno != EEXIST &&
                          errno != EAGAIN && errno != EACCES && errno != EPERM))
            break;
        int cause = errno;
        usleep(attempt == 0 ? 0 : SPOOL_RETRY_MICROSECONDS);
        errno = cause;
    }
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write to %s", HOME_RECEIPTS);
}
