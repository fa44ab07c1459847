/* Evaluating one action under two policies, and describing the difference. */
#include "policy/diff/probe.h"

#include "base/text.h"
#include "scope/denial.h"
#include "scope/host.h"

/* Limits count work and not time, so that load cannot change the answer. */
enum {
    WORK_MAX = 400 * 1000 * 1000,
    WORK_OF_A_PROBE = 200,
    MESSAGE_MAX = 1000
};

bool probe_can_continue(const struct comparison *comparison)
{
    return !comparison->failed && comparison->work < WORK_MAX;
}

/* Names are compared as text, so each resolves to itself. */
static bool resolve_to_self(const char *name, char real[PATH_MAX])
{
    size_t size = strlen(name) + 1;
    return size <= PATH_MAX && memcpy(real, name, size) != NULL;
}

/* The best verdict of any request whose token permits the action: that of the narrowest one. */
static struct policy_decision evaluate_action(const struct policy *policy, struct action action)
{
    const struct entry narrowest = entry_of_action(&action);
    if (action_is_harmless(&action) && scope_denier(&policy->deny, &action) == NULL)
        return (struct policy_decision){VERDICT_ALLOW};
    /* A program that a deny hides cannot be run. */
    const char *file = action.program != NULL ? action.program : action.name;
    const struct entry *read_deny =
        action.kind == KIND_EXEC && file[0] == '/'
            ? scope_denier(&policy->deny, &(struct action){KIND_READ, .name = file})
            : NULL;
    if (read_deny != NULL)
        return (struct policy_decision){VERDICT_DENY, read_deny};

    struct argument_check check = {policy, VERDICT_ALLOW};
    const struct host_ops ops = {resolve_to_self, resolve_to_self, probe_check_argument, &check};
    action.ops = kind_is_path(action.kind) ? NULL : &ops;
    struct policy_decision decision = policy_evaluate(policy, &narrowest, &action, NULL);
    if (action.kind != KIND_TOOL || decision.verdict != VERDICT_DENY || decision.by != NULL)
        return decision;
    /* A call whose path or URL needs approval needs it too. */
    check.least = VERDICT_APPROVE;
    decision = policy_evaluate(policy, &narrowest, &action, NULL);
    return decision.verdict == VERDICT_ALLOW ? (struct policy_decision){VERDICT_APPROVE} : decision;
}

remit_status probe_check_argument(void *check, enum kind kind, const char *target, remit_error *err)
{
    const struct argument_check *wanted = check;
    struct endpoint url = {0};
    struct action action;
    if (kind == KIND_NET) {
        TRY(endpoint_parse(target, false, &url, err));
        action = (struct action){kind, endpoint_port(&url), .name = url.host};
    } else {
        action = action_on_path(kind, target, NULL, NULL);
    }
    return evaluate_action(wanted->policy, action).verdict >= wanted->least ? REMIT_OK
                                                                            : REMIT_DENIED;
}

/*
 * The entry that makes the difference: the one that restricts the action, else the one granting it.
 */
struct cause {
    const struct policy *policy;
    enum verdict list;
    const struct entry *entry; /* NULL: "allow" is "*" */
};

static struct cause find_cause(const struct comparison *comparison, struct policy_decision was,
                               struct policy_decision now)
{
    const bool was_lower = was.verdict < now.verdict;
    const bool is_old = was_lower ? was.by != NULL : now.by == NULL;
    const struct policy_decision decision = is_old ? was : now;
    return (struct cause){is_old ? comparison->old : comparison->new, decision.verdict,
                          decision.by};
}

static bool is_first_of_cause(struct comparison *comparison, struct cause cause, enum kind kind,
                              struct policy_decision was, struct policy_decision now)
{
    const struct scope *lists[] = {&cause.policy->deny, &cause.policy->approve,
                                   &cause.policy->allow};
    SCOPED(buffer) key = {0};
    buffer_printf(&key, "%d %d %d %u %td", cause.policy == comparison->old, was.verdict,
                  now.verdict, cause.list,
                  cause.entry != NULL ? cause.entry - lists[cause.list]->entries
                                      : -1 - (ptrdiff_t)kind);
    if (json_object_get(comparison->causes, buffer_text(&key)) != NULL)
        return false;
    comparison->failed |= json_object_set_new(comparison->causes, key.data, json_true()) != 0;
    return true;
}

static json_t *describe_change(const struct comparison *comparison, const struct action *action,
                               struct cause cause, enum verdict was, enum verdict now)
{
    static const char *const words[] = {"refused", "held for approval", "allowed"};
    SCOPED(buffer) text = {0};
    denial_name_action(&text, action);
    if (json_object_size(action->args) > 0) {
        buffer_add_byte(&text, ' ');
        document_write(&text, action->args);
    }
    if (action->by_name)
        buffer_add_string(&text, ", as a registered tool,");
    if (action->program != NULL)
        buffer_printf(&text, ", where PATH finds %s,", action->program);
    if (comparison->user != NULL && kind_is_path(action->kind))
        buffer_printf(&text, " for user %s", comparison->user);
    buffer_printf(&text, " is now %s, and was %s", words[now], words[was]);
    if (cause.entry != NULL) {
        buffer_printf(&text, " (%s %s %s ", cause.policy == comparison->old ? "old" : "new",
                      verdict_name(cause.list), kind_name(cause.entry->kind));
        entry_describe(&text, cause.entry);
        buffer_add_byte(&text, ')');
    }
    return text.failed ? NULL : document_safe_string(text.data, MESSAGE_MAX);
}

void probe_report_unproved(struct comparison *comparison, json_t *message)
{
    json_t *change =
        json_pack("{s:s,s:s,s:o}", "direction", DIFF_WIDENS, "field", "allow", "message", message);
    comparison->failed |= json_array_append_new(comparison->changes, change) != 0;
}

void probe(struct comparison *comparison, struct action action)
{
    if (!probe_can_continue(comparison))
        return;
    comparison->work += comparison->all.count + WORK_OF_A_PROBE;
    const struct policy_decision was = evaluate_action(comparison->old, action);
    const struct policy_decision now = evaluate_action(comparison->new, action);
    const struct cause cause = find_cause(comparison, was, now);
    comparison->widenings += now.verdict > was.verdict;
    if (was.verdict == now.verdict || !is_first_of_cause(comparison, cause, action.kind, was, now))
        return;

    const struct entry target = entry_of_action(&action);
    json_t *example = json_pack("{s:s*,s:o,s:o*,s:s*}", "user", comparison->user,
                                kind_name(action.kind), entry_encode(&target), "args",
                                json_deep_copy(action.args), "program", action.program);
    if (action.by_name)
        comparison->failed |= json_object_set_new(example, "registered", json_true()) != 0;
    json_t *change = json_pack(
        "{s:s,s:s,s:o,s:o,s:s,s:s}", "direction",
        now.verdict > was.verdict ? DIFF_WIDENS : DIFF_NARROWS, "field", verdict_name(cause.list),
        "message", describe_change(comparison, &action, cause, was.verdict, now.verdict), "example",
        example, "was", verdict_name(was.verdict), "now", verdict_name(now.verdict));
    comparison->failed |= json_array_append_new(comparison->changes, change) != 0;
}
