#include "policy/policy.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "policy/evaluate.h"
#include "policy/identity.h"
#include "scope/denial.h"
#include "scope/exception.h"
#include "scope/host.h"

#include <inttypes.h>

enum {
    TTL_DEFAULT = HOUR
};

const char *const policy_fields[] = {"users", "audiences", "max_ttl", "allow",    "approve",
                                     "deny",  "identity",  "waive",   "examples", NULL};

void policy_clear(struct policy *policy)
{
    scope_clear(&policy->allow);
    scope_clear(&policy->approve);
    scope_clear(&policy->deny);
}

struct expansion {
    const char *user;
    enum effect effect;
    struct scope *scope;
};

/* A name such as "..", "a/b", "*" or ".ssh" would lead somewhere that the author did not mean. */
static bool is_safe_component(const char *user)
{
    return user[0] != '.' && strpbrk(user, "/*?[]{}$\\") == NULL;
}

static remit_status expand_path(const char *path, const char *user, struct buffer *out,
                                remit_error *err)
{
    bool more = true;
    for (struct span rest = span_of(path), name; more;) {
        more = span_split(&rest, '/', &name);
        if (span_equal(name, span_of(USER_VARIABLE))) {
            if (!is_safe_component(user))
                return FAIL(err, REMIT_DENIED, "user \"%s\" cannot stand as one name in a path",
                            user);
            name = span_of(user);
        }
        buffer_add(out, name.data, name.len);
        buffer_add_string(out, more ? "/" : "");
    }
    return buffer_check(out, err);
}

static remit_status expand_string(const json_t *value, const char *user, json_t **out,
                                  remit_error *err)
{
    SCOPED(buffer) text = {0};
    TRY(expand_path(json_string_value(value), user, &text, err));
    *out = json_string(buffer_text(&text));
    return *out != NULL ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status add_excepting(struct scope *scope, enum kind kind, enum effect effect,
                                  const json_t *value, const char *user, remit_error *err)
{
    TRY(exceptions_check_form(value, effect, err));
    json_auto_t *entry = json_pack("{s:[]}", "except");
    json_t *path = NULL;
    TRY(expand_string(json_object_get(value, "path"), user, &path, err));
    TRY(document_set(entry, "path", path, err));
    const json_t *list = json_object_get(value, "except");
    for (size_t i = 0; i < json_array_size(list); i++) {
        TRY(expand_string(json_array_get(list, i), user, &path, err));
        TRY(document_append(json_object_get(entry, "except"), path, err));
    }
    return scope_add(scope, kind, effect, entry, err);
}

remit_status policy_add_entry(struct scope *scope, enum kind kind, enum effect effect,
                              const json_t *value, const char *user, remit_error *err)
{
    if (kind_is_path(kind) && json_is_object(value))
        return add_excepting(scope, kind, effect, value, user, err);
    json_auto_t *path = NULL;
    if (kind_is_path(kind) && json_is_string(value)) {
        TRY(expand_string(value, user, &path, err));
        value = path;
    } else {
        SCOPED(buffer) text = {0};
        document_write(&text, value);
        TRY(buffer_check(&text, err));
        if (strstr(text.data, USER_VARIABLE) != NULL)
            return FAIL_INPUT(err, USER_VARIABLE " stands only in read and write paths");
    }
    return scope_add(scope, kind, effect, value, err);
}

static remit_status add_expanded(enum kind kind, const json_t *value, void *context,
                                 remit_error *err)
{
    const struct expansion *into = context;
    return policy_add_entry(into->scope, kind, into->effect, value, into->user, err);
}

static remit_status parse_scope(const json_t *document, const char *key, struct expansion expansion,
                                remit_error *err)
{
    const json_t *scope = document_field(document, key);
    return scope == NULL ? REMIT_OK : scope_walk(scope, key, add_expanded, &expansion, err);
}

static remit_status check_names(const json_t *list, const char *key, remit_error *err)
{
    if (json_array_size(list) == 0)
        return FAIL_INPUT(err, "%s: expected an array of names, or [\"*\"] for all", key);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *name = json_string_value(json_array_get(list, i));
        if (name == NULL || name[0] == '\0' || strstr(name, USER_VARIABLE) != NULL ||
            (strchr(name, '*') != NULL && !string_equal(name, ENTRY_ANY)))
            return FAIL_INPUT(err, "%s[%zu]: expected a whole name, or \"*\" alone", key, i);
    }
    return REMIT_OK;
}

remit_status policy_check_users(const json_t *document, remit_error *err)
{
    return check_names(document_field(document, "users"), "users", err);
}

remit_status policy_check_audiences(const json_t *document, remit_error *err)
{
    const json_t *audiences = document_field(document, "audiences");
    if (audiences != NULL)
        TRY(check_names(audiences, "audiences", err));
    for (size_t i = 0; i < json_array_size(audiences); i++) {
        const char *name = json_string_value(json_array_get(audiences, i));
        if (!string_equal(name, ENTRY_ANY))
            TRY_AT(name_validate(name, err), err, "audiences[%zu]", i);
    }
    return REMIT_OK;
}

