#include "base/secret.h"
#include "base/text.h"
#include "cli/admin/audit_verify.h"
#include "cli/admin/grant_tree.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "service/pages.h"
#include "verify/state/change_list.h"
#include "verify/typed.h"

enum {
    FOLLOW_MICROSECONDS = 250000,
    DETAIL_MAX = 120,
    TABLE_CELLS_MAX = 80000
};

static const struct flag search_flags[] = {
    {"user", "NAME", .help = "only this user's records"},
    {"task", "ID", .help = "only this task's"},
    {"agent", "NAME", .help = "only this agent's, as sealed or as claimed"},
    {"grant", "ID", .help = "only this grant's"},
    {"line", "ID", .help = "only those of this line, or of this grant's line"},
    {"host", "NAME", .help = "only receipts from this host"},
    {"action", "KIND",
     .help = "a kind of entry, such as read or http; or shell, verify, exit or close"},
    {"path", "PATH", .help = "at or below this path, and commands that ran with access to it"},
    {"verdict", "WORD", .help = "allowed or denied"},
    {"type", "TYPE",
     .help = "a kind of record, such as grant, refusal, revocation, hop or receipt"},
    {"since", "TIME", .help = "at or after a time: 2h (ago), 2026-01-31 (UTC), or RFC 3339"},
    {"until", "TIME", .help = "at or before a time"},
    {"after", "SEQ", .help = "resume after the record with this seq; 0 is the start"},
    {"follow", .help = "go on printing new records", .letter = 'f'},
    {"csv", .help = "print CSV that is safe in a spreadsheet"},
    {0},
};

static const struct flag verify_flags[] = {
    {"checkpoint", "FILE", .help = "verify: the log must still hold this checkpoint"},
    {"file", "FILE", .help = "verify: check this export, offline"},
    {"public-key", "KEY", .help = "verify: the key that remit audit key printed"},
    {0},
};

static const char *const csv_fields[] = {
    "seq",    "time",   "type",       "user",    "task",     "agent",    "grant",  "hop",
    "host",   "action", "target",     "verdict", "use",      "reason",   "status", "by",
    "hop_id", "hash",   "credential", "sent",    "received", "arguments"};

struct record_printer {
    const struct options *options;
    struct table table;
    json_int_t last_seq;
    json_int_t last_index; /* in that record's list of changes, or -1 */
};

static void record_printer_clear(struct record_printer *printer)
{
    table_clear(&printer->table);
}

