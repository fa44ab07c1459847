/* Pins: a file or a tool may be used only while it is what was reviewed. */
#ifndef VERIFY_PIN_H
#define VERIFY_PIN_H

#include "base/hash.h"
#include "verify/place.h"
#include "verify/verifier.h"

/* The hash in the pin on a server's other tools, which no definition has. */
#define PIN_OF_NOTHING "0000000000000000000000000000000000000000000000000000000000000000"

/* {"file":path,"sha256":HEX} for what the file holds now. */
MUST_CHECK remit_status pin_make(const char *path, json_t **out, remit_error *err);

MUST_CHECK remit_status pin_refuse_write(const remit_token *token, const struct place *place,
                                         remit_error *err);

/*
 * Holds a file against each pin on it. A refusal shows the file's hash, so the token must be able
 * to read or run it. `copy` may be NULL; it gets the hashed bytes as a sealed file, or -1 if there
 * is no pin.
 */
MUST_CHECK remit_status pin_check_file(const remit_token *token, const struct place *place,
                                       int *copy, remit_error *err);

/* The same, at this instant, for a word of an unconfined command, which may name a file. */
MUST_CHECK remit_status pin_check_word(const remit_token *token, const char *word,
                                       remit_error *err);

/* The hash of an MCP tool's definition, in the canonical form that docs/pins.md describes. */
MUST_CHECK remit_status pin_hash_tool(const json_t *definition, char out[HASH_HEX_SIZE],
                                      remit_error *err);

/* `hash` is NULL where the definition is not known, which passes only if no pin applies. */
MUST_CHECK remit_status pin_check_tool(const remit_token *token, const char *name, const char *hash,
                                       remit_error *err);

#endif
