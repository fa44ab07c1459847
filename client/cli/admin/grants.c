#include "cli/admin/grants.h"

#include "base/secret.h"
#include "base/text.h"
#include "cli/admin/grant_tree.h"
#include "cli/common/command.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "cli/request/subject_token.h"
#include "service/pages.h"

enum {
    SUMMARY_MAX = 80
};

static const struct flag flags[] = {
    {"user", "NAME", .help = "only this user's"},
    {"task", "ID", .help = "only this task's"},
    {"search", "WORDS",
     .help = "only those with each word in a name or path, or alive on that day"},
    {"line", "ID", .help = "each grant of this line, or of this grant's line"},
    {"status", "STATUS",
     .help = "active, expired, revoked, refused or all (default all but refused)"},
    {"could", "KIND TARGET",
     .help = "only those that could do this, or part of it, at some time in the period"},
    {"since", "TIME", .help = "made at or after a time: 2h (ago), 2026-01-31 (UTC), or RFC 3339"},
    {"until", "TIME", .help = "made at or before a time"},
    {"limit", "N", .help = "only the newest N"},
    {0},
};

struct grant_printer {
    bool as_json;
    int64_t left;
    struct table table;
    bool has_folded;
};

static void grant_printer_clear(struct grant_printer *printer)
{
    table_clear(&printer->table);
}

static remit_status add_could_filter(const struct options *options, json_t *filter,
                                     remit_error *err)
{
    enum kind kind = KIND_COUNT;
    SCOPED(scope) wanted = {0};
    TRY(kind_parse(options_value(options, "could"), &kind, err));
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "expected a target after the kind");
    TRY(request_flags_add_entry(&wanted, kind, query_effect(kind, options->operands[0]),
                                options->operands[0], err));
    json_auto_t *entry = entry_encode(wanted.entries);
    SCOPED_STRING text = NULL;
    TRY(document_to_string(entry, &text, err));
    TRY(request_set_text(filter, "could", kind_name(kind), err));
    return request_set_text(filter, "target",
                            json_is_string(entry) ? json_string_value(entry) : text, err);
}

/* A question about the past, or a program's, gets every grant. */
static bool shows_each_renewal(const struct options *options)
{
    static const char *const exact[] = {"json", "line", "could", "since", "until", "search"};
    for (size_t i = 0; i < COUNT(exact); i++)
        if (options_has(options, exact[i]))
            return true;
    return options_has(options, "status") &&
           !string_equal(options_value(options, "status"), "active");
}

static remit_status make_filter(const struct options *options, json_t *filter, remit_error *err)
{
    static const char *const passed[] = {"user", "task", "status", "line"};
    for (size_t i = 0; i < COUNT(passed); i++)
        TRY(request_set_text(filter, passed[i], options_value(options, passed[i]), err));
    TRY(request_set_text(filter, "q", options_value(options, "search"), err));
    if (options_has(options, "could"))
        TRY_AT(add_could_filter(options, filter, err), err, "--could");
    TRY(remote_set_period(filter, options, err));
    return shows_each_renewal(options) ? REMIT_OK : request_set_text(filter, "fold", "true", err);
}

static void describe_reach(const json_t *grant, struct buffer *out)
{
    const json_t *except = json_object_get(grant, "except");
    if (!string_equal(document_text(grant, "could"), "part") && except == NULL)
        return;
    buffer_add_string(out, "(in part");
    for (size_t i = 0; i < json_array_size(except); i++)
        buffer_printf(out, "%s%s", i == 0 ? ": all but " : ", ", remote_text_at(except, i));
    buffer_add_string(out, ") ");
}

static void describe_renewal(const json_t *grant, struct buffer *out)
{
    const json_int_t count = json_integer_value(json_object_get(grant, "renewals"));
    if (count > 0)
        buffer_printf(out, "(%" JSON_INTEGER_FORMAT " renewal%s) ", count, count == 1 ? "" : "s");
    else if (document_field(grant, "renews") != NULL)
        buffer_printf(out, "(renews %s) ", document_text(grant, "renews"));
}

