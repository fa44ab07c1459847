/*
 * The id of each prefix of a token: a hash chain over the authenticated bytes. It is safe to show,
 * where a macaroon signature would be a credential.
 */
#ifndef TOKEN_PREFIX_H
#define TOKEN_PREFIX_H

#include "base/secret.h"
#include "token/macaroon.h"

struct prefix {
    unsigned char link[32];
    char id[ID_SIZE];
};

/* The identifier alone, and then one caveat more at each step. */
void prefix_start(const struct macaroon *token, struct prefix *out);
void prefix_extend(struct prefix *prefix, const struct caveat *caveat);

/* The id of the identifier and the first `count` caveats. */
void prefix_id(const struct macaroon *token, size_t count, char out[ID_SIZE]);

#endif
