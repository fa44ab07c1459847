#include "grants.h"

#include "base/clock.h"
#include "base/secret.h"
#include "log.h"
#include "scope/policy.h"
#include "state/api_key.h"
#include "store/tables.h"
#include "token/issue.h"

struct audience_lookup {
    const char *name;
    json_t **row;
};

static remit_status find_audience(struct sql *sql, void *context, remit_error *err)
{
    const struct audience_lookup *lookup = context;
    TRY(ring_generations(sql, lookup->name, lookup->row, err));
    if (*lookup->row == NULL)
        return FAIL(err, REMIT_DENIED, "there is no audience \"%s\"; adding a verifier creates one",
                    lookup->name);
    return REMIT_OK;
}

/* Everything that goes into the token is in its row, so the row can give the same token again. */
static remit_status seal(struct mint *mint, const struct request *request, remit_error *err)
{
    SCOPED(mint_keys) keys = {0};
    service_derive_keys(mint->service, request->audience, mint->row, &keys);
    string_clear(&mint->token);
    return issue_grant(request, row_text(mint->row, "id"), row_number(mint->row, "created_at"),
                       &keys, &mint->token, err);
}

static remit_status judge(struct mint *mint, const json_t *harness, struct request *request,
                          remit_error *err)
{
    json_auto_t *policy = NULL;
    TRY(row_document(harness, "policy", &policy, err));
    TRY(policy_apply(policy, request, NULL, err));

    json_auto_t *generations = NULL;
    struct audience_lookup lookup = {request->audience, &generations};
    TRY(store_read(mint->service->store, find_audience, &lookup, err));
    if (json_object_update(mint->row, generations) != 0)
        return FAIL_MEMORY(err);
    TRY(seal(mint, request, err));
    TRY(document_set(mint->row, "audience", json_string(request->audience), err));
    return document_set(mint->row, "expires_at",
                        json_integer(row_number(mint->row, "created_at") + request->ttl), err);
}

static const char *fit_to_record(const char *label)
{
    return label == NULL || strlen(label) > LABEL_MAX || secret_appears_in(label) ? NULL : label;
}

/* Of a request that is malformed, or larger than any token, only the labels are kept. */
static remit_status keep_request(json_t *row, const struct request *request, bool is_whole,
                                 remit_error *err)
{
    const struct request labels = {.user = fit_to_record(request->user),
                                   .task = fit_to_record(request->task)};
    json_auto_t *whole = is_whole ? request_encode(request) : NULL;
    json_auto_t *brief = request_encode(&labels);
    SCOPED_STRING text = NULL;
    if (is_whole)
        TRY(document_to_string(whole, &text, err));
    if (text == NULL || strlen(text) > TOKEN_TEXT_MAX) {
        string_clear(&text);
        TRY(document_to_string(brief, &text, err));
    }
    json_t *columns = json_pack("{s:s,s:s*,s:s*}", "request", text, "user_name", labels.user,
                                "task", labels.task);
    return json_object_update_new(row, columns) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status keep_hash(json_t *row, const char *column, const char *text, remit_error *err)
{
    if (text == NULL)
        return FAIL_MEMORY(err);
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(text), hash);
    return document_set(row, column, json_string(hash), err);
}

remit_status mint_prepare(const struct service *service, const json_t *harness, struct span body,
                          const char *idempotency_key, struct mint *out, remit_error *err)
{
    char id[ID_SIZE];
    secret_random_id(id);
    out->service = service;
    out->row =
        json_pack("{s:s,s:s,s:s,s:I}", "id", id, "client_id", row_text(harness, "id"), "client",
                  row_text(harness, "name"), "created_at", (json_int_t)clock_now());
    if (out->row == NULL)
        return FAIL_MEMORY(err);

    json_auto_t *document = NULL;
    SCOPED(request) request = {0};
    out->verdict = document_parse_object(body, &document, &out->refusal);
    if (out->verdict == REMIT_OK)
        out->verdict = request_parse_grant(document, &request, &out->refusal);
    bool is_whole = out->verdict == REMIT_OK;
    if (is_whole)
        out->verdict = judge(out, harness, &request, &out->refusal);
    if (out->verdict != REMIT_OK && out->verdict != REMIT_DENIED &&
        out->verdict != REMIT_INVALID_INPUT)
        return FAIL(err, out->verdict, "%s", out->refusal.message);

    if (is_whole && idempotency_key != NULL) {
        SCOPED_STRING canonical = json_dumps(document, JSON_COMPACT | JSON_SORT_KEYS);
        TRY(keep_hash(out->row, "idempotency_hash", idempotency_key, err));
        TRY(keep_hash(out->row, "body_hash", canonical, err));
    }
    return keep_request(out->row, &request, is_whole, err);
}

