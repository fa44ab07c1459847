/* Minting and describing grants. */
#ifndef SERVER_GRANTS_H
#define SERVER_GRANTS_H

#include "service.h"

/* A request on its way to becoming a grant or a refusal. */
struct mint {
    const struct service *service;
    json_t *row;
    char *token;
    remit_status verdict; /* of the request itself */
    remit_error refusal;  /* if that is not REMIT_OK */
};

/*
 * Judges the body of POST /v1/grants for a harness, and seals the token. A refusal is a verdict to
 * record, so it is no failure. `idempotency_key` may be NULL. The caller always clears `out`.
 */
MUST_CHECK remit_status mint_prepare(const struct service *service, const json_t *harness,
                                     struct span body, const char *idempotency_key,
                                     struct mint *out, remit_error *err);

/*
 * Records the grant or the refusal, or turns a repeated request into its first grant. The token
 * must not leave before this is durable. REMIT_CONFLICT: the idempotency key came with another
 * body.
 */
MUST_CHECK remit_status mint_record(struct sql *sql, struct mint *mint, remit_error *err);
void mint_clear(struct mint *mint);

/* The log's record of a row, which depends on nothing else. NULL if the row is damaged. */
json_t *grant_make_record(const json_t *row);

/* A row as the API shows it. */
MUST_CHECK remit_status grant_describe(const json_t *row, int64_t now, json_t **out,
                                       remit_error *err);

#endif
