#include "verify/state/address.h"

#include "base/file.h"
#include "base/text.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    URL_MAX = 1024
};

/* The first byte's lock claims the home. That of the rest says that no old address is left. */
remit_status address_claim(const char *home, int *fd, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_URL, &path, err));
    SCOPED_FD file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", path);
    struct flock lock = {.l_type = F_WRLCK, .l_len = 1};
    if (fcntl(file, F_OFD_SETLK, &lock) != 0) {
        if (errno == EAGAIN)
            return FAIL(err, REMIT_SETUP, "another remitd already runs on %.512s", home);
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot lock %.512s", path);
    }
    lock.l_len = 0;
    if (ftruncate(file, 0) != 0 || fcntl(file, F_OFD_SETLK, &lock) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", path);
    *fd = fd_take(&file);
    return REMIT_OK;
}

remit_status address_publish(int fd, const char *url, remit_error *err)
{
    if (dprintf(fd, "%s\n", url) < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %s", HOME_URL);
    return REMIT_OK;
}

remit_status address_find(const char *home, char **url, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_URL, &path, err));
    SCOPED_FD file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0 && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %.512s", path);

    struct flock lock = {.l_type = F_RDLCK, .l_start = 1};
    SCOPED(buffer) text = {0};
    if (file >= 0 && fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        TRY_AT(file_read_fd(file, URL_MAX, &text, err), err, "%.512s", path);
    buffer_truncate(&text, strcspn(buffer_text(&text), TEXT_SPACE));
    if (text.len == 0)
        return FAIL(err, REMIT_UNAVAILABLE,
                    "no remitd runs on %.512s: start one there, or set REMIT_URL", home);
    return buffer_take(&text, url, err);
}
