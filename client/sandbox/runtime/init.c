/* PID 1 of the sandbox. */
#include "sandbox/runtime/steps.h"

#include "base/tree.h"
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

/* The caller stops with the command, and answers with SIGCONT once it runs again. */
struct running_command {
    pid_t pid; /* 0 if there is none */
    int job;   /* as in struct command_spec; -1 once the caller has gone */
    bool reports_directory;
    int stop_signal; /* 0 while it runs */
    bool stop_is_reported;
    bool awaits_answer;
};

struct init {
    const struct runtime *runtime;
    struct running_command command;
    pid_t freezer; /* 0 unless the sandbox is frozen */
};

static _Noreturn void exit_with_failure(const struct runtime *runtime, const remit_error *error)
{
    channel_send_error(runtime->reports, MESSAGE_FAILED, error);
    _exit(0);
}

static remit_status start_command(struct init *init, struct incoming *request, remit_error *err)
{
    struct command_spec spec = {0};
    TRY(command_spec_decode(request, &spec, err));
    /* The host may have replaced a masked file since the last look. */
    TRY(masks_repair(init->runtime, err));
    const int job = fcntl(spec.job, F_DUPFD_CLOEXEC, 0);
    const pid_t pid = job >= 0 ? fork() : -1;
    if (pid < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the command");
    if (pid == 0 && command_exec(init->runtime, &spec, err) != REMIT_OK)
        exit_with_failure(init->runtime, err);
    init->command = (struct running_command){pid, job, spec.reports_directory};
    return REMIT_OK;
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
    default:
        return start_command(init, &request, err);
    }
}

/* A report that waited for a stopped caller would be stale by the time that it was read. */
static void report_stop(struct init *init)
{
    struct running_command *command = &init->command;
    if (!init->runtime->shares_terminal || command->stop_signal == 0 || command->awaits_answer ||
        command->stop_is_reported)
        return;
    command->stop_is_reported = command->awaits_answer = true;
    channel_send(command->job, MESSAGE_STOPPED, command->stop_signal, -1);
}

/* The command wrote this file, so it is read without following a link or waiting. */
static void report_directory(int reports)
{
    remit_error path = {REMIT_OK};
    SCOPED_FD fd = tree_open(AT_FDCWD, VIEW_FINAL_DIRECTORY, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const ssize_t len = pread(fd, path.message, sizeof path.message, 0);
    unlink(VIEW_FINAL_DIRECTORY);
    if (len < 2 || path.message[len - 1] != '\n')
        return;
    path.message[len - 1] = '\0';
    channel_send_error(reports, MESSAGE_DIRECTORY, &path);
}

static void note_status(struct init *init, int wait_status)
{
    struct running_command *command = &init->command;
    if (!WIFEXITED(wait_status) && !WIFSIGNALED(wait_status)) {
        command->stop_signal = WIFSTOPPED(wait_status) ? WSTOPSIG(wait_status) : 0;
        command->stop_is_reported = false;
        return;
    }
    if (command->reports_directory)
        report_directory(init->runtime->reports);
    channel_send(init->runtime->reports, MESSAGE_EXITED, wait_status, -1);
    fd_clear(&command->job);
    *command = (struct running_command){.job = -1};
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
        if (child == init->command.pid)
            note_status(init, status);
    }
    return REMIT_OK;
}

static void pass_signal(struct running_command *command)
{
    struct message request;
    if (!channel_receive(command->job, &request, NULL)) {
        fd_clear(&command->job);
        return;
    }
    command->awaits_answer &= request.number != SIGCONT;
    /* `fg` continues the whole group itself, and a late second SIGCONT could undo the next stop. */
    if (request.number != SIGCONT)
        kill(command->pid, request.number);
    else if (command->stop_is_reported)
        kill(-1, SIGCONT);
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
        JOB
    };
    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    struct pollfd events[] = {
        [CHILDREN] = {signalfd(-1, &exits, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN},
        [MOUNTS] = {open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC), POLLPRI},
        [TIMER] = {open_repair_timer(runtime->view), POLLIN},
        [SUPERVISOR] = {runtime->requests, POLLIN},
        [UPDATES] = {runtime->updates, POLLIN},
        [JOB] = {-1, POLLIN}};
    if (events[CHILDREN].fd < 0 || events[MOUNTS].fd < 0 || events[TIMER].fd < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot watch the sandbox");

    for (struct init init = {runtime, {.job = -1}};; events[JOB].fd = init.command.job) {
        if (poll(events, COUNT(events), -1) < 0)
            continue;
        uint64_t ticks = 0;
        if (events[MOUNTS].revents != 0 || read(events[TIMER].fd, &ticks, sizeof ticks) > 0)
            TRY(masks_repair(runtime, err));
        TRY(reap_children(&init, events[CHILDREN].fd, err));
        if (events[JOB].revents != 0 && init.command.job >= 0)
            pass_signal(&init.command);
        if (events[SUPERVISOR].revents != 0)
            TRY(serve_supervisor(&init, err));
        if (events[UPDATES].revents != 0)
            TRY(update_serve(runtime, err));
        report_stop(&init);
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
                              runtime->view->is_supervised ? COUNT(handed) : 0))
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
