#include "policy/suggest/suggest.h"

#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "service/pages.h"

#include <stdio.h>

static const struct flag flags[] = {
    {"task", "ID", .help = "the task whose receipts are read (required)"},
    {"user", "NAME", .help = "only this user's grants for it"},
    {"since", "TIME", .help = "only grants made since: 2h (ago), 2026-01-31 (UTC), or RFC 3339"},
    {0},
};

struct usage_query {
    remit_service *service;
    struct task_usage usage;
    json_t *hosts; /* as they stood before any receipt was read */
};

static void usage_query_clear(struct usage_query *query)
{
    task_usage_clear(&query->usage);
    json_decref(query->hosts);
}

static remit_status visit_receipt(json_t *receipt, void *usage, bool *stop, remit_error *err)
{
    *stop = false;
    return task_usage_add_receipt(usage, receipt, err);
}

static remit_status visit_grant(json_t *grant, void *context, bool *stop, remit_error *err)
{
    static const char *const sealed[] = {"active", "expired", "revoked", NULL};
    struct usage_query *query = context;
    *stop = false;
    if (!string_among(document_text(grant, "status"), sealed))
        return REMIT_OK;
    json_auto_t *filter = json_pack("{s:s,s:s,s:s}", "grant", document_text(grant, "id"), "type",
                                    "receipt", "limit", "1000");
    if (filter == NULL)
        return FAIL_MEMORY(err);
    TRY(task_usage_add_grant(&query->usage, grant, err));
    return service_each(query->service, "/v1/audit", "records", filter, visit_receipt,
                        &query->usage, err);
}

static bool any_grant_has(const struct task_usage *usage, const char *key, const char *value,
                          bool is)
{
    for (size_t i = 0; i < usage->grant_count; i++)
        if (string_equal(document_text(usage->grants[i].record, key), value) == is)
            return true;
    return false;
}

/* Silence must not pass for proof that something was not needed. */
static remit_status add_notes(const struct usage_query *query, json_t *notes, remit_error *err)
{
    const struct task_usage *usage = &query->usage;
    const json_t *hosts = json_object_get(query->hosts, "hosts");
    if (any_grant_has(usage, "user", document_text(usage->grants[0].record, "user"), false))
        TRY(document_append(notes, json_string("several users' work is merged; --user picks one"),
                            err));
    if (any_grant_has(usage, "status", "active", true))
        TRY(document_append(notes, json_string("a grant is still active, so more work may follow"),
                            err));
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        const char *until = document_text(host, "complete_until");
        if (any_grant_has(usage, "audience", document_text(host, "audience"), true))
            TRY(document_append(notes,
                                json_sprintf("receipts from %s %s%s", document_text(host, "name"),
                                             until[0] != '\0' ? "are complete until "
                                                              : "may be missing: it never reported",
                                             until),
                                err));
    }
    return REMIT_OK;
}

/* Indented, because people go on to edit it. */
static void write_scope(struct buffer *out, const json_t *scope)
{
    SCOPED(buffer) text = {0};
    document_write_as(&text, scope, JSON_INDENT(2));
    out->failed |= text.failed;
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) != NULL;) {
        text_escape(out, line);
        buffer_add_byte(out, '\n');
    }
}

static remit_status print_report(const json_t *result, remit_error *err)
{
    static const char *const sections[][2] = {
        {"unused", "Granted and never used:"},
        {"not_narrowed", "Not narrowed, because receipts cannot see further:"},
        {"denied", "Tried and denied, so left out:"},
        {"notes", "Notes:"}};
    SCOPED(buffer) scope = {0};
    SCOPED(buffer) report = {0};
    write_scope(&scope, json_object_get(result, "scope"));
    for (size_t i = 0; i < COUNT(sections); i++) {
        const json_t *list = json_object_get(result, sections[i][0]);
        if (json_array_size(list) > 0)
            buffer_printf(&report, "%s\n", sections[i][1]);
        for (size_t at = 0; at < json_array_size(list); at++) {
            const json_t *item = json_array_get(list, at);
            buffer_add_string(&report, "  ");
            text_escape(&report, json_is_string(item) ? json_string_value(item)
                                                      : document_text(item, "entry"));
            buffer_printf(&report, "%s%s\n", json_is_string(item) ? "" : ": ",
                          document_text(item, "reason"));
        }
    }
    TRY(buffer_check(&report, err));
    TRY(output_text(&scope, err));
    (void)fputs(buffer_text(&report), stderr);
    return REMIT_OK;
}

static remit_status suggest_main(const struct options *options, remit_error *err)
{
    const char *task = options_value(options, "task");
    if (task == NULL)
        return FAIL_INPUT(err, "--task is required; see remit suggest --help");
    json_auto_t *filter = json_pack("{s:s}", "status", "all");
    json_auto_t *result = NULL;
    SCOPED(remote) remote = {0};
    TRY(request_set_text(filter, "task", task, err));
    TRY(request_set_text(filter, "user", options_value(options, "user"), err));
    TRY(remote_set_period(filter, options, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));

    SCOPED(usage_query) query = {remote.service, {.known = json_object(), .denied = json_object()}};
    remote_check_for_archives(remote.service);
    TRY(service_get(remote.service, "/v1/hosts", NULL, &query.hosts, err));
    TRY(service_each(remote.service, "/v1/grants", "grants", filter, visit_grant, &query, err));
    if (query.usage.grant_count == 0)
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant for the task \"%.200s\"", task);
    TRY(task_usage_suggest(&query.usage, &result, err));
    TRY(add_notes(&query, json_object_get(result, "notes"), err));
    if (options_has(options, "json"))
        return output_json(result, err);
    return print_report(result, err);
}

const struct command suggest_command = {
    .name = "suggest",
    .usage = "--task ID [OPTIONS]",
    .about = "Prints the narrowest scope that would have allowed what a task's receipts show, for "
             "--scope.\n"
             "On stderr it lists what was granted and never used, and what receipts cannot see, "
             "such as\n"
             "what a sandboxed command reads, which is left as it was granted.",
    .example =
        "remit suggest --task fix-1234 > fix.json && remit mint --task fix-1235 --scope fix.json",
    .flags = {flags},
    .run = suggest_main,
};
