#include "scope/denial.h"

#include "base/text.h"
#include "scope/review.h"

#define BEFORE_COMMAND ". To allow it, run: "
#define AFTER_FLAGS "  # "

/* Each part is clipped, so that a long one cannot push the others out of the message. */
enum {
    TARGET_MAX = 300,
    REASON_MAX = 600,
    ARGUMENT_REASON_MAX = 1600, /* it may be a whole denial of a path or a host */
    ADVISED_MAX = 1400,         /* a denial up to the end of its command */
    LIST_MAX = 400,
    LISTED_ENTRY_MAX = 200
};

static void add_target(struct buffer *out, const struct action *action)
{
    size_t start = out->len;
    action_describe(out, action);
    text_clip(out, start, TARGET_MAX);
}

void denial_name_action(struct buffer *out, const struct action *action)
{
    buffer_printf(out, "%s ", kind_name(action->kind));
    add_target(out, action);
    if (action->aliases != NULL && action->aliases[0] != NULL)
        buffer_printf(out, " (reached through %.200s)", action->aliases[0]);
}

void denial_name_author(struct buffer *out, const struct origin *origin)
{
    if (origin->discharge > 0)
        buffer_add_string(out, "a gate's discharge");
    else if (origin->hop == 0)
        buffer_add_string(out, origin->is_policy ? "the harness's policy" : "the task's grant");
    else if (origin->agent != NULL)
        buffer_printf(out, "the narrowing for sub-agent %.64s", origin->agent);
    else
        buffer_add_string(out, "a holder's narrowing");
}

void denial_name_origin(struct buffer *out, const struct origin *origin)
{
    buffer_printf(out, "caveat %zu (", origin->caveat);
    if (origin->discharge > 0)
        buffer_printf(out, "discharge %zu", origin->discharge);
    else
        buffer_printf(out, "hop %zu%s", origin->hop, origin->hop == 0 ? ", the sealed grant" : "");
    if (origin->agent != NULL)
        buffer_printf(out, ", %sagent %.64s", origin->hop + origin->discharge > 0 ? "claimed " : "",
                      origin->agent);
    buffer_add_byte(out, ')');
}

struct allowed_list {
    enum kind kind;
    struct buffer text; /* each entry is between ", " and "," */
};

static bool list_entry(const struct entry *entry, void *context)
{
    struct allowed_list *listing = context;
    if (!kind_implies(entry->kind, listing->kind))
        return true;
    SCOPED(buffer) item = {0};
    buffer_add_byte(&item, ' ');
    entry_describe(&item, entry);
    text_clip(&item, 0, LISTED_ENTRY_MAX);
    buffer_add_byte(&item, ',');
    if (strstr(buffer_text(&listing->text), buffer_text(&item)) != NULL)
        return true;
    bool fits = listing->text.len + item.len <= LIST_MAX;
    buffer_add_string(&listing->text, fits ? buffer_text(&item) : " and more,");
    return fits;
}

static void add_allowed(struct buffer *out, const struct rules *rules, enum kind kind)
{
    struct allowed_list listing = {.kind = kind};
    rules_remaining(rules, list_entry, &listing);
    if (listing.text.len == 0)
        buffer_add_string(&listing.text, " nothing,");
    buffer_printf(out, ". Allowed for %s:%.*s", kind_name(kind), (int)listing.text.len - 1,
                  buffer_text(&listing.text));
    buffer_clear(&listing.text);
}

static void add_denial_start(struct buffer *out, const struct rule *rule,
                             const struct action *action)
{
    denial_name_action(out, action);
    buffer_add_string(out, " is denied: ");
    denial_name_author(out, &rule->origin);
}

/* After flags the caveat is a shell's comment, so that the rest of the line can be pasted. */
static remit_status finish(struct buffer *text, const struct rule *rule, bool after_flags,
                           remit_error *err)
{
    buffer_add_string(text, after_flags ? AFTER_FLAGS : ". See ");
    denial_name_origin(text, &rule->origin);
    TRY(buffer_check(text, err));
    return FAIL(err, REMIT_DENIED, "%s", text->data);
}

/* The entry that names this tool, and so can have refused only its arguments. */
static const struct entry *find_constrained(const struct scope *scope, const struct action *action)
{
    SCOPE_FOREACH(entry, scope)
        if (entry->constraints != NULL &&
            entry_allows(&(struct entry){entry->kind, .name = entry->name}, action, NULL))
            return entry;
    return NULL;
}

/* A grant of the bare tool would drop the constraint, so none is suggested. */
static remit_status deny_arguments(const struct rule *rule, const struct entry *constrained,
                                   const struct action *action, remit_error *err)
{
    SCOPED(buffer) why = {0};
    SCOPED(buffer) text = {0};
    entry_allows(constrained, action, &why);
    text_clip(&why, 0, ARGUMENT_REASON_MAX);
    add_denial_start(&text, rule, action);
    buffer_printf(&text, " constrains its arguments: %s", buffer_text(&why));
    /* The denial of a path or a host has its own advice and caveat. */
    if (strstr(buffer_text(&why), " caveat ") == NULL)
        return finish(&text, rule, false, err);
    TRY(buffer_check(&text, err));
    return FAIL(err, REMIT_DENIED, "%s", text.data);
}

