/* The decision on a call of a registered tool, which a check and a run share. */
#ifndef VERIFY_REGISTERED_H
#define VERIFY_REGISTERED_H

#include "verify/context.h"
#include "verify/verifier.h"

/*
 * decide_registered(), and then the tool's files: the grant may not write them, and their pins
 * hold. *tool gets its record, credentials included, and is the caller's to free even after a
 * failure. `pinned` may be NULL; it gets the program's reviewed bytes, as pin_check_file() gives
 * them.
 */
MUST_CHECK remit_status decide_registered_call(const struct request_context *context,
                                               const char *const argv[], json_t **tool, int *pinned,
                                               remit_error *err);

/* Its second half alone. */
MUST_CHECK remit_status decide_registered_files(const struct request_context *context,
                                                const char *name, json_t **tool, int *pinned,
                                                remit_error *err);

/* May the sealed grant write the absolute `path`, or a link to it? True if that is unclear. */
bool grant_may_write(const remit_token *token, const char *path);

#endif