remit_status policy_parse(const json_t *document, const char *user, struct policy *out,
                          remit_error *err)
{
    TRY(document_check_fields(document, policy_fields, err));
    TRY(policy_check_users(document, err));
    TRY(policy_check_audiences(document, err));
    out->users = document_field(document, "users");
    out->audiences = document_field(document, "audiences");
    if (document_field(document, "identity") != NULL)
        TRY_AT(identity_validate(document_field(document, "identity"), err), err, "identity");
    out->max_ttl = TTL_DEFAULT;
    TRY(document_count(document, "max_ttl", DURATION_MAX, &out->max_ttl, err));

    if (document_field(document, "allow") == NULL && document_field(document, "approve") == NULL)
        return FAIL_INPUT(err, "allow: it is required");
    out->unrestricted = string_equal(document_text(document, "allow"), ENTRY_ANY);
    if (!out->unrestricted)
        TRY(parse_scope(document, "allow", (struct expansion){user, EFFECT_ALLOW, &out->allow},
                        err));
    /* Like a deny, `approve` holds back every port of a host unless it names one. */
    TRY(parse_scope(document, "approve", (struct expansion){user, EFFECT_DENY, &out->approve},
                    err));
    SCOPE_FOREACH(entry, &out->approve) {
        if (entry->exceptions != NULL)
            return FAIL_INPUT(err, "approve \"%.200s\": only a deny may have exceptions",
                              entry->name);
        if (kind_is_path(entry->kind) && entry->name[0] != '/')
            return FAIL_INPUT(err, "approve \"%.200s\": only a deny may be a pattern", entry->name);
    }
    return parse_scope(document, "deny", (struct expansion){user, EFFECT_DENY, &out->deny}, err);
}

int64_t policy_max_ttl(const json_t *document)
{
    const json_t *given = document_field(document, "max_ttl");
    return given != NULL ? (int64_t)json_number_value(given) : TTL_DEFAULT;
}

remit_status policy_validate(const json_t *document, remit_error *err)
{
    SCOPED(policy) policy = {0};
    TRY(policy_parse(document, "user", &policy, err));
    SCOPED(buffer) text = {0};
    document_write(&text, document);
    TRY(buffer_check(&text, err));
    return secret_appears_in(text.data) ? FAIL_INPUT(err, "it holds a token or an API key")
                                        : REMIT_OK;
}

bool policy_lists(const json_t *list, const char *name)
{
    if (list == NULL)
        return string_equal(name, AUDIENCE_DEFAULT);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *listed = json_string_value(json_array_get(list, i));
        if (string_equal(listed, ENTRY_ANY) || string_equal(listed, name))
            return true;
    }
    return false;
}

static remit_status refuse_entry(const struct action *asked, const char *reason,
                                 const struct buffer *detail, remit_error *err)
{
    SCOPED(buffer) name = {0};
    denial_name_action(&name, asked);
    return FAIL(err, REMIT_DENIED, "%s %s%s%.600s", buffer_text(&name), reason,
                detail->len > 0 ? ": " : "", buffer_text(detail));
}

/* Otherwise an `approve` entry added to restrict one host would offer all its other ports. */
bool policy_covers(const struct entry *entry, const struct action *asked, struct buffer *why)
{
    struct entry offered = *entry;
    if (entry->kind == KIND_NET && entry->port == 0 && !string_equal(entry->name, ENTRY_ANY))
        offered.port = PORT_DEFAULT;
    if (entry->kind == KIND_HTTP && entry->port == 0)
        offered.port = entry->http->is_plain ? PORT_PLAIN : PORT_DEFAULT;
    return entry_allows(&offered, asked, why);
}

static const struct entry *find_covering_entry(const struct scope *scope,
                                               const struct action *asked, struct buffer *why)
{
    SCOPE_FOREACH(entry, scope)
        if (policy_covers(entry, asked, why))
            return entry;
    return NULL;
}

struct policy_decision policy_evaluate(const struct policy *policy, const struct entry *entry,
                                       const struct action *asked, struct buffer *why)
{
    const struct entry *denier = scope_denier(&policy->deny, asked);
    if (denier != NULL)
        return (struct policy_decision){VERDICT_DENY, denier};
    const struct entry *cover = find_covering_entry(&policy->allow, asked, why);
    if (cover == NULL && !policy->unrestricted && !action_is_harmless(asked)) {
        /* What `approve` covers needs no `allow`, and is held even if it only reads. */
        cover = find_covering_entry(&policy->approve, asked, NULL);
        return (struct policy_decision){cover != NULL ? VERDICT_APPROVE : VERDICT_DENY, cover};
    }
    SCOPE_FOREACH(rule, &policy->approve)
        if (entry_overlaps(rule, entry))
            return (struct policy_decision){VERDICT_APPROVE, rule};
    return (struct policy_decision){VERDICT_ALLOW, cover};
}

