#include "base/clock.h"
#include "base/secret.h"
#include "cli/admin/grants.h"
#include "cli/common/command.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "cli/request/subject_token.h"
#include "service/pages.h"

static const struct flag filter_flags[] = {
    {"status", "STATUS", .help = "pending, closed or all (default pending)"},
    {"user", "NAME", .help = "only this user's"},
    {"task", "ID", .help = "only this task's"},
    {0},
};

static const struct flag decision_flags[] = {
    {"reason", "TEXT", .help = "approve, refuse: why, for the requester and the log"},
    {0},
};

static void add_reasons(struct table *table, const json_t *approval)
{
    const json_t *held = json_object_get(approval, "held");
    const json_t *warnings = json_object_get(approval, "warnings");
    table_add(table, "stated reason");
    table_add(table, "%s", field_or_dash(approval, "reason"));
    for (size_t i = 0; i < json_array_size(held); i++) {
        table_add(table, "held because");
        table_add(table, "%s overlaps the policy's %s",
                  document_text(json_array_get(held, i), "asked"),
                  document_text(json_array_get(held, i), "approve"));
    }
    for (size_t i = 0; i < json_array_size(warnings); i++) {
        table_add(table, "warning");
        table_add(table, "%s", remote_text_at(warnings, i));
    }
}

static void add_times(struct table *table, const json_t *approval)
{
    static const char *const times[][2] = {
        {"asked", "created_at"}, {"decided", "decided_at"}, {"collected", "collected_at"}};
    for (size_t i = 0; i < COUNT(times); i++) {
        if (document_field(approval, times[i][1]) == NULL)
            continue;
        table_add(table, "%s", times[i][0]);
        table_add_time(table, document_text(approval, times[i][1]), true);
    }
    if (document_field(approval, "decided_at") == NULL) {
        table_add(table, "answer by");
        table_add_time(table, document_text(approval, "deadline"), true);
    }
}

/* Nothing is truncated here, since this is what a person approves. */
static remit_status print_approval(const json_t *approval, bool follows_another, remit_error *err)
{
    static const char *const fields[] = {"id", "status", "decided_by", "decision_reason", NULL};
    SCOPED(table) table = {.columns = 2};
    for (size_t i = 0; follows_another && i < table.columns; i++)
        table_add(&table, "%s", "");
    grant_add_fields(&table, approval, fields);
    grant_add_identity(&table, approval);
    add_times(&table, approval);
    grant_add_scope(&table, approval);
    const json_int_t ttl = json_integer_value(json_object_get(approval, "ttl"));
    table_add(&table, "lasts");
    table_add(&table, "%s (%" JSON_INTEGER_FORMAT " seconds) from approval",
              duration_format(ttl).text, ttl);
    add_reasons(&table, approval);
    return table_print(&table, err);
}

struct approval_printer {
    bool as_json;
    size_t count;
};

static remit_status visit_approval(json_t *approval, void *context, bool *stop, remit_error *err)
{
    struct approval_printer *printer = context;
    *stop = false;
    printer->count++;
    if (printer->as_json)
        return output_json(approval, err);
    return print_approval(approval, printer->count > 1, err);
}

static remit_status list_approvals(const struct options *options, remit_error *err)
{
    json_auto_t *filter = json_object();
    for (const struct flag *flag = filter_flags; flag->name != NULL; flag++)
        TRY(request_set_text(filter, flag->name, options_value(options, flag->name), err));
    struct approval_printer printer = {options_has(options, "json")};
    SCOPED(remote) remote = {0};
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(subject_token_use(options, remote.service, NULL, err));
    if (options_has(options, "status") &&
        !string_equal(options_value(options, "status"), "pending"))
        remote_check_for_archives(remote.service);
    TRY(service_each(remote.service, "/v1/approvals", "approvals", filter, visit_approval, &printer,
                     err));
    if (printer.count == 0)
        remote_warn_about_wildcards(filter);
    if (printer.count > 0 || printer.as_json)
        return REMIT_OK;
    return output_line(err, "no request %s", json_object_size(filter) == 0 ? "waits" : "matches");
}

/* A NULL `decision` only shows it. */
static remit_status show_or_decide(const struct options *options, const char *id,
                                   const char *decision, remit_error *err)
{
    for (const struct flag *flag = filter_flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            return FAIL_INPUT(err, "give either a request's id or --%s", flag->name);
    if (!secret_is_id(id))
        return FAIL_INPUT(
            err, "\"%.100s\" is not a request's id, of %d hex digits; see remit approvals --help",
            id, ID_SIZE - 1);

    SCOPED(remote) remote = {0};
    SCOPED(buffer) target = {0};
    json_auto_t *body = json_object();
    json_auto_t *approval = NULL;
    buffer_printf(&target, "/v1/approvals/%s", id);
    TRY(buffer_check(&target, err));
    TRY(request_set_text(body, "decision", decision, err));
    TRY(request_set_text(body, "reason", options_value(options, "reason"), err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(subject_token_use(options, remote.service, NULL, err));
    if (decision != NULL)
        TRY(service_post(remote.service, target.data, json_incref(body), &approval, err));
    else
        TRY(service_get(remote.service, target.data, NULL, &approval, err));
    if (options_has(options, "json"))
        return output_json(approval, err);
    return print_approval(approval, false, err);
}

static remit_status approvals_main(const struct options *options, remit_error *err)
{
    const size_t count = options->operand_count;
    const char *verb = count > 0 ? options->operands[0] : "list";
    const bool decides = string_equal(verb, "approve") || string_equal(verb, "refuse");
    if (decides != (count == 2))
        return FAIL_INPUT(err, "expected ID, approve ID, or refuse ID; see remit approvals --help");
    if (decides)
        return show_or_decide(options, options->operands[1], verb, err);
    if (options_has(options, "reason"))
        return FAIL_INPUT(err, "only approve and refuse take --reason");
    if (string_equal(verb, "list"))
        return list_approvals(options, err);
    return show_or_decide(options, verb, NULL, err);
}

const struct command approvals_command = {
    .name = "approvals",
    .usage = "[FILTERS] | ID | approve ID | refuse ID [--reason TEXT]",
    .about =
        "Shows the requests that wait for a person, newest first and in full, and answers them.\n"
        "An approved token's time starts at once. With --json it prints one object a line.",
    .example = "remit approvals refuse 5f0c1d2e3a4b5c6d7e8f901a2b3c4d5e --reason 'not on a Friday'",
    .flags = {filter_flags, decision_flags, subject_token_flags},
    .operands_max = 2,
    .run = approvals_main,
};
