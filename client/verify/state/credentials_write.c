/* Adding and removing credentials, for remit credential. */
#include "verify/state/credentials.h"

#include "base/file.h"
#include "verify/state/home.h"

remit_status credential_save(const char *home, const char *name, json_t *settings,
                             struct span source, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    SCOPED_STRING directory = NULL;
    TRY(credential_path(home, name, &path, err));
    TRY(document_set(settings, "version", json_integer(CREDENTIAL_VERSION), err));
    document_write(&text, settings);
    buffer_add_byte(&text, '\n');
    buffer_add(&text, source.data, source.len);
    TRY(buffer_check(&text, err));
    TRY(home_path(home, HOME_CREDENTIALS, &directory, err));
    TRY(file_make_directories(directory, err));
    return file_replace(path.data, buffer_span(&text), err);
}

remit_status credential_remove(const char *home, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(credential_path(home, name, &path, err));
    if (unlink(path.data) == 0)
        return REMIT_OK;
    if (errno == ENOENT)
        return FAIL(err, REMIT_NOT_FOUND, "no credential %s is registered", name);
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %.512s", path.data);
}
