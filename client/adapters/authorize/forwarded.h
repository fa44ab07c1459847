/* Forward authentication: the decision on a request that a reverse proxy describes in headers. */
#ifndef ADAPTERS_AUTHORIZE_FORWARDED_H
#define ADAPTERS_AUTHORIZE_FORWARDED_H

#include "verify/verifier.h"

enum forwarded_field {
    FORWARDED_AUTHORIZATION,
    FORWARDED_METHOD,
    FORWARDED_PROTO,
    FORWARDED_HOST,
    FORWARDED_URI,
    FORWARDED_COUNT
};

/* Start it at zero. It borrows the values. */
struct forwarded {
    const char *values[FORWARDED_COUNT];
    remit_error fault; /* the first header that is repeated, or could override the request */
};

void forwarded_add_header(struct forwarded *request, const char *name, const char *value);

/*
 * Verifies the bearer token, decides and leaves a receipt. No token is REMIT_INVALID_TOKEN. The
 * caller always frees `*token`.
 */
MUST_CHECK remit_status forwarded_check(remit_verifier *verifier, const struct forwarded *request,
                                        remit_token **token, remit_error *err);

#endif