/* A spreadsheet runs a cell that starts like a formula, so such a cell gets a leading quote. */
static void add_csv_cell(struct buffer *line, const char *text)
{
    SCOPED(buffer) cell = {0};
    text_escape(&cell, text);
    line->failed |= cell.failed;
    const char *start = buffer_text(&cell) + strspn(buffer_text(&cell), " ");
    buffer_printf(line, "\"%s", start[0] != '\0' && strchr("=+-@", start[0]) != NULL ? "'" : "");
    for (const char *at = buffer_text(&cell); *at != '\0'; at++)
        buffer_add(line, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    buffer_add_byte(line, '"');
}

/* A NULL record gives the headings. */
static remit_status print_csv(const json_t *record, remit_error *err)
{
    SCOPED(buffer) line = {0};
    for (size_t i = 0; i < COUNT(csv_fields); i++) {
        const json_t *value = json_object_get(record, csv_fields[i]);
        buffer_add_string(&line, i > 0 ? "," : "");
        if (json_is_integer(value))
            document_write(&line, value);
        else
            add_csv_cell(&line,
                         record != NULL ? document_text(record, csv_fields[i]) : csv_fields[i]);
    }
    buffer_add_string(&line, "\r\n");
    return output_text(&line, err);
}

static void describe_event(const json_t *record, struct buffer *out)
{
    const char *type = document_text(record, "type");
    const char *target = document_text(record, "target");
    if (string_equal(type, "receipt"))
        buffer_printf(out, "%s %s", document_text(record, "action"), target);
    else if (string_equal(type, "revocation"))
        buffer_printf(out, "revocation of %s",
                      document_field(record, "hop_id") != NULL ? document_text(record, "hop_id")
                                                               : "the grant");
    else if (string_equal(type, "freeze"))
        buffer_printf(out, "%s of %s", document_text(record, "action"),
                      string_equal(target, "all") ? "everyone" : "the user");
    else if (string_equal(type, "closure"))
        buffer_printf(out, "expired lines closed to renewal: %" JSON_INTEGER_FORMAT,
                      json_integer_value(json_object_get(record, "lines")));
    else if (string_equal(type, "grant") && document_field(record, "renews") != NULL)
        buffer_printf(out, "grant that renews %s", document_text(record, "renews"));
    else if (string_equal(type, "approval"))
        buffer_printf(out, "approval %s%s%s", document_text(record, "action"),
                      document_field(record, "reason") != NULL ? ": " : "",
                      document_text(record, "reason"));
    else if (string_equal(type, "client") &&
             string_equal(document_text(record, "action"), "policy"))
        buffer_printf(out, "policy of %s, version %" JSON_INTEGER_FORMAT, target,
                      json_integer_value(
                          json_object_get(json_object_get(record, "client"), "policy_version")));
    else if (document_field(record, "action") != NULL)
        buffer_printf(out, "%s %s %s", type, document_text(record, "action"), target);
    else
        buffer_printf(out, "%s %s", type,
                      string_equal(type, "refusal") ? document_text(record, "reason") : target);
    /* The end of a changed path is what tells it from the others. */
    if (document_field(record, "index") == NULL)
        text_clip(out, 0, DETAIL_MAX);
}

static void describe_details(const json_t *record, struct buffer *out)
{
    static const char *const counts[] = {"sent", "received"};
    if (document_field(record, "arguments") != NULL) {
        const size_t start = out->len;
        buffer_printf(out, " %s", document_text(record, "arguments"));
        text_clip(out, start, DETAIL_MAX);
    }
    if (json_is_true(json_object_get(record, "inspected")))
        buffer_add_string(out, ", each request checked");
    if (document_field(record, "credential") != NULL)
        buffer_printf(out, ", with credential %.64s", document_text(record, "credential"));
    for (size_t i = 0; i < COUNT(counts); i++)
        if (json_is_integer(json_object_get(record, counts[i])))
            buffer_printf(out, ", %" JSON_INTEGER_FORMAT " bytes %s",
                          json_integer_value(json_object_get(record, counts[i])), counts[i]);
}

static void add_row(struct table *table, const json_t *record)
{
    static const char *const fields[] = {"time", "grant", "user", "task", "agent", "host"};
    SCOPED(buffer) event = {0};
    describe_event(record, &event);
    describe_details(record, &event);
    const bool is_claimed = document_field(record, "agent") != NULL &&
                            (json_is_true(json_object_get(record, "agent_is_claimed")) ||
                             string_equal(document_text(record, "type"), "hop"));
    for (size_t i = 0; i < COUNT(fields); i++)
        table_add(table, "%s%s", field_or_dash(record, fields[i]),
                  is_claimed && string_equal(fields[i], "agent") ? " (claimed)" : "");
    const bool is_refused_request = string_equal(document_text(record, "action"), "http") &&
                                    string_equal(document_text(record, "verdict"), "denied");
    if (json_is_integer(json_object_get(record, "status")) && !is_refused_request)
        table_add(table, "status %" JSON_INTEGER_FORMAT,
                  json_integer_value(json_object_get(record, "status")));
    else if (string_equal(document_text(record, "type"), "receipt"))
        table_add(table, "%s", receipt_outcome(record));
    else
        table_add(table, "%s%s", document_field(record, "by") != NULL ? "by " : "",
                  field_or_dash(record, "by"));
    table_add(table, "%s", buffer_text(&event));
}

static remit_status flush(struct table *table, remit_error *err)
{
    TRY(table_print(table, err));
    json_array_clear(table->cells);
    return REMIT_OK;
}

static remit_status print_record(json_t *record, void *context, bool *stop, remit_error *err)
{
    struct record_printer *printer = context;
    *stop = false;
    printer->last_seq = json_integer_value(json_object_get(record, "seq"));
    const json_t *index = json_object_get(record, "index");
    printer->last_index = index != NULL ? json_integer_value(index) : -1;
    if (options_has(printer->options, "json"))
        return output_json(record, err);
    if (options_has(printer->options, "csv"))
        return print_csv(record, err);
    /* To one who asks about reading, a tree is unobserved whatever is known of its changes. */
    if (options_has(printer->options, "action") &&
        string_equal(options_value(printer->options, "action"), "read"))
        json_object_del(record, "observed");
    add_row(&printer->table, record);
    return json_array_size(printer->table.cells) < TABLE_CELLS_MAX ? REMIT_OK
                                                                   : flush(&printer->table, err);
}

static remit_status set_path(json_t *filter, const char *typed, remit_error *err)
{
    SCOPED(buffer) escaped = {0};
    SCOPED_STRING path = NULL;
    change_path_escape(&escaped, typed);
    TRY(buffer_check(&escaped, err));
    TRY(typed_resolve_path(buffer_text(&escaped), &path, err));
    return document_set_text(filter, "path", path, err);
}

static remit_status make_filter(const struct options *options, json_t *filter, remit_error *err)
{
    static const char *const passed[] = {"user",   "task",    "agent", "grant", "host",
                                         "action", "verdict", "type",  "line",  "after"};
    for (size_t i = 0; i < COUNT(passed); i++)
        TRY(request_set_text(filter, passed[i], options_value(options, passed[i]), err));
    if (options_has(options, "path"))
        TRY_AT(set_path(filter, options_value(options, "path"), err), err, "--path");
    /* That makes it a search even with no filter, so that each change is a row. */
    TRY(document_set_text(filter, "order", "asc", err));
    TRY(document_set_text(filter, "limit", "1000", err));
    return remote_set_period(filter, options, err);
}

static json_t *make_cursor(const struct record_printer *printer)
{
    if (printer->last_index < 0)
        return json_sprintf("%" JSON_INTEGER_FORMAT, printer->last_seq);
    return json_sprintf("%" JSON_INTEGER_FORMAT ".%" JSON_INTEGER_FORMAT, printer->last_seq,
                        printer->last_index);
}

/* With `after`, the service says where to go on, which is past the records that did not match. */
static remit_status print_new_records(remit_service *service, json_t *filter,
                                      struct record_printer *printer, remit_error *err)
{
    if (printer->last_seq > 0 && !options_has(printer->options, "after"))
        TRY(document_set(filter, "cursor", make_cursor(printer), err));
    for (bool more = true; more;) {
        json_auto_t *page = NULL;
        TRY(service_get(service, "/v1/audit", filter, &page, err));
        if (options_has(printer->options, "after"))
            remote_warn(page);
        TRY(service_visit(page, "records", filter, print_record, printer, &more, err));
        TRY(document_set_text(filter, "cursor", json_string_value(json_object_get(page, "resume")),
                              err));
    }
    return REMIT_OK;
}

static remit_status follow(remit_service *service, json_t *filter, struct record_printer *printer,
                           remit_error *err)
{
    for (bool was_unavailable = false;; usleep(FOLLOW_MICROSECONDS)) {
        remit_status status = print_new_records(service, filter, printer, err);
        if (status == REMIT_UNAVAILABLE && !was_unavailable)
            output_warning("%s; still following", err->message);
        was_unavailable = status == REMIT_UNAVAILABLE;
        if (!was_unavailable)
            TRY(status);
        TRY(flush(&printer->table, err));
    }
}

static remit_status audit_hosts(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *answer = NULL;
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(service_get(remote.service, "/v1/hosts", NULL, &answer, err));
    const json_t *hosts = json_object_get(answer, "hosts");
    if (options_has(options, "json"))
        return output_list(hosts, NULL, true, err);
    return remote_print_hosts(hosts, false, err);
}

/* A hop's id looks like a grant's, and would silently match nothing. */
static void warn_unless_grant(remit_service *service, const char *id)
{
    json_auto_t *grant = NULL;
    if (secret_is_id(id) && remote_get_grant(service, id, &grant, NULL) == REMIT_NOT_FOUND)
        output_warning("--grant: no grant has that id; a hop's records are under its grant's");
}

static remit_status audit_search(const struct options *options, remit_error *err)
{
    static const char *const headings[] = {"TIME",  "GRANT", "USER",    "TASK",
                                           "AGENT", "HOST",  "OUTCOME", "WHAT"};
    const bool as_table = !options_has(options, "json") && !options_has(options, "csv");
    if (options_has(options, "json") && options_has(options, "csv"))
        return FAIL_INPUT(err, "give either --json or --csv");
    json_auto_t *filter = json_object();
    SCOPED(remote) remote = {0};
    SCOPED(record_printer) printer = {options, {COUNT(headings)}};
    TRY(make_filter(options, filter, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    for (size_t i = 0; as_table && i < COUNT(headings); i++)
        table_add(&printer.table, "%s", headings[i]);
    if (options_has(options, "csv"))
        TRY(print_csv(NULL, err));

    /* Fetched first, so that the records that follow cover the times that it reports. */
    json_auto_t *hosts = NULL;
    if (as_table)
        TRY(service_get(remote.service, "/v1/hosts", NULL, &hosts, err));
    if (options_has(options, "after"))
        TRY(print_new_records(remote.service, filter, &printer, err));
    else
        TRY(remote_read_log(remote.service, filter, remote_on_archived, print_record, &printer,
                            err));
    TRY(flush(&printer.table, err));
    if (printer.last_seq == 0)
        remote_warn_about_wildcards(filter);
    if (printer.last_seq == 0 && options_has(options, "grant"))
        warn_unless_grant(remote.service, options_value(options, "grant"));
    if (options_has(options, "follow"))
        return follow(remote.service, filter, &printer, err);
    return as_table ? remote_print_hosts(json_object_get(hosts, "hosts"), true, err) : REMIT_OK;
}

static remit_status audit_main(const struct options *options, remit_error *err)
{
    static const struct {
        const char *name;
        const struct flag *flags;
        remit_status (*run)(const struct options *options, remit_error *err);
    } verbs[] = {{"", search_flags, audit_search}, {"verify", verify_flags, audit_verify},
                 {"export", NULL, audit_export},   {"checkpoint", NULL, audit_checkpoint},
                 {"key", NULL, audit_public_key},  {"hosts", NULL, audit_hosts}};
    static const struct flag *const tables[] = {search_flags, verify_flags};
    const char *verb = options->operand_count > 0 ? options->operands[0] : "";
    for (size_t i = 0; i < COUNT(verbs); i++) {
        if (!string_equal(verb, verbs[i].name))
            continue;
        for (size_t table = 0; table < COUNT(tables); table++)
            for (const struct flag *flag = tables[table];
                 tables[table] != verbs[i].flags && flag->name != NULL; flag++)
                if (options_has(options, flag->name))
                    return FAIL_INPUT(err, "remit audit %s takes no --%s", verb, flag->name);
        return verbs[i].run(options, err);
    }
    return FAIL_INPUT(err, "unknown verb \"%.100s\"; see remit audit --help", verb);
}

const struct command audit_command = {
    .name = "audit",
    .usage = "[FILTERS] | verify | checkpoint | export | key | hosts",
    .about =
        "Searches the log of grants, approvals, receipts, revocations and changes, oldest first.\n"
        "  verify      find edited, removed or reordered records; exit status 1 if there are any\n"
        "  checkpoint  print a signed checkpoint, to keep somewhere else\n"
        "  export      print the whole log and a checkpoint, to verify offline\n"
        "  key         print the public key that signs checkpoints\n"
        "  hosts       show until when each host's receipts are complete",
    .example = "remit audit --action write --path /srv/prod --since 2026-01-27 --until 2026-01-27",
    .flags = {search_flags, verify_flags},
    .operands_max = 1,
    .run = audit_main,
};
