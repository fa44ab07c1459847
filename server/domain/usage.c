#include "domain/usage.h"

#include "base/clock.h"
#include "domain/change_counts.h"
#include "domain/grants.h"
#include "domain/hosts.h"
#include "domain/local_host.h"
#include "domain/log.h"
#include "domain/log_summary.h"
#include "domain/reach.h"
#include "scope/host.h"
#include "scope/http.h"
#include "scope/path.h"
#include "store/feed_table.h"
#include "store/fields.h"
#include "store/log_table.h"

enum {
    LISTED_MAX = 1000
};

/* Tries the host that is asked about, and then the one that was granted, on the ports of both. */
static bool reaches_host(const struct entry *granted, const struct entry *wanted,
                         const struct scope *deny)
{
    const char *const names[] = {wanted->name, granted->name};
    /* A sandbox's forward for one name of loopback serves the others too. */
    bool is_same_host = host_is_loopback(wanted->name) && host_is_loopback(granted->name);
    const struct entry wanted_host = {KIND_NET, wanted->port, wanted->name};
    for (size_t i = 0; kind_is_network(granted->kind) && i < COUNT(names); i++) {
        const struct action both = {KIND_NET, wanted->port != 0 ? wanted->port : granted->port,
                                    .is_inspected = true, .name = names[i]};
        if (entry_allows(granted, &both, NULL) &&
            (is_same_host || entry_denies(&wanted_host, &both)) &&
            scope_denier(deny, &both) == NULL)
            return true;
    }
    return false;
}

/* Where one side is an `http` entry: is all that the two share denied? */
static bool shares_only_denied(const struct entry *granted, const struct entry *wanted,
                               const struct scope *deny)
{
    SCOPED(entry) shared = {0};
    const struct entry *rule = granted->kind == KIND_HTTP ? granted : wanted;
    if (http_entry_intersect(rule, rule == granted ? wanted : granted, &shared, NULL) == REMIT_OK &&
        shared.name != NULL)
        rule = &shared;
    const struct action all = action_of_entry(rule);
    return scope_denier(deny, &all) != NULL;
}

static bool reaches_network(const struct entry *granted, const struct entry *wanted,
                            const struct scope *deny)
{
    if (!reaches_host(granted, wanted, deny))
        return false;
    return (granted->kind == KIND_NET && wanted->kind == KIND_NET) ||
           (entry_overlaps(wanted, granted) && !shares_only_denied(granted, wanted, deny));
}

/* Is some of what `granted` allows inside `wanted`, and not denied? */
static bool reaches_into(const struct entry *granted, const struct entry *wanted,
                         const struct scope *deny)
{
    if (kind_is_network(wanted->kind))
        return reaches_network(granted, wanted, deny);
    struct entry part = *granted;
    part.kind = wanted->kind;
    const struct action all_of_part = action_of_entry(&part);
    bool overlaps = kind_is_path(wanted->kind) ? kind_implies(granted->kind, wanted->kind) &&
                                                     path_is_within(granted->name, wanted->name)
                                               : entry_overlaps(wanted, granted);
    return overlaps && !reach_is_wholly_denied(deny, &all_of_part);
}

remit_status usage_coverage(const json_t *grant, const struct entry *wanted, const char **coverage,
                            remit_error *err)
{
    *coverage = NULL;
    SCOPED(scope) allow = {0};
    SCOPED(scope) deny = {0};
    if (string_equal(document_text(grant, "status"), "refused"))
        return REMIT_OK;
    TRY(error_recast(scope_parse(json_object_get(grant, "allow"), EFFECT_ALLOW, &allow, err),
                     REMIT_SYSTEM, err));
    TRY(error_recast(scope_parse(json_object_get(grant, "deny"), EFFECT_DENY, &deny, err),
                     REMIT_SYSTEM, err));
    TRY(reach_deny_pinned(json_object_get(grant, "pin"), &deny, err));

    const struct action action = action_of_entry(wanted);
    if (reach_is_wholly_denied(&deny, &action))
        return REMIT_OK;
    SCOPE_FOREACH(entry, &allow)
        if (reaches_into(entry, wanted, &deny))
            *coverage = "part";
    if (!scope_allows(&allow, &action, NULL))
        return REMIT_OK;
    *coverage = "all";
    SCOPE_FOREACH(entry, &deny)
        if (entry_overlaps(entry, wanted) || entry_denies(entry, &action))
            *coverage = "part";
    return REMIT_OK;
}

static remit_status describe_hop(struct sql *sql, const struct log_row *row, json_t **out,
                                 remit_error *err)
{
    json_auto_t *record = log_describe(row);
    SCOPED(feed_entry) revocation = {0};
    TRY(feed_row_find(sql, text_or_empty(row->grant_id), text_or_empty(row->target), &revocation,
                      err));
    /* `remit revoke --token-file` names the whole of a token, which ends with its last hop. */
    if (!ROW_FOUND(&revocation))
        TRY(feed_row_find(sql, text_or_empty(row->grant_id), document_text(record, "id"),
                          &revocation, err));
    json_auto_t *none = json_array();
    json_t *caveats = document_field(record, "caveats");
    *out =
        json_pack("{s:s,s:s,s:s?,s:s?,s:O,s:s,s:o}", "id", text_or_empty(row->target), "prefix",
                  document_text(record, "id"), "parent", field_text(record, "parent"), "agent",
                  field_text(record, "agent"), "caveats", caveats != NULL ? caveats : none, "time",
                  text_or_empty(row->time), "revoked_at", time_or_null(revocation.revoked_at));
    return REMIT_OK;
}