static remit_status add_row(struct table *table, const json_t *grant, remit_error *err)
{
    static const char *const fields[] = {"id", "user", "task", "agent", "status"};
    SCOPED(buffer) summary = {0};
    SCOPED(scope) allow = {0};
    buffer_add_string(&summary, document_text(grant, "reason"));
    if (summary.len == 0)
        TRY(scope_parse(json_object_get(grant, "allow"), EFFECT_ALLOW, &allow, err));
    SCOPE_FOREACH(entry, &allow) {
        buffer_printf(&summary, "%s%s ", summary.len > 0 ? ", " : "", kind_name(entry->kind));
        entry_describe(&summary, entry);
    }
    text_clip(&summary, 0, SUMMARY_MAX);
    for (size_t i = 0; i < COUNT(fields); i++)
        table_add(table, "%s", field_or_dash(grant, fields[i]));
    table_add_time(table, document_text(grant, "created_at"), false);
    table_add_time(table, document_text(grant, "expires_at"), false);
    SCOPED(buffer) renewal = {0};
    describe_renewal(grant, &renewal);
    SCOPED(buffer) reach = {0};
    describe_reach(grant, &reach);
    table_add(table, "%s%s%s", buffer_text(&renewal), buffer_text(&reach),
              summary.len > 0 ? summary.data : "nothing");
    return REMIT_OK;
}

static remit_status visit_grant(json_t *grant, void *context, bool *stop, remit_error *err)
{
    struct grant_printer *printer = context;
    *stop = printer->left-- == 0;
    if (*stop)
        return REMIT_OK;
    if (printer->as_json)
        return output_json(grant, err);
    printer->has_folded |= document_field(grant, "renewals") != NULL;
    return add_row(&printer->table, grant, err);
}

static remit_status read_grants(remit_service *service, json_t *filter,
                                struct grant_printer *printer, remit_error *err)
{
    const remit_status status = remote_read_list(service, "/v1/grants", "grants", filter,
                                                 remote_on_archived, visit_grant, printer, err);
    /* An older service does not know of lines. */
    if (status == REMIT_INVALID_INPUT && json_object_del(filter, "fold") == 0)
        return remote_read_list(service, "/v1/grants", "grants", filter, remote_on_archived,
                                visit_grant, printer, err);
    return status;
}

