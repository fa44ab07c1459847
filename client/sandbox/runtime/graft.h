/*
 * Widening a view while its commands run. A child builds the new view's root as init would. Each
 * part of it that differs is then copied, masks and all, and mounted in the sandbox in one step.
 */
#ifndef SANDBOX_RUNTIME_GRAFT_H
#define SANDBOX_RUNTIME_GRAFT_H

#include "sandbox/runtime/runtime.h"

/*
 * Makes the sandbox that shows `old` show the view of `wider`, through the channel of update.h.
 * `root` is the sandbox's.
 * REMIT_DENIED if that would hide what is shown now, which only ending the sandbox can do.
 */
MUST_CHECK remit_status graft_view(int updates, int root, const struct view *old,
                                   const struct runtime *wider, remit_error *err);

/* Has the host made or replaced `path`, so that the sandbox with this root does not show it? */
bool graft_is_needed(int root, int host_root, const char *path);

#endif
