#include "scope/kind.h"

#include "base/text.h"
#include "scope/exception.h"
#include "scope/host.h"
#include "scope/path.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    const struct kind_ops *ops;
} kinds[KIND_COUNT] = {
    [KIND_READ] = {"read", &path_ops}, [KIND_WRITE] = {"write", &path_ops},
    [KIND_EXEC] = {"exec", &exec_ops}, [KIND_NET] = {"net", &net_ops},
    [KIND_TOOL] = {"tool", &tool_ops}, [KIND_ENV] = {"env", &env_ops},
    [KIND_HTTP] = {"http", &http_ops}, [KIND_CREDENTIAL] = {"credential", &credential_ops},
};

enum effect query_effect(enum kind kind, const char *text)
{
    return kind == KIND_NET && !host_is_url(text) ? EFFECT_DENY : EFFECT_ALLOW;
}

const char *kind_name(enum kind kind)
{
    return kinds[kind].name;
}

remit_status kind_parse(const char *name, enum kind *out, remit_error *err)
{
    for (*out = 0; *out < KIND_COUNT; ++*out)
        if (string_equal(name, kinds[*out].name))
            return REMIT_OK;
    return FAIL_INPUT(err,
                      "unknown kind \"%.100s\"; the kinds are read, write, exec, net, http, "
                      "credential, tool, env",
                      name);
}

remit_status kind_expect_string(const json_t *value, const char **out, remit_error *err)
{
    *out = json_string_value(value);
    if (*out == NULL || **out == '\0')
        return FAIL_INPUT(err, "expected a string that is not empty");
    return REMIT_OK;
}

json_t *kind_encode_name(const struct entry *entry)
{
    return json_string(entry->name);
}

void kind_describe_name(struct buffer *out, const struct action *action)
{
    text_quote(out, action->name);
}

bool kind_matches_name(const struct entry *entry, const struct action *action)
{
    return string_equal(entry->name, action->name);
}

bool kind_allows_name(const struct entry *entry, const struct action *action, struct buffer *why)
{
    (void)why;
    return kind_matches_name(entry, action);
}

bool kind_near_miss(struct buffer *why, const char *format, ...)
{
    if (why == NULL || why->len > 0)
        return false;
    char reason[REMIT_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    buffer_add_string(why, reason);
    return false;
}

remit_status entry_parse(enum kind kind, enum effect effect, const json_t *value, struct entry *out,
                         remit_error *err)
{
    *out = (struct entry){.kind = kind};
    remit_status status = kinds[kind].ops->parse(value, effect, out, err);
    if (status != REMIT_OK)
        entry_clear(out);
    return status;
}

static void free_strings(char **list)
{
    for (size_t i = 0; list != NULL && list[i] != NULL; i++)
        free(list[i]);
    free((void *)list);
}

void entry_clear(struct entry *entry)
{
    free_strings(entry->words);
    free_strings(entry->exceptions);
    free(entry->name);
    if (entry->http != NULL) {
        free(entry->http->methods);
        free(entry->http->path);
        free(entry->http);
    }
    json_decref(entry->constraints);
    *entry = (struct entry){0};
}

json_t *entry_encode(const struct entry *entry)
{
    return kinds[entry->kind].ops->encode(entry);
}

static struct action borrow(const struct entry *entry)
{
    return (struct action){.kind = entry->kind,
                           .port = entry->port,
                           .is_entry = true,
                           .is_closed = entry->is_closed,
                           .name = entry->name,
                           .words = (const char *const *)entry->words,
                           .args = entry->constraints,
                           .exceptions = entry->exceptions,
                           .http = entry->http};
}

struct entry entry_of_action(const struct action *action)
{
    return (struct entry){action->kind, action->port, (char *)action->name, (char **)action->words,
                          .http = (struct http_rule *)action->http};
}

void entry_describe(struct buffer *out, const struct entry *entry)
{
    struct action action = borrow(entry);
    action_describe(out, &action);
}

/* Either of `net` and `http` bears on the other, and its own functions say how. */
static bool are_both_network(enum kind a, enum kind b)
{
    return kind_is_network(a) && kind_is_network(b);
}

bool entry_allows(const struct entry *entry, const struct action *action, struct buffer *why)
{
    return (kind_implies(entry->kind, action->kind) ||
            are_both_network(entry->kind, action->kind)) &&
           kinds[entry->kind].ops->allows(entry, action, why);
}

bool entry_denies(const struct entry *entry, const struct action *action)
{
    return (kind_implies(action->kind, entry->kind) ||
            are_both_network(entry->kind, action->kind)) &&
           kinds[entry->kind].ops->denies(entry, action);
}

/* A bare name and a path may be the same program, and only the tool host could tell. */
static char *overlap_name(const struct entry *entry)
{
    return entry->kind == KIND_EXEC ? (char *)path_base(entry->name) : entry->name;
}

bool entry_overlaps(const struct entry *existing, const struct entry *asked)
{
    if (!(kind_implies(asked->kind, existing->kind) ||
          are_both_network(asked->kind, existing->kind)) ||
        (existing->port != 0 && asked->port != 0 && existing->port != asked->port))
        return false;
    if (existing->kind == KIND_HTTP || asked->kind == KIND_HTTP)
        return http_entries_overlap(existing, asked);
    if (exceptions_cover(existing, asked->name) || exceptions_cover(asked, existing->name))
        return false;
    /* Without ports and constraints, two entries are either nested or apart. */
    const struct entry a = {
        .kind = existing->kind, .name = overlap_name(existing), .words = existing->words};
    const struct entry b = {
        .kind = existing->kind, .name = overlap_name(asked), .words = asked->words};
    const struct action all_of_a = borrow(&a);
    const struct action all_of_b = borrow(&b);
    return entry_denies(&a, &all_of_b) || entry_denies(&b, &all_of_a);
}

struct action action_of_entry(const struct entry *entry)
{
    struct action action = borrow(entry);
    if (kind_is_path(entry->kind))
        action.guarded_tail = action_on_path(entry->kind, entry->name, NULL, NULL).guarded_tail;
    return action;
}

void action_describe(struct buffer *out, const struct action *action)
{
    kinds[action->kind].ops->describe(out, action);
}
