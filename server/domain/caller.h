/* Who makes a request: a client, by its API key or a person's token, and the person, if proven. */
#ifndef DOMAIN_CALLER_H
#define DOMAIN_CALLER_H

#include "domain/clients.h"
#include "oidc/proof.h"

/* How a client was proven. */
struct auth {
    char key_hash[HASH_HEX_SIZE]; /* of the API key that was shown, or empty */
    struct buffer token;          /* or the JWT */
    struct proof proof;           /* of the person, by that JWT or by a subject token */
    json_t *matches;              /* {"name","role"} for each client that the JWT proves */
    char *awaited_issuer;         /* set while the keys for the JWT are being fetched */
    bool lacks_keys; /* with REMIT_UNAVAILABLE: it is the issuer that failed, and not the store */
};

void auth_clear(struct auth *auth);

/*
 * Finds the one client that `bearer` proves, and never waits for the network. `name`, unless it is
 * NULL, picks among identities. REMIT_DENIED: there is none. REMIT_CONFLICT: there are several. If
 * it succeeds and finds none, try again soon. The caller always clears both results.
 */
MUST_CHECK remit_status caller_authenticate(const struct service *service, struct span bearer,
                                            const char *name, struct client *client,
                                            struct auth *auth, remit_error *err);

/* Gives the client as `sql` has it now. REMIT_DENIED if `auth` no longer proves it. */
MUST_CHECK remit_status caller_recheck(struct sql *sql, const struct client *client,
                                       const struct auth *auth, struct client *current,
                                       remit_error *err);

/* Verifies a subject token by a policy's `identity`, as proof_verify does. `token` may be NULL. */
MUST_CHECK remit_status caller_prove_user(const struct service *service, const json_t *identity,
                                          const char *token, struct proof *out, remit_error *err);

/* From now on the caller is this person. */
MUST_CHECK remit_status caller_set_user(struct client *client, const char *user, remit_error *err);

#endif
