/* Adding and removing credentials, for remit credential. */
#include "verify/state/credentials.h"

#include "verify/state/home.h"

remit_status credential_save(const char *home, const char *name, json_t *settings,
                             struct span source, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    TRY(credential_path(home, name, &path, err));
    TRY(document_set(settings, "version", json_integer(CREDENTIAL_VERSION), err));
    document_write(&text, settings);
    buffer_add_byte(&text, '\n');
    buffer_add(&text, source.data, source.len);
    return home_save_registered(home, HOME_CREDENTIALS, path.data, &text, err);
}

remit_status credential_remove(const char *home, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(credential_path(home, name, &path, err));
    return home_remove_registered(path.data, "credential", name, err);
}
