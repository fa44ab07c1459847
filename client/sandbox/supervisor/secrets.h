/* Credentials' secrets for the threads of one supervisor. A command's output is kept for a while.
 */
#ifndef SANDBOX_SUPERVISOR_SECRETS_H
#define SANDBOX_SUPERVISOR_SECRETS_H

#include "verify/state/credentials.h"

MUST_CHECK remit_status secrets_get(const char *name, const struct credential *credential,
                                    struct buffer *out, remit_error *err);

/* A server has rejected them. `names` has commas between them. */
void secrets_forget(struct span names);

#endif
