/*
 * The keys of the issuers that policies and clients name, cached in memory. Each is fetched on a
 * thread of its own, so nothing here ever waits for the network.
 */
#ifndef OIDC_ISSUERS_H
#define OIDC_ISSUERS_H

#include "policy/identity.h"

struct issuers;

/* Call it before any thread starts. */
MUST_CHECK remit_status issuers_open(struct issuers **out, remit_error *err);

/* Before the first fetch: trust this file's authorities and no others. NULL: the system's. */
void issuers_trust(struct issuers *issuers, const char *ca_file);

/* Ends the fetches under way. NULL is ignored. */
void issuers_close(struct issuers *issuers);

/*
 * Gives an array of JWKs, or NULL while they are being fetched: try again soon. `tried` is NULL, or
 * an earlier answer that lacked the right key. Then the keys are fetched again, unless that was
 * just done, in which case the same keys are returned. REMIT_UNAVAILABLE: the fetch failed.
 */
MUST_CHECK remit_status issuers_get_keys(struct issuers *issuers, const struct identity *identity,
                                         const json_t *tried, json_t **keys, remit_error *err);

#endif
