/* A forked child with a channel to its parent, such as one that must enter new namespaces. */
#ifndef PROGRAM_CHILD_H
#define PROGRAM_CHILD_H

#include "base/error.h"

#include <sys/types.h>

/* Returns in both processes, each with its own end of the channel. In the child `*pid` is 0. */
MUST_CHECK remit_status child_fork(pid_t *pid, int *channel, remit_error *err);

/* It may set `*fd`, which starts at -1, to a descriptor for the parent. */
typedef remit_status child_work(void *context, int *fd, remit_error *err);

_Noreturn void child_work_and_answer(child_work *work, void *context, int channel);

/* Gives the status of that work. With `fd`, a success must bring a descriptor. */
MUST_CHECK remit_status child_await_answer(int channel, int *fd, remit_error *err);

/* The three above in turn. It reaps the child. */
MUST_CHECK remit_status child_run(child_work *work, void *context, int *fd, remit_error *err);

#endif
