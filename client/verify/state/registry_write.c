/* Registering and removing tools, for remit tool. */
#include "verify/state/registry.h"

#include "verify/state/home.h"

remit_status registry_save(const char *home, const char *name, json_t *argv, json_t *environment,
                           remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    TRY(registry_path(home, name, &path, err));
    json_auto_t *tool =
        json_pack("{s:i,s:O,s:O}", "version", REGISTRY_VERSION, "argv", argv, "env", environment);
    document_write(&text, tool);
    buffer_add_byte(&text, '\n');
    return home_save_registered(home, HOME_TOOLS, path.data, &text, err);
}

remit_status registry_remove(const char *home, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(registry_path(home, name, &path, err));
    return home_remove_registered(path.data, "tool", name, err);
}
