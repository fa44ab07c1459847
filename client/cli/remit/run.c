#include "sandbox/run.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/outcome.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/common/token_io.h"
#include "sandbox/inner/session.h"
#include "sandbox/state/token_directory.h"
#include "scope/request.h"
#include "verify/receipt.h"
#include "verify/transfer.h"

#include <fcntl.h>
#include <limits.h>

static const struct flag flags[] = {
    {"command", "LINE", .help = "judge this bash line, then run it", .letter = 'c'},
    {"command-file", "FILE", .help = "the same with the line that this file holds"},
    {"cwd-fd", "N", .help = "with -c: write the directory in which it ends to this descriptor"},
    {"keep", .help = "run in the token's lasting sandbox, where children outlive the call"},
    {0},
};

static const struct flag narrowing_flags[] = {
    {"agent", "NAME", .help = "run it as this sub-agent, under a narrowed token"},
    {"ttl", "DURATION", .help = "end it after this time at most, such as 90s or 5m"},
    {0},
};

static bool has_any(const struct options *options, const struct flag *table)
{
    while (table->name != NULL && !options_has(options, table->name))
        table++;
    return table->name != NULL;
}

/* remit_attenuate() would refuse too, but without a receipt or the command for a running task. */
static remit_status refuse_wider(const struct options *options, const remit_token *token,
                                 const json_t *document, remit_error *err)
{
    SCOPED(request) request = {0};
    TRY(request_parse_narrowing(document, &request, err));
    const remit_status verdict = rules_contain(token_rules(token), &request.allow, err);
    if (verdict == REMIT_OK)
        return REMIT_OK;
    error_locate(err, "the parent token lacks an entry");
    const char *line = options_value(options, "command");
    const struct audit_event event = {line != NULL ? "shell" : "exec", NULL, line,
                                      options->operands};
    return enforce_and_record(&(struct request_context){token}, &event, verdict, err);
}

/* Replaces the token with one that has a further hop. It still names the file that it came from. */
static remit_status narrow(const struct options *options, struct loaded_token *loaded,
                           remit_error *err)
{
    json_auto_t *request = NULL;
    SCOPED_STRING request_json = NULL;
    SCOPED_STRING text = NULL;
    struct buffer *parent = &loaded->source.text;
    remit_token *narrowed = NULL;
    TRY(request_flags_read(options, &request, err));
    TRY(refuse_wider(options, loaded->token, request, err));
    TRY(document_to_string(request, &request_json, err));
    TRY(remit_attenuate(buffer_text(parent), parent->len, request_json, &text, err));
    TRY(token_derive(loaded->token, span_of(text), &narrowed, err));
    remit_token_free(loaded->token);
    loaded->token = narrowed;
    buffer_clear(parent);
    buffer_add_string(parent, text);
    return buffer_check(parent, err);
}

static remit_status load_and_run(const struct options *options, char *final_directory,
                                 int *wait_status, remit_error *err)
{
    SCOPED(loaded_token) loaded = {0};
    SCOPED_STRING shim = NULL;
    SCOPED_STRING file = NULL;
    SCOPED(buffer) line = {0};
    unsigned chosen = 0;
    const bool keeps = options_has(options, "keep");
    const bool narrows =
        inner_is_active() || has_any(options, narrowing_flags) || has_any(options, scope_flags);
    TRY(run_flags_read(options, &chosen, err));
    TRY(token_load(options, &loaded, err));
    if (narrows)
        TRY(narrow(options, &loaded, err));
    if (narrows || keeps)
        TRY(token_find_followed(loaded.source.path, &file, err));
    TRY(installation_find(REMIT_HELPER_DIRECTORY "/remit-shim", &shim, err));
    remit_run_options how = {REMIT_RUN_STAND_IN | chosen | (keeps ? REMIT_RUN_KEEP : 0),
                             .notify = output_notice};
    struct run run = {loaded.token,
                      options->operands,
                      options_value(options, "command"),
                      &how,
                      shim,
                      buffer_text(&loaded.source.text),
                      .final_directory = final_directory,
                      .flags = narrows && !keeps ? RUN_DISCARDS_SCRATCH : 0,
                      .follows = file};
    if (options_has(options, "command-file")) {
        TRY(file_read(options_value(options, "command-file"), DOCUMENT_MAX, &line, err));
        run.line = buffer_text(&line);
        if (strlen(run.line) != line.len || options_has(options, "command"))
            return FAIL_INPUT(err, "--command-file needs text without a NUL, and no -c");
    }
    TRY(inner_prepare_run(&run, &how, err));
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
    const bool has_line = options_has(options, "command") || options_has(options, "command-file");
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

static remit_status run_main(const struct options *options, remit_error *err)
{
    int wait_status = 0;
    const remit_status status = run_with_options(options, &wait_status, err);
    return outcome_exit(options, status, wait_status, err);
}

const struct command run_command = {
    .name = "run",
    .usage = "[OPTIONS] [SCOPE] -- ARGV... | -c LINE",
    .about =
        "Checks a command, then runs it in a sandbox that holds only the system's programs and\n"
        "what the token allows. Exit status: the command's, or 125 (remit failed), 126 (denied\n"
        "or expired), 127 (not found). With --json, the last line of standard error says which.\n"
        "With a scope, --agent or --ttl, and always inside a sandbox, it first narrows the token\n"
        "as remit attenuate does, and the command is a sub-agent with a sandbox of its own.",
    .example = "remit run --token-file ~/task.token -c 'make && git status --short'",
    .flags = {flags, run_flags, token_input_flags, narrowing_flags, scope_flags},
    .operands_max = SIZE_MAX,
    .run = run_main,
    .exit_status = run_failure_status,
};
