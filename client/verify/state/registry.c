#include "verify/state/registry.h"

#include "scope/request.h"
#include "verify/state/home.h"

#define EXTENSION ".json"

remit_status registry_path(const char *home, const char *name, struct buffer *out, remit_error *err)
{
    TRY_AT(name_validate(name, err), err, "the tool's name");
    buffer_printf(out, "%s/" HOME_TOOLS "/%s" EXTENSION, home, name);
    return buffer_check(out, err);
}

remit_status registry_names(const char *home, json_t **out, remit_error *err)
{
    return home_list(home, HOME_TOOLS, EXTENSION, out, err);
}

bool registry_has(const char *home, const char *name)
{
    SCOPED(buffer) path = {0};
    return registry_path(home, name, &path, NULL) == REMIT_OK && access(path.data, R_OK) == 0;
}

static bool is_valid_tool(const json_t *tool)
{
    const json_t *argv = json_object_get(tool, "argv");
    json_t *environment = json_object_get(tool, "env");
    bool is_valid = json_integer_value(json_object_get(tool, "version")) == REGISTRY_VERSION &&
                    json_array_size(argv) > 0 && json_is_object(environment);
    size_t index = 0;
    const char *name = NULL;
    json_t *value = NULL;
    json_array_foreach(argv, index, value)
        is_valid &= json_is_string(value) && (index > 0 || json_string_value(value)[0] == '/');
    json_object_foreach(environment, name, value)
        is_valid &= json_is_string(value);
    return is_valid;
}

remit_status registry_load(const char *home, const char *name, json_t **out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    json_auto_t *tool = NULL;
    TRY(registry_path(home, name, &path, err));
    TRY(document_read(path.data, &tool, err));
    if (!is_valid_tool(tool))
        return FAIL(err, REMIT_SETUP, "%.512s is damaged, or from a newer version", path.data);
    *out = json_incref(tool);
    return REMIT_OK;
}
