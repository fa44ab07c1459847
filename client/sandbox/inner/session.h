/*
 * The process that serves a call of `remit` from inside a sandbox. The broker starts the real
 * program as `remit-inner FD`, with its own environment, and sends the rest on that channel. Each
 * further byte on it is a signal for the command that the call runs.
 */
#ifndef SANDBOX_INNER_SESSION_H
#define SANDBOX_INNER_SESSION_H

#include "sandbox/inner/call.h"
#include "sandbox/run.h"
#include "verify/context.h"

#define INNER_PROGRAM_NAME "remit-inner"

/* What the broker knows of its sandbox. */
struct inner_setup {
    const remit_token *token;
    const char *token_text;
    const char *token_file; /* NULL, or where it is renewed */
    const char *directory;  /* where the sandbox was started */
    unsigned flags;         /* its REMIT_RUN_ and RUN_ flags */
};

/* The broker's side. `call` and `root` are the shim's descriptors, and `refusals` is the log's. */
MUST_CHECK remit_status inner_setup_send(int channel, const struct inner_setup *setup, int call,
                                         int root, int refusals, remit_error *err);

/*
 * Makes this process the server of one call, for good, and gives the call's arguments. The token
 * and the home that its environment names are the sandbox's from then on.
 */
MUST_CHECK remit_status inner_begin(const char *channel, char ***argv, remit_error *err);

/* Outside a sandbox this is false, and the functions below change nothing. */
bool inner_is_active(void);

/* A request on behalf of the caller, whose paths are resolved as it sees them. */
struct request_context inner_context(const remit_token *token);

/* For a token that was just loaded: see token_inherit(). */
MUST_CHECK remit_status inner_adopt_token(remit_token *token, remit_error *err);

/* Makes a run one that the caller asks for, with its directory, variables and sandbox's flags. */
MUST_CHECK remit_status inner_prepare_run(struct run *run, remit_run_options *options,
                                          remit_error *err);

/* Is standard error a terminal that belongs to the sandbox's command, such as a harness? */
bool inner_leaves_stderr(void);

#endif
