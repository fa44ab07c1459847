/*
 * The process that renews an agent's token. It has a session of its own, so Ctrl-Z does not stop
 * it. If its parent is killed, it ends the task and exits.
 */
#ifndef CLI_TASK_AGENT_RENEWAL_H
#define CLI_TASK_AGENT_RENEWAL_H

#include "cli/task/agent_notice.h"
#include "cli/task/task_state.h"
#include "program/options.h"

MUST_CHECK remit_status renewer_start(const struct options *options, const char *home,
                                      struct task *task, const struct notices *notices, pid_t *out,
                                      remit_error *err);

/* 0 is none. */
void renewer_stop(const char *home, pid_t renewer);

#endif
