/* Saving files in the home, and removing expired ones. */
#include "verify/state/home.h"

#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"

#include <fcntl.h>
#include <sys/stat.h>

remit_status home_save_line(const char *home, const char *name, const char *line, remit_error *err)
{
    SCOPED_STRING path = NULL;
    SCOPED(buffer) text = {0};
    TRY(home_path(home, name, &path, err));
    buffer_printf(&text, "%s\n", line);
    TRY(buffer_check(&text, err));
    return file_replace(path, buffer_span(&text), err);
}

remit_status home_save_registered(const char *home, const char *name, const char *path,
                                  const struct buffer *text, remit_error *err)
{
    SCOPED_STRING directory = NULL;
    TRY(buffer_check(text, err));
    TRY(home_path(home, name, &directory, err));
    TRY(file_make_directories(directory, err));
    return file_replace(path, buffer_span(text), err);
}

remit_status home_remove_registered(const char *path, const char *kind, const char *name,
                                    remit_error *err)
{
    if (unlink(path) == 0)
        return REMIT_OK;
    if (errno == ENOENT)
        return FAIL(err, REMIT_NOT_FOUND, "no %s %s is registered", kind, name);
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %.512s", path);
}

/* A group shares some of the home, and only its owner can remove a member's directory. */
static bool is_foreign_directory(int directory, const char *name)
{
    struct stat info;
    return fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISDIR(info.st_mode) &&
           info.st_uid != geteuid();
}

remit_status home_sweep(const char *home, const char *name, int64_t time, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, name, &path, err));
    SCOPED_FD directory = open(path, O_PATH | O_CLOEXEC);
    SCOPED(listing) listing = {0};
    if (directory < 0 && errno == ENOENT)
        return REMIT_OK;
    if (directory < 0 || !listing_open(&listing, directory, "."))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", path);
    remit_status status = REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        int64_t expiry = 0;
        const struct span digits = {entry->d_name, strcspn(entry->d_name, "-")};
        if (!text_to_number(digits, time, &expiry) || tree_remove(directory, entry->d_name))
            continue;
        const int cause = errno;
        if (is_foreign_directory(directory, entry->d_name))
            continue;
        errno = cause;
        status = FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %.512s/%s", path, entry->d_name);
    }
    return status;
}