/* A holder or a gate that would refuse the action under any grant. */
static const struct rule *find_narrowing(const struct rules *rules, const struct action *action)
{
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->effect == EFFECT_ALLOW && rule->origin.hop + rule->origin.discharge > 0 &&
            !scope_allows(&rule->scope, action, NULL))
            return rule;
    return NULL;
}

/* A file that is named like a pattern must not lead to a grant of all that the pattern means. */
static bool is_grantable(const struct action *action)
{
    if (action->is_entry)
        return true;
    const struct entry wanted = entry_of_action(action);
    json_auto_t *value = entry_encode(&wanted);
    SCOPED(scope) parsed = {0};
    return strchr(action->name, '*') == NULL &&
           scope_add(&parsed, action->kind, EFFECT_ALLOW, value, NULL) == REMIT_OK &&
           review_entry(action->kind, value, NULL) == REMIT_OK;
}

/* A value that starts with "--" must be joined to its flag with "=". */
static void add_flag(struct buffer *out, const char *name, const struct buffer *value)
{
    buffer_printf(out, " --%s%c%s", name, string_starts(buffer_text(value), "--") ? '=' : ' ',
                  buffer_text(value));
    out->failed |= value->failed;
}

/* False, with nothing added, if the message would cut or escape the command. */
static bool add_task_command(struct buffer *out, const char *task, const struct action *action)
{
    SCOPED(buffer) target = {0};
    SCOPED(buffer) id = {0};
    SCOPED(buffer) command = {0};
    action_describe(&target, action);
    text_quote(&id, task);
    add_flag(&command, kind_name(action->kind), &target);
    add_flag(&command, "task", &id);
    out->failed |= command.failed;
    if (out->len + command.len > ADVISED_MAX || !text_is_printable(buffer_text(&command)))
        return false;
    buffer_printf(out, BEFORE_COMMAND "remit task allow%s", buffer_text(&command));
    return true;
}

/* True if it ends in flags. */
static bool add_advice(struct buffer *out, const struct rules *rules, struct action action)
{
    /* The command may be run in another directory. */
    if (action.program != NULL && action.name[0] != '/' && strchr(action.name, '/') != NULL)
        action.name = action.program;
    if (!is_grantable(&action)) {
        buffer_add_string(out, ". No entry can name it as it is spelled");
        return false;
    }
    if (rules->running_task != NULL && add_task_command(out, rules->running_task, &action))
        return true;
    if (rules->running_task != NULL) {
        buffer_printf(out, ". The task needs --%s for it, which does not fit on this line",
                      kind_name(action.kind));
        return false;
    }
    buffer_printf(out, ". It needs a token made with --%s ", kind_name(action.kind));
    add_target(out, &action);
    return true;
}

remit_status denial_by_allow(const struct rules *rules, const struct rule *rule,
                             const struct action *action, remit_error *err)
{
    if (err == NULL)
        return REMIT_DENIED;
    const struct entry *constrained = find_constrained(&rule->scope, action);
    if (constrained != NULL)
        return deny_arguments(rule, constrained, action, err);
    SCOPED(buffer) why = {0};
    scope_allows(&rule->scope, action, &why);
    text_clip(&why, 0, REASON_MAX);

    SCOPED(buffer) text = {0};
    add_denial_start(&text, rule, action);
    buffer_printf(&text, " does not allow it%s%s", why.len > 0 ? ": " : "", buffer_text(&why));
    if (rule->origin.is_policy)
        return finish(&text, rule, false, err);
    const struct rule *narrowing = find_narrowing(rules, action);
    if (narrowing != NULL && narrowing != rule) {
        buffer_add_string(&text, ". Nor does ");
        denial_name_author(&text, &narrowing->origin);
    }
    add_allowed(&text, rules, action->kind);
    return finish(&text, rule, narrowing == NULL && add_advice(&text, rules, *action), err);
}

remit_status denial_by_deny(const struct rules *rules, const struct rule *rule,
                            const struct entry *denier, const struct action *action,
                            remit_error *err)
{
    if (err == NULL)
        return REMIT_DENIED;
    SCOPED(buffer) entry = {0};
    entry_describe(&entry, denier);
    text_clip(&entry, 0, TARGET_MAX);

    SCOPED(buffer) text = {0};
    add_denial_start(&text, rule, action);
    buffer_printf(&text, " has a deny for %s %s, which no allow overrides", kind_name(denier->kind),
                  buffer_text(&entry));
    add_allowed(&text, rules, action->kind);
    return finish(&text, rule, false, err);
}

/* A file's name can imitate these words, but not what ends a denial, and not only once. */
struct span denial_find_command(const char *message)
{
    static const char ending[] = AFTER_FLAGS "caveat ";
    const char *start = strstr(message, BEFORE_COMMAND "remit task allow ");
    const char *end = start != NULL ? strstr(start, ending) : NULL;
    if (end == NULL || strstr(start + 1, BEFORE_COMMAND) != NULL ||
        strstr(end + strlen(ending), "caveat ") != NULL)
        return span_of("");
    start += strlen(BEFORE_COMMAND);
    return (struct span){start, (size_t)(end - start)};
}
