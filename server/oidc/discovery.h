/* Fetching an issuer's keys. It blocks for seconds, so no thread that serves requests may call it.
 */
#ifndef OIDC_DISCOVERY_H
#define OIDC_DISCOVERY_H

#include "base/document.h"

#include <stdatomic.h>

/* Call it before any thread starts. */
MUST_CHECK remit_status discovery_init(remit_error *err);

/* Gives an array of JWKs. It gives up soon after *stopping is set. */
MUST_CHECK remit_status discovery_fetch_keys(const char *issuer, atomic_bool *stopping,
                                             json_t **keys, remit_error *err);

#endif
