/* Each token's private /tmp and home, which last from its first run until it expires. */
#ifndef STATE_SCRATCH_H
#define STATE_SCRATCH_H

#include "token/claims.h"

/* Makes the directory `name` for this very token: no parent, child or sibling gets the same. */
MUST_CHECK remit_status scratch_make(const char *home, const struct held *token, const char *name,
                                     char **out, remit_error *err);

/* Removes what belongs to expired tokens, and the placeholders that crashed runs left. */
void scratch_sweep(const char *home);

#endif
