#include "verify/registered.h"

#include "scope/path.h"
#include "verify/decision.h"
#include "verify/state/registry.h"

/* By the sealed grant alone, since a holder could write first and add a deny afterwards. */
static bool seal_may_write(const remit_token *token, const char *path)
{
    struct rules sealed = *token_rules(token);
    while (sealed.count > 0 && sealed.items[sealed.count - 1].origin.hop +
                                       sealed.items[sealed.count - 1].origin.discharge >
                                   0)
        sealed.count--;
    const struct action write = action_on_path(KIND_WRITE, path, NULL, NULL);
    return !path_is_within(path, token_home(token)) &&
           rules_permit(&sealed, &write, NULL) == REMIT_OK;
}

static bool may_replace(const remit_token *token, const struct resolved_path *file)
{
    bool writable = seal_may_write(token, file->path);
    for (char *const *alias = file->aliases; *alias != NULL; alias++)
        writable |= seal_may_write(token, *alias);
    return writable;
}

bool grant_may_write(const remit_token *token, const char *path)
{
    SCOPED(resolved_path) file = {0};
    return path_resolve(path, 0, &file, NULL) != REMIT_OK || may_replace(token, &file);
}

remit_status decide_registered_call(const struct request_context *context, const char *const argv[],
                                    json_t **tool, int *pinned, remit_error *err)
{
    TRY(decide_registered(context, argv, err));
    return decide_registered_files(context, argv[0], tool, pinned, err);
}

remit_status decide_registered_files(const struct request_context *context, const char *name,
                                     json_t **tool, int *pinned, remit_error *err)
{
    TRY(registry_load(token_home(context->token), name, tool, err));
    size_t index = 0;
    const json_t *word = NULL;
    json_array_foreach(json_object_get(*tool, "argv"), index, word) {
        SCOPED(resolved_path) file = {0};
        if (json_string_value(word)[0] != '/')
            continue;
        TRY(path_resolve(json_string_value(word), 0, &file, err));
        if (may_replace(context->token, &file))
            return FAIL(err, REMIT_DENIED,
                        "the tool is denied: the grant may write %.512s, and so could choose what "
                        "runs with its credentials",
                        file.path);
        TRY(pin_refuse_guess(context, &file, err));
        TRY(pin_check_file(context, &file, index == 0 ? pinned : NULL, err));
    }
    return REMIT_OK;
}
