#include "sandbox/runtime/commands.h"

#include "base/text.h"
#include "base/tree.h"
#include "program/child.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define COMMANDS_FOREACH(command, commands)                                                        \
    for (struct running_command * (command) = (commands)->items;                                   \
         (command) < (commands)->items + COMMANDS_MAX; (command)++)

static void forget(struct running_command *command)
{
    fd_clear(&command->job);
    fd_clear(&command->reports);
    fd_clear(&command->to_standby);
    *command = (struct running_command){0};
}

remit_status commands_prepare(struct commands *commands, remit_error *err)
{
    TRY(child_fork(&commands->standby, &commands->to_standby, err));
    if (commands->standby == 0)
        command_await(commands->runtime, commands->to_standby);
    return REMIT_OK;
}

static remit_status start_own(struct commands *commands, const struct command_spec *spec,
                              pid_t *out, int *channel, remit_error *err)
{
    if (commands->standby == 0)
        TRY(commands_prepare(commands, err));
    *channel = fd_take(&commands->to_standby);
    *out = commands->standby;
    commands->standby = 0;
    return command_spec_send(*channel, spec, err);
}

/* Init does not wait for the spawner, which a command may have stopped. */
static remit_status start_kept(struct commands *commands, const struct command_spec *spec,
                               remit_error *err)
{
    if (commands->spawner == 0)
        TRY(spawner_start(commands->runtime, &commands->spawner, &commands->to_spawner, err));
    return command_spec_send(commands->to_spawner, spec, err);
}

