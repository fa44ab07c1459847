/* Credentials' secrets for the threads of one process. A command's output is kept for a while. */
#ifndef CREDENTIAL_CACHE_H
#define CREDENTIAL_CACHE_H

#include "verify/state/credentials.h"
#include "verify/verifier.h"

/*
 * credential_fetch(), which runs a command only if its last output is too old, and only as far as
 * `token` cannot choose it. Pass NULL only after credential_check_command().
 */
MUST_CHECK remit_status credential_cache_get(const char *name, const struct credential *credential,
                                             const remit_token *token, struct buffer *out,
                                             remit_error *err);

/* Wipes what is kept, as when a server has rejected it. `names` has commas between them. */
void credential_cache_forget(struct span names);

#endif
