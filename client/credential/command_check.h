/* A credential's command runs outside the sandbox, so a grant must not be able to choose it. */
#ifndef CREDENTIAL_COMMAND_CHECK_H
#define CREDENTIAL_COMMAND_CHECK_H

#include "verify/state/credentials.h"
#include "verify/verifier.h"

/* Adds its command's PATH, less the directories that the grant may write. */
MUST_CHECK remit_status credential_safe_search_path(const struct credential *credential,
                                                    const remit_token *token, struct buffer *out,
                                                    remit_error *err);

/*
 * Refuses if the grant may write a directory of that PATH, or a file that a word of the line names.
 * A credential with no command passes.
 */
MUST_CHECK remit_status credential_check_command(const struct credential *credential,
                                                 const remit_token *token, remit_error *err);

#endif