/* Times in the one form compare as text, and an absent one comes before all others. */
static bool is_after(const json_t *host, const char *key, const char *time)
{
    return strcmp(document_text(host, key), time) > 0;
}

/* The names of the hosts that have not reported all of the grant's life. */
static remit_status list_awaited(const struct service *service, const json_t *grant,
                                 const json_t *hosts, json_t *out, remit_error *err)
{
    const char *end = field_text(grant, "revoked_at");
    if (end == NULL)
        end = document_text(grant, "expires_at");
    json_auto_t *own = local_host_name(service);
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        const json_t *host = json_array_get(hosts, i);
        json_t *name = json_object_get(host, "name");
        /* This home was collected for this very request. */
        const bool is_collected = json_equal(name, own) && local_host_is_complete();
        /* A host that never reported was never enrolled, and one that is removed never will be. */
        const bool was_unused =
            document_field(host, "removed_at") != NULL && document_field(host, "seen_at") == NULL;
        /* A host goes on accepting tokens for a while after its removal. */
        int64_t removed = 0;
        const bool was_gone =
            time_parse(document_text(host, "removed_at"), &removed, NULL) == REMIT_OK &&
            is_after(grant, "created_at",
                     time_format(removed + field_number(host, "stale_after")).text);
        if (!is_collected && !was_unused && !was_gone && !is_after(host, "complete_until", end))
            TRY(document_append(out, json_incref(name), err));
    }
    return REMIT_OK;
}

static remit_status list_hops(struct sql *sql, const char *id, json_t *out, remit_error *err)
{
    json_auto_t *wanted = json_pack("{s:s,s:s}", "type", "hop", "grant", id);
    SCOPED(log_row_list) rows = {0};
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    TRY(log_rows(sql, &(struct log_filter){wanted, .limit = LISTED_MAX}, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        json_t *hop = NULL;
        TRY(describe_hop(sql, &rows.items[i], &hop, err));
        TRY(document_append(out, hop, err));
    }
    return REMIT_OK;
}

static remit_status summarize(struct sql *sql, const struct service *service,
                              const struct grant *row, int64_t now, json_t **out, remit_error *err)
{
    json_auto_t *counts = NULL;
    int64_t hops = 0;
    TRY(log_summary_totals(sql, service, row->id, &counts, err));
    TRY(log_count_hops(sql, row->id, &hops, err));
    json_t *facts =
        json_pack("{s:I,s:s,s:s,s:o,s:o}", "hops", (json_int_t)hops, "id", row->id, "status",
                  grant_status_at(row, now), "created_at", time_or_null(row->created_at),
                  "expires_at", time_or_null(row->expires_at));
    if (json_object_update_new(counts, facts) != 0)
        return FAIL_MEMORY(err);
    *out = json_incref(counts);
    return REMIT_OK;
}

/* The newest grants of its line, so that what was done under any of them is found from each. */
static remit_status describe_line(struct sql *sql, const struct service *service, json_t *grant,
                                  remit_error *err)
{
    const struct grant_filter filter = {.line = field_text(grant, "line"), .limit = LISTED_MAX};
    SCOPED(grant_list) rows = {0};
    json_auto_t *summaries = json_array();
    if (filter.line != NULL)
        TRY(grant_rows(sql, &filter, &rows, err));
    if (rows.count <= 1)
        return REMIT_OK;
    for (size_t i = 0; i < rows.count; i++) {
        json_t *summary = NULL;
        TRY(summarize(sql, service, &rows.items[i], clock_now(), &summary, err));
        TRY(document_append(summaries, summary, err));
    }
    return document_set(grant, "line_grants", json_incref(summaries), err);
}

remit_status usage_describe(struct sql *sql, const struct service *service, json_t *grant,
                            remit_error *err)
{
    const char *id = field_text(grant, "id");
    json_auto_t *hosts = NULL;
    json_auto_t *awaited = json_array();
    json_auto_t *used = json_array();
    SCOPED(log_tally) tally = {0};
    json_auto_t *hops = json_array();
    /*
     * Receipts arrive meanwhile, so hosts are read before the uses they cover, and uses before
     * their hops.
     */
    TRY(hosts_describe(sql, service, document_text(grant, "audience"), &hosts, err));
    TRY(list_awaited(service, grant, hosts, awaited, err));
    TRY(log_summary_read(sql, service, id, &tally, err));
    TRY(log_tally_uses(&tally, used, err));
    bool is_complete = json_array_size(used) < TALLY_USES_MAX;
    TRY(change_counts_describe(service->change_counts, sql, grant, used, &is_complete, err));
    TRY(list_hops(sql, id, hops, err));
    TRY(describe_line(sql, service, grant, err));
    is_complete &= json_array_size(hops) < LISTED_MAX;
    json_t *usage = json_pack("{s:O,s:O,s:b,s:{s:I,s:I},s:O,s:O}", "hops", hops, "used", used,
                              "used_is_complete", is_complete, "totals", "allowed", tally.allowed,
                              "denied", tally.denied, "hosts", hosts, "awaited_hosts", awaited);
    return json_object_update_new(grant, usage) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}
