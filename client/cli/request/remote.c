#include "cli/request/remote.h"

#include "base/clock.h"
#include "cli/common/output.h"

remit_status remote_open(const struct options *options, const char *home_key, struct remote *out,
                         remit_error *err)
{
    return service_connect(options_value(options, "home"), NULL, NULL, home_key, &out->service,
                           err);
}

void remote_clear(struct remote *remote)
{
    remit_service_free(remote->service);
    remote->service = NULL;
}

remit_status remote_get_grant(remit_service *service, const char *id, json_t **out,
                              remit_error *err)
{
    SCOPED(buffer) target = {0};
    buffer_add_string(&target, "/v1/grants/");
    service_escape(&target, id);
    TRY(buffer_check(&target, err));
    return service_call(service, "GET", target.data, NULL, out, err);
}

remit_status remote_read_list(remit_service *service, const char *path, const char *list,
                              json_t *filter, archive_visitor *on_archived, item_visitor *visit,
                              void *context, remit_error *err)
{
    for (bool more = true, is_first = true; more; is_first = false) {
        json_auto_t *page = NULL;
        TRY(service_get(service, path, filter, &page, err));
        if (is_first && document_field(page, "archived") != NULL)
            TRY(on_archived(document_field(page, "archived"), context, err));
        remote_warn(page);
        TRY(service_visit(page, list, filter, visit, context, &more, err));
    }
    return REMIT_OK;
}

remit_status remote_read_log(remit_service *service, json_t *filter, archive_visitor *on_archived,
                             item_visitor *visit, void *context, remit_error *err)
{
    TRY(document_set_text(filter, "limit", "1000", err));
    return remote_read_list(service, "/v1/audit", "records", filter, on_archived, visit, context,
                            err);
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

remit_status remote_set_period(json_t *filter, const struct options *options, remit_error *err)
{
    TRY(set_time(filter, options, "since", err));
    return set_time(filter, options, "until", err);
}

void remote_warn_about_wildcards(const json_t *filter)
{
    static const char *const names[] = {"user", "task", "agent", "host"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (strpbrk(document_text(filter, names[i]), "*?") != NULL)
            output_warning("--%s: names are matched whole, so * and ? are not wildcards; leave the "
                           "flag out to match every name",
                           names[i]);
}

const char *remote_text_at(const json_t *array, size_t index)
{
    const char *text = json_string_value(json_array_get(array, index));
    return text != NULL ? text : "";
}

void remote_warn(const json_t *answer)
{
    const json_t *warnings = json_object_get(answer, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        output_warning("%s", remote_text_at(warnings, i));
}

remit_status remote_print_revoked(const json_t *answer, remit_error *err)
{
    const json_t *revoked = json_object_get(answer, "revoked");
    SCOPED(table) lines = {.columns = 1};
    for (size_t i = 0; i < json_array_size(revoked); i++) {
        const json_t *item = json_array_get(revoked, i);
        const char *hop = document_text(item, "hop");
        table_add(&lines, "revoked %s%s%sgrant %s", hop[0] != '\0' ? "hop " : "", hop,
                  hop[0] != '\0' ? " of " : "", document_text(item, "grant"));
    }
    const json_t *cancelled = json_object_get(answer, "cancelled");
    for (size_t i = 0; i < json_array_size(cancelled); i++)
        table_add(&lines, "cancelled request %s", remote_text_at(cancelled, i));
    if (json_array_size(revoked) + json_array_size(cancelled) == 0)
        table_add(&lines, "no live grant matched");
    const json_int_t closed = json_integer_value(json_object_get(answer, "closed"));
    if (closed > 0)
        output_note("%" JSON_INTEGER_FORMAT " expired line%s can no longer be renewed", closed,
                    closed == 1 ? "" : "s");
    return table_print(&lines, err);
}

remit_status remote_print_hosts(const json_t *hosts, bool is_footer, remit_error *err)
{
    SCOPED(table) table = {.columns = 1};
    if (is_footer)
        table_add(&table, "%s", "");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        const char *note =
            document_field(host, "removed_at") != NULL ? "; its key was removed" : "";
        if (json_is_true(json_object_get(host, "is_stale")))
            note = "; it is silent past its staleness limit";
        int64_t until = 0;
        if (time_parse(document_text(host, "complete_until"), &until, NULL) == REMIT_OK)
            table_add(&table, "Receipts from %s are complete until %s (%s)%s.",
                      document_text(host, "name"), time_format(until).text,
                      time_relative(until, clock_now()).text, note);
        else
            table_add(&table, "Receipts from %s may be missing: it has never reported%s.",
                      document_text(host, "name"), note);
    }
    return table_print(&table, err);
}

static void warn_about_archives(const json_t *start)
{
    const json_t *last = json_object_get(start, "seq");
    if (last != NULL)
        output_warning("records 1 to %" JSON_INTEGER_FORMAT
                       " and their grants are in archives, and were not searched",
                       json_integer_value(last));
}

remit_status remote_on_archived(json_t *start, void *context, remit_error *err)
{
    (void)context;
    (void)err;
    warn_about_archives(start);
    return REMIT_OK;
}

void remote_check_for_archives(remit_service *service)
{
    json_auto_t *log = NULL;
    if (service_call(service, "GET", "/v1/audit?limit=1", NULL, &log, NULL) == REMIT_OK)
        warn_about_archives(document_field(log, "archived"));
}
