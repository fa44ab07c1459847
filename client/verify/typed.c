#include "verify/typed.h"

#include "base/file.h"
#include "base/text.h"
#include "scope/exception.h"
#include "scope/guarded.h"
#include "scope/host.h"
#include "scope/kind.h"
#include "scope/review.h"
#include "verify/resolve.h"
#include "verify/state/home.h"

static const struct request_context this_process;
static _Thread_local const struct request_context *typist = &this_process;

void typed_set_context(const struct request_context *context)
{
    typist = context;
}

static remit_status review_absent(const char *text, remit_error *err)
{
    if (text_trim(span_of(text)).len == strlen(text))
        return REMIT_OK;
    json_auto_t *value = json_string(text);
    TRY(review_characters(value, err));
    return FAIL_INPUT(err, "it starts or ends with a blank, and there is no such file");
}

static remit_status resolve_typed(const char *text, struct resolved_path *out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(home_expand_tilde(text, &path, err));
    buffer_truncate(&path, path_drop_tree_suffix(buffer_span(&path)).len);
    TRY(error_recast(path_resolve_for(typist, path.data, RESOLVE_FOR_RULE, out, err),
                     REMIT_INVALID_INPUT, err));
    if (out->type == 0)
        TRY(review_absent(text, err));
    if (!text_is_utf8(span_of(out->path)))
        return FAIL_INPUT(err, "it leads to a path that is not UTF-8");
    return REMIT_OK;
}

/* The working directory, `~` or a link may bring in a name that its author never typed. */
static remit_status check_nameable(enum kind kind, const char *path, remit_error *err)
{
    SCOPED(buffer) clean = {0};
    json_auto_t *value = json_string(path);
    TRY(kind_is_path(kind) ? review_requested_entry(kind, value, err)
                           : review_characters(value, err));
    TRY(path_clean(path, &clean, err));
    return string_equal(clean.data, path) ? REMIT_OK
                                          : FAIL_INPUT(err, "** is taken for a wildcard");
}

static remit_status resolve_entry(enum kind kind, const char *text, struct resolved_path *out,
                                  remit_error *err)
{
    TRY(resolve_typed(text, out, err));
    if (out->is_per_process)
        return FAIL_INPUT(err, PER_PROCESS "; give the file's own path");
    SCOPED(buffer) present = {0};
    buffer_add_string(&present, out->path);
    TRY(buffer_check(&present, err));
    while (present.len > 0 && file_is_absent(present.data))
        buffer_truncate(&present, (size_t)(path_base(present.data) - present.data) - 1);
    if (present.len > 0)
        TRY_AT(check_nameable(kind, present.data, err), err,
               "%.512s exists, but no entry can hold its name, so rename it or name a directory "
               "above it",
               present.data);
    /* Only a name that exists shows that a special space in it is meant. */
    json_auto_t *absent = json_string(out->path + present.len);
    return absent == NULL ? FAIL_MEMORY(err) : review_characters(absent, err);
}

/* The path before any link was followed, unless a ".." that may follow one leaves it unknown. */
static const char *as_written(const struct resolved_path *resolved, const char *text)
{
    bool has_dot_dot = strstr(text + strspn(text, "./"), "/..") != NULL;
    return resolved->aliases[0] == NULL || has_dot_dot ? resolved->path : resolved->aliases[0];
}

remit_status typed_resolve_path(const char *text, char **out, remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    TRY(resolve_typed(text, &resolved, err));
    return string_copy(resolved.path, out, err);
}

static remit_status add_string(struct scope *scope, enum kind kind, enum effect effect,
                               const char *text, remit_error *err)
{
    json_auto_t *value = json_string(text);
    return scope_add(scope, kind, effect, value, err);
}

static remit_status check_pattern(const char *text, remit_error *err)
{
    SCOPED(buffer) clean = {0};
    TRY(path_clean(text, &clean, err));
    if (string_ends(clean.data, " "))
        return FAIL_INPUT(err, "it ends with a blank, so it would not match what it seems to");
    return REMIT_OK;
}

