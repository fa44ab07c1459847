/* API keys: random, so a plain hash is enough to keep them out of the database. */
#ifndef STATE_API_KEY_H
#define STATE_API_KEY_H

#include "base/buffer.h"

enum {
    HASH_HEX_SIZE = 65
};

MUST_CHECK remit_status api_key_create(char **out, remit_error *err);

/* Reads a key file, however its editor saved it. */
MUST_CHECK remit_status api_key_load(const char *path, char **out, remit_error *err);

/* SHA-256 in hex. */
void hash_hex(struct span data, char out[HASH_HEX_SIZE]);

#endif
