#include "domain/silent_hosts.h"

#include "base/clock.h"
#include "domain/staleness.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "store/host_table.h"

enum {
    SILENT_SECONDS = 30 /* several of the periods in which a host reports */
};

/* Times in the one form compare as text. */
static bool is_silent(const struct host_status *host, const struct log_filter *filter)
{
    const char *only = field_text(filter->equal, "host");
    if ((only != NULL && !string_equal(only, host->name)) ||
        host->complete_until > clock_now() - SILENT_SECONDS ||
        (filter->until != NULL && host->complete_until != 0 &&
         strcmp(time_format(host->complete_until).text, filter->until) > 0))
        return false;
    if (host->removed_at == 0)
        return true;
    return host->seen_at != 0 && (filter->since == NULL ||
                                  strcmp(time_format(host->removed_at).text, filter->since) >= 0);
}

/* The log takes a grant's receipts only from the hosts of its audience. */
static bool could_hold(const struct service *service, const struct host_status *host,
                       const struct audience_span_list *spans, const struct log_filter *filter)
{
    /* A host goes on for this long after its removal, and so may a command after its token. */
    const int64_t margin = staleness_limit(service, host->audience);
    /* A token that has ended is still denied, at any time. */
    const bool reaches_past_end =
        filter->since != NULL || string_equal(document_text(filter->equal, "verdict"), "denied");
    for (size_t i = 0; i < spans->count; i++) {
        const struct audience_span *span = &spans->items[i];
        if (string_equal(span->audience, host->audience))
            return (host->removed_at == 0 || host->removed_at + margin >= span->created_at) &&
                   (reaches_past_end || host->complete_until <= span->expires_at + margin);
    }
    return false;
}

static json_t *make_warning(const struct host_status *host)
{
    if (host->complete_until == 0)
        return json_sprintf("receipts from %s may be missing", host->name);
    return json_sprintf("receipts from %s may be missing since %s", host->name,
                        time_format(host->complete_until).text);
}

remit_status silent_hosts_warn(struct sql *sql, const struct service *service,
                               const struct log_filter *filter, json_t *warnings, remit_error *err)
{
    static const char *const types_from_hosts[] = {"", "receipt", "hop", NULL};
    if (field_text(filter->equal, "cursor") != NULL ||
        !string_among(document_text(filter->equal, "type"), types_from_hosts))
        return REMIT_OK;
    /* The service gives a receipt the user and the task of its grant. */
    const struct grant_filter grants = {.id = field_text(filter->equal, "grant"),
                                        .user = field_text(filter->equal, "user"),
                                        .task = field_text(filter->equal, "task"),
                                        .line = filter->line};
    const bool names_grants =
        grants.id != NULL || grants.user != NULL || grants.task != NULL || grants.line != NULL;
    SCOPED(host_status_list) hosts = {0};
    SCOPED(audience_span_list) spans = {0};
    TRY(host_rows(sql, NULL, &hosts, err));
    for (size_t i = 0; i < hosts.count; i++) {
        const struct host_status *host = &hosts.items[i];
        if (!is_silent(host, filter))
            continue;
        if (names_grants && spans.rows == NULL)
            TRY(grant_spans(sql, &grants, &spans, err));
        if (!names_grants || could_hold(service, host, &spans, filter))
            TRY(document_append(warnings, make_warning(host), err));
    }
    return REMIT_OK;
}
