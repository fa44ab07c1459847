/*
 * The id of each prefix of a token: a hash chain over the authenticated bytes. It is safe to show,
 * where a macaroon signature would be a credential.
 */
#ifndef TOKEN_PREFIX_H
#define TOKEN_PREFIX_H

#include "base/secret.h"
#include "token/macaroon.h"

/* The id of the identifier and the first `count` caveats. */
void prefix_id(const struct macaroon *token, size_t count, char out[ID_SIZE]);

#endif
