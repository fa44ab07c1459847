/* `read` and `write` entries. */
#include "base/text.h"
#include "scope/exception.h"
#include "scope/guarded.h"
#include "scope/kind.h"

#include <stdio.h>

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    const json_t *exceptions = json_object_get(value, "except");
    if (json_is_object(value)) {
        TRY(exceptions_check_form(value, effect, err));
        value = json_object_get(value, "path");
    }
    for (size_t i = 0; i < json_array_size(exceptions); i++)
        TRY_AT(exception_add(out, json_string_value(json_array_get(exceptions, i)), err), err,
               "except[%zu]", i);
    const char *text = NULL;
    TRY(kind_expect_string(value, &text, err));
    if (effect == EFFECT_ALLOW && path_is_pattern(text))
        return FAIL_INPUT(err, "only a deny may be a pattern; allow an absolute path");
    SCOPED(buffer) path = {0};
    TRY(path_clean(text, &path, err));
    return buffer_take(&path, &out->name, err);
}

static json_t *encode(const struct entry *entry)
{
    if (entry->exceptions == NULL)
        return kind_encode_name(entry);
    json_auto_t *list = json_array();
    EXCEPTIONS_FOREACH(exception, entry)
        if (json_array_append_new(list, json_string(*exception)) != 0)
            return NULL;
    return json_pack("{s:s,s:O}", "path", entry->name, "except", list);
}

static void describe(struct buffer *out, const struct action *action)
{
    text_quote(out, action->name);
    EXCEPTIONS_FOREACH(exception, action) {
        buffer_add_string(out, " --except ");
        text_quote(out, *exception);
    }
}

struct action action_on_path(enum kind kind, const char *real, const char *const *aliases,
                             const struct host_ops *ops)
{
    struct action action = {.kind = kind, .name = real, .aliases = aliases, .ops = ops};
    action.guarded_tail = guarded_path_match(real, kind == KIND_WRITE).tail;
    for (; aliases != NULL && *aliases != NULL; aliases++) {
        size_t tail = guarded_path_match(*aliases, kind == KIND_WRITE).tail;
        if (tail < action.guarded_tail)
            action.guarded_tail = tail;
    }
    return action;
}

static bool allows(const struct entry *entry, const struct action *action, struct buffer *why)
{
    if (!path_is_within(action->name, entry->name))
        return false;
    if (path_depth(action->name + strlen(entry->name)) <= action->guarded_tail)
        return true;
    return kind_near_miss(why, "it is guarded, so it is granted only by name");
}

/* An action that stands for an entry is denied only if all of it is. */
static bool is_excepted(const struct entry *entry, const struct action *action, const char *path)
{
    if (!action->is_entry)
        return exceptions_cover(entry, path);
    const struct entry inner = {.name = (char *)path, .exceptions = (char **)action->exceptions};
    return exceptions_reach_into(entry, &inner);
}

static bool denies_spelling(const struct entry *entry, const struct action *action,
                            const char *path)
{
    return path_covers(entry->name, path) && !is_excepted(entry, action, path);
}

/* The deny's own name leads to `real`, so its exceptions hold at the same places below that. */
static bool denies_target(const struct entry *entry, const struct action *action, const char *real)
{
    if (!path_is_within(action->name, real))
        return false;
    if (entry->exceptions == NULL)
        return true;
    char respelled[PATH_MAX];
    const int len =
        snprintf(respelled, sizeof respelled, "%s%s", entry->name, path_below(action->name, real));
    return len < 0 || len >= PATH_MAX || !is_excepted(entry, action, respelled);
}

/* Each spelling is judged alone, so a link from an excepted name to a denied one stays denied. */
static bool denies(const struct entry *entry, const struct action *action)
{
    if (denies_spelling(entry, action, action->name))
        return true;
    for (const char *const *alias = action->aliases; alias != NULL && *alias != NULL; alias++)
        if (denies_spelling(entry, action, *alias))
            return true;
    if (action->ops == NULL || path_is_pattern(entry->name))
        return false;
    char real[PATH_MAX];
    if (!action->ops->resolve(entry->name, real))
        return true;
    return !string_equal(real, entry->name) && denies_target(entry, action, real);
}

const struct kind_ops path_ops = {parse, encode, describe, allows, denies};
