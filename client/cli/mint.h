/* Getting a token from the service, for each subcommand that does. */
#ifndef CLI_MINT_H
#define CLI_MINT_H

#include "base/options.h"
#include "service/call.h"

/* --user, --agent, --audience, --ttl, --reason and --subject-token-file. */
extern const struct flag minting_flags[];

/*
 * Mints `body`, as terms_read makes it, with the default user, the reason and the subject token of
 * the options; `body` is left as it is. It prints the service's warnings. A request that needs
 * approval is waited for if `wait` is set, and otherwise gives REMIT_DENIED with how to collect it.
 */
MUST_CHECK remit_status minting_request(const struct options *options, remit_service *service,
                                        json_t *body, bool wait, char **token, remit_error *err);

#endif
