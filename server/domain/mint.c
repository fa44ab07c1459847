#include "domain/mint.h"

#include "base/clock.h"
#include "base/secret.h"
#include "domain/approvals.h"
#include "domain/freezes.h"
#include "domain/grants.h"
#include "domain/log.h"
#include "domain/renewal.h"
#include "issue/token.h"
#include "policy/policy.h"
#include "store/fields.h"
#include "store/key_table.h"
#include "token/claims.h"

/* The parsed body of a mint request. */
struct body_fields {
    json_t *document;  /* without the reason and the subject token */
    json_t *completed; /* for a renewal: with what it takes from the earlier grant */
    json_t *policy;
    json_t *facts;            /* of the user's proof, or NULL */
    const char *bearer;       /* the JWT that proved the client, or NULL */
    const char *header_token; /* a subject token that came as a header, or NULL */
    struct request request;
    bool is_valid; /* it parsed, and its user is proven if that is required */
};

static void body_fields_clear(struct body_fields *parsed)
{
    request_clear(&parsed->request);
    json_decref(parsed->document);
    json_decref(parsed->completed);
    json_decref(parsed->policy);
    json_decref(parsed->facts);
}

/* `bearer` and `header` are the request's other tokens, or NULL. */
static remit_status extract_subject_token(json_t *document, const char *bearer, const char *header,
                                          char **out, remit_error *err)
{
    const char *token = NULL;
    TRY(document_string(document, "subject_token", &token, err));
    if (token != NULL)
        TRY(string_copy(token, out, err));
    json_object_del(document, "subject_token");
    if (*out == NULL && bearer == NULL && header == NULL)
        return REMIT_OK;

    /* All the rest is recorded, even of a request that is refused. */
    SCOPED_STRING rest = NULL;
    TRY(document_to_string(document, &rest, err));
    const bool holds_subject = proof_appears_in(rest, *out) || proof_appears_in(rest, header);
    if (!holds_subject && !proof_appears_in(rest, bearer))
        return REMIT_OK;
    json_object_clear(document);
    return FAIL_INPUT(err, "%s: another field holds it too",
                      holds_subject ? "subject_token" : "the bearer token");
}

static remit_status extract_reason(json_t *document, struct grant *grant, remit_error *err)
{
    const char *reason = "";
    TRY(document_string(document, "reason", &reason, err));
    if (strlen(reason) > REASON_MAX)
        return FAIL_INPUT(err, "reason: expected at most %d bytes", REASON_MAX);
    if (secret_appears_in(reason))
        return FAIL_INPUT(err, "reason: it holds a token or an API key");
    if (reason[0] != '\0')
        TRY(ROW_SET_TEXT(grant, request_reason, reason, err));
    json_object_del(document, "reason");
    return REMIT_OK;
}

/* Even a refusal is then recorded under this user, whoever the body names. */
static remit_status accept_proof(struct grant *grant, struct body_fields *parsed,
                                 const struct proof *proof, remit_error *err)
{
    parsed->facts = json_copy(proof->facts);
    if (parsed->facts == NULL)
        return FAIL_MEMORY(err);
    return ROW_SET_TEXT(grant, user_name, proof->user, err);
}

static remit_status record_proof(struct mint *mint, json_t *facts, remit_error *err)
{
    SCOPED_STRING text = NULL;
    /* A person's other names serve only to stop them from approving. */
    if (mint->outcome != MINT_PENDING)
        json_object_del(facts, "aliases");
    TRY(document_to_string(facts, &text, err));
    return ROW_SET_TEXT(&mint->grant, proof, text, err);
}

static remit_status check_user(const char *claimed, const char *proven, remit_error *err)
{
    if (!string_equal(claimed, proven))
        return FAIL(err, REMIT_DENIED, "user \"%.256s\" is not the one proven, \"%.256s\"", claimed,
                    proven);
    return REMIT_OK;
}

