#include "scope/scope.h"

#include "base/text.h"

enum {
    QUOTE_MAX = 200
};

bool scope_may_hold_secret(const char *label, const char *text)
{
    return (string_ends(label, "env") && strchr(text, '=') != NULL) ||
           ((string_ends(label, "net") || string_ends(label, "http")) &&
            strpbrk(text, "@?") != NULL) ||
           string_ends(label, "credential");
}

static void locate_entry(const char *label, enum kind kind, size_t index, const json_t *value,
                         remit_error *err)
{
    SCOPED(buffer) text = {0};
    document_write(&text, value);
    text_clip(&text, 0, scope_may_hold_secret(kind_name(kind), buffer_text(&text)) ? 0 : QUOTE_MAX);
    error_locate(err, "%s.%s[%zu] %s", label, kind_name(kind), index, buffer_text(&text));
}

remit_status scope_walk(const json_t *object, const char *label, scope_visitor *visit,
                        void *context, remit_error *err)
{
    if (!json_is_object(object))
        return FAIL_INPUT(err, "%s: expected an object such as {\"read\":[\"/path\"]}", label);
    const char *name = NULL;
    json_t *list = NULL;
    json_object_foreach((json_t *)object, name, list) {
        enum kind kind = KIND_COUNT;
        TRY_AT(kind_parse(name, &kind, err), err, "%s", label);
        if (!json_is_array(list))
            return FAIL_INPUT(err, "%s.%s: expected an array of entries", label, name);
        for (size_t i = 0; i < json_array_size(list); i++) {
            remit_status status = visit(kind, json_array_get(list, i), context, err);
            if (status != REMIT_OK) {
                locate_entry(label, kind, i, json_array_get(list, i), err);
                return status;
            }
        }
    }
    return REMIT_OK;
}

remit_status scope_add(struct scope *scope, enum kind kind, enum effect effect, const json_t *value,
                       remit_error *err)
{
    struct entry *entries =
        value == NULL ? NULL : array_grow(scope->entries, scope->count, sizeof *entries);
    if (entries == NULL)
        return FAIL_MEMORY(err);
    scope->entries = entries;
    TRY(entry_parse(kind, effect, value, &entries[scope->count], err));
    scope->count++;
    return REMIT_OK;
}

remit_status scope_add_path(struct scope *scope, const char *path, remit_error *err)
{
    struct entry *entries = array_grow(scope->entries, scope->count, sizeof *entries);
    if (entries == NULL)
        return FAIL_MEMORY(err);
    scope->entries = entries;
    entries[scope->count] = (struct entry){.kind = KIND_READ};
    return string_copy(path, &entries[scope->count++].name, err);
}

static remit_status add_allow(enum kind kind, const json_t *value, void *scope, remit_error *err)
{
    return scope_add(scope, kind, EFFECT_ALLOW, value, err);
}

static remit_status add_deny(enum kind kind, const json_t *value, void *scope, remit_error *err)
{
    return scope_add(scope, kind, EFFECT_DENY, value, err);
}

remit_status scope_parse(const json_t *object, enum effect effect, struct scope *scope,
                         remit_error *err)
{
    return scope_walk(object, effect_name(effect), effect == EFFECT_ALLOW ? add_allow : add_deny,
                      scope, err);
}

void scope_clear(struct scope *scope)
{
    for (size_t i = 0; i < scope->count; i++)
        entry_clear(&scope->entries[i]);
    free(scope->entries);
    *scope = (struct scope){0};
}

remit_status scope_append_json(json_t *object, enum kind kind, json_t *value, remit_error *err)
{
    /* If this fails there is no list, and the append fails in turn. */
    if (json_object_get(object, kind_name(kind)) == NULL)
        json_object_set_new(object, kind_name(kind), json_array());
    return document_append(json_object_get(object, kind_name(kind)), value, err);
}

static remit_status append_once(json_t *object, json_t *seen, const struct entry *entry)
{
    json_auto_t *value = entry_encode(entry);
    SCOPED(buffer) key = {0};
    buffer_add_string(&key, kind_name(entry->kind));
    document_write(&key, value);
    TRY(buffer_check(&key, NULL));
    if (json_object_get(seen, key.data) != NULL)
        return REMIT_OK;
    TRY(document_set(seen, key.data, json_true(), NULL));
    return scope_append_json(object, entry->kind, json_incref(value), NULL);
}

static bool append_all(json_t *object, json_t *seen, const struct scope *scope)
{
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        SCOPE_FOREACH(entry, scope)
            if (entry->kind == kind && append_once(object, seen, entry) != REMIT_OK)
                return false;
    return true;
}

json_t *scope_encode_except(const struct scope *scope, const struct scope *left_out)
{
    json_auto_t *object = json_object();
    json_auto_t *unwanted = json_object();
    json_auto_t *seen = json_object();
    if (!append_all(unwanted, seen, left_out) || !append_all(object, seen, scope))
        return NULL;
    return json_incref(object);
}

json_t *scope_encode(const struct scope *scope)
{
    return scope_encode_except(scope, &(struct scope){0});
}

bool scope_allows(const struct scope *scope, const struct action *action, struct buffer *why)
{
    SCOPE_FOREACH(entry, scope)
        if (entry_allows(entry, action, why))
            return true;
    return action_is_harmless(action);
}

const struct entry *scope_denier(const struct scope *scope, const struct action *action)
{
    SCOPE_FOREACH(entry, scope)
        if (entry_denies(entry, action))
            return entry;
    return NULL;
}
