/* Waiting for a command, and standing in for it meanwhile: signals, stops and the terminal. */
#ifndef SANDBOX_JOB_H
#define SANDBOX_JOB_H

#include "sandbox/streams.h"

/* Start each descriptor at -1. */
struct job {
    bool stands_in;
    int terminal; /* the controlling one, which the command shares; only if it stands in */
    int channel;  /* to the sandbox's init */
    int signals;
    int asked_signals; /* borrowed: the options' `signals` */
    sigset_t old_mask;
    struct streams *streams; /* of a kept command, and otherwise NULL */
    int ending_signal;       /* the last that was relayed to end it, or 0 */
};

/* Before the sandbox is created, which must know whether `terminal` is set. */
void job_open_terminal(struct job *job);

/* Takes over the signals, and starts the command. It sets the spec's `job` and `signal_mask`. */
MUST_CHECK remit_status job_start(struct job *job, const struct supervisor *supervisor,
                                  struct command_spec *command, remit_error *err);

/* `directory` is NULL, or PATH_MAX bytes for where the command reports that it ended. */
MUST_CHECK remit_status job_wait(struct job *job, struct supervisor *supervisor, int *wait_status,
                                 char *directory, remit_error *err);

/* After the sandbox is gone: gives the signals and the terminal back. */
void job_clear(struct job *job);

#endif
