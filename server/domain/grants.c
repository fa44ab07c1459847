#include "domain/grants.h"

#include "domain/log.h"
#include "domain/renewal.h"
#include "issue/key_cache.h"
#include "issue/token.h"
#include "store/fields.h"
#include "store/key_table.h"
#include "token/claims.h"

#include <stdio.h>

remit_status grant_seal_request(const struct service *service, const struct grant *grant,
                                const struct request *request, char **token, remit_error *err)
{
    SCOPED(mint_keys) keys = {0};
    key_cache_get(service->key_cache, request->audience, grant->audience_generation,
                  grant->seal_generation, &keys);
    string_clear(token);
    return issue_grant(request, grant->id, grant->created_at, &keys, token, err);
}

remit_status grant_seal(const struct service *service, const struct grant *grant, char **token,
                        remit_error *err)
{
    json_auto_t *document = NULL;
    SCOPED(request) request = {0};
    TRY(column_parse(grant->request, "request", &document, err));
    TRY(error_recast(request_parse_stored(document, &request, err), REMIT_SYSTEM, err));
    /* Another spelling of a number would make a second token, with uses of its own. */
    TRY(document_flags_of(document, grant->request, &request.write_flags, err));
    return grant_seal_request(service, grant, &request, token, err);
}

/* A key may have been replaced since the token was sealed, and could retire before this commit. */
remit_status grant_issue(struct sql *sql, const struct service *service, struct grant *grant,
                         char **token, remit_error *err)
{
    struct generations current;
    TRY(error_recast(ring_generations(sql, grant->audience, &current, err), REMIT_UNAVAILABLE,
                     err));
    const bool is_outdated = current.audience_generation != grant->audience_generation ||
                             current.seal_generation != grant->seal_generation;
    grant->audience_generation = current.audience_generation;
    grant->seal_generation = current.seal_generation;
    if (is_outdated && token != NULL)
        TRY(grant_seal(service, grant, token, err));
    TRY(key_rows_extend(sql, grant, err));
    TRY(grant_row_insert(sql, grant, err));
    if (grant->renews != NULL)
        TRY(renewal_extend_revocations(sql, grant, err));
    return log_append(sql, service, grant_make_record(grant), err);
}

void grant_hash_user_key(const char *user, const char *key_hash, char out[HASH_HEX_SIZE])
{
    char text[HASH_HEX_SIZE + LABEL_MAX + 1];
    (void)snprintf(text, sizeof text, "%s\n%s", key_hash, user);
    hash_hex(span_of(text), out);
}

/* The policy version, reason, proof, approver and line behind a grant. */
static json_t *make_origin(const struct grant *grant)
{
    json_t *version =
        grant->policy_version != 0 ? json_integer(grant->policy_version) : json_null();
    const char *line =
        grant->refusal == NULL && secret_is_id(grant->id) ? grant_line(grant->id) : NULL;
    return json_pack("{s:o,s:s?,s:o,s:s?,s:s?,s:s?}", "policy_version", version, "request_reason",
                     grant->request_reason, "proof", column_object(grant->proof), "approved_by",
                     grant->approved_by, "renews", grant->renews, "line", line);
}

json_t *grant_make_record(const struct grant *grant)
{
    json_auto_t *request = NULL;
    if (column_parse(grant->request, "request", &request, NULL) != REMIT_OK)
        return NULL;
    json_auto_t *record = json_pack(
        "{s:s,s:o,s:s,s:s?,s:s?,s:s?,s:s?,s:s?,s:O,s:s?,s:o,s:[I,I]}", "type",
        grant->refusal != NULL ? "refusal" : "grant", "time", time_or_null(grant->created_at),
        "grant", grant->id, "client", grant->client, "user", grant->user_name, "task", grant->task,
        "agent", field_text(request, "agent"), "audience", grant->audience, "request", request,
        "reason", grant->refusal, "expires_at", time_or_null(grant->expires_at), "generations",
        (json_int_t)grant->audience_generation, (json_int_t)grant->seal_generation);
    return json_object_update_new(record, make_origin(grant)) == 0 ? json_incref(record) : NULL;
}

const char *grant_status_at(const struct grant *grant, int64_t now)
{
    if (grant->refusal != NULL)
        return "refused";
    if (grant->revoked_at != 0)
        return "revoked";
    return now < grant->expires_at ? "active" : "expired";
}

remit_status grant_describe(const struct grant *grant, int64_t now, json_t **out, remit_error *err)
{
    json_auto_t *request = NULL;
    TRY(column_parse(grant->request, "request", &request, err));
    json_object_del(request, REQUEST_IMPOSED);
    json_auto_t *fields =
        json_pack("{s:s,s:s,s:s,s:o,s:o,s:s*,s:n,s:n,s:n,s:n}", "id", grant->id, "status",
                  grant_status_at(grant, now), "client", grant->client, "created_at",
                  time_or_null(grant->created_at), "expires_at", time_or_null(grant->expires_at),
                  "reason", grant->refusal, "user", "task", "agent", "audience");
    if (json_object_update(fields, request) != 0 ||
        json_object_update_new(fields, make_origin(grant)) != 0)
        return FAIL_MEMORY(err);
    if (grant->revoked_at != 0)
        TRY(document_set(fields, "revoked_at", time_or_null(grant->revoked_at), err));
    *out = json_incref(fields);
    return REMIT_OK;
}