static remit_status list_grants(const struct options *options, remit_error *err)
{
    static const char *const headings[] = {"ID",     "USER",    "TASK",    "AGENT",
                                           "STATUS", "CREATED", "EXPIRES", "SCOPE"};
    SCOPED(grant_printer) printer = {options_has(options, "json"), INT64_MAX, {COUNT(headings)}};
    const char *limit = options_value(options, "limit");
    if (limit != NULL &&
        (!text_to_number(span_of(limit), INT64_MAX, &printer.left) || printer.left == 0))
        return FAIL_INPUT(err, "--limit: expected a whole number from 1");
    for (size_t i = 0; i < COUNT(headings); i++)
        table_add(&printer.table, "%s", headings[i]);

    json_auto_t *filter = json_object();
    SCOPED(remote) remote = {0};
    TRY(make_filter(options, filter, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(subject_token_use(options, remote.service, NULL, err));
    const int64_t wanted = printer.left;
    TRY(read_grants(remote.service, filter, &printer, err));
    if (printer.left == wanted)
        remote_warn_about_wildcards(filter);
    if (printer.as_json)
        return REMIT_OK;
    TRY(table_print(&printer.table, err));
    if (printer.has_folded)
        output_note("renewals are folded; --line ID lists each");
    if (printer.left < 0)
        output_note("older grants match too, beyond --limit");
    return REMIT_OK;
}

void grant_add_fields(struct table *table, const json_t *grant, const char *const fields[])
{
    for (; *fields != NULL; fields++) {
        const json_t *value = document_field(grant, *fields);
        SCOPED(buffer) text = {0};
        if (value == NULL)
            continue;
        if (json_is_string(value))
            buffer_add_string(&text, json_string_value(value));
        else
            document_write(&text, value);
        table->failed |= text.failed;
        char label[32] = {0};
        for (size_t i = 0; (*fields)[i] != '\0' && i + 1 < sizeof label; i++)
            label[i] = (char)((*fields)[i] == '_' ? ' ' : (*fields)[i]);
        table_add(table, "%s", label);
        table_add(table, "%s", buffer_text(&text));
    }
}

void grant_add_scope(struct table *table, const json_t *grant)
{
    table_add_scope(table, grant);
    grant_add_fields(table, grant, (const char *const[]){"pin", "uses", NULL});
}

void grant_add_identity(struct table *table, const json_t *grant)
{
    static const char *const fields[] = {"task",           "agent",  "audience", "client",
                                         "policy_version", "renews", NULL};
    const json_t *proof = document_field(grant, "proof");
    grant_add_fields(table, grant, (const char *const[]){"user", NULL});
    if (proof != NULL) {
        table_add(table, "proven by");
        table_add(table, "%s, as subject %s", document_text(proof, "issuer"),
                  document_text(proof, "subject"));
    }
    grant_add_fields(table, grant, fields);
}

/* The newest grant, this one, and those under which something was done. */
static remit_status print_line(const json_t *grant, remit_error *err)
{
    static const char *const headings[] = {
        "", "", "", "", "", "", "IN THIS LINE", "STATUS", "CREATED", "ALLOWED", "DENIED", "HOPS"};
    static const char *const counts[] = {"allowed", "denied", "hops"};
    const json_t *line = json_object_get(grant, "line_grants");
    if (line == NULL)
        return REMIT_OK;
    SCOPED(table) table = {.columns = COUNT(headings) / 2};
    for (size_t i = 0; i < COUNT(headings); i++)
        table_add(&table, "%s", headings[i]);
    size_t idle = 0;
    for (size_t at = 0; at < json_array_size(line); at++) {
        const json_t *other = json_array_get(line, at);
        const bool is_this = string_equal(document_text(other, "id"), document_text(grant, "id"));
        bool is_shown = at == 0 || is_this;
        for (size_t i = 0; i < COUNT(counts); i++)
            is_shown |= json_integer_value(json_object_get(other, counts[i])) > 0;
        idle += !is_shown;
        if (!is_shown)
            continue;
        table_add(&table, "%s%s", document_text(other, "id"), is_this ? " (this)" : "");
        table_add(&table, "%s", document_text(other, "status"));
        table_add_time(&table, document_text(other, "created_at"), false);
        for (size_t i = 0; i < COUNT(counts); i++)
            table_add(&table, "%" JSON_INTEGER_FORMAT,
                      json_integer_value(json_object_get(other, counts[i])));
    }
    TRY(table_print(&table, err));
    if (idle > 0)
        TRY(output_line(err, "%zu more with no receipts.", idle));
    return output_line(err, "The whole line's records: remit audit --line %s",
                       document_text(grant, "line"));
}

static remit_status print_grant(const json_t *grant, remit_error *err)
{
    SCOPED(table) table = {.columns = 2};
    grant_add_fields(&table, grant, (const char *const[]){"id", "status", "reason", NULL});
    grant_add_identity(&table, grant);
    if (document_field(grant, "line_grants") != NULL)
        grant_add_fields(&table, grant, (const char *const[]){"line", NULL});
    grant_add_fields(&table, grant, (const char *const[]){"request_reason", "approved_by", NULL});
    table_add(&table, "created");
    table_add_time(&table, document_text(grant, "created_at"), true);
    table_add(&table, "expires");
    table_add_time(&table, document_text(grant, "expires_at"), true);
    if (document_field(grant, "revoked_at") != NULL) {
        table_add(&table, "revoked");
        table_add_time(&table, document_text(grant, "revoked_at"), true);
    }
    grant_add_scope(&table, grant);
    TRY(table_print(&table, err));
    if (document_field(grant, "reason") != NULL)
        return REMIT_OK;
    TRY(print_line(grant, err));
    return grant_tree_print(grant, err);
}

static remit_status show_grant(const struct options *options, const char *id, remit_error *err)
{
    for (const struct flag *flag = flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            return FAIL_INPUT(err, "give either a grant's id or --%s", flag->name);
    if (!secret_is_id(id))
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant \"%.100s\": an id is %d hex digits",
                    id, ID_SIZE - 1);

    SCOPED(remote) remote = {0};
    json_auto_t *grant = NULL;
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(subject_token_use(options, remote.service, NULL, err));
    TRY(remote_get_grant(remote.service, id, &grant, err));
    if (options_has(options, "json"))
        return output_json(grant, err);
    return print_grant(grant, err);
}

static remit_status grants_main(const struct options *options, remit_error *err)
{
    if (options->operand_count == 0 || options_has(options, "could"))
        return list_grants(options, err);
    return show_grant(options, options->operands[0], err);
}

const struct command grants_command = {
    .name = "grants",
    .usage = "[OPTIONS] [ID]",
    .about =
        "Lists the grants that the service made, newest first, or shows one with its delegations.\n"
        "With --json it prints one object a line.",
    .example = "remit grants --user alice --since 2h",
    .flags = {flags, subject_token_flags},
    .operands_max = 1,
    .run = grants_main,
};
