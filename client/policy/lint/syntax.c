/* Lint: keys, types and entries that do not parse. Unlike a parser it goes on after a mistake. */
#include "policy/lint/linter.h"

#include "base/clock.h"
#include "base/secret.h"
#include "policy/examples.h"
#include "policy/identity.h"
#include "policy/lint/spelling.h"
#include "scope/constraint.h"
#include "scope/exception.h"
#include "scope/kind.h"
#include "scope/path.h"
#include "scope/review.h"

/* Every entry is compared with every other. */
enum {
    ITEMS_MAX = 5000
};

const char *const scope_file_fields[] = {"allow", "deny", "pin", "uses", "waive", NULL};

static const char *const kinds[] = {"read",       "write", "exec", "net", "http",
                                    "credential", "tool",  "env",  NULL};

static const char *const forms[KIND_COUNT] = {
    [KIND_EXEC] = "give the first words of one command, such as \"git status\", or \"*\"",
    [KIND_NET] = "give \"HOST\", \"HOST:PORT\", \"*.DOMAIN\" or \"*\"",
    [KIND_TOOL] = "give \"SERVER/NAME\", \"SERVER/*\", or {\"name\":...,\"args\":{ARG:CONSTRAINT}}",
    [KIND_HTTP] = "give \"METHODS URL\", such as \"GET,POST https://api.example.com/repos/*/app\"",
    [KIND_CREDENTIAL] = "give the name that remit credential add registered, and never the secret",
    [KIND_ENV] = "give one variable's name, such as \"CI\"",
};

static const char *expected_form(const struct linter *linter, const struct lint_item *item)
{
    if (!kind_is_path(item->entry.kind))
        return forms[item->entry.kind];
    if (item->list == VERDICT_DENY)
        return "give one whole path, or a pattern such as \"**/.env\" or \"**/*.pem\"";
    return linter->host != NULL
               ? "name one file or directory, which covers all below it"
               : "give an absolute path such as \"/home/${user}/src\", which covers all below it";
}

bool lint_is_policy(const json_t *document)
{
    static const char *const either[] = {"users", "audiences", "max_ttl",  "allow",
                                         "deny",  "approve",   "identity", "examples",
                                         "waive", "pin",       "uses",     NULL};
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)document, key, value) {
        const char *meant = spelling_guess(key, either);
        if (meant != NULL && !string_among(meant, scope_file_fields))
            return true;
    }
    SCOPED(buffer) text = {0};
    document_write(&text, document);
    return string_equal(document_text(document, "allow"), ENTRY_ANY) ||
           strstr(buffer_text(&text), USER_VARIABLE) != NULL;
}

static struct lint_text suggest_key_fix(const char *key, const char *json_path,
                                        const char *const known[])
{
    const char *guess = spelling_guess(key, known);
    if (json_path[0] == '\0' && string_among(key, kinds))
        return lint_text("move it into \"allow\" or \"deny\"");
    if (guess != NULL)
        return lint_text("did you mean \"%s\"?", guess);
    SCOPED(buffer) list = {0};
    for (size_t i = 0; known[i] != NULL; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : ", ", known[i]);
    return lint_text("remove or move it; the keys here are %s", buffer_text(&list));
}

bool lint_keys(struct linter *linter, const json_t *object, const char *json_path,
               const char *const known[])
{
    bool all_known = true;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)object, key, value) {
        if (string_among(key, known))
            continue;
        all_known = false;
        lint_report(linter, LINT_UNKNOWN_KEY,
                    lint_text("%s%s%s", json_path, json_path[0] != '\0' ? "." : "", key).text,
                    suggest_key_fix(key, json_path, known).text, "unknown key \"%.100s\"", key);
    }
    return all_known;
}

/* Reports a failure as malformed, at the JSON path that its message starts with. */
static void report_failure(struct linter *linter, remit_status status, const remit_error *error,
                           const char *fix)
{
    linter->failed |= status == REMIT_NO_MEMORY;
    if (status == REMIT_OK)
        return;
    size_t len = strcspn(error->message, ": ");
    bool has_path = string_starts(error->message + len, ": ");
    lint_report(linter, LINT_MALFORMED,
                lint_text("%.*s", has_path ? (int)len : 0, error->message).text, fix, "%s",
                error->message + (has_path ? len + 2 : 0));
}

