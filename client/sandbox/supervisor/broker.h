/*
 * The broker serves a sandbox's calls (sandbox/inner/call.h), each in a process of its own. It runs
 * a registered tool or the real `remit` outside, with the token that nothing inside has.
 */
#ifndef SANDBOX_SUPERVISOR_BROKER_H
#define SANDBOX_SUPERVISOR_BROKER_H

#include "program/channel.h"
#include "sandbox/inner/call.h"
#include "sandbox/plan/view.h"

struct broker {
    struct request_context context; /* its directory is where commands start */
    const char *token_text;         /* for the calls; NULL if none may be made */
    const char *token_file; /* NULL, or a file that has it as renewed, while the sandbox lasts */
    unsigned flags;         /* the sandbox's REMIT_RUN_ and RUN_ flags */
    const char *shim;       /* its path on the host */
    json_t *names;          /* that are the shim inside; NULL if there is no broker */
    int listener;           /* start it at -1; init binds it */
    int refusals;           /* the log of sandbox/inner/refusals.h */
};

/* Before view_arrange(): makes the host's path of `remit` lead to `shim`, which may be NULL. */
MUST_CHECK remit_status broker_show_program(const char *shim, struct view *view, remit_error *err);

/* Sets `names` and `listener`. */
MUST_CHECK remit_status broker_plan(struct broker *broker, remit_error *err);

/* tool.c: an object of the names that are the shim under `token`. */
MUST_CHECK remit_status broker_list_names(const remit_token *token, json_t **out, remit_error *err);

/* In a process of its own. It ends after `sandbox`, a process's descriptor, and every call have. */
_Noreturn void broker_main(const struct broker *broker, int sandbox);

/* The rest is shared by the parts of the broker. */

struct broker_call {
    struct broker broker; /* with the token as it is now */
    struct received_fds fds;
    struct inner_call asked;
    pid_t process; /* what was started, which leads a session of its own */
    int control;   /* the channel to a `remit`, or -1 */
};

/* tool.c and broker_remit.c: each checks a call, and starts its process. */
MUST_CHECK remit_status tool_start(struct broker_call *call, remit_error *err);
MUST_CHECK remit_status broker_start_remit(struct broker_call *call, remit_error *err);

#endif
