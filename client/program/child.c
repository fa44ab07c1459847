#include "program/child.h"

#include "program/channel.h"
#include "program/helper.h"

static _Noreturn void work_and_answer(child_work *work, void *context, int channel)
{
    int fd = -1;
    remit_error error;
    if (work(context, &fd, &error) == REMIT_OK)
        channel_send(channel, MESSAGE_READY, 0, fd);
    else
        channel_send_error(channel, MESSAGE_FAILED, &error);
    _exit(EXIT_SUCCESS);
}

remit_status child_run(child_work *work, void *context, int *fd, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    SCOPED_FD near = ends[0];
    SCOPED_FD far = ends[1];
    const pid_t child = fork();
    if (child < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a process");
    if (child == 0)
        work_and_answer(work, context, far);
    fd_clear(&far);
    struct message answer;
    const bool has_answered = channel_receive(near, &answer, fd);
    helper_reap(child);
    if (has_answered && answer.type != MESSAGE_READY)
        return message_failure(&answer, err);
    if (!has_answered || (fd != NULL && *fd < 0))
        return FAIL(err, REMIT_SYSTEM, "a child process ended without a result");
    return REMIT_OK;
}
