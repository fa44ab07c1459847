#include "sandbox/client.h"

#include "program/egress_protocol.h"
#include "program/helper.h"

#include <sys/socket.h>

static remit_status start_supervisor(struct supervisor *supervisor, remit_error *err)
{
    SCOPED_FD program = -1;
    SCOPED_FD egress = -1;
    TRY(helper_open(SUPERVISOR_PROGRAM, &program, err));
    TRY(helper_open(EGRESS_PROGRAM, &egress, err));
    int ends[2];
    TRY(channel_open(ends, err));
    supervisor->channel = ends[0];
    SCOPED_FD far_end = ends[1];
    const struct helper_launch launch = {program,
                                         (const char *const[]){SUPERVISOR_PROGRAM, NULL},
                                         {far_end, egress},
                                         .fd_count = 2,
                                         .inherits_environment = true};
    return helper_spawn(&launch, &supervisor->pid, err);
}

remit_status supervisor_create_sandbox(struct supervisor *supervisor,
                                       const struct sandbox_spec *spec, remit_error *err)
{
    if (supervisor->channel < 0)
        TRY(start_supervisor(supervisor, err));
    TRY(sandbox_spec_send(supervisor->channel, spec, err));
    for (struct message answer = {MESSAGE_NOTICE}; answer.type != MESSAGE_READY;)
        TRY(supervisor_read_answer(supervisor, &answer, err));
    return REMIT_OK;
}

remit_status supervisor_run_command(const struct supervisor *supervisor,
                                    const struct command_spec *spec, remit_error *err)
{
    return command_spec_send(supervisor->channel, spec, err);
}

void supervisor_destroy_sandbox(const struct supervisor *supervisor)
{
    channel_send(supervisor->channel, MESSAGE_DESTROY, 0, -1);
}

static void pass_notice(const struct supervisor *supervisor, const struct message *message)
{
    const remit_run_options *options = supervisor->options;
    if (message->type == MESSAGE_NOTICE && options->notify != NULL)
        options->notify(message->error.message, options->context);
}

remit_status supervisor_read_answer(struct supervisor *supervisor, struct message *out,
                                    remit_error *err)
{
    SCOPED_FD fd = -1;
    supervisor->was_cut = !channel_receive(supervisor->channel, out, &fd);
    if (supervisor->was_cut)
        return FAIL(err, REMIT_SYSTEM, "the sandbox was ended from outside");
    if (out->type == MESSAGE_READY && fd >= 0) {
        supervisor->terminal = fd_take(&fd);
        supervisor->has_terminal = true;
    }
    pass_notice(supervisor, out);
    return out->type == MESSAGE_FAILED ? message_failure(out, err) : REMIT_OK;
}

void supervisor_clear(struct supervisor *supervisor)
{
    if (supervisor->channel >= 0 && shutdown(supervisor->channel, SHUT_WR) == 0)
        for (struct message message; channel_receive(supervisor->channel, &message, NULL);)
            pass_notice(supervisor, &message);
    fd_clear(&supervisor->channel);
    if (supervisor->has_terminal)
        fd_clear(&supervisor->terminal);
    helper_reap(supervisor->pid);
    supervisor->pid = 0;
}