static remit_status add_path(struct scope *scope, enum kind kind, enum effect effect,
                             const char *text, remit_error *err)
{
    if (path_is_pattern(text)) {
        TRY(check_pattern(text, err));
        return add_string(scope, kind, effect, text, err);
    }
    SCOPED(resolved_path) resolved = {0};
    TRY(resolve_entry(kind, text, &resolved, err));
    const char *written = as_written(&resolved, text);
    if (effect == EFFECT_DENY)
        TRY(add_string(scope, kind, effect, written, err));
    /* A link that an earlier task planted must not turn an innocent name into a guarded one. */
    else if (resolved.aliases[0] != NULL &&
             guarded_path_match(resolved.path, kind == KIND_WRITE).found &&
             !guarded_path_match(resolved.aliases[0], kind == KIND_WRITE).found)
        return FAIL_INPUT(err, "a link leads from it to %.512s, which is guarded; name that itself",
                          resolved.path);
    return add_string(scope, kind, effect, resolved.path, err);
}

/*
 * Resolves the start of an exception, and adds the rest to `rest` as it is. Neither its last name
 * nor one inside the deny is followed: a link there would except whatever it leads to.
 */
static remit_status resolve_exception(const char *text, const char *denied,
                                      struct resolved_path *start, struct buffer *rest,
                                      remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) prefix = {0};
    TRY(home_expand_tilde(text, &path, err));
    buffer_add_string(&prefix, path.data[0] == '/' ? "/" : "./");
    buffer_truncate(&path, path_drop_tree_suffix(buffer_span(&path)).len);
    buffer_add_byte(&path, '/');
    TRY(buffer_check(&path, err));
    for (struct span left = buffer_span(&path), name;;) {
        TRY(buffer_check(&prefix, err));
        TRY(resolve_typed(prefix.data, start, err));
        const char *names = left.data;
        const bool climbs = string_starts(names, "../") || strstr(names, "/../") != NULL;
        path_next(&left, &name);
        SCOPED(buffer) after = {0};
        path_normalize(left.data, &after);
        if (!climbs && (after.len <= 1 || path_covers(denied, start->path))) {
            path_normalize(names, rest);
            return buffer_check(after.failed ? &after : rest, err);
        }
        buffer_printf(&prefix, "%.*s/", (int)name.len, name.data);
    }
}

static remit_status add_joined(struct entry *deny, const char *start, const char *rest,
                               remit_error *err)
{
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/%s", start, rest);
    TRY(buffer_check(&path, err));
    return exception_add(deny, path.data, err);
}

/* `denied` is the deny's pattern or real path. Its name may be another spelling of that. */
static remit_status add_exception(struct entry *deny, const char *denied, const char *text,
                                  remit_error *err)
{
    if (path_is_pattern(text)) {
        TRY(check_pattern(text, err));
        return exception_add(deny, text, err);
    }
    SCOPED(resolved_path) start = {0};
    SCOPED(buffer) rest = {0};
    SCOPED(buffer) real = {0};
    SCOPED(buffer) joined = {0};
    TRY(resolve_exception(text, denied, &start, &rest, err));
    if (start.is_per_process)
        return FAIL_INPUT(err, PER_PROCESS "; give the file's own path");
    buffer_printf(&joined, "%s%s", start.path, rest.data);
    TRY(buffer_check(&joined, err));
    TRY(path_clean(joined.data, &real, err));
    if (file_is_absent(real.data))
        TRY(review_absent(text, err));
    if (!path_is_pattern(denied) && path_is_within(real.data, denied))
        return add_joined(deny, deny->name, path_below(real.data, denied), err);
    TRY(add_joined(deny, as_written(&start, text), rest.data, err));
    return exception_add(deny, real.data, err);
}

