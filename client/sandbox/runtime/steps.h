/* The steps that init and a command's process take. */
#ifndef SANDBOX_RUNTIME_STEPS_H
#define SANDBOX_RUNTIME_STEPS_H

#include "sandbox/protocol.h"
#include "sandbox/runtime/runtime.h"

/* root.c: makes the view the root. `parts` gets a writable mount of VIEW_PARTS, and starts at -1.
 */
MUST_CHECK remit_status root_build(const struct runtime *runtime, int *parts, remit_error *err);

/* masks.c: makes the files that masks are mounted from, after VIEW_PARTS. */
MUST_CHECK bool masks_make(int root, const struct view *view);

/* Mounts a MOUNT_MASK or a MOUNT_SELF, which is the view's `index`th. */
MUST_CHECK bool masks_mount(int root, const struct mount *mount, size_t index);

/* Puts back the masks that the host has removed, by replacing the files under them. */
MUST_CHECK remit_status masks_repair(const struct runtime *runtime, remit_error *err);

/* landlock.c */
MUST_CHECK remit_status landlock_confine(const struct runtime *runtime, remit_error *err);

/* filter.c. `guards_group`: the process group has outsiders that nothing else protects. */
MUST_CHECK remit_status filter_confine(bool is_supervised, bool guards_group, remit_error *err);

/* From here on, each call that would change a file waits for `listener`, which starts at -1. */
MUST_CHECK remit_status filter_trap_changes(int *listener, remit_error *err);

/* update.c: serves one request of the supervisor's. */
MUST_CHECK remit_status update_serve(const struct runtime *runtime, remit_error *err);

/* command.c: confines this process and runs the command in it. It returns only a failure. */
MUST_CHECK remit_status command_exec(const struct runtime *runtime,
                                     const struct command_spec *command, remit_error *err);

/*
 * freezer.c, in a child of init: stops every other process in the sandbox, for as long as this one
 * lives. It returns only a failure.
 */
MUST_CHECK remit_status freezer_run(remit_error *err);

#endif