static remit_status verify_subject(struct mint *mint, struct body_fields *parsed,
                                   const json_t *identity, const char *token, remit_error *err)
{
    SCOPED(proof) proof = {0};
    const remit_status status = caller_prove_user(mint->service, identity, token, &proof, err);
    if (status == REMIT_UNAVAILABLE)
        mint->outcome = proof.is_postponed ? MINT_POSTPONED : MINT_NO_ISSUER;
    TRY(status);
    if (mint->grant.user_name != NULL)
        return check_user(proof.user, mint->grant.user_name, err);
    return accept_proof(&mint->grant, parsed, &proof, err);
}

/* A policy's `identity` binds an identity client too, whose bearer token may meet it. */
static remit_status prove_user(struct mint *mint, struct body_fields *parsed, const char *token,
                               remit_error *err)
{
    const json_t *identity = document_field(parsed->policy, "identity");
    if (identity == NULL && token != NULL)
        return FAIL_INPUT(
            err, "subject_token: the harness's policy has no identity, so nothing could verify it");
    if (token == NULL)
        token = parsed->header_token != NULL ? parsed->header_token : parsed->bearer;
    if (identity != NULL)
        TRY(verify_subject(mint, parsed, identity, token, err));
    const char *proven = mint->grant.user_name;
    const char *claimed = proven;
    if (proven == NULL)
        return REMIT_OK;
    TRY(document_string(parsed->document, "user", &claimed, err));
    TRY(check_user(claimed, proven, err));
    return document_set(parsed->document, "user", json_string(proven), err);
}

static remit_status read_renews(const json_t *document, struct grant *grant, remit_error *err)
{
    const char *id = NULL;
    TRY(document_string(document, "renews", &id, err));
    if (id != NULL && !secret_is_id(id))
        return FAIL_INPUT(err, "renews: expected a grant's id, %d lower-case hex digits",
                          ID_SIZE - 1);
    return ROW_SET_TEXT(grant, renews, id, err);
}

/* Gives the grant a new id, in the line of grant `renewed` unless that is NULL. */
static remit_status assign_id(struct grant *grant, const char *renewed, remit_error *err)
{
    char id[ID_SIZE];
    secret_random_id(id);
    if (renewed != NULL)
        memcpy(id + ID_SIZE - 1 - LINE_DIGITS, grant_line(renewed), LINE_DIGITS);
    return ROW_SET_TEXT(grant, id, id, err);
}

/* The proven user, if they may reach only what is their own. Otherwise NULL. */
static const char *isolated_user(const struct mint *mint, const struct body_fields *parsed)
{
    const json_t *identity = document_field(parsed->policy, "identity");
    const bool is_isolated =
        parsed->bearer != NULL || json_is_true(document_field(identity, "isolate_users"));
    return is_isolated ? mint->grant.user_name : NULL;
}

static remit_status parse_request(struct mint *mint, struct body_fields *parsed, remit_error *err)
{
    if (mint->grant.renews == NULL) {
        json_object_del(parsed->document, "renews");
        return request_parse_grant(parsed->document, &parsed->request, err);
    }
    TRY(renewal_complete(mint->service, &mint->grant, isolated_user(mint, parsed), parsed->policy,
                         parsed->document, &parsed->completed, err));
    TRY(assign_id(&mint->grant, mint->grant.renews, err));
    mint->is_renewal = true;
    return request_parse_grant(parsed->completed, &parsed->request, err);
}

static remit_status read_body(struct mint *mint, struct span body, struct body_fields *parsed,
                              remit_error *err)
{
    SCOPED_STRING token = NULL;
    TRY(document_parse_object(body, &parsed->document, err));
    TRY(extract_subject_token(parsed->document, parsed->bearer, parsed->header_token, &token, err));
    TRY(extract_reason(parsed->document, &mint->grant, err));
    TRY(read_renews(parsed->document, &mint->grant, err));
    TRY(prove_user(mint, parsed, token, err));
    TRY(parse_request(mint, parsed, err));
    parsed->is_valid = true;
    return REMIT_OK;
}

