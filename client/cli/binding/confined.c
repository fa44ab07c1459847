/* The operations on a token's sandbox. */
#include "cli/binding/binding.h"

#include "cli/common/output.h"
#include "sandbox/run.h"
#include "sandbox/state/succession.h"
#include "verify/receipt.h"

#include <signal.h>
#include <sys/prctl.h>

static const struct flag flags[] = {{"shell"}, {"keep"}, {"directory", "PATH"}, {0}};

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

/* The command's variables come in the message, so none of them reaches this program's loader. */
static remit_status run_confined(const struct options *options, int *wait_status, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED_STRING shim = NULL;
    unsigned chosen = 0;
    TRY(binding_message_read(options, &message, err));
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "the command is empty");
    TRY(run_flags_read(options, &chosen, err));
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
                            .token_text = message.fields[FIELD_TOKEN]};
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

/*
 * Narrows a renewed token as a sub-agent's was. After that token, which must be alive, the message
 * has the sub-agent's first one and the renewed one.
 */
static remit_status binding_carry(const struct options *options, remit_error *err)
{
    SCOPED(binding_message) message = {0};
    SCOPED(parsed_token) first = {0};
    SCOPED_STRING carried = NULL;
    TRY(binding_message_read(options, &message, err));
    char *const *rest = message.fields + FIELD_REST;
    if (rest[0] == NULL || rest[1] == NULL)
        return FAIL_NULL(err);
    TRY(decide_alive(message.token, err));
    TRY(parsed_token_read(span_of(rest[0]), &first, err));
    TRY(token_carry_forward(&first, span_of(rest[1]), &carried, &(bool){false}, err));
    return output_field("token", carried, true, err);
}

const struct command binding_run_command = {
    .name = "run", .flags = {flags, run_flags}, .operands_max = SIZE_MAX, .run = binding_run};
const struct command binding_stop_command = {.name = "stop", .run = binding_stop};
const struct command binding_carry_command = {.name = "carry", .run = binding_carry};
