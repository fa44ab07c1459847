#include "cli/command.h"
#include "cli/token_io.h"
#include "state/scratch.h"
#include "verify/verifier.h"

#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

enum {
    EXIT_FAILED = 125,
    EXIT_DENIED = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNALLED = 128
};

static const struct flag flags[] = {
    {"command", "LINE", .help = "judge this bash line, then run it", .letter = 'c'},
    {0},
};

static void print_notice(const char *message, void *context)
{
    (void)context;
    (void)fprintf(stderr, "remit: %s\n", message);
}

static _Noreturn void exit_as(int wait_status)
{
    /* A shell abandons its loop after Ctrl-C only if the child died of the signal itself. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT &&
        (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)))
        (void)raise(SIGINT);
    exit(WIFEXITED(wait_status) ? WEXITSTATUS(wait_status)
                                : EXIT_SIGNALLED + WTERMSIG(wait_status));
}

static remit_status run(const struct options *options, remit_error *err)
{
    const char *line = options_value(options, "command");
    if ((line == NULL) == (options->operand_count == 0))
        return FAIL_INPUT(err, "give either -- ARGV... or -c LINE; see remit run --help");

    remit_token *token = NULL;
    TRY(token_load(options, &token, err));
    const remit_run_options how = {.flags = REMIT_RUN_STAND_IN, .notify = print_notice};
    int wait_status = 0;
    remit_status status = line != NULL
                              ? remit_run_shell(token, line, &how, &wait_status, err)
                              : remit_run(token, options->operands, &how, &wait_status, err);
    if (status == REMIT_EXPIRED)
        scratch_sweep(token->verifier->home);
    remit_token_free(token);
    if (status == REMIT_OK)
        exit_as(wait_status);
    if (status == REMIT_SETUP) {
        const remit_error cause = *err;
        return FAIL(err, status, "%s. remit doctor says what this host lacks", cause.message);
    }
    return status;
}

static int exit_status(remit_status failure)
{
    if (failure == REMIT_NOT_FOUND)
        return EXIT_NOT_FOUND;
    return failure == REMIT_DENIED || failure == REMIT_INVALID_TOKEN || failure == REMIT_EXPIRED
               ? EXIT_DENIED
               : EXIT_FAILED;
}

const struct command run_command = {
    .name = "run",
    .usage = "[OPTIONS] -- ARGV... | -c LINE",
    .about =
        "Checks a command, then runs it in a sandbox that holds only the system's programs and\n"
        "what the token allows. Exit status: the command's, or 125 (remit failed), 126 (denied\n"
        "or expired), 127 (not found).",
    .example = "remit run --token-file ~/task.token -c 'make && git status --short'",
    .flags = {flags, token_input_flags},
    .operands_max = SIZE_MAX,
    .run = run,
    .exit_status = exit_status,
};
