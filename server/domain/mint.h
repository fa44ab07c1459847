/* Minting: turns a request for a token into a grant, a refusal or a pending approval. */
#ifndef DOMAIN_MINT_H
#define DOMAIN_MINT_H

#include "base/hash.h"
#include "domain/caller.h"
#include "store/approval_table.h"
#include "store/grant_table.h"

enum mint_outcome {
    MINT_POSTPONED, /* prepare it again: an issuer's keys are being fetched, or its policy changed
                     */
    MINT_GRANTED,
    MINT_PENDING, /* it needs approval, which a repeat may already have */
    MINT_REFUSED, /* for this and the rest, `refusal` says why */
    MINT_QUEUE_FULL,
    MINT_KEY_REUSED, /* the idempotency key came with another body */
    MINT_NO_ISSUER   /* the user's proof cannot be checked now; nothing is to be recorded */
};

struct mint {
    const struct service *service;
    enum mint_outcome outcome;
    struct grant grant;
    struct approval approval; /* for MINT_PENDING; it may borrow from `grant` and `grounds` */
    bool is_renewal;          /* it names a grant that this harness may renew */
    char *grounds;
    json_t *warnings;
    char *token;
    remit_error refusal;
    char old_body_hash[HASH_HEX_SIZE]; /* as release 0.1 may have stored it */
};

/*
 * Evaluates the body of POST /v1/grants against the harness's policy, and seals the token unless it
 * needs approval. A refusal is an outcome to record, not a failure. `key_hash` is the hash of the
 * idempotency key, and `subject_token` a header; each may be NULL. The caller always clears `out`.
 */
MUST_CHECK remit_status mint_prepare(const struct service *service, const struct client *harness,
                                     const struct auth *auth, const char *subject_token,
                                     struct span body, const char *key_hash, struct mint *out,
                                     remit_error *err);

/*
 * Records the outcome, or replays that of an earlier request with the same idempotency key.
 * `harness` is the row as this transaction sees it. Do not send the token before the commit.
 */
MUST_CHECK remit_status mint_record(struct sql *sql, const struct client *harness,
                                    struct mint *mint, remit_error *err);
void mint_clear(struct mint *mint);

#endif