static bool check_tool_keys(struct linter *linter, const struct lint_item *item)
{
    const struct lint_text json_path =
        lint_text("%s.tool[%zu]", verdict_name(item->list), item->index);
    bool all_known = lint_keys(linter, item->written, json_path.text, tool_fields);
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(json_object_get(item->written, "args"), argument, constraint)
        all_known &=
            lint_keys(linter, constraint, lint_text("%s.args.%s", json_path.text, argument).text,
                      constraint_fields);
    return all_known;
}

static void read_item(struct linter *linter, struct scope *scope, struct lint_item item)
{
    const enum kind kind = item.entry.kind;
    const enum effect effect = item.list == VERDICT_ALLOW ? EFFECT_ALLOW : EFFECT_DENY;
    if (kind == KIND_TOOL && !check_tool_keys(linter, &item))
        return;
    if (kind_is_path(kind) && item.list == VERDICT_DENY &&
        !lint_keys(linter, item.written,
                   lint_text("deny.%s[%zu]", kind_name(kind), item.index).text, path_fields))
        return;
    remit_error error;
    remit_status status = REMIT_OK;
    if (linter->host != NULL)
        status = linter->host->add_entry(scope, kind, effect, item.written, &error);
    else
        status = policy_add_entry(scope, kind, effect, item.written, linter->user, &error);
    if (status == REMIT_OK && item.list == VERDICT_APPROVE && kind_is_path(kind) &&
        path_is_pattern(scope->entries[scope->count - 1].name))
        status = FAIL_INPUT(&error, "only a deny may be a pattern");
    if (status == REMIT_OK && item.list == VERDICT_APPROVE &&
        scope->entries[scope->count - 1].exceptions != NULL)
        status = FAIL_INPUT(&error, "only a deny may have exceptions");
    linter->failed |= status == REMIT_NO_MEMORY;
    if (status != REMIT_OK) {
        /* An invisible character is the likelier cause. */
        remit_error invisible;
        const bool has_invisible = review_entry(kind, item.written, &invisible) != REMIT_OK;
        lint_report_item(linter, LINT_MALFORMED, &item, expected_form(linter, &item), ": %s",
                         has_invisible ? invisible.message : error.message);
        return;
    }
    item.entry = scope->entries[scope->count - 1];
    lint_add_item(linter, item);
}

static void read_list(struct linter *linter, enum verdict list, struct scope *scope)
{
    const char *name = verdict_name(list);
    const json_t *object = document_field(linter->document, name);
    if (object != NULL && !json_is_object(object))
        lint_report(linter, LINT_MALFORMED, name, "list entries by kind: {\"read\":[\"/path\"]}",
                    "expected an object");
    lint_keys(linter, object, name, kinds);
    for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
        const json_t *values = json_object_get(object, kind_name(kind));
        const struct lint_text json_path = lint_text("%s.%s", name, kind_name(kind));
        if (values != NULL && !json_is_array(values))
            lint_report(linter, LINT_MALFORMED, json_path.text, "put [ and ] around it",
                        "expected an array of entries");
        else if (linter->item_count + json_array_size(values) > ITEMS_MAX)
            lint_report(linter, LINT_MALFORMED, json_path.text, "name trees and domains instead",
                        "the file has more than %d entries", ITEMS_MAX);
        else
            for (size_t i = 0; i < json_array_size(values); i++)
                read_item(linter, scope,
                          (struct lint_item){list, i, json_array_get(values, i), {.kind = kind}});
    }
}

/* A key that is missing because it is misspelt has been reported already. */
static bool is_misspelt(const json_t *document, const char *field)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)document, key, value) {
        const char *guess = spelling_guess(key, policy_fields);
        if (guess != NULL && string_equal(guess, field) && !string_equal(key, field))
            return true;
    }
    return false;
}

