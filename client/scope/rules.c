#include "scope/rules.h"

#include "scope/denial.h"
#include "scope/path.h"

/* In the grant a policy's deny comes before the task's allow, and its allow comes after it. */
static bool is_from_policy(const struct rules *rules, enum effect effect, struct origin origin)
{
    if (origin.hop > 0 || origin.discharge > 0)
        return false;
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_ALLOW)
            return effect == EFFECT_ALLOW;
    return effect == EFFECT_DENY;
}

remit_status rules_add(struct rules *rules, enum effect effect, const json_t *scope,
                       struct origin origin, remit_error *err)
{
    struct rule *items = array_grow(rules->items, rules->count, sizeof *items);
    if (items == NULL)
        return FAIL_MEMORY(err);
    rules->items = items;
    origin.is_policy = is_from_policy(rules, effect, origin);
    struct rule *rule = &items[rules->count++];
    *rule = (struct rule){.effect = effect, .origin = origin};
    return scope_parse(scope, effect, &rule->scope, err);
}

void rules_clear(struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        scope_clear(&rules->items[i].scope);
    free(rules->items);
    *rules = (struct rules){0};
}

remit_status rules_refuse_denied(const struct rules *rules, const struct action *action,
                                 remit_error *err)
{
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];
        const struct entry *denier =
            rule->effect == EFFECT_DENY ? scope_denier(&rule->scope, action) : NULL;
        if (denier != NULL)
            return denial_by_deny(rules, rule, denier, action, err);
    }
    return REMIT_OK;
}

/* Denies come first, because no flag that adds to an allow would lift one. */
remit_status rules_permit(const struct rules *rules, const struct action *action, remit_error *err)
{
    TRY(rules_refuse_denied(rules, action, err));
    bool granted = false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct rule *rule = &rules->items[i];
        if (rule->effect != EFFECT_ALLOW)
            continue;
        if (!scope_allows(&rule->scope, action, NULL))
            return denial_by_allow(rules, rule, action, err);
        granted = true;
    }
    return granted ? REMIT_OK : FAIL(err, REMIT_DENIED, "the token has no allow caveat");
}

remit_status rules_permit_by_name(const struct rules *rules, const struct action *action,
                                  remit_error *err)
{
    struct action named = *action;
    named.by_name = true;
    return rules_permit(rules, &named, err);
}

/* An allow counts whatever its arguments, and a deny only if it has none. */
static bool lists_name(const struct rule *rule, const struct action *bare)
{
    SCOPE_FOREACH(entry, &rule->scope) {
        const struct entry any = {entry->kind, .name = entry->name, .words = (char **)bare->words};
        const bool is_bare =
            entry->constraints == NULL && (entry->words == NULL || entry->words[0] == NULL);
        if (rule->effect == EFFECT_DENY && is_bare && entry_denies(entry, bare))
            return true;
        if (rule->effect == EFFECT_ALLOW && entry_allows(&any, bare, NULL))
            return true;
    }
    return false;
}

bool rules_may_permit(const struct rules *rules, enum kind kind, const char *name, bool by_name)
{
    const struct action bare = {kind, .by_name = by_name, .name = name,
                                .words = (const char *const[]){NULL}};
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (lists_name(rule, &bare) != (rule->effect == EFFECT_ALLOW))
            return false;
    return rules->count > 0;
}

bool rules_hide_name(const struct rules *rules, const char *path)
{
    const struct action read = action_on_path(KIND_READ, path, NULL, NULL);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        SCOPE_FOREACH(entry, &rule->scope)
            if (rule->effect == EFFECT_DENY && entry->kind == KIND_READ &&
                path_is_pattern(entry->name) &&
                pattern_name_matches(span_of(path_base(entry->name)), span_of(path_base(path))) &&
                entry_denies(entry, &read))
                return true;
    return false;
}

remit_status rules_contain(const struct rules *rules, const struct scope *scope, remit_error *err)
{
    SCOPE_FOREACH(entry, scope) {
        struct action all = action_of_entry(entry);
        TRY(rules_permit(rules, &all, err));
    }
    return REMIT_OK;
}
