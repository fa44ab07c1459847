/*
 * Landlock keeps a process from seeing or signalling one of another domain. So the commands of a
 * lasting sandbox are all forked from one process, which is confined as they are. They become
 * init's children. A command may kill the spawner, and init then starts another.
 */
#include "sandbox/runtime/steps.h"

#include "program/child.h"
#include "program/process.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/syscall.h>

static _Noreturn void become_command(const struct runtime *runtime, const struct command_spec *spec,
                                     int channel)
{
    umask(spec->umask);
    const struct spawned spawned = {spec->number, getpid()};
    if (setpgid(0, 0) != 0 || send(channel, &spawned, sizeof spawned, MSG_NOSIGNAL) < 0) {
        /* Init would wait for ever. This ends the spawner, and init then fails the call. */
        shutdown(channel, SHUT_RDWR);
        _exit(EXIT_FAILURE);
    }
    command_become(runtime, spec);
}

static remit_status spawn(const struct runtime *runtime, const struct command_spec *spec,
                          int channel, remit_error *err)
{
    const long child = syscall(SYS_clone, CLONE_PARENT | SIGCHLD, NULL, NULL, NULL, NULL);
    if (child == 0)
        become_command(runtime, spec, channel);
    return child > 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the command");
}

static _Noreturn void serve(const struct runtime *runtime, int channel)
{
    remit_error error;
    descriptors_keep_only(&channel, 1);
    /* A command that led a session would take its terminal, and hang up on its children at exit. */
    if (setsid() < 0)
        _exit(EXIT_FAILURE);
    /* The caller that started the sandbox may have ignored some. */
    for (int signal_number = 1; signal_number < NSIG; signal_number++)
        (void)signal(signal_number, SIG_DFL);
    remit_status status = command_confine(runtime, &error);
    for (;;) {
        SCOPED(incoming) request = {0};
        struct command_spec spec = {0};
        if (!channel_receive_fds(channel, &request.message, &request.fds) ||
            command_spec_decode(&request, &spec, NULL) != REMIT_OK)
            _exit(EXIT_FAILURE);
        if (status == REMIT_OK)
            status = spawn(runtime, &spec, channel, &error);
        if (status != REMIT_OK) {
            channel_send_error(spec.reports, MESSAGE_FAILED, &error);
            _exit(EXIT_FAILURE);
        }
    }
}

remit_status spawner_start(const struct runtime *runtime, pid_t *pid, int *channel,
                           remit_error *err)
{
    pid_t child = 0;
    SCOPED_FD end = -1;
    TRY(child_fork(&child, &end, err));
    if (child == 0)
        serve(runtime, end);
    if (fcntl(end, F_SETFL, O_NONBLOCK) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the command");
    *pid = child;
    *channel = fd_take(&end);
    return REMIT_OK;
}

/* A spawner that ends with unread requests causes one reset, before its answers are delivered. */
bool spawner_read(int channel, struct spawned *out)
{
    ssize_t len = recv(channel, out, sizeof *out, 0);
    if (len < 0 && errno == ECONNRESET)
        len = recv(channel, out, sizeof *out, 0);
    return len == sizeof *out;
}