static remit_status find_audience(struct sql *sql, void *context, remit_error *err)
{
    struct grant *grant = context;
    struct generations current;
    const remit_status status = ring_generations(sql, grant->audience, &current, err);
    if (status == REMIT_NOT_FOUND)
        return FAIL(err, REMIT_DENIED, "there is no audience \"%s\"; adding a verifier creates one",
                    grant->audience);
    TRY(status);
    grant->audience_generation = current.audience_generation;
    grant->seal_generation = current.seal_generation;
    return REMIT_OK;
}

/* Seals with dummy keys, so that nobody is asked to approve a token that is too large. */
static remit_status check_token_size(const struct grant *grant, const struct request *request,
                                     remit_error *err)
{
    static const unsigned char no_master[KEY_SIZE];
    SCOPED(mint_keys) keys = {0};
    SCOPED_STRING trial = NULL;
    mint_keys_derive(no_master, request->audience, 1, 1, &keys);
    return issue_grant(request, grant->id, grant->created_at, &keys, &trial, err);
}

static remit_status apply_policy(struct mint *mint, struct body_fields *parsed, remit_error *err)
{
    struct request *request = &parsed->request;
    json_auto_t *needs_approval = json_array();
    if (needs_approval == NULL)
        return FAIL_MEMORY(err);
    TRY(policy_apply(parsed->policy, request, needs_approval, err));
    TRY(ROW_SET_TEXT(&mint->grant, audience, request->audience, err));
    TRY(store_read(mint->service->store, find_audience, &mint->grant, err));
    TRY(policy_warn(parsed->policy, request, mint->warnings, err));
    if (json_array_size(needs_approval) > 0) {
        json_auto_t *grounds =
            json_pack("{s:O,s:O}", "held", needs_approval, "warnings", mint->warnings);
        TRY(check_token_size(&mint->grant, request, err));
        mint->outcome = MINT_PENDING;
        return document_to_string(grounds, &mint->grounds, err);
    }
    TRY(grant_seal_request(mint->service, &mint->grant, request, &mint->token, err));
    mint->outcome = MINT_GRANTED;
    mint->grant.expires_at = mint->grant.created_at + request->ttl;
    return REMIT_OK;
}

static const char *recordable_label(const char *label)
{
    return label == NULL || strlen(label) > LABEL_MAX || secret_appears_in(label) ? NULL : label;
}

/* Of a request that is malformed, unproven, or larger than any token, only the labels are kept. */
static remit_status record_request(struct grant *grant, const struct body_fields *parsed,
                                   bool is_refused, remit_error *err)
{
    const json_t *asked = parsed->completed != NULL ? parsed->completed : parsed->document;
    json_auto_t *user =
        json_string(grant->user_name != NULL ? grant->user_name : field_text(asked, "user"));
    const struct request labels = {.user = recordable_label(json_string_value(user)),
                                   .task = recordable_label(field_text(asked, "task"))};
    json_auto_t *full = parsed->is_valid ? request_encode(&parsed->request) : NULL;
    json_auto_t *labels_only = request_encode(&labels);
    SCOPED_STRING text = NULL;
    if (parsed->is_valid)
        TRY(document_to_string(full, &text, err));
    if (text == NULL || (is_refused && strlen(text) > TOKEN_TEXT_MAX)) {
        string_clear(&text);
        TRY(document_to_string(labels_only, &text, err));
    }
    TRY(ROW_SET_TEXT(grant, user_name, labels.user, err));
    TRY(ROW_SET_TEXT(grant, task, labels.task, err));
    return ROW_SET_TEXT(grant, request, text, err);
}

/* The proven user stands in for the subject token, so a repeat may bring a newer one. */
static remit_status hash_body(const struct grant *grant, const json_t *document, size_t flags,
                              char out[HASH_HEX_SIZE], remit_error *err)
{
    SCOPED(buffer) body = {0};
    document_write_as(&body, document, JSON_SORT_KEYS | flags);
    buffer_add_string(&body, text_or_empty(grant->request_reason));
    hash_hex(buffer_span(&body), out);
    return buffer_check(&body, err);
}