static void check_policy_fields(struct linter *linter)
{
    const json_t *document = linter->document;
    const json_t *identity = document_field(document, "identity");
    remit_error error;
    int64_t seconds = 0;
    lint_keys(linter, document, "", policy_fields);
    if (!is_misspelt(document, "users"))
        report_failure(linter, policy_check_users(document, &error), &error,
                       "list whole user names, or write \"users\": [\"*\"]");
    report_failure(linter, policy_check_audiences(document, &error), &error,
                   "list whole audience names, such as [\"local\"]");
    if (duration_parse(document_text(document, "max_ttl"), &seconds, NULL) != REMIT_OK)
        seconds = HOUR;
    const struct lint_text fix =
        lint_text("give seconds as a number, such as %lld", (long long)seconds);
    report_failure(linter, document_count(document, "max_ttl", DURATION_MAX, &seconds, &error),
                   &error, fix.text);
    if (identity != NULL && lint_keys(linter, identity, "identity", identity_fields) &&
        identity_validate(identity, &error) != REMIT_OK)
        lint_report(linter, LINT_MALFORMED, "identity",
                    "describe the OpenID Connect provider, or remove \"identity\"", "%s",
                    error.message);
}

static void check_scope_fields(struct linter *linter)
{
    const json_t *pins = document_field(linter->document, "pin");
    remit_error error;
    int64_t uses = 0;
    lint_keys(linter, linter->document, "", scope_file_fields);
    report_failure(linter, document_count(linter->document, "uses", USES_MAX, &uses, &error),
                   &error, "give the number of uses, or leave it out for no limit");
    if (pins != NULL && !json_is_array(pins))
        lint_report(linter, LINT_MALFORMED, "pin", "put [ and ] around it", "expected an array");
    for (size_t i = 0; i < json_array_size(pins); i++)
        if (review_characters(json_array_get(pins, i), &error) != REMIT_OK ||
            pin_validate(json_array_get(pins, i), &error) != REMIT_OK)
            lint_report(linter, LINT_MALFORMED, lint_text("pin[%zu]", i).text,
                        "copy it from the output of remit scope --pin FILE", "%s", error.message);
}

void lint_syntax(struct linter *linter)
{
    struct policy *policy = &linter->policy;
    const bool is_policy = linter->host == NULL;
    if (!json_is_object(linter->document)) {
        lint_report(linter, LINT_MALFORMED, "", "write {\"allow\":...}", "expected a JSON object");
        return;
    }
    if (is_policy)
        check_policy_fields(linter);
    else
        check_scope_fields(linter);
    policy->unrestricted =
        is_policy && string_equal(document_text(linter->document, "allow"), ENTRY_ANY);
    if (!policy->unrestricted)
        read_list(linter, VERDICT_ALLOW, &policy->allow);
    if (is_policy)
        read_list(linter, VERDICT_APPROVE, &policy->approve);
    read_list(linter, VERDICT_DENY, &policy->deny);

    SCOPED(buffer) text = {0};
    document_write(&text, linter->document);
    linter->failed |= text.failed;
    if (secret_appears_in(buffer_text(&text)))
        lint_report(linter, LINT_MALFORMED, "", "remove it, and revoke it",
                    "it holds a token or an API key");
    /* Run the real parser too, so that a policy that lints clean always loads. */
    remit_error error;
    if (is_policy && !linter->is_malformed)
        report_failure(linter, policy_validate(linter->document, &error), &error,
                       "say what a harness may mint: \"allow\": {\"read\":[\"/path\"]}");
}

void lint_examples(struct linter *linter)
{
    const json_t *examples = json_object_get(linter->document, "examples");
    lint_keys(linter, examples, "examples", examples_fields);
    for (const char *const *name = examples_fields; *name != NULL; name++)
        for (size_t i = 0; i < json_array_size(json_object_get(examples, *name)); i++)
            lint_keys(linter, json_array_get(json_object_get(examples, *name), i),
                      lint_text("examples.%s[%zu]", *name, i).text, example_fields);

    json_auto_t *results = json_array();
    remit_error error;
    if (!linter->is_malformed)
        report_failure(linter, examples_run(linter->document, results, &error), &error,
                       "write examples as {\"allow\":[{\"read\":\"/path\"}],\"deny\":[...]}");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (!json_is_true(json_object_get(result, "passed")))
            lint_report(linter, LINT_FAILED_EXAMPLE, document_text(result, "place"),
                        "change the policy, or the example if it no longer holds",
                        "the example expects %s, but %s", document_text(result, "expected"),
                        document_text(result, "reason"));
    }
}
