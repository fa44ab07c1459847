#include "program/child.h"

#include "program/channel.h"
#include "program/helper.h"

remit_status child_fork(pid_t *pid, int *channel, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    SCOPED_FD near = ends[0];
    SCOPED_FD far = ends[1];
    const pid_t child = fork();
    if (child < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a process");
    *pid = child;
    *channel = fd_take(child == 0 ? &far : &near);
    return REMIT_OK;
}

void child_work_and_answer(child_work *work, void *context, int channel)
{
    int fd = -1;
    remit_error error;
    if (work(context, &fd, &error) == REMIT_OK)
        channel_send(channel, MESSAGE_READY, 0, fd);
    else
        channel_send_error(channel, MESSAGE_FAILED, &error);
    _exit(EXIT_SUCCESS);
}

remit_status child_await_answer(int channel, int *fd, remit_error *err)
{
    struct message answer;
    const bool has_answered = channel_receive(channel, &answer, fd);
    if (has_answered && answer.type != MESSAGE_READY)
        return message_failure(&answer, err);
    if (!has_answered || (fd != NULL && *fd < 0))
        return FAIL(err, REMIT_SYSTEM, "a child process ended without a result");
    return REMIT_OK;
}

remit_status child_run(child_work *work, void *context, int *fd, remit_error *err)
{
    pid_t child = 0;
    SCOPED_FD channel = -1;
    TRY(child_fork(&child, &channel, err));
    if (child == 0)
        child_work_and_answer(work, context, channel);
    const remit_status status = child_await_answer(channel, fd, err);
    helper_reap(child);
    return status;
}