static remit_status add_excepting(struct scope *scope, enum kind kind, enum effect effect,
                                  const json_t *value, remit_error *err)
{
    const size_t first = scope->count;
    const json_t *list = json_object_get(value, "except");
    TRY(exceptions_check_form(value, effect, err));
    TRY(add_path(scope, kind, effect, document_text(value, "path"), err));
    const char *denied = scope->entries[scope->count - 1].name;
    for (size_t spelling = first; spelling < scope->count; spelling++)
        for (size_t i = 0; i < json_array_size(list); i++) {
            const char *text = json_string_value(json_array_get(list, i));
            TRY_AT(add_exception(&scope->entries[spelling], denied, text, err), err,
                   "except %.200s", text);
        }
    return REMIT_OK;
}

static remit_status add_command(struct scope *scope, enum effect effect, const json_t *value,
                                remit_error *err)
{
    json_auto_t *words = NULL;
    if (json_is_string(value))
        TRY(exec_split(json_string_value(value), &words, err));
    else
        words = json_deep_copy(value);

    const char *program = json_string_value(json_array_get(words, 0));
    if (program != NULL && strchr(program, '/') != NULL && strchr(program, '*') == NULL &&
        !string_ends(program, "/")) {
        SCOPED(resolved_path) resolved = {0};
        TRY(resolve_entry(KIND_EXEC, program, &resolved, err));
        /* The system's own links are followed at each check, so an upgrade breaks nothing. */
        const char *written = as_written(&resolved, program);
        json_t *path = json_string(exec_is_system_path(written) ? written : resolved.path);
        if (json_array_set_new(words, 0, path) != 0)
            return FAIL_MEMORY(err);
    }
    return scope_add(scope, KIND_EXEC, effect, words, err);
}

static remit_status add_host(struct scope *scope, enum effect effect, const char *text,
                             remit_error *err)
{
    struct endpoint endpoint;
    TRY(endpoint_parse(text, true, &endpoint, err));
    SCOPED(buffer) origin = {0};
    buffer_add(&origin, text, strlen(text) - strlen(endpoint.path));
    TRY(buffer_check(&origin, err));
    return add_string(scope, KIND_NET, effect, origin.data, err);
}

remit_status typed_add(struct scope *scope, enum kind kind, enum effect effect, const json_t *value,
                       remit_error *err)
{
    TRY(review_requested_entry(kind, value, err));
    if (kind == KIND_EXEC)
        return add_command(scope, effect, value, err);
    if (kind_is_path(kind) && json_is_string(value))
        return add_path(scope, kind, effect, json_string_value(value), err);
    if (kind_is_path(kind) && json_is_object(value))
        return add_excepting(scope, kind, effect, value, err);
    if (kind == KIND_NET && json_is_string(value))
        return add_host(scope, effect, json_string_value(value), err);
    return scope_add(scope, kind, effect, value, err);
}

struct destination {
    struct scope *scope;
    enum effect effect;
};

static remit_status add_visited(enum kind kind, const json_t *value, void *context,
                                remit_error *err)
{
    const struct destination *into = context;
    return typed_add(into->scope, kind, into->effect, value, err);
}

remit_status typed_parse(const json_t *object, enum effect effect, struct scope *scope,
                         remit_error *err)
{
    return scope_walk(object, effect_name(effect), add_visited,
                      &(struct destination){scope, effect}, err);
}

remit_status remit_scope_resolve(const char *request_json, char **out, remit_error *err)
{
    if (request_json == NULL || out == NULL)
        return FAIL_NULL(err);
    *out = NULL;
    json_auto_t *request = NULL;
    TRY(document_parse_object(span_of(request_json), &request, err));
    for (enum effect effect = EFFECT_ALLOW; effect <= EFFECT_DENY; effect++) {
        const json_t *typed = document_field(request, effect_name(effect));
        SCOPED(scope) scope = {0};
        if (typed == NULL)
            continue;
        TRY(typed_parse(typed, effect, &scope, err));
        TRY(document_set(request, effect_name(effect), scope_encode(&scope), err));
    }
    return document_to_string(request, out, err);
}
