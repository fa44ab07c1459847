/*
 * The tool calls on which two policies could differ. Arguments have too many classes to try them
 * all, so if no newly allowed call is found, it must also be proved that there is none.
 */
#include "policy/diff/probe.h"

#include "scope/argument.h"
#include "scope/constraint.h"
#include "scope/host.h"
#include "scope/path.h"

enum {
    VARIED_AT_ONCE = 2
};

struct call_search {
    struct comparison *comparison;
    const char *name;
    json_t *values; /* by argument: those to try, where {} stands for leaving it out */
    json_t *args;   /* by argument: the one that is being tried */
};

static void call_search_clear(struct call_search *search)
{
    json_decref(search->values);
    json_decref(search->args);
}

static bool matches_tool(const struct entry *entry, const char *name)
{
    const struct entry bare = {KIND_TOOL, .name = entry->name};
    return entry->kind == KIND_TOOL &&
           entry_allows(&bare, &(struct action){KIND_TOOL, .name = name}, NULL);
}

/* A value lost to a failed allocation costs an example at worst, never the verdict. */
static void add_bound(json_t *values, json_t *bound)
{
    const double number = json_number_value(bound);
    if (bound == NULL || json_array_append(values, bound) != 0 || number > 1e15 || number < -1e15)
        return;
    for (int side = -1; side <= 1; side += 2)
        json_array_append_new(values, json_integer((json_int_t)number + side));
    for (int side = -1; side <= 1; side += 2)
        json_array_append_new(values, json_real(number + side / 2.0));
}

/* The text with the unused word for each star. */
static void add_match(const struct comparison *comparison, json_t *values, const char *pattern)
{
    SCOPED(buffer) text = {0};
    for (const char *at = pattern; *at != '\0'; at++) {
        if (*at == '*')
            buffer_add_string(&text, comparison->unused_word);
        else
            buffer_add(&text, at, 1);
    }
    if (text.len > 0)
        json_array_append_new(values, json_string(text.data));
}

static void add_paths_and_urls(const struct comparison *comparison, json_t *values)
{
    SCOPE_FOREACH(entry, &comparison->all) {
        SCOPED(buffer) host = {0};
        if (kind_is_path(entry->kind) && !path_is_pattern(entry->name))
            json_array_append_new(values, json_string(entry->name));
        if (entry->kind != KIND_NET)
            continue;
        const bool is_wild = entry->name[0] == '*';
        endpoint_write(&host, entry->name + is_wild, entry->port);
        json_array_append_new(values,
                              json_sprintf("https://%s%s/", is_wild ? comparison->unused_word : "",
                                           buffer_text(&host)));
    }
}

/* The values at and next to every boundary that either policy sets for one argument. */
static json_t *list_values(const struct call_search *search, const char *argument)
{
    json_t *values = json_pack("[s]", search->comparison->unused_word);
    bool is_path_or_url = false;
    SCOPE_FOREACH(entry, &search->comparison->all) {
        const json_t *constraint = json_object_get(entry->constraints, argument);
        json_t *choices = json_object_get(constraint, "one_of");
        if (constraint == NULL || !matches_tool(entry, search->name))
            continue;
        json_array_extend(values, choices);
        for (size_t i = 0; i < json_array_size(choices); i++)
            if (json_is_number(json_array_get(choices, i)))
                add_bound(values, json_array_get(choices, i));
        if (json_array_size(choices) > 1)
            json_array_append(values, choices);
        add_bound(values, json_object_get(constraint, "min"));
        add_bound(values, json_object_get(constraint, "max"));
        add_match(search->comparison, values, document_text(constraint, "pattern"));
        is_path_or_url |= constraint_nested_kind(constraint) != KIND_COUNT;
    }
    if (is_path_or_url)
        add_paths_and_urls(search->comparison, values);
    json_array_append_new(values, json_object());
    return values;
}

/* Keeps the values that `grant` lets through. */
static void choose_values(struct call_search *search, const struct policy *policy,
                          const struct entry *grant, const char *argument)
{
    const json_t *constraint = json_object_get(grant->constraints, argument);
    const struct host_ops ops = {.check = probe_check_argument,
                                 .context = &(struct argument_check){policy, VERDICT_APPROVE}};
    json_t *values = list_values(search, argument);
    search->comparison->work += (json_array_size(values) + 1) * search->comparison->all.count;
    if (grant->is_closed && json_object_size(constraint) == 0)
        json_array_insert_new(values, 0, json_object());
    for (size_t i = json_array_size(values); constraint != NULL && i-- > 0;)
        if (!constraint_is_met(constraint, json_array_get(values, i), &ops, NULL))
            json_array_remove(values, i);
    search->comparison->failed |= json_object_set_new(search->values, argument, values) != 0;
}

static void set_argument(struct call_search *search, void *argument, size_t index)
{
    const char *key = json_object_iter_key(argument);
    json_t *value = json_array_get(json_object_iter_value(argument), index);
    if (value == NULL || json_is_object(value))
        json_object_del(search->args, key);
    else
        search->comparison->failed |= json_object_set(search->args, key, value) != 0;
}

/* Of two names where one lies inside the other, the first is set. It is a real call even so. */
static void probe_call(struct call_search *search)
{
    json_auto_t *args = json_object();
    const char *argument = NULL;
    json_t *value = NULL;
    json_object_foreach(search->args, argument, value)
        argument_set(args, argument, value);
    probe(search->comparison, (struct action){KIND_TOOL, .name = search->name, .args = args});
}

