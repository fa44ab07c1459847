/* A token's own directory in the home, for what its processes find each other by. */
#ifndef SANDBOX_STATE_TOKEN_DIRECTORY_H
#define SANDBOX_STATE_TOKEN_DIRECTORY_H

#include "token/claims.h"

/* It is private to this very token, this user and this boot, and made if it is missing. */
MUST_CHECK remit_status token_directory_make(const char *home, const struct parsed_token *token,
                                             char **out, remit_error *err);

/* Adds what tells this user and this boot from others. */
MUST_CHECK remit_status token_directory_describe_host(struct buffer *out, remit_error *err);

/* Removes what expired tokens and dead runs have left. It goes on after a failure. */
MUST_CHECK remit_status token_directories_sweep(const char *home, remit_error *err);

/* The same with their counts of uses, for whoever keeps the home's revocation list. */
MUST_CHECK remit_status scratch_sweep_home(const char *home, remit_error *err);

#endif
