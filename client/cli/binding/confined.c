/* The operations on a token's sandbox. */
#include "cli/binding/binding.h"

#include "cli/common/output.h"
#include "sandbox/run.h"
#include "verify/receipt.h"

#include <signal.h>
#include <sys/prctl.h>

static const struct flag flags[] = {{"shell"}, {"keep"}, {"follow"}, {"directory", "PATH"}, {0}};

/* The caller's language then reports the status as it would for a child of its own. */
static _Noreturn void end_as(int wait_status)
{
    if (WIFSIGNALED(wait_status)) {
        sigset_t none;
        sigemptyset(&none);
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(WTERMSIG(wait_status), SIG_DFL);
        sigprocmask(SIG_SETMASK, &none, NULL);
        (void)raise(WTERMSIG(wait_status));
    }
    exit(run_exit_status(wait_status));
}

/* A task's sandboxes follow its renewals, and a lasting one follows the token's own file. */
static remit_status find_followed(const struct options *options,
                                  const struct binding_message *message, char **out,
                                  remit_error *err)
{
    const char *source = message->fields[FIELD_SOURCE];
    if (options_has(options, "follow") && decide_alive(message->token, err) == REMIT_OK)
        return renewed_file_make(message->token, out, err);
    if (options_has(options, "keep") && !string_equal(source, "-"))
        return string_copy(source, out, err);
    return REMIT_OK;
}

/* The command's variables come in the message, so none of them reaches this program's loader. */
static remit_status run_confined(const struct options *options, int *wait_status, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED_STRING shim = NULL;
    SCOPED_STRING followed = NULL;
    unsigned chosen = 0;
    TRY(binding_message_read(options, &message, err));
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "the command is empty");
    TRY(run_flags_read(options, &chosen, err));
    TRY(find_followed(options, &message, &followed, err));
    TRY(installation_find(REMIT_HELPER_DIRECTORY "/remit-shim", &shim, err));
    chosen |= options_has(options, "keep") ? REMIT_RUN_KEEP : 0;
    const remit_run_options how = {.flags = REMIT_RUN_STAND_IN | REMIT_RUN_CONTEXT | chosen,
                                   .notify = output_notice,
                                   .directory = options_value(options, "directory"),
                                   .environment = message.fields + FIELD_REST,
                                   .signals = -1};
    const struct run run = {.token = message.token,
                            .argv = options->operands,
                            .line = options_has(options, "shell") ? options->operands[0] : NULL,
                            .options = &how,
                            .shim = shim,
                            .token_text = message.fields[FIELD_TOKEN],
                            .follows = followed};
    return run_start(&run, wait_status, err);
}

static remit_status binding_run(const struct options *options, remit_error *err)
{
    int wait_status = 0;
    TRY(run_confined(options, &wait_status, err));
    TRY(binding_report(REMIT_OK, err));
    end_as(wait_status);
}

static remit_status binding_stop(const struct options *options, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    TRY(binding_message_read(options, &message, err));
    return remit_sandbox_stop(message.token, err);
}

const struct command binding_run_command = {
    .name = "run", .flags = {flags, run_flags}, .operands_max = SIZE_MAX, .run = binding_run};
const struct command binding_stop_command = {.name = "stop", .run = binding_stop};
