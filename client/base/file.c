#include "base/file.h"

#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

enum {
    READ_STEP = 4096
};

remit_status file_read_fd(int fd, size_t limit, struct buffer *out, remit_error *err)
{
    for (size_t total = 0; total <= limit;) {
        size_t start = out->len;
        char *room = buffer_extend(out, READ_STEP);
        if (room == NULL)
            return FAIL_MEMORY(err);
        ssize_t got = read(fd, room, READ_STEP);
        size_t kept = got > 0 ? (size_t)got : 0;
        buffer_truncate(out, start + kept);
        if (got == 0)
            return REMIT_OK;
        if (got < 0 && errno != EINTR)
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot read it");
        total += kept;
    }
    return FAIL_INPUT(err, "larger than the limit of %zu bytes", limit);
}

bool file_is_same(int a, int b)
{
    struct stat of_a;
    struct stat of_b;
    return fstat(a, &of_a) == 0 && fstat(b, &of_b) == 0 && of_a.st_dev == of_b.st_dev &&
           of_a.st_ino == of_b.st_ino;
}

int file_open(const char *path)
{
    if (string_equal(path, "/dev/stdin"))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
}

remit_status file_read(const char *path, size_t limit, struct buffer *out, remit_error *err)
{
    SCOPED_FD fd = file_open(path);
    if (fd < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %.512s", path);
    TRY_AT(file_read_fd(fd, limit, out, err), err, "%.512s", path);
    return REMIT_OK;
}

bool file_write_fd(int fd, struct span content)
{
    while (content.len > 0) {
        ssize_t written = write(fd, content.data, content.len);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            content = (struct span){content.data + written, content.len - (size_t)written};
    }
    return true;
}

remit_status file_sync_parent(const char *path, remit_error *err)
{
    SCOPED_STRING copy = NULL;
    TRY(string_copy(path, &copy, err));
    SCOPED_FD parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0 && fsync(parent) != 0 && errno != EINVAL)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot sync the directory of %.512s", path);
    return REMIT_OK;
}

static remit_status make_directory(const char *path, remit_error *err)
{
    if (mkdir(path, 0700) == 0)
        return file_sync_parent(path, err);
    if (errno == EEXIST)
        return REMIT_OK;
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot create %.512s", path);
}

remit_status file_make_directories(const char *path, remit_error *err)
{
    SCOPED_STRING copy = NULL;
    TRY(string_copy(path, &copy, err));
    for (char *slash = copy + strspn(copy, "/"); (slash = strchr(slash, '/')) != NULL; slash++) {
        *slash = '\0';
        remit_status status = make_directory(copy, err);
        *slash = '/';
        TRY(status);
    }
    return make_directory(path, err);
}

bool file_is_absent(const char *path)
{
    struct stat info;
    return lstat(path, &info) != 0 && errno == ENOENT;
}
