#include "sandbox/run.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/token_io.h"
#include "sandbox/state/token_directory.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>

static const struct flag flags[] = {
    {"command", "LINE", .help = "judge this bash line, then run it", .letter = 'c'},
    {"cwd-fd", "N", .help = "with -c: write the directory in which it ends to this descriptor"},
    {"keep", .help = "run in the token's lasting sandbox, where children outlive the call"},
    {0},
};

static _Noreturn void exit_as(int wait_status)
{
    /* A shell abandons its loop after Ctrl-C only if the child died of the signal itself. */
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGINT &&
        (isatty(STDIN_FILENO) || isatty(STDERR_FILENO)))
        (void)raise(SIGINT);
    exit(run_exit_status(wait_status));
}

static remit_status load_and_run(const struct options *options, char *final_directory,
                                 int *wait_status, remit_error *err)
{
    SCOPED(loaded_token) loaded = {0};
    SCOPED_STRING shim = NULL;
    unsigned chosen = 0;
    TRY(run_flags_read(options, &chosen, err));
    TRY(token_load(options, &loaded, err));
    TRY(installation_find(REMIT_HELPER_DIRECTORY "/remit-shim", &shim, err));
    chosen |= options_has(options, "keep") ? REMIT_RUN_KEEP : 0;
    const remit_run_options how = {.flags = REMIT_RUN_STAND_IN | chosen, .notify = output_notice};
    struct run run = {loaded.token,
                      options->operands,
                      options_value(options, "command"),
                      &how,
                      shim,
                      buffer_text(&loaded.source.text)};
    run.final_directory = final_directory;
    if (options_has(options, "keep") &&
        !string_equal(loaded.source.path != NULL ? loaded.source.path : "-", "-"))
        run.follows = loaded.source.path;
    const remit_status status = run_start(&run, wait_status, err);
    remit_error error;
    if (status == REMIT_EXPIRED &&
        token_directories_sweep(token_home(loaded.token), &error) != REMIT_OK)
        output_warning("%s", error.message);
    if (status != REMIT_SETUP)
        return status;
    const remit_error cause = *err;
    return FAIL(err, status, "%s. remit doctor says what this host lacks", cause.message);
}

static remit_status run_with_options(const struct options *options, int *wait_status,
                                     remit_error *err)
{
    const bool has_line = options_has(options, "command");
    if (has_line == (options->operand_count > 0))
        return FAIL_INPUT(err, "give either -- ARGV... or -c LINE; see remit run --help");
    const char *typed = options_value(options, "cwd-fd");
    int64_t fd = -1;
    if (typed != NULL &&
        (!has_line || !text_to_number(span_of(typed), INT_MAX, &fd) || fcntl((int)fd, F_GETFD) < 0))
        return FAIL_INPUT(err, "--cwd-fd needs -c, and the number of an open descriptor");

    char directory[PATH_MAX] = "";
    TRY(load_and_run(options, fd >= 0 ? directory : NULL, wait_status, err));
    if (fd >= 0 && !file_write_fd((int)fd, span_of(directory)))
        output_warning("cannot write to --cwd-fd");
    return REMIT_OK;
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

static remit_status run_main(const struct options *options, remit_error *err)
{
    int wait_status = 0;
    const remit_status status = run_with_options(options, &wait_status, err);
    if (options_has(options, "json")) {
        TRY(print_outcome(status, wait_status, err));
        if (status != REMIT_OK)
            exit(run_failure_status(status));
    }
    TRY(status);
    exit_as(wait_status);
}

const struct command run_command = {
    .name = "run",
    .usage = "[OPTIONS] -- ARGV... | -c LINE",
    .about =
        "Checks a command, then runs it in a sandbox that holds only the system's programs and\n"
        "what the token allows. Exit status: the command's, or 125 (remit failed), 126 (denied\n"
        "or expired), 127 (not found). With --json, the last line of standard error says which.",
    .example = "remit run --token-file ~/task.token -c 'make && git status --short'",
    .flags = {flags, run_flags, token_input_flags},
    .operands_max = SIZE_MAX,
    .run = run_main,
    .exit_status = run_failure_status,
};