static remit_status record_hashes(struct mint *mint, const struct body_fields *parsed,
                                  const char *key_hash, remit_error *err)
{
    char hash[HASH_HEX_SIZE];
    TRY(hash_body(&mint->grant, parsed->document, 0, hash, err));
    TRY(hash_body(&mint->grant, parsed->document, DOCUMENT_17_DIGITS, mint->old_body_hash, err));
    TRY(ROW_SET_TEXT(&mint->grant, body_hash, hash, err));
    const char *user = isolated_user(mint, parsed);
    if (user != NULL)
        grant_hash_user_key(user, key_hash, hash);
    return ROW_SET_TEXT(&mint->grant, idempotency_hash, user != NULL ? hash : key_hash, err);
}

remit_status mint_prepare(const struct service *service, const struct client *harness,
                          const struct auth *auth, const char *subject_token, struct span body,
                          const char *key_hash, struct mint *out, remit_error *err)
{
    *out = (struct mint){service, MINT_REFUSED, .warnings = json_array()};
    if (out->warnings == NULL)
        return FAIL_MEMORY(err);
    out->grant.created_at = clock_now();
    out->grant.policy_version = harness->policy_version;
    TRY(assign_id(&out->grant, NULL, err));
    TRY(ROW_SET_TEXT(&out->grant, client_id, harness->id, err));
    TRY(ROW_SET_TEXT(&out->grant, client, harness->name, err));

    SCOPED(body_fields) parsed = {.bearer = auth->token.data, .header_token = subject_token};
    if (harness->user != NULL)
        TRY(accept_proof(&out->grant, &parsed, &auth->proof, err));
    TRY(column_parse(harness->policy, "policy", &parsed.policy, err));
    remit_status status = read_body(out, body, &parsed, &out->refusal);
    if (out->outcome != MINT_REFUSED)
        return REMIT_OK;
    if (status == REMIT_OK)
        status = apply_policy(out, &parsed, &out->refusal);
    if (status != REMIT_OK && status != REMIT_DENIED && status != REMIT_INVALID_INPUT) {
        if (err != NULL)
            *err = out->refusal;
        return status;
    }
    if (parsed.facts != NULL)
        TRY(record_proof(out, parsed.facts, err));
    if (parsed.is_valid && key_hash != NULL)
        TRY(record_hashes(out, &parsed, key_hash, err));
    return record_request(&out->grant, &parsed, out->outcome == MINT_REFUSED, err);
}

/* If the idempotency key was used before, the outcome becomes that of the first request. */
static remit_status replay(struct sql *sql, struct mint *mint, bool *is_repeat, remit_error *err)
{
    const char *client_id = mint->grant.client_id;
    const char *key_hash = mint->grant.idempotency_hash;
    SCOPED(grant) first = {0};
    TRY(approval_row_by_idempotency(sql, client_id, key_hash, &mint->approval, err));
    const bool needs_approval = ROW_FOUND(&mint->approval);
    if (!needs_approval)
        TRY(grant_row_by_idempotency(sql, client_id, key_hash, &first, err));
    *is_repeat = needs_approval || ROW_FOUND(&first);
    if (!*is_repeat)
        return REMIT_OK;

    const char *stored = text_or_empty(needs_approval ? mint->approval.body_hash : first.body_hash);
    if (!string_equal(stored, mint->grant.body_hash) &&
        !string_equal(stored, mint->old_body_hash)) {
        mint->outcome = MINT_KEY_REUSED;
        error_set(&mint->refusal, REMIT_CONFLICT, 0,
                  "this Idempotency-Key was first used with another request");
        return REMIT_OK;
    }
    mint->outcome = needs_approval ? MINT_PENDING : MINT_GRANTED;
    if (needs_approval)
        return REMIT_OK;
    grant_clear(&mint->grant);
    mint->grant = grant_retain(&first);
    return grant_seal(mint->service, &mint->grant, &mint->token, err);
}

