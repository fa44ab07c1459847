#include "remitdb/remitdb.h"

#include <fcntl.h>
#include <libgen.h>

remit_status draft_start(const char *path, struct draft *out, remit_error *err)
{
    SCOPED(buffer) name = {0};
    /* SQLite would take a relative name that starts with "file:" for a URI. */
    buffer_printf(&name, "%s%s.partial-XXXXXX", path[0] == '/' ? "" : "./", path);
    TRY(buffer_check(&name, err));
    SCOPED_FD fd = mkostemp(name.data, O_CLOEXEC);
    if (fd < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", path);
    out->path = path;
    return buffer_take(&name, &out->temporary, err);
}

static bool sync_path(const char *path)
{
    SCOPED_FD fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd >= 0 && fsync(fd) == 0;
}

remit_status draft_publish(struct draft *draft, remit_error *err)
{
    SCOPED_STRING copy = NULL;
    TRY(string_copy(draft->path, &copy, err));
    if (!sync_path(draft->temporary) || link(draft->temporary, draft->path) != 0 ||
        unlink(draft->temporary) != 0 || !sync_path(dirname(copy)))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", draft->path);
    return REMIT_OK;
}

void draft_clear(struct draft *draft)
{
    if (draft->temporary != NULL)
        unlink(draft->temporary);
    string_clear(&draft->temporary);
}
