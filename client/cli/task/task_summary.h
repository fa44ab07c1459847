/* The report that `remit task` prints when the harness has exited. */
#ifndef CLI_TASK_TASK_SUMMARY_H
#define CLI_TASK_TASK_SUMMARY_H

#include "cli/task/task_state.h"

/* Prints to standard error what was allowed and denied, and any reason why that may be incomplete.
 */
MUST_CHECK remit_status task_print_summary(const char *home, const struct task *task,
                                           remit_service *service, remit_error *err);

#endif
