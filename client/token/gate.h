/*
 * Gates: third-party caveats whose party is named by a public key. The caveat's id is
 * "gate1 PUBLIC_KEY SEALED_KEY CONDITION", where only that party can open the sealed key.
 */
#ifndef TOKEN_GATE_H
#define TOKEN_GATE_H

#include "token/macaroon.h"

enum {
    GATE_KEY_SIZE = 32,
    GATE_CONDITION_MAX = 8192
};

struct gate_key {
    unsigned char public[GATE_KEY_SIZE];
    unsigned char secret[GATE_KEY_SIZE];
};

void gate_key_clear(struct gate_key *key);
MUST_CHECK remit_status gate_key_create(struct gate_key *out, remit_error *err);

/* The text of a key file, and the public half as people pass it around. */
MUST_CHECK remit_status gate_key_parse(struct span text, struct gate_key *out, remit_error *err);
void gate_key_write(const struct gate_key *key, struct buffer *out);
void gate_key_write_public(const struct gate_key *key, struct buffer *out);

/* Makes a token that works only with a discharge from the holder of `public_key`. */
MUST_CHECK remit_status gate_add(const char *token, const char *public_key, const char *condition,
                                 char **out, remit_error *err);

/* The condition of the first gate of `token` that waits for `key`. REMIT_NOT_FOUND if none does. */
MUST_CHECK remit_status gate_condition(struct span token, const struct gate_key *key, char **out,
                                       remit_error *err);

/* Discharges that gate if its condition is `condition`, with the narrowing in `request_json`, and
 * binds it. */
MUST_CHECK remit_status gate_discharge(struct span token, const struct gate_key *key,
                                       const char *condition, const char *request_json, char **out,
                                       remit_error *err);

#endif
