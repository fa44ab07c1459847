#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/terms.h"

enum {
    SUMMARY_MAX = 80
};

static const struct flag flags[] = {
    {"user", "NAME", .help = "only this user's"},
    {"task", "ID", .help = "only this task's"},
    {"status", "STATUS", .help = "active, expired, refused or all (default active and expired)"},
    {"could", "KIND TARGET",
     .help = "only those that allow this, such as: --could write src/main.c"},
    {"since", "TIME", .help = "made at or after a time: 2h (ago), 2026-01-31 (UTC), or RFC 3339"},
    {"until", "TIME", .help = "made at or before a time"},
    {"limit", "N", .help = "only the newest N"},
    {0},
};

struct listing {
    bool as_json;
    int64_t left;
    struct scope wanted; /* the entry of --could, if any */
    struct table table;
    remit_status status;
    remit_error *err;
};

static void listing_clear(struct listing *listing)
{
    scope_clear(&listing->wanted);
    table_clear(&listing->table);
}

static remit_status set_time(json_t *filter, const struct options *options, const char *name,
                             remit_error *err)
{
    const char *typed = options_value(options, name);
    if (typed == NULL)
        return REMIT_OK;
    SCOPED(buffer) text = {0};
    int64_t time = 0;
    buffer_add_string(&text, typed);
    if (text.len == strlen("2026-01-31") && typed[4] == '-')
        buffer_add_string(&text, string_equal(name, "until") ? "T23:59:59Z" : "T00:00:00Z");
    if (duration_parse(typed, &time, NULL) == REMIT_OK)
        time = clock_now() - time;
    else if (time_parse(buffer_text(&text), &time, NULL) != REMIT_OK)
        return FAIL_INPUT(err, "--%s %.100s: expected 2h, 2026-01-31 or 2026-01-31T12:00:00Z", name,
                          typed);
    return document_set(filter, name, json_string(time_format(time).text), err);
}

static remit_status make_filter(const struct options *options, char **out, remit_error *err)
{
    static const char *const passed[] = {"user", "task", "status"};
    json_auto_t *filter = json_object();
    for (size_t i = 0; i < COUNT(passed); i++)
        TRY(terms_set_text(filter, passed[i], options_value(options, passed[i]), err));
    TRY(set_time(filter, options, "since", err));
    TRY(set_time(filter, options, "until", err));
    return document_to_string(filter, out, err);
}

/* A tool counts if some arguments would be allowed. */
static bool could(const struct scope *allow, const struct scope *deny, const struct entry *wanted)
{
    struct action action = action_of_entry(wanted);
    bool allowed = scope_allows(allow, &action, NULL);
    SCOPE_FOREACH(entry, allow)
        allowed |= wanted->kind == KIND_TOOL && entry_overlaps(entry, wanted);
    return allowed && scope_denier(deny, &action) == NULL;
}

static void add_row(struct table *table, const json_t *grant, const struct scope *allow)
{
    SCOPED(buffer) summary = {0};
    buffer_add_string(&summary, document_text(grant, "reason"));
    if (summary.len == 0) {
        SCOPE_FOREACH(entry, allow) {
            buffer_printf(&summary, "%s%s ", summary.len > 0 ? ", " : "", kind_name(entry->kind));
            entry_describe(&summary, entry);
        }
    }
    text_clip(&summary, 0, SUMMARY_MAX);
    static const char *const fields[] = {"id", "user", "task", "agent", "status"};
    for (size_t i = 0; i < COUNT(fields); i++)
        table_add(table, "%s", field_or_dash(grant, fields[i]));
    table_add_time(table, document_text(grant, "created_at"), false);
    table_add_time(table, document_text(grant, "expires_at"), false);
    table_add(table, "%s", summary.len > 0 ? summary.data : "nothing");
}

static remit_status take_grant(struct listing *listing, const char *json, remit_error *err)
{
    json_auto_t *grant = NULL;
    SCOPED(scope) allow = {0};
    SCOPED(scope) deny = {0};
    TRY(document_parse_object(span_of(json), &grant, err));
    if (document_field(grant, "allow") != NULL) {
        TRY(scope_parse(document_field(grant, "allow"), EFFECT_ALLOW, &allow, err));
        TRY(scope_parse(document_field(grant, "deny"), EFFECT_DENY, &deny, err));
    }
    bool refused = string_equal(document_text(grant, "status"), "refused");
    if (listing->wanted.count > 0 && (refused || !could(&allow, &deny, listing->wanted.entries)))
        return REMIT_OK;
    listing->left--;
    if (listing->as_json)
        return output_json(grant, err);
    add_row(&listing->table, grant, &allow);
    return REMIT_OK;
}

