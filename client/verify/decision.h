/* The one decision: may this token do this action now? Every front end ends up here. */
#ifndef VERIFY_DECISION_H
#define VERIFY_DECISION_H

#include "verify/place.h"
#include "verify/verifier.h"

MUST_CHECK remit_status decide_path(const remit_token *token, enum kind kind,
                                    const struct place *place, remit_error *err);

/* On success `program` is the file that was judged. The caller clears it even after a failure. */
MUST_CHECK remit_status decide_exec(const remit_token *token, const char *const argv[],
                                    struct place *program, remit_error *err);

/* For taking a name away: a write, with nothing unwritable named below it. */
MUST_CHECK remit_status decide_removal(const remit_token *token, const struct place *end,
                                       remit_error *err);

/* Both ends, and everything that would move with a directory. */
MUST_CHECK remit_status decide_rename(const remit_token *token, const struct place *from,
                                      struct place *to, remit_error *err);

#endif
