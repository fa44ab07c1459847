/* GET /v1/grants */
#include "api/handlers.h"

#include "api/paging.h"
#include "base/clock.h"
#include "base/text.h"
#include "domain/clients.h"
#include "domain/grants.h"
#include "domain/log.h"
#include "domain/reach.h"
#include "domain/renewal.h"
#include "domain/usage.h"
#include "store/fields.h"
#include "token/claims.h"

static remit_status read_status(const char *text, enum grant_status *out, remit_error *err)
{
    static const char *const names[] = {
        [GRANTS_ISSUED] = "",         [GRANTS_ACTIVE] = "active",   [GRANTS_EXPIRED] = "expired",
        [GRANTS_REVOKED] = "revoked", [GRANTS_REFUSED] = "refused", [GRANTS_ALL] = "all"};
    for (*out = 0; *out < COUNT(names); ++*out)
        if (string_equal(text, names[*out]))
            return REMIT_OK;
    return FAIL_INPUT(err, "status: expected active, expired, revoked, refused or all");
}

/* A tool's name and a command may be JSON, as they may in a scope. */
static remit_status read_wanted(const json_t *query, struct scope *out, remit_error *err)
{
    const char *target = field_text(query, "target");
    enum kind kind = KIND_COUNT;
    if ((field_text(query, "could") == NULL) != (target == NULL))
        return FAIL_INPUT(err, "could and target go together");
    if (target == NULL)
        return REMIT_OK;
    TRY_AT(kind_parse(field_text(query, "could"), &kind, err), err, "could");
    json_auto_t *value = NULL;
    if (kind == KIND_NET || strchr("[{", target[0]) == NULL ||
        document_parse(span_of(target), 0, &value, NULL) != REMIT_OK)
        value = json_string(target);
    TRY_AT(scope_add(out, kind, query_effect(kind, target), value, err), err, "target");
    return REMIT_OK;
}

static remit_status read_line_filter(const json_t *query, struct grant_filter *filter,
                                     remit_error *err)
{
    const char *fold = field_text(query, "fold");
    if (fold != NULL && !string_equal(fold, "true"))
        return FAIL_INPUT(err, "fold: expected true, or leave it out");
    filter->folds_lines = fold != NULL;
    return line_parse(field_text(query, "line"), &filter->line, err);
}

static remit_status add_grant(struct sql *sql, json_t *grants, const struct grant *row,
                              const struct grant_filter *filter, const struct scope *wanted,
                              remit_error *err)
{
    json_auto_t *grant = NULL;
    const char *coverage = NULL;
    TRY(grant_describe(row, filter->now, &grant, err));
    if (filter->folds_lines && row->renews != NULL && row->refusal == NULL) {
        struct line_state line;
        TRY(line_read_state(sql, grant_line(row->id), &line, err));
        TRY(document_set(grant, "renewals", json_integer(line.grants - line.has_first), err));
    }
    if (wanted->count > 0) {
        TRY(usage_coverage(grant, wanted->entries, &coverage, err));
        if (coverage == NULL)
            return REMIT_OK;
        TRY(document_set(grant, "could", json_string(coverage), err));
        TRY(reach_describe_exceptions(grant, wanted->entries, err));
    }
    return document_append(grants, json_incref(grant), err);
}

remit_status list_grants(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct grant_filter filter = {.now = clock_now()};
    struct paging paging;
    SCOPED(scope) wanted = {0};
    TRY(paging_read(exchange->query, &paging, err));
    TRY(read_status(document_text(exchange->query, "status"), &filter.status, err));
    TRY(read_wanted(exchange->query, &wanted, err));
    TRY(read_line_filter(exchange->query, &filter, err));
    filter.user = field_text(exchange->query, "user");
    filter.task = field_text(exchange->query, "task");
    filter.text = field_text(exchange->query, "q");
    /* Who could do a thing in a period includes whoever was given it earlier. */
    if (wanted.count > 0)
        filter.alive_since = paging.since;
    else
        filter.since = paging.since;
    filter.until = paging.until;
    filter.before_seq = paging.cursor;
    filter.limit = paging.limit + 1;

    SCOPED(grant_list) rows = {0};
    json_auto_t *grants = json_array();
    if (client_restrict(&exchange->client, &filter.client_id, &filter.user))
        TRY(grant_rows(sql, &filter, &rows, err));
    for (size_t i = 0; i < (size_t)paging.limit && i < rows.count; i++)
        TRY(add_grant(sql, grants, &rows.items[i], &filter, &wanted, err));
    json_auto_t *page =
        json_pack("{s:O,s:o}", "grants", grants, "next", PAGING_NEXT(&paging, &rows));
    TRY(log_describe_start(sql, exchange->service, page, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(page), err);
}

remit_status show_grant(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct grant_filter filter = {.now = clock_now()};
    filter.id = exchange->subject;
    filter.status = GRANTS_ALL;
    filter.limit = 1;
    SCOPED(grant_list) rows = {0};
    if (text_is_made_of(filter.id, TEXT_HEX) &&
        client_restrict(&exchange->client, &filter.client_id, &filter.user))
        TRY(grant_rows(sql, &filter, &rows, err));
    if (rows.count == 0)
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant %.100s", filter.id);
    json_auto_t *grant = NULL;
    TRY(grant_describe(&rows.items[0], filter.now, &grant, err));
    TRY(usage_describe(sql, exchange->service, grant, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(grant), err);
}
