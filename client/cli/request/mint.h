/* Getting a token from the service, for each subcommand that does. */
#ifndef CLI_REQUEST_MINT_H
#define CLI_REQUEST_MINT_H

#include "cli/request/remote.h"

/* --user, --agent, --audience, --ttl, --reason and --subject-token-file. */
extern const struct flag mint_flags[];

/* Is the home a tool host's, and not a service's own? */
bool mint_home_is_enrolled(const char *home);

/* Connects as the harness. Without REMIT_URL, an enrolled home's service is the one that it has. */
MUST_CHECK remit_status mint_connect(const struct options *options, struct remote *out,
                                     remit_error *err);

/* Without --audience, a request is for the audience whose tokens this host accepts. */
MUST_CHECK remit_status mint_default_audience(const struct options *options, json_t *body,
                                              remit_error *err);

/*
 * Mints `body`, as request_flags_read makes it, with the default user, the reason and the subject
 * token of the options; `body` is left as it is. It prints the service's warnings. A request that
 * needs approval is waited for if `wait` is set, and otherwise gives REMIT_DENIED with how to
 * collect it.
 */
MUST_CHECK remit_status mint_request(const struct options *options, remit_service *service,
                                     json_t *body, bool wait, char **token, remit_error *err);

#endif
