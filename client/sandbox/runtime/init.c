/* PID 1 of the sandbox. */
#include "sandbox/runtime/commands.h"

#include "program/process.h"
#include "sandbox/runtime/namespaces.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

enum {
    REPAIR_MS = 100,
    MOUNTS_PER_MS = 2
};

struct init {
    const struct runtime *runtime;
    struct commands commands;
    pid_t freezer; /* 0 unless the sandbox is frozen */
};

static _Noreturn void exit_with_failure(const struct runtime *runtime, const remit_error *error)
{
    channel_send_error(runtime->reports, MESSAGE_FAILED, error);
    _exit(0);
}

static remit_status fail_to_freeze(remit_error *err)
{
    error_locate(err, "the command was ended: this host has no fresh revocation list, and the "
                      "command cannot be frozen");
    return error_set_cause(error_recast(REMIT_SYSTEM, REMIT_DENIED, err), CAUSE_STALE, err);
}

static remit_status freeze(struct init *init, remit_error *err)
{
    init->freezer = fork();
    if (init->freezer < 0) {
        error_set(err, REMIT_SYSTEM, errno, "cannot start a process");
        return fail_to_freeze(err);
    }
    if (init->freezer == 0 && freezer_run(err) != REMIT_OK) {
        fail_to_freeze(err);
        exit_with_failure(init->runtime, err);
    }
    return REMIT_OK;
}

/* The kernel releases all that the freezer traced before it can be reaped. */
static void thaw(struct init *init)
{
    if (init->freezer > 0 && kill(init->freezer, SIGKILL) == 0)
        waitpid(init->freezer, NULL, 0);
    init->freezer = 0;
}

static void send_socket(int channel, int kind)
{
    SCOPED_FD fd =
        socket(kind & ((1 << SOCKET_TYPE_SHIFT) - 1), kind >> SOCKET_TYPE_SHIFT | SOCK_CLOEXEC, 0);
    channel_send(channel, MESSAGE_SOCKET, 0, fd);
}

static remit_status serve_supervisor(struct init *init, remit_error *err)
{
    /* Clearing it closes init's copies of a command's pipes. */
    SCOPED(incoming) request = {0};
    if (!channel_receive_fds(init->runtime->requests, &request.message, &request.fds))
        return FAIL(err, REMIT_SYSTEM, "the supervisor has gone");
    switch (request.message.type) {
    case MESSAGE_SOCKET:
        send_socket(init->runtime->requests, request.message.number);
        return REMIT_OK;
    case MESSAGE_FREEZE:
        return freeze(init, err);
    case MESSAGE_THAW:
        thaw(init);
        return REMIT_OK;
    case MESSAGE_IDLE:
        if (commands_are_idle(&init->commands))
            channel_send(init->runtime->reports, MESSAGE_IDLE, request.message.number, -1);
        return REMIT_OK;
    default:
        return commands_start(&init->commands, &request, err);
    }
}

static remit_status reap_children(struct init *init, int signals, remit_error *err)
{
    for (struct signalfd_siginfo ignored; read(signals, &ignored, sizeof ignored) > 0;)
        continue;
    int status = 0;
    for (pid_t child;
         (child = waitpid(-1, &status, WNOHANG | WUNTRACED | WCONTINUED | __WALL)) > 0;) {
        if (child == init->freezer) {
            error_set(err, REMIT_SYSTEM, 0, "the process that held it was stopped");
            return fail_to_freeze(err);
        }
        commands_note_status(&init->commands, child, status);
    }
    return REMIT_OK;
}

/* A masked file that the host renames takes its mask along, and no mount event says so. */
static int open_repair_timer(const struct view *view)
{
    const size_t ms = REPAIR_MS + view->mounts.count / MOUNTS_PER_MS;
    const struct timespec period = {(time_t)(ms / 1000), (long)(ms % 1000) * 1000000};
    SCOPED_FD timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (timerfd_settime(timer, 0, &(struct itimerspec){period, period}, NULL) != 0)
        return -1;
    return fd_take(&timer);
}

/* It returns only a failure. */
static remit_status serve(const struct runtime *runtime, remit_error *err)
{
    enum {
        CHILDREN,
        MOUNTS,
        TIMER,
        SUPERVISOR,
        UPDATES,
        COMMANDS
    };
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    struct pollfd events[COMMANDS + COMMAND_EVENTS] = {
        [CHILDREN] = {signalfd(-1, &exits, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN},
        [MOUNTS] = {open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), POLLPRI},
        [TIMER] = {open_repair_timer(runtime->view), POLLIN},
        [SUPERVISOR] = {runtime->requests, POLLIN},
        [UPDATES] = {runtime->updates, POLLIN}};
    if (events[CHILDREN].fd < 0 || events[MOUNTS].fd < 0 || events[TIMER].fd < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot watch the sandbox");

    struct init init = {runtime, {runtime}};
    if (!runtime->is_lasting)
        TRY(commands_prepare(&init.commands, err));
    for (;;) {
        commands_list_events(&init.commands, events + COMMANDS);
        if (poll(events, COUNT(events), -1) < 0)
            continue;
        uint64_t ticks = 0;
        if (events[MOUNTS].revents != 0 || read(events[TIMER].fd, &ticks, sizeof ticks) > 0)
            TRY(masks_repair(runtime, err));
        TRY(reap_children(&init, events[CHILDREN].fd, err));
        commands_serve(&init.commands, events + COMMANDS);
        if (events[SUPERVISOR].revents != 0)
            TRY(serve_supervisor(&init, err));
        if (events[UPDATES].revents != 0)
            TRY(update_serve(runtime, err));
    }
}

static remit_status set_up(const struct runtime *runtime, uid_t user, gid_t group, remit_error *err)
{
    const int kept[] = {runtime->requests,        runtime->reports,        runtime->updates,
                        runtime->broker_listener, runtime->view->tmp_tree, runtime->view->home_tree,
                        runtime->view->etc_tree};
    descriptors_keep_only(kept, COUNT(kept));
    if (!runtime->shares_terminal && setsid() < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a session");
    TRY(namespaces_prepare(user, group, err));
    int parts = -1;
    TRY(root_build(runtime, &parts, err));
    const int handed[] = {open("/", O_PATH | O_CLOEXEC), parts};
    if (!channel_send_message(runtime->reports, &(struct message){MESSAGE_READY}, handed,
                              runtime->view->is_supervised ? COUNT(handed) : 1))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot reach the supervisor");
    descriptors_keep_only((const int[]){runtime->requests, runtime->reports, runtime->updates}, 3);
    return REMIT_OK;
}

pid_t init_start(const struct runtime *runtime, remit_error *err)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    const pid_t pid = namespaces_fork(NAMESPACES_OF_SANDBOX, err);
    if (pid != 0)
        return pid;
    remit_error error;
    if (set_up(runtime, user, group, &error) == REMIT_OK)
        serve(runtime, &error);
    exit_with_failure(runtime, &error);
}
