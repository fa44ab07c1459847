#include "usage.h"

#include "hosts.h"
#include "log.h"
#include "scope/host.h"
#include "scope/path.h"
#include "store/tables.h"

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
    for (size_t i = 0; granted->kind == KIND_NET && i < COUNT(names); i++) {
        const struct action both = {KIND_NET, wanted->port != 0 ? wanted->port : granted->port,
                                    .name = names[i]};
        if (entry_allows(granted, &both, NULL) && (is_same_host || entry_denies(wanted, &both)) &&
            scope_denier(deny, &both) == NULL)
            return true;
    }
    return false;
}

/* Is some of what `granted` allows inside `wanted`, and not denied? */
static bool reaches_into(const struct entry *granted, const struct entry *wanted,
                         const struct scope *deny)
{
    if (wanted->kind == KIND_NET)
        return reaches_host(granted, wanted, deny);
    struct entry part = *granted;
    part.kind = wanted->kind;
    const struct action all_of_part = action_of_entry(&part);
    bool overlaps = kind_is_path(wanted->kind) ? kind_implies(granted->kind, wanted->kind) &&
                                                     path_is_within(granted->name, wanted->name)
                                               : entry_overlaps(wanted, granted);
    return overlaps && scope_denier(deny, &all_of_part) == NULL;
}

remit_status usage_could(const json_t *grant, const struct entry *wanted, const char **how,
                         remit_error *err)
{
    *how = NULL;
    SCOPED(scope) allow = {0};
    SCOPED(scope) deny = {0};
    if (string_equal(document_text(grant, "status"), "refused"))
        return REMIT_OK;
    TRY(error_recast(scope_parse(json_object_get(grant, "allow"), EFFECT_ALLOW, &allow, err),
                     REMIT_SYSTEM, err));
    TRY(error_recast(scope_parse(json_object_get(grant, "deny"), EFFECT_DENY, &deny, err),
                     REMIT_SYSTEM, err));

    const struct action action = action_of_entry(wanted);
    if (scope_denier(&deny, &action) != NULL)
        return REMIT_OK;
    SCOPE_FOREACH(entry, &allow)
        if (reaches_into(entry, wanted, &deny))
            *how = "part";
    if (!scope_allows(&allow, &action, NULL))
        return REMIT_OK;
    *how = "all";
    SCOPE_FOREACH(entry, &deny)
        if (entry_overlaps(entry, wanted))
            *how = "part";
    return REMIT_OK;
}

static remit_status describe_hop(struct sql *sql, const json_t *row, json_t **out, remit_error *err)
{
    json_auto_t *record = log_describe(row);
    json_auto_t *revocation = NULL;
    TRY(feed_row_find(sql, document_text(row, "grant_id"), document_text(row, "target"),
                      &revocation, err));
    /* `remit revoke --token-file` names the whole of a token, which ends with its last hop. */
    if (revocation == NULL)
        TRY(feed_row_find(sql, document_text(row, "grant_id"), document_text(record, "id"),
                          &revocation, err));
    json_auto_t *none = json_array();
    json_t *caveats = document_field(record, "caveats");
    *out =
        json_pack("{s:s,s:s,s:s?,s:s?,s:O,s:s,s:o}", "id", document_text(row, "target"), "prefix",
                  document_text(record, "id"), "parent", row_text(record, "parent"), "agent",
                  row_text(record, "agent"), "caveats", caveats != NULL ? caveats : none, "time",
                  document_text(row, "time"), "revoked_at", row_time(revocation, "revoked_at"));
    return REMIT_OK;
}

remit_status usage_describe(struct sql *sql, json_t *grant, remit_error *err)
{
    const char *id = row_text(grant, "id");
    json_auto_t *wanted = json_pack("{s:s,s:s}", "type", "hop", "grant", id);
    json_auto_t *rows = NULL;
    json_auto_t *hops = json_array();
    json_auto_t *used = NULL;
    json_auto_t *hosts = NULL;
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    TRY(log_rows(sql, &(struct log_filter){wanted, .limit = LISTED_MAX}, &rows, err));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *hop = NULL;
        TRY(describe_hop(sql, json_array_get(rows, i), &hop, err));
        TRY(document_append(hops, hop, err));
    }
    TRY(log_usage(sql, id, LISTED_MAX, &used, err));
    TRY(hosts_describe(sql, document_text(grant, "audience"), &hosts, err));
    bool is_complete = json_array_size(used) < LISTED_MAX && json_array_size(hops) < LISTED_MAX;
    json_t *usage = json_pack("{s:O,s:O,s:b,s:O}", "hops", hops, "used", used, "used_is_complete",
                              is_complete, "hosts", hosts);
    return json_object_update_new(grant, usage) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}
