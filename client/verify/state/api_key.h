/* API keys: random, so a plain hash is enough to keep them out of the database. */
#ifndef VERIFY_STATE_API_KEY_H
#define VERIFY_STATE_API_KEY_H

#include "base/buffer.h"

MUST_CHECK remit_status api_key_create(char **out, remit_error *err);

/* Has it the form of a signed JWT, which may stand in for a key? */
bool api_key_is_jwt(const char *text);

/* Reads a key or a JWT, ignoring surrounding white space and byte-order marks. */
MUST_CHECK remit_status api_key_load(const char *path, char **out, remit_error *err);

#endif
