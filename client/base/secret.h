/* Making random values, and recognising Remit's own credentials where they must not be kept. */
#ifndef BASE_SECRET_H
#define BASE_SECRET_H

#include "base/buffer.h"

#define SECRET_API_KEY_PREFIX "remit_key_"
#define SECRET_TOKEN_PREFIX "remit1:"
#define SECRET_REDACTED "[secret]"

/* Ids are 128 bits, written in hex. */
enum {
    ID_BYTES = 16,
    ID_SIZE = 2 * ID_BYTES + 1
};

/* Starts libsodium. Every entry point that leads to cryptography calls it. */
MUST_CHECK remit_status secret_init(remit_error *err);

void secret_random_id(char id[ID_SIZE]);
bool secret_is_id(const char *text);

/*
 * Finds the first API key, macaroon in base64, or identifier, seal or signature of a token in JSON.
 * It may be line-wrapped, escaped or truncated. A match is always longer than SECRET_REDACTED.
 */
bool secret_find(const char *text, struct span *out);
bool secret_appears_in(const char *text);

/* Replaces each of those with SECRET_REDACTED, in place. */
void secret_redact(char *text);

/* Overwrites each exact copy of `secret` with as many stars. An empty one matches nothing. */
void secret_overwrite(struct buffer *text, struct span secret);

#endif
