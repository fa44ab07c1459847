#include "verify/deny_targets.h"

#include "scope/path.h"
#include "verify/verifier.h"

/* One that cannot be resolved is left out, so that each decision meets the failure itself. */
static remit_status add_target(json_t *targets, const char *deny, remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    if (path_resolve(deny, RESOLVE_TO_PROTECT, &resolved, NULL) != REMIT_OK ||
        resolved.is_per_process)
        return REMIT_OK;
    json_auto_t *paths = json_array();
    TRY(document_append(paths, json_string_nocheck(resolved.path), err));
    for (char **alias = resolved.aliases; *alias != NULL; alias++)
        TRY(document_append(paths, json_string_nocheck(*alias), err));
    if (resolved.detours != NULL && json_array_extend(paths, resolved.detours) != 0)
        return FAIL_MEMORY(err);
    return json_object_set_nocheck(targets, deny, paths) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status add_targets(json_t *targets, const struct scope *denies, remit_error *err)
{
    SCOPE_FOREACH(entry, denies)
        if (kind_is_path(entry->kind) && !path_is_pattern(entry->name))
            TRY(add_target(targets, entry->name, err));
    return REMIT_OK;
}

remit_status deny_targets_read(const remit_token *token, json_t **out, remit_error *err)
{
    const struct rules *rules = token_rules(token);
    json_auto_t *targets = json_object();
    if (targets == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        TRY(add_targets(targets, token_reserved(token, i), err));
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_DENY)
            TRY(add_targets(targets, &rules->items[i].scope, err));
    const struct claims *claims = token_claims(token);
    for (size_t i = 0; i < claims->pin_count; i++)
        if (claims->pins[i].is_file)
            TRY(add_target(targets, claims->pins[i].name, err));
    *out = json_incref(targets);
    return REMIT_OK;
}
