#include "policy/examples.h"

#include "base/clock.h"
#include "policy/evaluate.h"

enum {
    EXAMPLES_MAX = 500 /* of each verdict */
};

const char *const examples_fields[] = {"allow", "approve", "deny", NULL};
const char *const example_fields[] = {"user", "audience", "ttl",        "read", "write", "exec",
                                      "net",  "http",     "credential", "tool", "env",   NULL};

/* What an example leaves out is something that the policy accepts. */
static const char *first_name(const json_t *list, const char *otherwise)
{
    const char *name = json_string_value(json_array_get(list, 0));
    return name == NULL || string_equal(name, ENTRY_ANY) ? otherwise : name;
}

static remit_status parse_example(const json_t *policy, const json_t *example, struct request *out,
                                  remit_error *err)
{
    out->user = first_name(json_object_get(policy, "users"), "user");
    out->audience = first_name(json_object_get(policy, "audiences"), AUDIENCE_DEFAULT);
    TRY(document_check_fields(example, example_fields, err));
    TRY(document_string(example, "user", &out->user, err));
    TRY(document_string(example, "audience", &out->audience, err));
    TRY(document_count(example, "ttl", DURATION_MAX, &out->ttl, err));
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *value = json_object_get(example, kind_name(kind));
        if (value != NULL)
            TRY_AT(policy_add_entry(&out->allow, kind, EFFECT_ALLOW, value, out->user, err), err,
                   "%s", kind_name(kind));
    }
    /* Of two entries, one could be refused and hide that the other is not. */
    if (out->allow.count > 1 || json_object_size(example) == 0)
        return FAIL_INPUT(err, "an example asks for one thing, such as {\"read\":\"/path\"}");
    return REMIT_OK;
}

static remit_status run_example(const json_t *policy, enum verdict expected, size_t index,
                                const json_t *example, json_t *results, remit_error *err)
{
    SCOPED(request) request = {0};
    TRY(error_recast(parse_example(policy, example, &request, err), REMIT_INVALID_INPUT, err));
    json_auto_t *held = json_array();
    remit_error refusal = {0};
    remit_status status = policy_apply(policy, &request, held, &refusal);
    if (held == NULL || (status != REMIT_OK && status != REMIT_DENIED))
        return FAIL_MEMORY(err);

    enum verdict got = json_array_size(held) > 0 ? VERDICT_APPROVE : VERDICT_ALLOW;
    const char *reason = got == VERDICT_APPROVE ? "it is held for approval" : "it is granted";
    if (got == VERDICT_ALLOW && request.policy_exec.count > 0)
        reason = "it is granted, but only by \"*\", and so not as a registered tool";
    if (status == REMIT_DENIED) {
        got = VERDICT_DENY;
        reason = refusal.message;
    }
    return document_append(
        results,
        json_pack("{s:o,s:O,s:s,s:s,s:b,s:s}", "place",
                  json_sprintf("examples.%s[%zu]", verdict_name(expected), index), "example",
                  example, "expected", verdict_name(expected), "got", verdict_name(got), "passed",
                  got == expected, "reason", reason),
        err);
}

remit_status examples_run(const json_t *policy, json_t *results, remit_error *err)
{
    const json_t *examples = document_field(policy, "examples");
    if (examples == NULL)
        return REMIT_OK;
    TRY_AT(document_check_fields(examples, examples_fields, err), err, "examples");
    for (enum verdict verdict = VERDICT_COUNT; verdict-- > 0;) {
        const char *name = verdict_name(verdict);
        const json_t *list = document_field(examples, name);
        if (list != NULL && (!json_is_array(list) || json_array_size(list) > EXAMPLES_MAX))
            return FAIL_INPUT(err, "examples.%s: expected an array of at most %d examples", name,
                              EXAMPLES_MAX);
        for (size_t i = 0; i < json_array_size(list); i++)
            TRY_AT(run_example(policy, verdict, i, json_array_get(list, i), results, err), err,
                   "examples.%s[%zu]", name, i);
    }
    return REMIT_OK;
}
