/* A caller's side of protocol.h: one supervisor, and its sandbox. */
#ifndef SANDBOX_CLIENT_H
#define SANDBOX_CLIENT_H

#include "sandbox/protocol.h"

#include <remit/remit.h>

struct supervisor {
    const remit_run_options *options; /* for its `notify` */
    int channel;                      /* start it at -1 */
    pid_t pid;                        /* 0 unless this process has started it */
    bool was_cut;                     /* the channel closed where an answer was due */
    bool has_terminal;
    int terminal; /* as MESSAGE_READY brings it */
};

/* Starts a supervisor unless `channel` leads to one, and waits until its sandbox is ready for a
 * command. */
MUST_CHECK remit_status supervisor_create_sandbox(struct supervisor *supervisor,
                                                  const struct sandbox_spec *spec,
                                                  remit_error *err);

/*
 * The same for the token's lasting sandbox, which may be there already. Without `may_start`,
 * REMIT_NOT_FOUND if it is not.
 */
MUST_CHECK remit_status supervisor_join_sandbox(struct supervisor *supervisor,
                                                const remit_token *token,
                                                const struct sandbox_spec *spec, bool may_start,
                                                remit_error *err);

/* The bytes of a list of ports as in `struct run`. */
struct span ports_span(const uint16_t *ports);

/* It does not wait; supervisor_read_answer gives the result. */
MUST_CHECK remit_status supervisor_run_command(const struct supervisor *supervisor,
                                               const struct command_spec *spec, remit_error *err);

/* Takes effect as soon as the commands before it have ended, even if this process is stopped. */
void supervisor_destroy_sandbox(const struct supervisor *supervisor);

/* Reads one message, and passes it to the user if it is a notice. MESSAGE_FAILED is a failure. */
MUST_CHECK remit_status supervisor_read_answer(struct supervisor *supervisor, struct message *out,
                                               remit_error *err);

/* Ends the sandbox unless it is kept, and waits until the supervisor has cleaned up. */
void supervisor_clear(struct supervisor *supervisor);

#endif