static remit_status start(struct commands *commands, struct command_spec *spec, remit_error *err)
{
    struct running_command *command = commands->items;
    while (command->number != 0)
        if (++command == commands->items + COMMANDS_MAX)
            return FAIL(err, REMIT_SYSTEM, "a sandbox runs at most %d calls at once", COMMANDS_MAX);
    SCOPED_FD job = fcntl(spec->job, F_DUPFD_CLOEXEC, 0);
    SCOPED_FD reports = fcntl(spec->reports, F_DUPFD_CLOEXEC, 0);
    if (job < 0 || reports < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the command");
    spec->number = commands->started = commands->started % INT_MAX + 1;
    pid_t pid = 0;
    SCOPED_FD to_standby = -1;
    if (spec->is_kept)
        TRY(start_kept(commands, spec, err));
    else
        TRY(start_own(commands, spec, &pid, &to_standby, err));
    *command = (struct running_command){spec->number, pid, fd_take(&job), fd_take(&reports),
                                        spec->is_kept};
    command->to_standby = fd_take(&to_standby);
    if (spec->directory_file != NULL)
        (void)snprintf(command->directory_file, sizeof command->directory_file, "%s",
                       spec->directory_file);
    return REMIT_OK;
}

remit_status commands_start(struct commands *commands, struct incoming *request, remit_error *err)
{
    struct command_spec spec = {0};
    TRY(command_spec_decode(request, &spec, err));
    /* The host may have replaced a masked file since the last look. */
    TRY(masks_repair(commands->runtime, err));
    if (start(commands, &spec, err) != REMIT_OK)
        channel_send_error(spec.reports, MESSAGE_FAILED, err);
    return REMIT_OK;
}

static void read_pids(struct commands *commands)
{
    for (struct spawned spawned;
         commands->spawner != 0 && spawner_read(commands->to_spawner, &spawned);)
        COMMANDS_FOREACH(command, commands)
            if (command->number == spawned.number && command->pid == 0)
                command->pid = spawned.pid;
}

/* A child that has not said what it is by now finds that it cannot, and ends. */
static void lose_spawner(struct commands *commands)
{
    shutdown(commands->to_spawner, SHUT_RD);
    read_pids(commands);
    fd_clear(&commands->to_spawner);
    commands->spawner = 0;
    static const remit_error lost = {REMIT_SYSTEM, 0, "the command was killed before it started"};
    COMMANDS_FOREACH(command, commands)
        if (command->number != 0 && command->pid == 0) {
            channel_send_error(command->reports, MESSAGE_FAILED, &lost);
            forget(command);
        }
}

/* The command wrote this file, so it is read without following a link or waiting. */
static void report_directory(const struct running_command *command)
{
    remit_error path = {REMIT_OK};
    SCOPED_FD fd = tree_open(AT_FDCWD, command->directory_file, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    const ssize_t len = pread(fd, path.message, sizeof path.message, 0);
    unlink(command->directory_file);
    if (len < 2 || path.message[len - 1] != '\n')
        return;
    path.message[len - 1] = '\0';
    channel_send_error(command->reports, MESSAGE_DIRECTORY, &path);
}

/* A process that never got its request has nobody to tell, and its status is not the command's. */
static void report_end(const struct running_command *command, int wait_status)
{
    static const remit_error lost = {REMIT_SYSTEM, 0, "cannot pass the command to its process"};
    if (command->is_kept || WIFSIGNALED(wait_status) ||
        recv(command->to_standby, &(char){0}, 1, MSG_DONTWAIT) == 1)
        channel_send(command->reports, MESSAGE_EXITED, wait_status, -1);
    else
        channel_send_error(command->reports, MESSAGE_FAILED, &lost);
}

void commands_note_status(struct commands *commands, pid_t child, int wait_status)
{
    const bool has_ended = WIFEXITED(wait_status) || WIFSIGNALED(wait_status);
    read_pids(commands);
    if (child == commands->standby && has_ended) {
        commands->standby = 0;
        fd_clear(&commands->to_standby);
    }
    if (child == commands->spawner && has_ended)
        lose_spawner(commands);
    else if (child == commands->spawner)
        kill(child, SIGKILL);
    COMMANDS_FOREACH(command, commands) {
        if (command->pid != child)
            continue;
        command->stop_signal = WIFSTOPPED(wait_status) ? WSTOPSIG(wait_status) : 0;
        command->stop_is_reported = false;
        if (!has_ended)
            return;
        if (command->directory_file[0] != '\0')
            report_directory(command);
        report_end(command, wait_status);
        forget(command);
    }
}

/* A kept command has a process group, which gets what a terminal or a harness would send to it. */
static void pass_signal(struct running_command *command)
{
    struct message request;
    if (!channel_receive(command->job, &request, NULL)) {
        fd_clear(&command->job);
        request.number = command->is_kept ? SIGKILL : 0;
    }
    if (command->is_kept) {
        kill(-command->pid, request.number);
        return;
    }
    command->awaits_answer &= request.number != SIGCONT;
    /* `fg` continues the whole group itself, and a late second SIGCONT could undo the next stop. */
    if (request.number != SIGCONT)
        kill(command->pid, request.number);
    else if (command->stop_is_reported)
        kill(-1, SIGCONT);
}

/* A report that waited for a stopped caller would be stale by the time that it was read. */
static void report_stop(struct running_command *command)
{
    if (command->is_kept || command->stop_signal == 0 || command->awaits_answer ||
        command->stop_is_reported)
        return;
    command->stop_is_reported = command->awaits_answer = true;
    channel_send(command->job, MESSAGE_STOPPED, command->stop_signal, -1);
}

void commands_list_events(const struct commands *commands, struct pollfd events[COMMAND_EVENTS])
{
    for (size_t i = 0; i < COMMANDS_MAX; i++) {
        const struct running_command *command = &commands->items[i];
        events[i] = (struct pollfd){command->pid != 0 ? command->job : -1, POLLIN};
    }
    events[COMMANDS_MAX] =
        (struct pollfd){commands->spawner != 0 ? commands->to_spawner : -1, POLLIN};
}

void commands_serve(struct commands *commands, const struct pollfd events[COMMAND_EVENTS])
{
    if (events[COMMANDS_MAX].revents != 0)
        read_pids(commands);
    for (size_t i = 0; i < COMMANDS_MAX; i++) {
        if (events[i].revents != 0 && commands->items[i].pid != 0)
            pass_signal(&commands->items[i]);
        if (commands->runtime->shares_terminal)
            report_stop(&commands->items[i]);
    }
}

bool commands_are_idle(const struct commands *commands)
{
    SCOPED(listing) processes = {0};
    if (!listing_open(&processes, AT_FDCWD, "/proc"))
        return false;
    int64_t id = 0;
    for (const struct dirent *entry; (entry = listing_next(&processes)) != NULL;)
        if (text_to_number(span_of(entry->d_name), INT32_MAX, &id) && id != getpid() &&
            id != commands->spawner)
            return false;
    return true;
}
