/* Getting a token from the service, for each subcommand that does. */
#ifndef CLI_REQUEST_MINT_H
#define CLI_REQUEST_MINT_H

#include "cli/request/remote.h"

/* --user, --agent, --audience, --ttl, --reason and --subject-token-file. */
extern const struct flag mint_flags[];

/* Is the home a tool host's, and not a service's own? */
bool mint_home_is_enrolled(const char *home);

/*
 * Connects as the harness. Without REMIT_URL, an enrolled home's service is the one that it has.
 * `grant_id` is the grant that will be renewed or revoked, or "". If the home's own key minted it,
 * that key is used, though there is now a login.
 */
MUST_CHECK remit_status mint_connect(const struct options *options, const char *grant_id,
                                     struct remote *out, remit_error *err);

/* Without --audience, a request is for the audience whose tokens this host accepts. */
MUST_CHECK remit_status mint_default_audience(const struct options *options, json_t *body,
                                              remit_error *err);

struct mint_result {
    char *token; /* NULL while the request waits for approval */
    char *id;    /* of the request, and of its grant */
    json_t *answer;
};

void mint_result_clear(struct mint_result *result);

/*
 * Mints `body`, as request_flags_read makes it, with the default user, the reason and the subject
 * token of the options; `body` is left as it is. It prints the service's warnings, and why the
 * request needs approval if it does.
 */
MUST_CHECK remit_status mint_request(const struct options *options, remit_service *service,
                                     json_t *body, struct mint_result *out, remit_error *err);

/* Waits for approval. It fails soon after *interrupt is set, unless that is NULL. */
MUST_CHECK remit_status mint_wait(const struct options *options, remit_service *service,
                                  const char *id, const volatile sig_atomic_t *interrupt,
                                  char **token, remit_error *err);

#endif
