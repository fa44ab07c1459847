/* A sandbox, as its supervisor holds it: created once, then commands, then destroyed. */
#ifndef SANDBOX_SUPERVISOR_SANDBOX_H
#define SANDBOX_SUPERVISOR_SANDBOX_H

#include "sandbox/changes/changes.h"
#include "sandbox/protocol.h"
#include "sandbox/supervisor/broker.h"
#include "sandbox/supervisor/network.h"
#include "sandbox/supervisor/scratch.h"
#include "sandbox/supervisor/watch.h"

struct sandbox {
    remit_token *token;
    struct scratch scratch;
    struct view view;
    struct changes *changes; /* NULL in the fixed view */
    struct network network;
    struct broker broker;
    struct watch watch;
    pid_t init_pid; /* these two are 0 once they are gone */
    pid_t broker_pid;
    int requests; /* the supervisor's ends of init's channels */
    int reports;
    int updates;
    char last_run[ID_SIZE]; /* the id in the last command's receipts, or "" */
    bool has_failed;
};

/* It keeps pointers into `spec`. Destroy the sandbox even after a failure. */
MUST_CHECK remit_status sandbox_create(const struct sandbox_spec *spec, struct sandbox *out,
                                       remit_error *err);

struct command_result {
    int wait_status;
    remit_error directory; /* its message is where a shell line ended, or "" */
};

/* command.c: puts the command of a MESSAGE_RUN on record, runs it, and waits. */
MUST_CHECK remit_status sandbox_run_command(struct sandbox *sandbox, struct incoming *request,
                                            struct command_result *out, remit_error *err);

/* Waits for init's next report that is no notice, and watches the token meanwhile. */
MUST_CHECK remit_status sandbox_read_report(struct sandbox *sandbox, struct message *out,
                                            struct received_fds *fds, remit_error *err);

/* Returns once every process in it, and every tool that it called, is gone. */
void sandbox_kill(struct sandbox *sandbox);

/* Kills it, cleans up, and warns of what it left. Threads may still use it, so only exit after. */
void sandbox_destroy(struct sandbox *sandbox);

#endif
