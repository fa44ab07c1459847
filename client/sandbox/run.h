/* remit_run and remit_run_shell, with what only Remit's own programs ask of them. */
#ifndef SANDBOX_RUN_H
#define SANDBOX_RUN_H

#include "base/error.h"

#include <remit/remit.h>
#include <sys/wait.h>

/* Flags beside the REMIT_RUN_ ones, in `struct run`. */
enum {
    /* The sandbox is the token's lasting one, and ends with this command. */
    RUN_OWNS_SANDBOX = 1U << 16,
    /* Each program that starts inside is recorded, and held to the `exec` denies. */
    RUN_WATCHES_PROGRAMS = 1U << 17,
    /* The terminal is the command's, so no refusal is explained on it. */
    RUN_LEAVES_TERMINAL = 1U << 18,
    /* It was asked for from inside a sandbox, so no program is shown that the grant does not name.
     */
    RUN_IS_INNER = 1U << 19,
    /* Nobody else has the token, so its /tmp and home end with this sandbox. */
    RUN_DISCARDS_SCRATCH = 1U << 20
};

struct run {
    const remit_token *token;
    const char *const *argv;
    const char *line; /* in place of `argv` */
    const remit_run_options *options;

    /* With both of these, `remit` and the token's registered tools can be called from inside. */
    const char *shim;
    const char *token_text;

    /*
     * Not NULL for a server that the operator starts, which needs no `exec` and spends no use: the
     * real paths that it may read beside the token's, NULL-terminated.
     */
    const char *const *server_paths;

    /* NULL, or PATH_MAX bytes for the directory in which `line` ends, if the host has it too. */
    char *final_directory;

    unsigned flags; /* RUN_ */
    int root;       /* with RUN_IS_INNER: as in struct request_context */

    /*
     * NULL, or a file in which the token is renewed, which the sandbox then follows. If `token` was
     * narrowed from that file's, it is narrowed again at each renewal, and gains nothing.
     */
    const char *follows;

    /* The rest only with RUN_OWNS_SANDBOX. */
    const char *home_directory;   /* NULL, or the host's directory that is the home inside */
    const char *const *variables; /* NULL, or NAME=VALUE for the command, whatever the token says */
    const uint16_t *ports;        /* NULL, or those to publish on the host's loopback, and then 0 */
};

/* `err` is not NULL. */
MUST_CHECK remit_status run_start(const struct run *run, int *wait_status, remit_error *err);

/*
 * remit_sandbox_update(), which returns once the token is in effect. `token_text` is NULL, or for
 * the calls from inside. `ports` is as in `struct run`, and needs a lasting sandbox.
 */
MUST_CHECK remit_status lasting_update(const remit_token *token, const char *token_text,
                                       const uint16_t *ports, remit_error *err);

/* As a shell reports it. */
static inline int run_exit_status(int wait_status)
{
    return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

/* The exit status for a command that Remit did not start, or ended. */
static inline int run_failure_status(remit_status failure)
{
    if (failure == REMIT_NOT_FOUND)
        return 127;
    return failure == REMIT_DENIED || failure == REMIT_INVALID_TOKEN || failure == REMIT_EXPIRED
               ? 126
               : 125;
}

#endif
