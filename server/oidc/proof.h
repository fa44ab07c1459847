/* Proof of the user: verifies a token against a policy's or a client's `identity`. */
#ifndef OIDC_PROOF_H
#define OIDC_PROOF_H

#include "oidc/issuers.h"

struct proof {
    char *user;
    json_t *facts; /* for the record; the token cannot be rebuilt from them */
    json_t *claims;
    int64_t expires_at;
    bool is_postponed; /* with REMIT_UNAVAILABLE: the issuer's keys are on their way */
};

/*
 * REMIT_DENIED says what is wrong with the token, and REMIT_UNAVAILABLE that there are no keys to
 * check it with. It never waits. The caller always clears `out`.
 */
MUST_CHECK remit_status proof_verify(struct issuers *issuers, const struct identity *identity,
                                     const char *token, struct proof *out, remit_error *err);
void proof_clear(struct proof *proof);

/*
 * May this be the person whom a request names as `user`? `facts` are those of that request's proof,
 * or NULL. It errs towards yes.
 */
bool proof_is_of(const struct proof *proof, const char *user, const json_t *facts);

/* These find and erase the part of `token` that makes it a credential. `token` may be NULL. */
bool proof_appears_in(const char *text, const char *token);
void proof_overwrite(struct buffer *text, const char *token);

#endif
