/* The service key: it signs feeds, checkpoints and the log's start, each under its own domain. */
#ifndef TOKEN_SIGNER_H
#define TOKEN_SIGNER_H

#include "token/keys.h"

/* Adds the signature in base64url. */
void signer_sign(const unsigned char master[KEY_SIZE], const char *domain, struct span message,
                 struct buffer *out);

MUST_CHECK bool signer_verify(const struct key *key, const char *domain, struct span message,
                              const char *signature);

#endif
