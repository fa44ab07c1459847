/*
 * The broker runs registered tools for a sandbox. Inside, a tool's name is the shim, which connects
 * to the broker and sends MESSAGE_STREAM for each standard stream, and then MESSAGE_CALL with a
 * file that holds the working directory and the arguments, each ended by a NUL. It may go on to
 * send MESSAGE_SIGNAL, and gets MESSAGE_EXITED or MESSAGE_FAILED.
 */
#ifndef SANDBOX_SUPERVISOR_BROKER_H
#define SANDBOX_SUPERVISOR_BROKER_H

#include "base/document.h"
#include "verify/context.h"

struct broker {
    struct request_context context; /* its directory is where commands start */
    const char *token_text;         /* for the tools; NULL if none may be called */
    const char *token_file; /* NULL, or a file that has it as renewed, while the sandbox lasts */
    unsigned flags;         /* the sandbox's REMIT_RUN_ and RUN_ flags */
    json_t *names;          /* of the tools that the token names; NULL if there are none */
    int listener;           /* start it at -1; init binds it */
};

/* Sets `names` and `listener`. */
MUST_CHECK remit_status broker_plan(struct broker *broker, remit_error *err);
void broker_clear(struct broker *broker);

/* In a process of its own. It ends after `sandbox`, a process's descriptor, and every tool have. */
_Noreturn void broker_main(const struct broker *broker, int sandbox);

/* tool.c. Checks a call and starts its tool in a new session; `argv[0]` is the tool's name. */
MUST_CHECK remit_status tool_start(const struct broker *broker, const char *directory,
                                   const char *const argv[], const int stdio[3], pid_t *out,
                                   remit_error *err);

#endif
