/*
 * From a task's needs to one scope that fits in a token, and to what the reader should know of it.
 */
#include "policy/suggest/suggest.h"

#include "scope/exception.h"
#include "scope/path.h"
#include "scope/request.h"
#include "token/macaroon.h"

enum {
    ENTRIES_MAX = 3000,
    ALLOW_BYTES_MAX = CAVEAT_LEN_MAX - 100,
    DETAIL_MAX = 4
};

static json_t *encode_request(const struct need *need, size_t detail)
{
    const struct http_rule *granted = need->granted_by->http;
    for (const char *at = granted != NULL ? granted->path : ""; *at != '\0'; at++)
        detail += *at == '/';
    struct http_rule rule = *need->entry.http;
    const char *end = rule.path;
    for (; detail > 0 && *end != '\0'; detail--)
        end = strchrnul(end + 1, '/');
    SCOPED_STRING path = strndup(rule.path, (size_t)(end - rule.path));
    struct entry shortened = need->entry;
    rule.path = path;
    shortened.http = &rule;
    if (path == NULL)
        return NULL;
    const struct action all = action_of_entry(&shortened);
    return entry_encode(entry_allows(need->granted_by, &all, NULL) ? &shortened : &need->entry);
}

/* A need with at most `detail` names or words beyond the entry that granted it. */
static json_t *encode_need(const struct need *need, size_t detail)
{
    const struct entry *entry = &need->entry;
    if (detail == 0)
        return entry_encode(need->granted_by);
    if (detail != SIZE_MAX && entry->kind == KIND_HTTP)
        return encode_request(need, detail);
    if (detail == SIZE_MAX || (!kind_is_path(entry->kind) && entry->kind != KIND_EXEC))
        return entry_encode(entry);
    if (kind_is_path(entry->kind)) {
        struct span rest = span_of(entry->name);
        struct span name = {entry->name, 1};
        for (size_t left = path_depth(need->granted_by->name) + detail; left > 0 && rest.len > 0;
             left--)
            path_next(&rest, &name);
        return json_stringn(entry->name, (size_t)(name.data + name.len - entry->name));
    }
    json_t *words = entry_encode(entry);
    size_t count = detail;
    for (char **word = need->granted_by->words; *word != NULL; word++)
        count++;
    count += !string_equal(need->granted_by->name, ENTRY_ANY);
    while (json_array_size(words) > count)
        json_array_remove(words, json_array_size(words) - 1);
    return words;
}

/* Adds an entry unless another covers it, and drops those that it covers. */
static remit_status add_without_overlap(struct scope *scope, enum kind kind, const json_t *value,
                                        remit_error *err)
{
    TRY(scope_add(scope, kind, EFFECT_ALLOW, value, err));
    struct entry added = scope->entries[--scope->count];
    const struct action all = action_of_entry(&added);
    if (scope_allows(scope, &all, NULL) && !action_is_harmless(&all)) {
        entry_clear(&added);
        return REMIT_OK;
    }
    size_t kept = 0;
    for (size_t i = 0; i < scope->count; i++) {
        struct entry *other = &scope->entries[i];
        /* The test for guarded paths is slow, and most paths are simply apart. */
        const bool is_disjoint = kind_is_path(kind) && !path_is_within(other->name, added.name);
        const struct action all_of_other = is_disjoint ? all : action_of_entry(other);
        if (!is_disjoint && entry_allows(&added, &all_of_other, NULL))
            entry_clear(other);
        else
            scope->entries[kept++] = *other;
    }
    scope->entries[kept] = added;
    scope->count = kept + 1;
    return REMIT_OK;
}

/*
 * Leaves *out alone if it would not fit in a caveat. The kept entries go first, being the widest.
 */
static remit_status make_allow(const struct task_usage *usage, size_t detail, json_t **out,
                               remit_error *err)
{
    SCOPED(scope) scope = {0};
    const size_t count = usage->need_count;
    for (size_t i = 0; i < 2 * count; i++) {
        const struct need *need = &usage->needs[i < count ? i : i - count];
        if ((need->why_kept != NULL) != (i < count))
            continue;
        json_auto_t *value = encode_need(need, detail);
        const bool is_granted_host = detail == 0 && need->granted_by->kind == KIND_NET;
        TRY(add_without_overlap(&scope, is_granted_host ? KIND_NET : need->entry.kind, value, err));
        if (detail > 0 && scope.count > ENTRIES_MAX)
            return REMIT_OK;
    }
    json_auto_t *allow = scope_encode(&scope);
    SCOPED(buffer) text = {0};
    document_write(&text, allow);
    TRY(buffer_check(&text, err));
    if (detail == 0 || text.len <= ALLOW_BYTES_MAX)
        *out = json_incref(allow);
    return REMIT_OK;
}

static json_t *name_entry(const struct entry *entry)
{
    SCOPED(buffer) text = {0};
    buffer_printf(&text, "%s ", kind_name(entry->kind));
    entry_describe(&text, entry);
    return text.failed ? NULL : json_string(text.data);
}

static bool array_contains(const json_t *list, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_equal(json_array_get(list, i), value))
            return true;
    return false;
}

/* It consumes `value`. */
static remit_status append_once(json_t *list, json_t *value, remit_error *err)
{
    json_auto_t *owned = value;
    return array_contains(list, owned) ? REMIT_OK : document_append(list, json_incref(owned), err);
}

static bool has_deny(const struct task_grant *grant, const struct entry *deny)
{
    const struct action all = action_of_entry(deny);
    SCOPE_FOREACH(own, &grant->deny)
        if (entry_denies(own, &all) && !exceptions_reach_into(own, deny))
            return true;
    return false;
}

