#include "sandbox/state/succession.h"

#include "scope/kind.h"
#include "scope/path.h"
#include "token/chain.h"
#include "token/wire.h"

static bool is_rule(const struct caveat *caveat)
{
    static const char *const names[] = {"allow ", "deny ", "pin ", "uses "};
    for (size_t i = 0; i < COUNT(names); i++)
        if (string_starts(buffer_text(&caveat->id), names[i]))
            return true;
    return false;
}

json_t *sealed_rules(const struct parsed_token *token)
{
    const struct caveat *caveats = token->bundle.macaroons[0].caveats;
    json_auto_t *rules = json_array();
    for (size_t i = 0; i < token->claims.seal.index; i++)
        if (is_rule(&caveats[i]) &&
            json_array_append_new(rules, json_string(buffer_text(&caveats[i].id))) != 0)
            return NULL;
    return json_incref(rules);
}

/* False if the caveat is of another name. */
static bool read_scope(const json_t *caveat, enum effect effect, struct scope *out)
{
    struct span text = span_of(json_string_value(caveat));
    json_auto_t *object = NULL;
    return span_skip(&text, effect_name(effect)) && span_skip(&text, " ") &&
           document_parse_object(text, &object, NULL) == REMIT_OK &&
           scope_parse(object, effect, out, NULL) == REMIT_OK;
}

static bool has_entry(const struct scope *scope, const struct entry *entry)
{
    json_auto_t *wanted = entry_encode(entry);
    SCOPE_FOREACH(other, scope) {
        json_auto_t *present = string_equal(other->name, entry->name) ? entry_encode(other) : NULL;
        if (other->kind == entry->kind && json_equal(present, wanted))
            return true;
    }
    return false;
}

static bool contains(const struct scope *outer, const struct scope *inner)
{
    SCOPE_FOREACH(entry, inner) {
        const struct action all = action_of_entry(entry);
        if (!scope_allows(outer, &all, NULL) && !has_entry(outer, entry))
            return false;
    }
    return true;
}

static bool allow_covers(const struct scope *allow, const json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        SCOPED(scope) before = {0};
        if (read_scope(json_array_get(earlier, i), EFFECT_ALLOW, &before) &&
            contains(allow, &before))
            return true;
    }
    return false;
}

static bool lies_apart(const struct entry *deny, const struct scope *allow)
{
    if (!kind_is_path(deny->kind) || path_is_pattern(deny->name))
        return false;
    SCOPE_FOREACH(entry, allow)
        if (kind_is_path(entry->kind) &&
            (path_is_within(entry->name, deny->name) || path_is_within(deny->name, entry->name)))
            return false;
    return true;
}

/* It was denied before too, or comes with the grant of another tree. */
static bool takes_nothing(const struct entry *deny, const json_t *earlier)
{
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        const json_t *caveat = json_array_get(earlier, i);
        SCOPED(scope) denies = {0};
        SCOPED(scope) allows = {0};
        if ((read_scope(caveat, EFFECT_DENY, &denies) && has_entry(&denies, deny)) ||
            (read_scope(caveat, EFFECT_ALLOW, &allows) && lies_apart(deny, &allows)))
            return true;
    }
    return false;
}

static bool rule_covers(const json_t *caveat, const json_t *earlier)
{
    const char *text = json_string_value(caveat);
    /* A tool's pin is checked at each call, and a sandbox has nothing of it. */
    if (document_has_text(earlier, text) ||
        (string_starts(text, "pin ") && strstr(text, "\"file\"") == NULL))
        return true;
    SCOPED(scope) allows = {0};
    SCOPED(scope) denies = {0};
    if (read_scope(caveat, EFFECT_ALLOW, &allows))
        return allow_covers(&allows, earlier);
    if (!read_scope(caveat, EFFECT_DENY, &denies))
        return false;
    SCOPE_FOREACH(entry, &denies)
        if (!takes_nothing(entry, earlier))
            return false;
    return true;
}

static bool are_rules(const json_t *rules)
{
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (!json_is_string(json_array_get(rules, i)))
            return false;
    return json_array_size(rules) > 0;
}

