#include "cli/admin/policy_lint.h"

#include "cli/admin/json_position.h"
#include "cli/common/output.h"
#include "policy/lint/lint.h"
#include "verify/state/home.h"
#include "verify/typed.h"

static json_int_t number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    long number = found != NULL ? strtol(found + strlen(label), NULL, 10) : 1;
    return number > 0 ? number : 1;
}

static remit_status add_syntax_error(const remit_error *error, json_t *findings, remit_error *err)
{
    const char *fix = strstr(error->message, "duplicate") != NULL
                          ? "merge the two into one"
                          : "save it as JSON in UTF-8, with no comments and no trailing commas";
    return document_append(findings,
                           json_pack("{s:s,s:s,s:s,s:s,s:s,s:I,s:I}", "rule", "malformed",
                                     "severity", "error", "place", "", "message", error->message,
                                     "fix", fix, "line", number_after(error->message, "at line "),
                                     "column", number_after(error->message, ", column ")),
                           err);
}

/* `*kind` is "policy", "scope", or NULL to tell from the text. */
static remit_status lint_source(struct span text, const char **kind, json_t *findings,
                                remit_error *err)
{
    json_auto_t *document = NULL;
    remit_status status = document_parse_object(text, &document, err);
    if (status != REMIT_OK)
        return status == REMIT_INVALID_INPUT ? add_syntax_error(err, findings, err) : status;
    if (*kind == NULL)
        *kind = lint_is_policy(document) ? "policy" : "scope";

    SCOPED_STRING home = NULL;
    const struct lint_host host = {
        typed_add,
        typed_resolve_path("~", &home, NULL) == REMIT_OK && !string_equal(home, "/") ? home : NULL};
    TRY(lint_document(document, string_equal(*kind, "scope") ? &host : NULL, findings, err));
    return json_position_add(text, findings, err);
}

static json_int_t number_in(const json_t *finding, const char *key)
{
    return json_integer_value(json_object_get(finding, key));
}

static bool comes_after(const json_t *a, const json_t *b)
{
    if (number_in(a, "line") != number_in(b, "line"))
        return number_in(a, "line") > number_in(b, "line");
    return number_in(a, "column") > number_in(b, "column");
}

static remit_status insert_in_order(json_t *list, json_t *finding, remit_error *err)
{
    size_t at = json_array_size(list);
    while (at > 0 && comes_after(json_array_get(list, at - 1), finding))
        at--;
    return json_array_insert(list, at, finding) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status print_report(const json_t *report, remit_error *err)
{
    const json_t *findings = json_object_get(report, "findings");
    const size_t waived = json_array_size(json_object_get(report, "waived"));
    SCOPED(table) lines = {.columns = 1};
    for (size_t i = 0; i < json_array_size(findings); i++) {
        const json_t *finding = json_array_get(findings, i);
        const char *json_path = document_text(finding, "place");
        table_add(&lines, "%s:%" JSON_INTEGER_FORMAT ":%" JSON_INTEGER_FORMAT ": %s: %s%s%s [%s]",
                  document_text(report, "file"), number_in(finding, "line"),
                  number_in(finding, "column"), document_text(finding, "severity"), json_path,
                  json_path[0] != '\0' ? ": " : "", document_text(finding, "message"),
                  document_text(finding, "rule"));
        table_add(&lines, "  fix: %s", document_text(finding, "fix"));
    }
    SCOPED(buffer) note = {0};
    if (waived > 0)
        buffer_printf(&note, ", %zu waived", waived);
    if (json_array_size(findings) == 0)
        table_add(&lines, "%s: clean as a %s%s", document_text(report, "file"),
                  document_text(report, "kind"), buffer_text(&note));
    return table_print(&lines, err);
}

static remit_status lint_file(const struct options *options, const char *path, size_t *count,
                              remit_error *err)
{
    const char *kind = options_value(options, "as");
    SCOPED(buffer) text = {0};
    json_auto_t *all = json_array();
    TRY(home_read_input(path, DOCUMENT_MAX, &text, err));
    TRY(lint_source(buffer_span(&text), &kind, all, err));

    json_auto_t *report =
        json_pack("{s:o,s:s?,s:[],s:[]}", "file", document_safe_string(path, PATH_MAX), "kind",
                  kind, "findings", "waived");
    if (report == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < json_array_size(all); i++) {
        json_t *finding = json_array_get(all, i);
        const bool is_waived = document_field(finding, "waived") != NULL;
        *count += !is_waived;
        TRY(insert_in_order(json_object_get(report, is_waived ? "waived" : "findings"), finding,
                            err));
    }
    if (options_has(options, "json"))
        return output_json(report, err);
    return print_report(report, err);
}

remit_status policy_lint_files(const struct options *options, remit_error *err)
{
    const char *kind = options_value(options, "as");
    if (kind != NULL && !string_equal(kind, "policy") && !string_equal(kind, "scope"))
        return FAIL_INPUT(err, "--as: expected policy or scope");
    size_t count = 0;
    for (size_t i = 1; i < options->operand_count; i++)
        TRY(lint_file(options, options->operands[i], &count, err));
    if (count == 0)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED,
                "%zu finding%s. A warning can be waived in the file: \"waive\": "
                "[{\"rule\":...,\"reason\":...}]",
                count, count == 1 ? "" : "s");
}