/* Might the deny of one grant have stopped what was done under another? */
static bool would_block_work(const struct task_usage *usage, const struct entry *deny)
{
    for (size_t i = 0; i < usage->need_count; i++) {
        const struct need *need = &usage->needs[i];
        if (has_deny(&usage->grants[need->grant], deny))
            continue;
        const struct action all = action_of_entry(&need->entry);
        const bool may_lie_inside =
            entry_overlaps(deny, &need->entry) ||
            (kind_implies(need->entry.kind, deny->kind) && path_is_pattern(deny->name));
        if (entry_denies(deny, &all) ||
            (may_lie_inside && (need->why_kept != NULL || need->is_directory ||
                                deny->kind == KIND_EXEC || need->entry.kind == KIND_NET)))
            return true;
    }
    return false;
}

static remit_status add_denies(const struct task_usage *usage, json_t *scope, json_t *notes,
                               remit_error *err)
{
    SCOPED(scope) kept = {0};
    for (size_t i = 0; i < usage->grant_count; i++) {
        SCOPE_FOREACH(deny, &usage->grants[i].deny) {
            json_auto_t *value = entry_encode(deny);
            json_auto_t *name = name_entry(deny);
            if (name == NULL)
                return FAIL_MEMORY(err);
            if (!would_block_work(usage, deny))
                TRY(scope_add(&kept, deny->kind, EFFECT_DENY, value, err));
            else
                TRY(append_once(
                    notes,
                    json_sprintf("the deny of %s is left out: another grant of the task "
                                 "lacked it, and its work may need that",
                                 json_string_value(name)),
                    err));
        }
    }
    return kept.count == 0 ? REMIT_OK : document_set(scope, "deny", scope_encode(&kept), err);
}

/* A pin or a limit on uses stays if every grant had it. */
static remit_status add_limits(const struct task_usage *usage, json_t *scope, remit_error *err)
{
    json_auto_t *pins = json_copy(json_object_get(usage->grants[0].record, "pin"));
    json_int_t uses = 0;
    for (size_t i = 0; i < usage->grant_count; i++) {
        const json_t *record = usage->grants[i].record;
        const json_int_t own = json_integer_value(json_object_get(record, "uses"));
        uses = own > 0 && own <= USES_MAX && uses >= 0 ? uses + own : -1;
        for (size_t at = json_array_size(pins); at-- > 0;)
            if (!array_contains(json_object_get(record, "pin"), json_array_get(pins, at)))
                json_array_remove(pins, at);
    }
    if (json_array_size(pins) > 0)
        TRY(document_set(scope, "pin", json_incref(pins), err));
    return uses > 0 && uses <= USES_MAX ? document_set(scope, "uses", json_integer(uses), err)
                                        : REMIT_OK;
}

/* A write that served only for reading was never used as one. */
static remit_status list_unused(const struct task_usage *usage, json_t *unused, remit_error *err)
{
    json_auto_t *named = json_object();
    for (size_t i = 0; i < usage->need_count; i++) {
        const struct need *need = &usage->needs[i];
        json_auto_t *name = name_entry(need->granted_by);
        if (need->entry.kind == need->granted_by->kind)
            TRY(document_set(named, json_string_value(name), json_true(), err));
    }
    for (size_t i = 0; i < usage->grant_count; i++) {
        SCOPE_FOREACH(granted, &usage->grants[i].allow) {
            json_auto_t *name = name_entry(granted);
            if (json_object_get(named, json_string_value(name)) == NULL)
                TRY(document_append(unused, json_incref(name), err));
            TRY(document_set(named, json_string_value(name), json_true(), err));
        }
    }
    return REMIT_OK;
}

static remit_status list_kept_and_denied(const struct task_usage *usage, json_t *result,
                                         remit_error *err)
{
    for (size_t i = 0; i < usage->need_count; i++) {
        const struct need *need = &usage->needs[i];
        if (need->why_kept != NULL)
            TRY(append_once(
                json_object_get(result, "not_narrowed"),
                json_pack("{s:o,s:s}", "entry", name_entry(&need->entry), "reason", need->why_kept),
                err));
    }
    const char *action = NULL;
    json_t *value = NULL;
    json_object_foreach(usage->denied, action, value)
        TRY(document_append(json_object_get(result, "denied"), json_string(action), err));
    return REMIT_OK;
}

remit_status task_usage_suggest(const struct task_usage *usage, json_t **out, remit_error *err)
{
    json_auto_t *result = json_pack("{s:{},s:[],s:[],s:[],s:[]}", "scope", "unused", "not_narrowed",
                                    "denied", "notes");
    json_t *scope = json_object_get(result, "scope");
    json_t *notes = json_object_get(result, "notes");
    json_t *allow = NULL;
    TRY(make_allow(usage, SIZE_MAX, &allow, err));
    if (allow == NULL)
        TRY(document_append(notes,
                            json_string("the exact list would not fit in a token, so paths and "
                                        "commands are shortened, never beyond what was granted"),
                            err));
    for (size_t detail = DETAIL_MAX; allow == NULL; detail--)
        TRY(make_allow(usage, detail, &allow, err));
    TRY(document_set(scope, "allow", allow, err));
    if (usage->need_count == 0)
        TRY(document_append(notes, json_string("no receipt shows that anything was used"), err));
    TRY(add_denies(usage, scope, notes, err));
    TRY(add_limits(usage, scope, err));
    TRY(list_unused(usage, json_object_get(result, "unused"), err));
    TRY(list_kept_and_denied(usage, result, err));
    *out = json_incref(result);
    return REMIT_OK;
}