bool sealed_rules_cover(const json_t *rules, const json_t *earlier)
{
    if (!are_rules(rules) || !are_rules(earlier))
        return false;
    for (size_t i = 0; i < json_array_size(rules); i++)
        if (!rule_covers(json_array_get(rules, i), earlier))
            return false;
    return true;
}

bool token_covers(const struct parsed_token *token, const struct parsed_token *earlier)
{
    json_auto_t *rules = sealed_rules(token);
    json_auto_t *before = sealed_rules(earlier);
    return sealed_rules_cover(rules, before);
}

/* NULL without memory. */
static json_t *rules_without_tools(const struct parsed_token *token)
{
    json_auto_t *rules = sealed_rules(token);
    for (size_t i = 0; i < json_array_size(rules); i++) {
        struct span text = span_of(json_string_value(json_array_get(rules, i)));
        json_t *allow = NULL;
        if (!span_skip(&text, "allow ") || document_parse_object(text, &allow, NULL) != REMIT_OK)
            continue;
        json_object_del(allow, kind_name(KIND_TOOL));
        json_array_set_new(rules, i, allow);
    }
    return json_incref(rules);
}

bool token_differs_only_in_tools(const struct parsed_token *a, const struct parsed_token *b)
{
    json_auto_t *left = rules_without_tools(a);
    json_auto_t *right = rules_without_tools(b);
    return json_equal(left, right);
}

/* The caveats after a token's seal. */
struct tail {
    const struct caveat *items;
    size_t count;
};

static struct tail tail_of(const struct parsed_token *token)
{
    const struct macaroon *macaroon = &token->bundle.macaroons[0];
    const size_t first = token->claims.seal.index + 1;
    return (struct tail){macaroon->caveats + first, macaroon->count - first};
}

static size_t count_shared(struct tail a, struct tail b)
{
    size_t count = 0;
    while (count < a.count && count < b.count &&
           span_equal(buffer_span(&a.items[count].id), buffer_span(&b.items[count].id)))
        count++;
    return count;
}

static bool has_caveat(const struct macaroon *macaroon, const struct caveat *caveat)
{
    for (size_t i = 0; i < macaroon->count; i++)
        if (span_equal(buffer_span(&macaroon->caveats[i].id), buffer_span(&caveat->id)))
            return true;
    return false;
}

static remit_status narrow_again(const struct parsed_token *original, size_t shared,
                                 struct macaroon *token, remit_error *err)
{
    const struct tail own = tail_of(original);
    for (size_t i = shared; i < own.count; i++) {
        if (caveat_is_third_party(&own.items[i]))
            return FAIL(err, REMIT_CONFLICT, "only its holder can renew a token with a gate");
        TRY(chain_add(token, buffer_span(&own.items[i].id), err));
    }
    const struct caveat *sealed = original->bundle.macaroons[0].caveats;
    for (size_t i = 0; i < original->claims.seal.index; i++)
        if (is_rule(&sealed[i]) && !has_caveat(token, &sealed[i]))
            TRY(chain_add(token, buffer_span(&sealed[i].id), err));
    return REMIT_OK;
}

remit_status token_carry_forward(const struct parsed_token *original, struct span text, char **out,
                                 bool *is_narrowed, remit_error *err)
{
    SCOPED(parsed_token) renewed = {0};
    TRY(parsed_token_read(text, &renewed, err));
    const size_t shared = count_shared(tail_of(original), tail_of(&renewed));
    *is_narrowed = shared < tail_of(original).count;
    /* A parent that was itself carried forward has gained only the rules of its first grant. */
    const struct tail other = tail_of(&renewed);
    for (size_t i = shared; i < other.count; i++)
        if (!*is_narrowed || !has_caveat(&original->bundle.macaroons[0], &other.items[i]))
            return FAIL(err, REMIT_CONFLICT, "the token has been narrowed");
    if (*is_narrowed)
        TRY(narrow_again(original, shared, &renewed.bundle.macaroons[0], err));
    return bundle_write(&renewed.bundle, out, err);
}