static remit_status seal_again(struct mint *mint, remit_error *err)
{
    json_auto_t *document = NULL;
    SCOPED(request) request = {0};
    TRY(row_document(mint->row, "request", &document, err));
    TRY(error_recast(request_parse_grant(document, &request, err), REMIT_SYSTEM, err));
    return seal(mint, &request, err);
}

static remit_status repeat(struct mint *mint, json_t *first, remit_error *err)
{
    if (!string_equal(document_text(first, "body_hash"), document_text(mint->row, "body_hash")))
        return FAIL(err, REMIT_CONFLICT,
                    "this Idempotency-Key was first used with another request");
    json_decref(mint->row);
    mint->row = json_incref(first);
    mint->verdict = REMIT_OK;
    return seal_again(mint, err);
}

/* A key may have been replaced since the token was sealed, and could retire before this commit. */
static remit_status hold_keys(struct sql *sql, struct mint *mint, remit_error *err)
{
    json_auto_t *current = NULL;
    TRY(ring_generations(sql, row_text(mint->row, "audience"), &current, err));
    const int64_t audience = row_number(current, "audience_generation");
    const int64_t seal = row_number(current, "seal_generation");
    if (audience != row_number(mint->row, "audience_generation") ||
        seal != row_number(mint->row, "seal_generation"))
        TRY(json_object_update(mint->row, current) == 0 ? seal_again(mint, err) : FAIL_MEMORY(err));
    TRY(key_row_need(sql, row_text(mint->row, "audience"), audience,
                     row_number(mint->row, "expires_at"), err));
    return key_row_need(sql, SEAL_RING, seal, row_number(mint->row, "expires_at"), err);
}

json_t *grant_make_record(const json_t *row)
{
    json_auto_t *request = NULL;
    if (row_document(row, "request", &request, NULL) != REMIT_OK)
        return NULL;
    return json_pack("{s:s,s:o,s:s,s:s?,s:s?,s:s?,s:s?,s:s?,s:O,s:s?,s:o,s:[I,I]}", "type",
                     row_text(row, "refusal") != NULL ? "refusal" : "grant", "time",
                     row_time(row, "created_at"), "grant", row_text(row, "id"), "client",
                     row_text(row, "client"), "user", row_text(row, "user_name"), "task",
                     row_text(row, "task"), "agent", row_text(request, "agent"), "audience",
                     row_text(row, "audience"), "request", request, "reason",
                     row_text(row, "refusal"), "expires_at", row_time(row, "expires_at"),
                     "generations", (json_int_t)row_number(row, "audience_generation"),
                     (json_int_t)row_number(row, "seal_generation"));
}

remit_status mint_record(struct sql *sql, struct mint *mint, remit_error *err)
{
    const char *idempotency = row_text(mint->row, "idempotency_hash");
    json_auto_t *first = NULL;
    if (idempotency != NULL)
        TRY(grant_row_by_idempotency(sql, row_text(mint->row, "client_id"), idempotency, &first,
                                     err));
    if (first != NULL)
        return repeat(mint, first, err);
    if (mint->verdict == REMIT_OK) {
        TRY(hold_keys(sql, mint, err));
    } else {
        /* A refusal does not use up the key: the same request may succeed under a new policy. */
        json_object_del(mint->row, "idempotency_hash");
        TRY(document_set(mint->row, "refusal", json_string(mint->refusal.message), err));
    }
    TRY(grant_row_insert(sql, mint->row, err));
    return log_append(sql, mint->service, grant_make_record(mint->row), err);
}

void mint_clear(struct mint *mint)
{
    json_decref(mint->row);
    string_clear(&mint->token);
}

remit_status grant_describe(const json_t *row, int64_t now, json_t **out, remit_error *err)
{
    const char *refusal = row_text(row, "refusal");
    const int64_t expiry = row_number(row, "expires_at");
    const struct time_text expires_at = time_format(expiry);
    json_auto_t *request = NULL;
    TRY(row_document(row, "request", &request, err));
    json_auto_t *grant = json_pack("{s:s,s:s,s:s,s:s,s:s?,s:s*,s:n,s:n,s:n,s:n}", "id",
                                   row_text(row, "id"), "status",
                                   refusal != NULL ? "refused"
                                                   : (row_number(row, "revoked_at") != 0
                                                          ? "revoked"
                                                          : (now < expiry ? "active" : "expired")),
                                   "client", row_text(row, "client"), "created_at",
                                   time_format(row_number(row, "created_at")).text, "expires_at",
                                   refusal != NULL ? NULL : expires_at.text, "reason", refusal,
                                   "user", "task", "agent", "audience");
    if (json_object_update(grant, request) != 0)
        return FAIL_MEMORY(err);
    if (row_number(row, "revoked_at") != 0)
        TRY(document_set(grant, "revoked_at", row_time(row, "revoked_at"), err));
    *out = json_incref(grant);
    return REMIT_OK;
}
