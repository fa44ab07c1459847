/* Calls to a person's OpenID Connect provider. */
#ifndef SERVICE_OAUTH_H
#define SERVICE_OAUTH_H

#include "service/login.h"

/* Refuses all but https://, and http:// on loopback. Loopback itself needs `may_be_local`. */
MUST_CHECK remit_status oauth_check_url(const char *url, bool may_be_local, remit_error *err);

bool oauth_is_local(const char *url);

/* Reads the metadata of the login's issuer, and puts the endpoints in the login. */
MUST_CHECK remit_status oauth_discover(struct login *login, json_t **metadata, remit_error *err);

struct oauth_answer {
    json_t *body;
    int64_t retry_after; /* in seconds */
};

/*
 * Posts the NULL-terminated names and values of `form`, but for empty values, to the endpoint that
 * the login has under that name. REMIT_DENIED means that the body has an OAuth `error`.
 */
MUST_CHECK remit_status oauth_post(const struct login *login, const char *endpoint,
                                   const char *const form[], struct oauth_answer *out,
                                   remit_error *err);

/* Wipes the tokens. */
void oauth_answer_clear(struct oauth_answer *answer);

#endif
