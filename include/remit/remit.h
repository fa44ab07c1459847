/*
 * libremit: the sandbox and the checks of shell lines.
 *
 * It also exports every function of libremit-verify, and follows the same conventions.
 */
#ifndef REMIT_REMIT_H
#define REMIT_REMIT_H

#include <remit/verify.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Checking a shell line ---- */

/*
 * Checks that a token permits a bash line. Every command, redirect and assignment in `line` is
 * checked, and syntax that cannot be analysed is denied. Nothing is run: see remit_run_shell().
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_check_shell(const remit_token *token,
                                                          const char *line, remit_error *err);

/* ---- Running a program in the token's sandbox ---- */

/*
 * A flag: while the command runs, the calling process forwards its signals to the command, stops
 * when the command stops, and shares its terminal. Only for single-threaded programs. Without it,
 * the command gets a session of its own and no signals.
 */
#define REMIT_RUN_STAND_IN 1U

/*
 * A flag: the token's rules are mounts that are fixed at launch, and the command changes files
 * itself. Changes are then neither recorded nor kept for undo.
 */
#define REMIT_RUN_FIXED_VIEW 2U

/* A flag: changes are recorded, but what they replace is not kept for `remit undo`. */
#define REMIT_RUN_NO_UNDO 4U

/* A flag: a hidden dotenv file reads as one comment, for tools that crash on an unreadable one. */
#define REMIT_RUN_BLANK_ENV 8U

/*
 * A flag: the command runs in the token's lasting sandbox, which is started if need be. What it
 * leaves running goes on, until the token ends, remit_sandbox_stop(), or the sandbox is idle.
 */
#define REMIT_RUN_KEEP 16U

/* A flag: the options' `directory`, `environment` and `signals` are set. */
#define REMIT_RUN_CONTEXT 32U

/*
 * Zero the struct before setting any field. A later version reads a new field only when a new flag
 * is set.
 */
typedef struct remit_run_options {
    unsigned flags;   /* 0, or any of the REMIT_RUN_ flags */
    const int *stdio; /* three descriptors for the command, -1 for none; NULL: the caller's own */
    /* Gets each line that the user should see, such as a refused connection. May be NULL. */
    void (*notify)(const char *message, void *context);
    void *context; /* passed to notify */

    /* Only with REMIT_RUN_CONTEXT: */
    const char *directory; /* where the command starts, as an absolute path; NULL: the caller's */
    /* NAME=VALUE strings and then NULL, of which the token lets some through; NULL: the caller's */
    char *const *environment;
    int signals; /* each byte read from it is a signal for the command; -1 for none */
} remit_run_options;

/*
 * Runs a command in the token's sandbox. It checks `argv`, which ends with NULL, runs it with only
 * what the token allows, and waits until the sandbox is gone. `options` may be NULL.
 *
 * Returns REMIT_OK once the command has ended, whatever its exit status: *wait_status is then as
 * from waitpid(2). REMIT_EXPIRED and REMIT_DENIED may also mean that the command was killed midway.
 * REMIT_SETUP means that this host cannot enforce the token.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_run(const remit_token *token,
                                                  const char *const argv[],
                                                  const remit_run_options *options,
                                                  int *wait_status, remit_error *err);

/*
 * Runs a bash line in the token's sandbox. All of `line` is checked, as by remit_check_shell(),
 * before any of it runs. `options` and `wait_status` are as for remit_run().
 *
 * Returns the statuses that remit_run() does.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_run_shell(const remit_token *token, const char *line,
                                                        const remit_run_options *options,
                                                        int *wait_status, remit_error *err);

/*
 * Gives a renewed token to the sandbox of its line. Call it before the old token expires. A wider
 * token takes effect inside at once, and one that permits less ends the sandbox. It is no error if
 * there is no sandbox.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_sandbox_update(const remit_token *token,
                                                             remit_error *err);

/*
 * Ends the token's lasting sandbox, and waits until its processes are gone. The token stays valid.
 * It is no error if there is no sandbox.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_sandbox_stop(const remit_token *token,
                                                           remit_error *err);

#ifdef __cplusplus
}
#endif

#endif
