/* From the paths that observed commands changed to a few that must be granted for writing. */
#ifndef POLICY_SUGGEST_WRITTEN_H
#define POLICY_SUGGEST_WRITTEN_H

#include "base/document.h"

/*
 * Notes that `path`, in the granted tree `root`, was changed. `chosen` is an object that holds the
 * state for one grant. *out is a further path to grant, at or below `root`, which the caller frees;
 * or NULL if an earlier one covers it.
 */
MUST_CHECK remit_status written_add(json_t *chosen, const char *root, const char *path, char **out,
                                    remit_error *err);

#endif
