/* The device flow of RFC 8628. */
#ifndef CLI_REMOTE_LOGIN_DEVICE_H
#define CLI_REMOTE_LOGIN_DEVICE_H

#include "service/oauth.h"

struct device_flow {
    struct oauth_answer codes;
    struct buffer verifier; /* for PKCE, if the provider insists on it */
};

/*
 * Asks the login's provider for codes. Unless the login has a scope, it gets the usual scopes and
 * those of the array `scopes`, as far as the provider supports them.
 */
MUST_CHECK remit_status device_flow_start(struct login *login, const json_t *scopes,
                                          struct device_flow *out, remit_error *err);

/* Tells the user where to go, waits for them, and puts the tokens in the login. */
MUST_CHECK remit_status device_flow_finish(struct login *login, const struct device_flow *flow,
                                           bool as_json, remit_error *err);

void device_flow_clear(struct device_flow *flow);

#endif
