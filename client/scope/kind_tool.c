/* `tool` entries: SERVER/NAME, with constraints on the arguments. */
#include "scope/argument.h"
#include "scope/constraint.h"
#include "scope/kind.h"

#include "base/text.h"

const char *const tool_fields[] = {"name", "args", "closed", NULL};

static remit_status check_name(const char *name, bool in_rule, remit_error *err)
{
    const char *slash = strchr(name, '/');
    const char *star = strchr(name, '*');
    if (slash == NULL || slash == name || slash[1] == '\0' || strchr(name, ' ') != NULL ||
        !text_is_printable(name))
        return FAIL_INPUT(err, "expected SERVER/NAME%s", in_rule ? " or SERVER/*" : "");
    if (star != NULL && !(in_rule && star == slash + 1 && star[1] == '\0'))
        return FAIL_INPUT(err, "the only wildcard is SERVER/* in a scope");
    return REMIT_OK;
}

remit_status tool_check_name(const char *name, remit_error *err)
{
    return check_name(name, false, err);
}

remit_status tool_check_pattern(const char *name, remit_error *err)
{
    return check_name(name, true, err);
}

static remit_status add_constraint(struct entry *entry, enum effect effect, const char *argument,
                                   json_t *constraint, remit_error *err)
{
    SCOPED(buffer) name = {0};
    TRY(argument_normalize(argument, &name, err));
    if (!entry->is_closed || !json_is_object(constraint) || json_object_size(constraint) > 0)
        TRY(constraint_validate(constraint, effect, err));
    if (json_object_get(entry->constraints, buffer_text(&name)) != NULL)
        return FAIL_INPUT(err, "the argument is named twice");
    return document_set(entry->constraints, buffer_text(&name), json_incref(constraint), err);
}

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    json_t *args = json_object_get(value, "args");
    const json_t *closed = json_object_get(value, "closed");
    if (json_is_object(value))
        TRY(document_check_fields(value, tool_fields, err));
    const char *name =
        json_is_string(value) ? json_string_value(value) : document_text(value, "name");
    TRY(check_name(name, true, err));
    if (args != NULL && !json_is_object(args))
        return FAIL_INPUT(err, "args: expected an object of constraints");
    if (closed != NULL && !json_is_boolean(closed))
        return FAIL_INPUT(err, "closed: expected true or false");
    out->is_closed = json_is_true(closed);
    if (out->is_closed && effect == EFFECT_DENY)
        return FAIL_INPUT(err, "only an allow can be closed: one more argument would lift a deny");

    if ((json_object_size(args) > 0 || out->is_closed) &&
        (out->constraints = json_object()) == NULL)
        return FAIL_MEMORY(err);
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(args, argument, constraint)
        TRY_AT(add_constraint(out, effect, argument, constraint, err), err, "args.%.100s",
               argument);
    return string_copy(name, &out->name, err);
}

/* Release 0.1 would take a pointer for a top-level key. It refuses an entry that has "closed". */
static json_t *encode_tool(const char *name, const json_t *constraints, bool is_closed)
{
    if (constraints == NULL)
        return json_string(name);
    bool has_pointer = false;
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach((json_t *)constraints, argument, constraint)
        has_pointer |= argument_is_pointer(argument);
    if (is_closed || has_pointer)
        return json_pack("{s:s,s:O,s:b}", "name", name, "args", constraints, "closed", is_closed);
    return json_pack("{s:s,s:O}", "name", name, "args", constraints);
}

static json_t *encode(const struct entry *entry)
{
    return encode_tool(entry->name, entry->constraints, entry->is_closed);
}

/* A call's own arguments are left out: they may be large, or secret. */
static void describe(struct buffer *out, const struct action *action)
{
    if (!action->is_entry || action->args == NULL) {
        text_quote(out, action->name);
        return;
    }
    json_auto_t *encoded = encode_tool(action->name, action->args, action->is_closed);
    SCOPED(buffer) text = {0};
    document_write(&text, encoded);
    text_quote(out, buffer_text(&text));
}

static bool name_matches(const struct entry *entry, const char *name)
{
    size_t len = strlen(entry->name);
    if (entry->name[len - 1] == '*')
        return strncmp(name, entry->name, len - 1) == 0;
    return string_equal(name, entry->name);
}

bool entry_names_tool(const struct entry *entry, const char *name)
{
    return entry->kind == KIND_TOOL && name_matches(entry, name);
}

bool entry_constrains(const struct entry *entry, const char *key)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint)
        if (json_object_size(constraint) > 0 && argument_starts_at(argument, key))
            return true;
    return false;
}

static bool contains_constraints(const struct entry *entry, const struct action *inner,
                                 struct buffer *why)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint)
        if (!constraint_contains(constraint, json_object_get(inner->args, argument)))
            return kind_near_miss(why, "argument \"%.100s\" is constrained more tightly", argument);
    if (!entry->is_closed)
        return true;
    json_object_foreach((json_t *)inner->args, argument, constraint)
        if (!argument_is_listed(entry->constraints, argument))
            return kind_near_miss(why, "it is closed, and does not list \"%.100s\"", argument);
    return inner->is_closed || kind_near_miss(why, "it is closed, so this entry must be too");
}

static bool meets_constraints(const struct entry *entry, const struct action *action,
                              struct buffer *why)
{
    if (action->is_entry)
        return contains_constraints(entry, action, why);
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint) {
        bool is_ambiguous = false;
        const json_t *value = argument_find(action->args, argument, &is_ambiguous);
        remit_error reason = {0};
        if (is_ambiguous && json_object_size(constraint) > 0)
            return kind_near_miss(why, "argument \"%.100s\" is also given in another case",
                                  argument);
        if (!constraint_is_met(constraint, value, action->ops, why ? &reason : NULL))
            return kind_near_miss(why, "argument \"%.100s\": %s", argument, reason.message);
    }
    if (entry->is_closed && argument_has_unlisted(entry->constraints, action->args))
        return kind_near_miss(why,
                              "it is closed, and the call has an argument that it does not list");
    return true;
}

/* These MCP methods are not tools, but they also return data. */
static bool is_granted_by_name(const struct action *action)
{
    static const char *const methods[] = {"/resources/read", "/prompts/get", "/completion/complete",
                                          NULL};
    return action->by_name || string_among(action->name + strcspn(action->name, "/"), methods);
}

static bool allows(const struct entry *entry, const struct action *action, struct buffer *why)
{
    if (!name_matches(entry, action->name))
        return false;
    if (is_granted_by_name(action) && !string_equal(entry->name, action->name))
        return kind_near_miss(why, "it is granted only by name, not by a wildcard");
    return meets_constraints(entry, action, why);
}

static bool denies(const struct entry *entry, const struct action *action)
{
    if (!name_matches(entry, action->name))
        return false;
    if (action->is_entry)
        return meets_constraints(entry, action, NULL);
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint) {
        bool is_ambiguous = false;
        const json_t *value = argument_find(action->args, argument, &is_ambiguous);
        if (!is_ambiguous && !constraint_may_match(constraint, value))
            return false;
    }
    return true;
}

const struct kind_ops tool_ops = {parse, encode, describe, allows, denies};
