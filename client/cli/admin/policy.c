#include "policy/policy.h"
#include "cli/admin/issuer_keys.h"
#include "cli/admin/policy_lint.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"
#include "policy/diff/diff.h"
#include "policy/examples.h"

static const struct flag flags[] = {
    {"as", "KIND", .help = "lint: policy or scope (default: by the file's keys)"},
    {"issuer-keys", "FILE", .help = "set: the public keys (JWKS) of its identity's issuer"},
    {0},
};

static remit_status read_policy(const char *path, json_t **out, remit_error *err)
{
    TRY(home_read_document(path, out, err));
    TRY_AT(policy_validate(*out, err), err, "%.512s", path);
    return REMIT_OK;
}

static remit_status test_policy(const struct options *options, remit_error *err)
{
    const char *path = options->operands[1];
    json_auto_t *policy = NULL;
    json_auto_t *results = json_array();
    TRY(read_policy(path, &policy, err));
    TRY_AT(examples_run(policy, results, err), err, "%.512s", path);

    const size_t count = json_array_size(results);
    size_t failures = 0;
    SCOPED(table) table = {.columns = 4};
    for (size_t i = 0; i < count; i++) {
        const json_t *result = json_array_get(results, i);
        const bool passed = json_is_true(json_object_get(result, "passed"));
        SCOPED_STRING example = NULL;
        TRY(document_to_string(json_object_get(result, "example"), &example, err));
        failures += !passed;
        table_add(&table, "%s", passed ? "ok" : "FAILED");
        table_add(&table, "%s", document_text(result, "place"));
        table_add(&table, "%s", example);
        table_add(&table, "%s", document_text(result, "reason"));
    }
    if (options_has(options, "json"))
        TRY(output_list(results, NULL, true, err));
    else
        TRY(table_print(&table, err));
    if (count == 0)
        output_warning("%.512s has no \"examples\", so nothing was tested", path);
    return failures == 0 ? REMIT_OK
                         : FAIL(err, REMIT_DENIED, "%zu of %zu examples failed", failures, count);
}

static size_t add_changes(struct table *table, const json_t *changes, const char *direction)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(changes); i++) {
        const json_t *change = json_array_get(changes, i);
        if (!string_equal(document_text(change, "direction"), direction))
            continue;
        table_add(table, "%s: %s: %s", direction, document_text(change, "field"),
                  document_text(change, "message"));
        count++;
    }
    return count;
}

static remit_status diff_policies(const struct options *options, remit_error *err)
{
    json_auto_t *old = NULL;
    json_auto_t *new = NULL;
    json_auto_t *changes = json_array();
    TRY(read_policy(options->operands[1], &old, err));
    TRY(read_policy(options->operands[2], &new, err));
    TRY(policy_diff(old, new, changes, err));

    SCOPED(table) lines = {.columns = 1};
    const bool widens = add_changes(&lines, changes, DIFF_WIDENS) > 0;
    const bool narrows = add_changes(&lines, changes, DIFF_NARROWS) > 0;
    if (!widens && !narrows)
        table_add(&lines, "no change: both permit the same");
    json_auto_t *result =
        json_pack("{s:b,s:b,s:O}", DIFF_WIDENS, widens, DIFF_NARROWS, narrows, "changes", changes);
    if (options_has(options, "json"))
        TRY(output_json(result, err));
    else
        TRY(table_print(&lines, err));
    return widens ? FAIL(err, REMIT_DENIED, "the change widens the policy") : REMIT_OK;
}

static remit_status print_version(const char *client, const json_t *answer, remit_error *err)
{
    const json_t *version = json_object_get(answer, "version");
    if (!json_is_integer(version))
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no version");
    remote_warn(answer);
    return output_line(err, "the policy of %s is now version %" JSON_INTEGER_FORMAT, client,
                       json_integer_value(version));
}

static remit_status set_policy(const struct options *options, remit_error *err)
{
    const char *client = options->operands[1];
    const char *path = options->operands[2];
    json_auto_t *policy = NULL;
    json_auto_t *answer = NULL;
    json_auto_t *warnings = json_array();
    SCOPED_STRING body = NULL;
    SCOPED(buffer) target = {0};
    SCOPED(remote) remote = {0};
    TRY_AT(name_validate(client, err), err, "client \"%.100s\"", client);
    TRY(home_read_document(path, &policy, err));
    TRY(issuer_keys_add(options, document_field(policy, "identity"), "keys", err));
    /* The service checks it again, but cannot name the file, and must not be sent a secret. */
    TRY_AT(policy_accept(policy, warnings, err), err, "%.512s", path);
    TRY(document_to_string(policy, &body, err));
    buffer_printf(&target, "/v1/clients/%s/policy", client);
    TRY(buffer_check(&target, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(service_call(remote.service, "PUT", target.data, body, &answer, err));
    if (options_has(options, "json"))
        return output_json(answer, err);
    return print_version(client, answer, err);
}

static remit_status policy_main(const struct options *options, remit_error *err)
{
    static const struct {
        const char *name;
        size_t operands_min;
        size_t operands_max;
        remit_status (*run)(const struct options *options, remit_error *err);
    } verbs[] = {{"lint", 2, SIZE_MAX, policy_lint_files},
                 {"test", 2, 2, test_policy},
                 {"diff", 3, 3, diff_policies},
                 {"set", 3, 3, set_policy}};
    for (size_t i = 0; i < COUNT(verbs); i++) {
        if (options->operand_count < verbs[i].operands_min ||
            options->operand_count > verbs[i].operands_max ||
            !string_equal(options->operands[0], verbs[i].name))
            continue;
        if (options_has(options, "as") && verbs[i].run != policy_lint_files)
            return FAIL_INPUT(err, "only remit policy lint takes --as");
        if (options_has(options, "issuer-keys") && verbs[i].run != set_policy)
            return FAIL_INPUT(err, "only remit policy set takes --issuer-keys");
        return verbs[i].run(options, err);
    }
    return FAIL_INPUT(err, "expected %s; see remit policy --help", policy_command.usage);
}

const struct command policy_command = {
    .name = "policy",
    .usage = "lint FILE... | test FILE | diff OLD NEW | set CLIENT FILE",
    .about =
        "Checks and replaces the ceilings on what harnesses may mint. Only set needs the service.\n"
        "  lint  find mistakes in policies and scope files; exit status 1 if there are any\n"
        "  test  run the examples that a policy holds; exit status 1 if one fails\n"
        "  diff  show what a change newly allows or refuses; exit status 1 if it widens\n"
        "  set   replace a harness's policy at once; tokens already minted stay valid",
    .example = "remit policy lint new.json && remit policy diff old.json new.json",
    .flags = {flags},
    .operands_max = SIZE_MAX,
    .run = policy_main,
};
