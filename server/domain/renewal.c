#include "domain/renewal.h"

#include "base/text.h"
#include "policy/policy.h"
#include "store/feed_table.h"
#include "token/claims.h"

static remit_status find_grant(struct sql *sql, void *context, remit_error *err)
{
    struct grant *grant = context;
    return grant_row_by_id(sql, grant->id, grant, err);
}

static remit_status check_renewable(const struct grant *grant, const struct request *request,
                                    remit_error *err)
{
    if (request->uses > 0)
        return FAIL(err, REMIT_DENIED, "grant %s has a limit on its uses, so it is not renewable",
                    grant->id);
    if (grant->approved_by != NULL)
        return FAIL(err, REMIT_DENIED, "grant %s needed approval, so it is not renewable",
                    grant->id);
    if (grant->expires_at + RENEWAL_GRACE <= clock_now())
        return FAIL(err, REMIT_DENIED,
                    "grant %s expired at %s, and could be renewed only for %d days after that",
                    grant->id, time_format(grant->expires_at).text, RENEWAL_GRACE / DAY);
    return REMIT_OK;
}

static remit_status inherit(json_t *body, const json_t *earlier, const char *key, remit_error *err)
{
    if (document_field(body, key) != NULL || document_field(earlier, key) == NULL)
        return REMIT_OK;
    return document_set(body, key, json_incref(document_field(earlier, key)), err);
}

static remit_status inherit_labels(json_t *body, const json_t *earlier, remit_error *err)
{
    static const char *const fixed[] = {"user", "task", "audience"};
    for (size_t i = 0; i < COUNT(fixed); i++) {
        const char *given = document_text(earlier, fixed[i]);
        TRY(document_string(body, fixed[i], &given, err));
        if (!string_equal(given, document_text(earlier, fixed[i])))
            return FAIL(err, REMIT_DENIED, "a renewal keeps its grant's %s, \"%.256s\"", fixed[i],
                        document_text(earlier, fixed[i]));
        TRY(inherit(body, earlier, fixed[i], err));
    }
    return inherit(body, earlier, "agent", err);
}

/* A lifetime that the body does not ask for is shortened, not refused. */
static remit_status inherit_ttl(json_t *body, int64_t ttl, const json_t *policy, remit_error *err)
{
    const int64_t longest = policy_max_ttl(policy);
    if (document_field(body, "ttl") != NULL)
        return REMIT_OK;
    return document_set(body, "ttl", json_integer(ttl < longest ? ttl : longest), err);
}

/* The body's own denies and pins are added, so that leaving out `allow` can only narrow. */
static remit_status inherit_scope(json_t *body, const json_t *earlier, remit_error *err)
{
    SCOPED(scope) denies = {0};
    TRY(inherit(body, earlier, "allow", err));
    TRY(request_parse_asked_denies(earlier, &denies, err));
    if (document_field(body, "deny") != NULL)
        TRY(scope_parse(document_field(body, "deny"), EFFECT_DENY, &denies, err));
    TRY(document_set(body, "deny", scope_encode(&denies), err));

    json_t *given = document_field(body, "pin");
    if (!json_is_array(given) || document_field(earlier, "pin") == NULL)
        return inherit(body, earlier, "pin", err);
    json_auto_t *pins = json_copy(document_field(earlier, "pin"));
    if (json_array_extend(pins, given) != 0)
        return FAIL_MEMORY(err);
    return document_set(body, "pin", json_incref(pins), err);
}

remit_status renewal_complete(const struct service *service, const struct grant *renewal,
                              const char *owner, const json_t *policy, json_t *body, json_t **out,
                              remit_error *err)
{
    SCOPED(grant) earlier = {.id = renewal->renews};
    TRY(store_read(service->store, find_grant, &earlier, err));
    /* Another client's grant gets the same answer as none, and so does another person's. */
    if (!ROW_FOUND(&earlier) || earlier.refusal != NULL ||
        (owner != NULL && !string_equal(text_or_empty(earlier.user_name), owner)) ||
        !string_equal(earlier.client_id, renewal->client_id))
        return FAIL(err, REMIT_DENIED, "this harness has no grant %s to renew", renewal->renews);

    json_auto_t *stored = NULL;
    SCOPED(request) request = {0};
    TRY(column_parse(earlier.request, "request", &stored, err));
    TRY(error_recast(request_parse_stored(stored, &request, err), REMIT_SYSTEM, err));
    TRY(check_renewable(&earlier, &request, err));

    *out = json_copy(body);
    if (*out == NULL)
        return FAIL_MEMORY(err);
    json_object_del(*out, "renews");
    TRY(inherit_labels(*out, stored, err));
    TRY(inherit_ttl(*out, request.ttl, policy, err));
    return document_field(body, "allow") != NULL ? REMIT_OK : inherit_scope(*out, stored, err);
}

remit_status renewal_check_line(struct sql *sql, const char *id, remit_error *err)
{
    struct line_state line;
    TRY(line_read_state(sql, grant_line(id), &line, err));
    if (line.revocations > 0) {
        error_set(err, REMIT_DENIED, 0, "the line of grant %s was revoked, so it cannot be renewed",
                  id);
        return error_set_cause(REMIT_DENIED, CAUSE_REVOKED, err);
    }
    /* Revocations may have left with the oldest records. */
    if (line.has_first == 0)
        return FAIL(err, REMIT_DENIED, "the line of grant %s was archived, so it cannot be renewed",
                    id);
    return REMIT_OK;
}

remit_status renewal_extend_revocations(struct sql *sql, const struct grant *renewal,
                                        remit_error *err)
{
    SCOPED(feed_entry_list) hops = {0};
    TRY(feed_hops_of_line(sql, grant_line(renewal->id), &hops, err));
    for (size_t i = 0; i < hops.count; i++)
        TRY(feed_row_extend(sql, hops.items[i].seq, renewal->expires_at, err));
    return REMIT_OK;
}

remit_status renewal_has_revoked_hops(struct sql *sql, const struct grant *renewal, bool *out,
                                      remit_error *err)
{
    SCOPED(feed_entry_list) hops = {0};
    TRY(feed_hops_of_line(sql, grant_line(renewal->id), &hops, err));
    *out = hops.count > 0;
    return REMIT_OK;
}

remit_status line_parse(const char *text, const char **out, remit_error *err)
{
    *out = text != NULL && secret_is_id(text) ? grant_line(text) : text;
    if (*out != NULL && (strlen(*out) != LINE_DIGITS || !text_is_made_of(*out, TEXT_HEX)))
        return FAIL_INPUT(err, "line: expected a grant's id, or its last %d hex digits",
                          LINE_DIGITS);
    return REMIT_OK;
}
