/* The processes of `remit task`: the local service, and the harness. */
#ifndef CLI_TASK_TASK_LAUNCH_H
#define CLI_TASK_TASK_LAUNCH_H

#include "cli/task/task_hold.h"
#include "cli/task/task_state.h"

/*
 * Refuses a command that is not there, or that starts a known harness which would not run the hook.
 * The caller always clears `out`.
 */
MUST_CHECK remit_status launch_check(const char *home, const char *const argv[], struct launch *out,
                                     remit_error *err);

/* Starts a remitd that outlives this process, unless one runs on `home` or it uses another. */
MUST_CHECK remit_status launch_service(const char *home, remit_error *err);

/* From here on signals go to the harness, so that this process survives to revoke the token. */
void launch_block_signals(void);

/* Afterwards "unheld" in the task's record, if set, says why the harness may have gone unchecked.
 */
MUST_CHECK remit_status launch_harness(const struct launch *launch, struct task *task,
                                       int *wait_status, remit_error *err);

#endif
