/* What a token's rules leave of its entries. */
#include "scope/rules.h"

#include "scope/http.h"

/* Comparisons of two entries. Each further allow can multiply the parts of an `http` entry. */
enum {
    WORK_MAX = 100000
};

struct remainder {
    const struct rules *rules;
    remaining_visitor *visit;
    void *context;
    size_t work;
};

static bool survives(const struct rules *rules, const struct entry *entry)
{
    struct action all = action_of_entry(entry);
    return rules_permit(rules, &all, NULL) == REMIT_OK;
}

/* The first allow from `index` on that does not contain the entry. */
static size_t find_cutting_allow(struct remainder *search, const struct action *all, size_t index)
{
    for (; index < search->rules->count; index++) {
        const struct rule *rule = &search->rules->items[index];
        search->work += rule->scope.count;
        if (rule->effect == EFFECT_ALLOW && !scope_allows(&rule->scope, all, NULL))
            break;
    }
    return index;
}

/*
 * Two `http` entries may share requests though neither contains the other. When work or memory
 * runs out the entry is visited whole, since a list must not show less than is permitted.
 */
static bool visit_parts(struct remainder *search, const struct entry *entry, size_t index)
{
    const struct action all = action_of_entry(entry);
    if (rules_refuse_denied(search->rules, &all, NULL) != REMIT_OK)
        return true;
    index = find_cutting_allow(search, &all, index);
    if (index == search->rules->count || search->work > WORK_MAX)
        return search->visit(entry, search->context);
    SCOPE_FOREACH(other, &search->rules->items[index].scope) {
        SCOPED(entry) part = {0};
        if (search->work > WORK_MAX || http_entry_intersect(entry, other, &part, NULL) != REMIT_OK)
            return search->visit(entry, search->context);
        if (part.name != NULL && !visit_parts(search, &part, index + 1))
            return false;
    }
    return true;
}

static bool visit_entry(struct remainder *search, struct entry entry)
{
    if (entry.kind == KIND_HTTP)
        return visit_parts(search, &entry, 0);
    if (entry.kind == KIND_WRITE && !survives(search->rules, &entry))
        entry.kind = KIND_READ;
    return !survives(search->rules, &entry) || search->visit(&entry, search->context);
}

void rules_remaining(const struct rules *rules, remaining_visitor *visit, void *context)
{
    struct remainder search = {rules, visit, context};
    for (size_t i = rules->count; i-- > 0;)
        SCOPE_FOREACH(granted, &rules->items[i].scope)
            if (rules->items[i].effect == EFFECT_ALLOW && !visit_entry(&search, *granted))
                return;
}