static int visit(const char *json, void *context)
{
    struct listing *listing = context;
    listing->status = take_grant(listing, json, listing->err);
    return listing->status != REMIT_OK || listing->left == 0;
}

static remit_status read_wanted(const struct options *options, struct scope *out, remit_error *err)
{
    enum kind kind = KIND_COUNT;
    TRY(kind_parse(options_value(options, "could"), &kind, err));
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "expected a target after the kind");
    return terms_add_entry(out, kind, EFFECT_ALLOW, options->operands[0], err);
}

static remit_status list(const struct options *options, remit_error *err)
{
    static const char *const headings[] = {"ID",     "USER",    "TASK",    "AGENT",
                                           "STATUS", "CREATED", "EXPIRES", "SCOPE"};
    SCOPED(listing)
    listing = {options_has(options, "json"), INT64_MAX, .table = {COUNT(headings)}, .err = err};
    const char *limit = options_value(options, "limit");
    if (limit != NULL &&
        (!text_to_number(span_of(limit), INT64_MAX, &listing.left) || listing.left == 0))
        return FAIL_INPUT(err, "--limit: expected a whole number from 1");
    if (options_has(options, "could"))
        TRY_AT(read_wanted(options, &listing.wanted, err), err, "--could");
    for (size_t i = 0; i < COUNT(headings); i++)
        table_add(&listing.table, "%s", headings[i]);

    SCOPED_STRING filter = NULL;
    SCOPED(remote) remote = {0};
    TRY(make_filter(options, &filter, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(remit_service_list(remote.service, filter, visit, &listing, err));
    TRY(listing.status);
    return listing.as_json ? REMIT_OK : table_print(&listing.table, err);
}

static remit_status print_grant(const json_t *grant, remit_error *err)
{
    static const char *const fields[] = {"id",   "status", "reason",   "user",
                                         "task", "agent",  "audience", "client"};
    static const char *const terms[] = {"pin", "uses"};
    SCOPED(table) table = {.columns = 2};
    for (size_t i = 0; i < COUNT(fields); i++) {
        if (document_field(grant, fields[i]) != NULL) {
            table_add(&table, "%s", fields[i]);
            table_add(&table, "%s", document_text(grant, fields[i]));
        }
    }
    table_add(&table, "created");
    table_add_time(&table, document_text(grant, "created_at"), true);
    table_add(&table, "expires");
    table_add_time(&table, document_text(grant, "expires_at"), true);
    table_add_scope(&table, grant);
    for (size_t i = 0; i < COUNT(terms); i++) {
        SCOPED_STRING text = NULL;
        if (document_field(grant, terms[i]) == NULL)
            continue;
        TRY(document_to_string(document_field(grant, terms[i]), &text, err));
        table_add(&table, "%s", terms[i]);
        table_add(&table, "%s", text);
    }
    return table_print(&table, err);
}

static remit_status show(const struct options *options, const char *id, remit_error *err)
{
    for (const struct flag *flag = flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            return FAIL_INPUT(err, "give either a grant's id or --%s", flag->name);
    if (!text_is_made_of(id, TEXT_HEX) || strlen(id) != ID_SIZE - 1)
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant \"%.100s\": an id is %d hex digits",
                    id, ID_SIZE - 1);

    SCOPED(remote) remote = {0};
    SCOPED(buffer) target = {0};
    json_auto_t *grant = NULL;
    buffer_printf(&target, "/v1/grants/%s", id);
    TRY(buffer_check(&target, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(service_call(remote.service, "GET", target.data, NULL, &grant, err));
    return options_has(options, "json") ? output_json(grant, err) : print_grant(grant, err);
}

static remit_status run(const struct options *options, remit_error *err)
{
    if (options->operand_count == 0 || options_has(options, "could"))
        return list(options, err);
    return show(options, options->operands[0], err);
}

const struct command grants_command = {
    .name = "grants",
    .usage = "[OPTIONS] [ID]",
    .about = "Lists the grants that the service made, newest first, or shows one in full.\n"
             "With --json it prints one object a line.",
    .example = "remit grants --user alice --since 2h",
    .flags = {flags},
    .operands_max = 1,
    .run = run,
};
