#include "git/read.h"

#include "base/file.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

bool git_path_join(const char *directory, const char *name, char out[PATH_MAX])
{
    if (name[0] == '/')
        directory = "";
    const char *slash = name[0] == '/' || string_ends(directory, "/") ? "" : "/";
    int len = snprintf(out, PATH_MAX, "%s%s%s", directory, slash, name);
    return len >= 0 && len < PATH_MAX;
}

int git_file_open(const char *path)
{
    /* The first look keeps devices from being opened, and the second one counts. */
    struct stat info;
    if (stat(path, &info) != 0)
        return -1;
    if (S_ISREG(info.st_mode)) {
        SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
        if (fd < 0 || fstat(fd, &info) != 0)
            return -1;
        if (S_ISREG(info.st_mode))
            return fd_take(&fd);
    }
    errno = S_ISDIR(info.st_mode) ? EISDIR : EINVAL;
    return -1;
}

remit_status git_file_read(const char *path, size_t limit, struct buffer *out, remit_error *err)
{
    SCOPED_FD fd = git_file_open(path);
    if (fd >= 0) {
        TRY_AT(file_read_fd(fd, limit, out, err), err, "%.512s", path);
        return REMIT_OK;
    }
    if (errno == ENOENT || errno == ENOTDIR)
        return REMIT_OK;
    if (errno != EINVAL)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %.512s", path);
    char real[PATH_MAX];
    if (realpath(path, real) != NULL && string_equal(real, "/dev/null"))
        return REMIT_OK;
    return FAIL(err, REMIT_SETUP, "%.512s is not a regular file", path);
}