/* Probes the call, and each that differs from it in up to `left` arguments from `first` on. */
static void vary(struct call_search *search, void *first, int left)
{
    probe_call(search);
    for (void *at = first; at != NULL && left > 0; at = json_object_iter_next(search->values, at)) {
        for (size_t i = 1; i < json_array_size(json_object_iter_value(at)) &&
                           probe_can_continue(search->comparison);
             i++) {
            set_argument(search, at, i);
            vary(search, json_object_iter_next(search->values, at), left - 1);
        }
        set_argument(search, at, 0);
    }
}

static void search_grant(struct comparison *comparison, const struct policy *policy,
                         const struct entry *grant)
{
    SCOPED(call_search) search = {comparison, grant->name, json_object(), json_object()};
    SCOPE_FOREACH(entry, &comparison->all) {
        const char *argument = NULL;
        json_t *constraint = NULL;
        json_object_foreach(entry->constraints, argument, constraint)
            if (matches_tool(entry, grant->name) &&
                json_object_get(search.values, argument) == NULL && probe_can_continue(comparison))
                choose_values(&search, policy, grant, argument);
        if (entry->is_closed && matches_tool(entry, grant->name))
            json_object_set_new(search.values, comparison->unused_word, json_pack("[{},b]", true));
    }
    for (void *at = json_object_iter(search.values); at != NULL;
         at = json_object_iter_next(search.values, at))
        set_argument(&search, at, 0);
    vary(&search, json_object_iter(search.values), VARIED_AT_ONCE);
}

/* Is there an argument for which the grant lists only values that the deny leaves alone? */
static bool escapes(const struct entry *grant, const struct entry *deny)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(deny->constraints, argument, constraint) {
        const json_t *choices =
            json_object_get(json_object_get(grant->constraints, argument), "one_of");
        if (choices != NULL && !constraint_may_match(constraint, choices))
            return true;
    }
    return false;
}

static enum verdict verdict_on_all(const struct policy *policy, const struct entry *entry)
{
    const struct action all = action_of_entry(entry);
    return policy_evaluate(policy, entry, &all, NULL).verdict;
}

/* A grant is safe if the old policy contained it, and every old deny inside it still applies. */
static bool is_proved_safe(const struct comparison *comparison, const struct entry *grant)
{
    const enum verdict now = verdict_on_all(comparison->new, grant);
    if (now == VERDICT_DENY)
        return true;
    SCOPE_FOREACH(deny, &comparison->old->deny) {
        const struct entry cut = {KIND_TOOL, .name = grant->name, .constraints = deny->constraints};
        const struct action all_of_cut = action_of_entry(&cut);
        if (matches_tool(deny, grant->name) && !escapes(grant, deny) &&
            scope_denier(&comparison->new->deny, &all_of_cut) == NULL)
            return false;
    }
    return verdict_on_all(comparison->old, grant) >= now;
}

/* False if a grant of the new policy is not proved safe. */
static bool try_grant(struct comparison *comparison, const struct policy *policy, const char *name,
                      struct entry grant)
{
    grant.name = (char *)name;
    if (!probe_can_continue(comparison))
        return true;
    search_grant(comparison, policy, &grant);
    return policy == comparison->old || is_proved_safe(comparison, &grant);
}

static bool try_grants(struct comparison *comparison, const struct policy *policy, const char *name)
{
    bool is_safe =
        !policy->unrestricted || try_grant(comparison, policy, name, (struct entry){KIND_TOOL});
    SCOPE_FOREACH(entry, &policy->allow)
        is_safe &= !matches_tool(entry, name) || try_grant(comparison, policy, name, *entry);
    SCOPE_FOREACH(entry, &policy->approve)
        is_safe &= !matches_tool(entry, name) || try_grant(comparison, policy, name, *entry);
    return is_safe;
}

static void probe_tool(struct comparison *comparison, const char *name)
{
    const size_t before = comparison->widenings;
    try_grants(comparison, comparison->old, name);
    if (try_grants(comparison, comparison->new, name) || comparison->widenings > before)
        return;
    probe_report_unproved(comparison,
                          json_sprintf("tool %s may allow more: no new call was found, but its "
                                       "constraints are not proved to be within the old ones",
                                       name));
}

void probe_tools(struct comparison *comparison)
{
    json_auto_t *names = json_object();
    SCOPED(buffer) name = {0};
    SCOPE_FOREACH(entry, &comparison->all) {
        if (entry->kind != KIND_TOOL)
            continue;
        buffer_truncate(&name, 0);
        buffer_add(&name, entry->name, strcspn(entry->name, ENTRY_ANY));
        buffer_add_string(&name,
                          string_ends(entry->name, ENTRY_ANY) ? comparison->unused_word : "");
        comparison->failed |=
            name.failed || json_object_set_new(names, name.data, json_true()) != 0;
    }
    buffer_truncate(&name, 0);
    buffer_printf(&name, "%s/%s", comparison->unused_word, comparison->unused_word);
    comparison->failed |= name.failed || json_object_set_new(names, name.data, json_true()) != 0;

    const char *each = NULL;
    json_t *value = NULL;
    json_object_foreach(names, each, value)
        probe_tool(comparison, each);
}
