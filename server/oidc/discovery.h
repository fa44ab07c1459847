/* Fetching an issuer's keys. It blocks for seconds, so no serving thread may call it. */
#ifndef OIDC_DISCOVERY_H
#define OIDC_DISCOVERY_H

#include "base/document.h"

#include <stdatomic.h>

/* Call it before any thread starts. */
MUST_CHECK remit_status discovery_init(remit_error *err);

struct discovery {
    const char *ca_file;  /* NULL: the system's authorities */
    atomic_bool stopping; /* a fetch gives up soon after it is set */
};

/* Gives an array of JWKs. */
MUST_CHECK remit_status discovery_fetch_keys(struct discovery *discovery, const char *issuer,
                                             json_t **keys, remit_error *err);

#endif