static remit_status record_refusal(struct sql *sql, struct mint *mint, remit_error *err)
{
    /* A refusal does not use up the key: the same request may succeed under a new policy. */
    mint->grant.idempotency_hash = NULL;
    mint->grant.audience = NULL;
    mint->grant.audience_generation = 0;
    mint->grant.seal_generation = 0;
    mint->grant.expires_at = 0;
    /* A refused renewal does not join the line. */
    TRY(assign_id(&mint->grant, NULL, err));
    TRY(ROW_SET_TEXT(&mint->grant, refusal, mint->refusal.message, err));
    TRY(grant_row_insert(sql, &mint->grant, err));
    return log_append(sql, mint->service, grant_make_record(&mint->grant), err);
}

static remit_status enqueue_approval(struct sql *sql, struct mint *mint, remit_error *err)
{
    const struct grant *grant = &mint->grant;
    mint->approval = (struct approval){.id = grant->id,
                                       .client_id = grant->client_id,
                                       .client = grant->client,
                                       .user_name = grant->user_name,
                                       .task = grant->task,
                                       .request = grant->request,
                                       .request_reason = grant->request_reason,
                                       .grounds = mint->grounds,
                                       .proof = grant->proof,
                                       .renews = grant->renews,
                                       .policy_version = grant->policy_version,
                                       .created_at = grant->created_at,
                                       .idempotency_hash = grant->idempotency_hash,
                                       .body_hash = grant->body_hash};
    const remit_status status = approval_enqueue(sql, mint->service, &mint->approval, err);
    if (status != REMIT_DENIED)
        return status;
    mint->outcome = MINT_QUEUE_FULL;
    mint->refusal = *err;
    return record_refusal(sql, mint, err);
}

static remit_status check_not_stopped(struct sql *sql, const struct mint *mint, remit_error *err)
{
    /* A request that is refused already gets no token, unless it repeats one that did. */
    if (mint->outcome != MINT_REFUSED || mint->grant.idempotency_hash != NULL)
        TRY(freeze_check(sql, text_or_empty(mint->grant.user_name), err));
    return mint->is_renewal ? renewal_check_line(sql, mint->grant.renews, err) : REMIT_OK;
}

/* Changes are serial, so no freeze or revocation can come between this check and the commit. */
static remit_status refuse_if_stopped(struct sql *sql, struct mint *mint, remit_error *err)
{
    const remit_status status = check_not_stopped(sql, mint, err);
    if (status != REMIT_DENIED)
        return status;
    mint->outcome = MINT_REFUSED;
    mint->refusal = *err;
    /* Nor does a repeat get its first answer. */
    mint->grant.idempotency_hash = NULL;
    return REMIT_OK;
}

remit_status mint_record(struct sql *sql, const struct client *harness, struct mint *mint,
                         remit_error *err)
{
    if (harness->policy_version != mint->grant.policy_version) {
        mint->outcome = MINT_POSTPONED;
        return REMIT_OK;
    }
    TRY(refuse_if_stopped(sql, mint, err));
    bool is_repeat = false;
    if (mint->grant.idempotency_hash != NULL)
        TRY(replay(sql, mint, &is_repeat, err));
    if (is_repeat)
        return REMIT_OK;
    if (mint->outcome == MINT_GRANTED)
        return grant_issue(sql, mint->service, &mint->grant, &mint->token, err);
    if (mint->outcome == MINT_PENDING)
        return enqueue_approval(sql, mint, err);
    return record_refusal(sql, mint, err);
}

void mint_clear(struct mint *mint)
{
    grant_clear(&mint->grant);
    approval_clear(&mint->approval);
    string_clear(&mint->grounds);
    json_decref(mint->warnings);
    string_clear(&mint->token);
    *mint = (struct mint){0};
}
