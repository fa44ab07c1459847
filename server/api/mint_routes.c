/* The routes that give out tokens: POST /v1/grants and POST /v1/approvals/{id}/token. */
#include "api/handlers.h"

#include "base/hash.h"
#include "domain/approvals.h"
#include "domain/renewal.h"

enum {
    IDEMPOTENCY_KEY_MAX = 255
};

remit_status hash_idempotency_key(struct exchange *exchange, remit_error *err)
{
    const char *key = exchange->idempotency_key;
    if (key == NULL || exchange->key_hash != NULL)
        return REMIT_OK;
    if (key[0] == '\0' || strlen(key) > IDEMPOTENCY_KEY_MAX)
        return FAIL_INPUT(err, "Idempotency-Key: expected 1 to %d bytes", IDEMPOTENCY_KEY_MAX);
    char hash[HASH_HEX_SIZE];
    hash_hex(span_of(key), hash);
    return string_copy(hash, &exchange->key_hash, err);
}

remit_status prepare_mint(struct exchange *exchange, remit_error *err)
{
    struct mint *mint = &exchange->mint;
    mint_clear(mint);
    TRY(hash_idempotency_key(exchange, err));
    TRY(mint_prepare(exchange->service, &exchange->client, &exchange->auth, exchange->subject_token,
                     buffer_span(&exchange->body), exchange->key_hash, mint, err));
    exchange->is_postponed = mint->outcome == MINT_POSTPONED;
    if (mint->outcome == MINT_NO_ISSUER)
        reply_problem(&exchange->reply, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", mint->refusal.message);
    return REMIT_OK;
}

static remit_status answer_granted(struct sql *sql, struct exchange *exchange,
                                   const struct grant *grant, const char *token, json_t *warnings,
                                   remit_error *err)
{
    const char *id = grant->id;
    /* This home must list the line's revoked hops before a supervisor sees the new token. */
    if (grant->renews != NULL)
        TRY(renewal_has_revoked_hops(sql, grant, &exchange->moves_feed, err));
    TRY(reply_json(&exchange->reply, MHD_HTTP_CREATED,
                   json_pack("{s:s,s:s,s:o,s:O}", "id", id, "token", token, "expires_at",
                             time_or_null(grant->expires_at), "warnings", warnings),
                   err));
    reply_header(&exchange->reply, "Location", "/v1/grants/%s", id);
    return REMIT_OK;
}

/* Replies 202 while the request is pending, then with the token or the reason for none. */
static remit_status answer_approval(struct sql *sql, struct exchange *exchange,
                                    struct approval *approval, remit_error *err)
{
    if (approval_is_pending(approval)) {
        TRY(reply_json(&exchange->reply, MHD_HTTP_ACCEPTED, approval_describe(approval), err));
        reply_header(&exchange->reply, "Location", "/v1/approvals/%s", approval->id);
        return REMIT_OK;
    }
    json_auto_t *grounds = NULL;
    SCOPED(grant) grant = {0};
    SCOPED_STRING token = NULL;
    TRY(column_parse(approval->grounds, "grounds", &grounds, err));
    const struct approval_actor actor = {sql, exchange->service, client_actor(&exchange->client)};
    TRY(approval_collect(&actor, approval, exchange->key_hash, &grant, &token, err));
    return answer_granted(sql, exchange, &grant, token, json_object_get(grounds, "warnings"), err);
}

remit_status record_mint(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct mint *mint = &exchange->mint;
    TRY(mint_record(sql, &exchange->client, mint, err));
    if (mint->outcome == MINT_GRANTED)
        return answer_granted(sql, exchange, &mint->grant, mint->token, mint->warnings, err);
    if (mint->outcome == MINT_PENDING)
        return answer_approval(sql, exchange, &mint->approval, err);
    if (mint->outcome == MINT_REFUSED)
        reply_error(&exchange->reply, &mint->refusal);
    else if (mint->outcome != MINT_POSTPONED)
        reply_problem(&exchange->reply,
                      mint->outcome == MINT_QUEUE_FULL ? MHD_HTTP_TOO_MANY_REQUESTS
                                                       : MHD_HTTP_UNPROCESSABLE_CONTENT,
                      "%s", mint->refusal.message);
    return REMIT_OK;
}

remit_status collect_token(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(approval) approval = {0};
    TRY(approval_find(sql, &exchange->client, exchange->subject, &approval, err));
    return answer_approval(sql, exchange, &approval, err);
}
