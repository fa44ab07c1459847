#include "cli/common/outcome.h"

#include "base/file.h"
#include "cli/common/output.h"
#include "sandbox/run.h"

#include <signal.h>

static _Noreturn void exit_as(int wait_status)
{
    /* A shell abandons its loop after Ctrl-C only if the child died of the signal itself. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT &&
        (isatty(STDIN_FILENO) || isatty(STDERR_FILENO))) {
        sigset_t interrupt;
        sigemptyset(&interrupt);
        sigaddset(&interrupt, SIGINT);
        (void)raise(SIGINT);
        sigprocmask(SIG_UNBLOCK, &interrupt, NULL);
    }
    exit(run_exit_status(wait_status));
}

/* The sandbox is gone by now, so the last line of standard error is never the command's. */
static remit_status print_outcome(remit_status status, int wait_status, remit_error *err)
{
    json_auto_t *result = json_object();
    TRY(output_add_status(result, status, err));
    if (status == REMIT_OK)
        TRY(document_set(result, "exit_status", json_integer(run_exit_status(wait_status)), err));
    if (status == REMIT_OK && WIFSIGNALED(wait_status))
        TRY(document_set(result, "signal", json_integer(WTERMSIG(wait_status)), err));
    SCOPED(buffer) line = {0};
    buffer_add_byte(&line, '\n');
    document_write(&line, result);
    buffer_add_byte(&line, '\n');
    TRY(buffer_check(&line, err));
    if (!file_write_fd(STDERR_FILENO, buffer_span(&line)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write to standard error");
    return REMIT_OK;
}

remit_status outcome_exit(const struct options *options, remit_status status, int wait_status,
                          remit_error *err)
{
    if (options_has(options, "json")) {
        TRY(print_outcome(status, wait_status, err));
        if (status != REMIT_OK)
            exit(run_failure_status(status));
    }
    TRY(status);
    exit_as(wait_status);
}