const char *verdict_name(enum verdict verdict)
{
    static const char *const names[] = {"deny", "approve", "allow"};
    return names[verdict];
}

static remit_status add_held_entry(const struct action *asked, const struct entry *rule,
                                   json_t *held, remit_error *err)
{
    SCOPED(buffer) name = {0};
    SCOPED(buffer) cause = {0};
    denial_name_action(&name, asked);
    buffer_printf(&cause, "%s ", kind_name(rule->kind));
    entry_describe(&cause, rule);
    TRY(buffer_check(&name, err));
    TRY(buffer_check(&cause, err));
    return document_append(held, json_pack("{s:s,s:s}", "asked", name.data, "approve", cause.data),
                           err);
}

static remit_status check_entry(const struct policy *policy, const struct entry *entry,
                                json_t *held, remit_error *err)
{
    const struct action asked = action_of_entry(entry);
    SCOPED(buffer) detail = {0};
    const struct policy_decision decision = policy_evaluate(policy, entry, &asked, &detail);
    if (decision.verdict == VERDICT_ALLOW)
        return REMIT_OK;
    if (decision.by == NULL)
        return refuse_entry(&asked, "is beyond the harness's policy", &detail, err);
    buffer_clear(&detail);
    if (decision.verdict == VERDICT_APPROVE && held != NULL)
        return add_held_entry(&asked, decision.by, held, err);
    if (decision.verdict == VERDICT_APPROVE)
        return refuse_entry(&asked, "needs approval", &detail, err);
    entry_describe(&detail, decision.by);
    return refuse_entry(&asked, "lies wholly inside a deny of the policy", &detail, err);
}

static remit_status add_copy(struct scope *scope, const struct entry *entry, enum effect effect,
                             remit_error *err)
{
    json_auto_t *value = entry_encode(entry);
    return scope_add(scope, entry->kind, effect, value, err);
}

/* True as well for what cannot be a registered tool. */
static bool names_command(const struct policy *policy, const struct entry *entry)
{
    if (policy->unrestricted || entry->kind != KIND_EXEC ||
        name_validate(entry->name, NULL) != REMIT_OK)
        return true;
    struct action named = action_of_entry(entry);
    named.by_name = true;
    return scope_allows(&policy->allow, &named, NULL) ||
           scope_allows(&policy->approve, &named, NULL);
}

static bool asks_for_program(const struct request *request, const char *name)
{
    SCOPE_FOREACH(entry, &request->allow)
        if (entry->kind == KIND_EXEC && string_equal(entry->name, name))
            return true;
    return false;
}

/*
 * Only a tool host knows which names are registered tools. So where only the policy's "*" admits a
 * name, the token also carries the policy's commands, for that host to check the name against.
 */
static remit_status impose_commands(const struct policy *policy, struct request *request,
                                    remit_error *err)
{
    bool names_all = true;
    SCOPE_FOREACH(entry, &request->allow)
        names_all = names_all && names_command(policy, entry);
    if (names_all)
        return REMIT_OK;
    const struct scope *lists[] = {&policy->allow, &policy->approve};
    for (size_t i = 0; i < COUNT(lists); i++)
        SCOPE_FOREACH(entry, lists[i])
            if (entry->kind == KIND_EXEC &&
                (string_equal(entry->name, ENTRY_ANY) || asks_for_program(request, entry->name)))
                TRY(add_copy(&request->policy_exec, entry, EFFECT_ALLOW, err));
    return REMIT_OK;
}

remit_status policy_apply(const json_t *document, struct request *request, json_t *held,
                          remit_error *err)
{
    SCOPED(policy) policy = {0};
    TRY_AT(error_recast(policy_parse(document, request->user, &policy, err), REMIT_DENIED, err),
           err, "the harness's policy");
    if (!policy_lists(policy.users, request->user))
        return FAIL(err, REMIT_DENIED, "user \"%s\" is beyond the harness's policy", request->user);
    if (!policy_lists(policy.audiences, request->audience))
        return FAIL(err, REMIT_DENIED, "audience \"%s\" is beyond the harness's policy",
                    request->audience);
    if (request->ttl > policy.max_ttl) {
        error_set(err, REMIT_DENIED, 0,
                  "ttl %" PRId64 " is beyond the policy's max_ttl of %" PRId64, request->ttl,
                  policy.max_ttl);
        return error_set_cause(REMIT_DENIED, CAUSE_MAX_TTL, err);
    }
    SCOPE_FOREACH(entry, &request->allow)
        TRY(check_entry(&policy, entry, held, err));

    if (request->ttl == 0)
        request->ttl = policy.max_ttl < TTL_DEFAULT ? policy.max_ttl : TTL_DEFAULT;
    SCOPE_FOREACH(entry, &policy.deny) {
        TRY(add_copy(&request->deny, entry, EFFECT_DENY, err));
        TRY(add_copy(&request->policy_deny, entry, EFFECT_DENY, err));
    }
    return impose_commands(&policy, request, err);
}
