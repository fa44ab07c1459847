/* Sealing, issuing and describing grants. */
#ifndef DOMAIN_GRANTS_H
#define DOMAIN_GRANTS_H

#include "base/hash.h"
#include "domain/service.h"
#include "scope/request.h"
#include "store/grant_table.h"

/* Replaces *token with the grant's token. It depends only on the row, so it is reproducible. */
MUST_CHECK remit_status grant_seal(const struct service *service, const struct grant *grant,
                                   char **token, remit_error *err);

/* The same, for a caller that has already parsed the request. */
MUST_CHECK remit_status grant_seal_request(const struct service *service, const struct grant *grant,
                                           const struct request *request, char **token,
                                           remit_error *err);

/*
 * Stores and logs a grant under the current keys. If they changed, *token is sealed again. `token`
 * may be NULL.
 */
MUST_CHECK remit_status grant_issue(struct sql *sql, const struct service *service,
                                    struct grant *grant, char **token, remit_error *err);

/* The log's record of a grant, made from the row alone. NULL if the row is damaged. */
json_t *grant_make_record(const struct grant *grant);

/* "refused", "revoked", "active" or "expired". */
const char *grant_status_at(const struct grant *grant, int64_t now);

/* A row as the API shows it. */
MUST_CHECK remit_status grant_describe(const struct grant *grant, int64_t now, json_t **out,
                                       remit_error *err);

/* What is stored for an idempotency key's hash where each user has keys of their own. */
void grant_hash_user_key(const char *user, const char *key_hash, char out[HASH_HEX_SIZE]);

#endif
