/* Running one command in a sandbox. */
#include "sandbox/supervisor/sandbox.h"

#include "sandbox/supervisor/environment.h"
#include "sandbox/supervisor/receipts.h"
#include "verify/anchor.h"

#include <fcntl.h>

enum {
    REASON_MS = 5000
};

/* A script may keep the name that it was started under, if the command cannot repoint that name. */
static const char *choose_path(const struct view *view, const struct command_spec *command, int fd)
{
    bool keeps_name = command->aliases[0] != NULL && anchor_is_script(fd);
    for (const char *const *alias = command->aliases; keeps_name && *alias != NULL; alias++)
        keeps_name = view_access(view, *alias, S_IFLNK) == ACCESS_READ;
    return keeps_name ? command->aliases[0] : command->program;
}

/* Tells init which path to run, and which file that must lead to. */
static remit_status identify_program(const struct view *view, struct command_spec *command,
                                     remit_error *err)
{
    if (command->program == NULL) {
        command->program = command->stand_in = BROKER_SHIM;
        return REMIT_OK;
    }
    struct stat info;
    SCOPED_FD fd = anchor_open(command->program);
    if (fd < 0 || fstat(fd, &info) != 0)
        return FAIL_ERRNO(err, REMIT_DENIED, "%.512s changed while it was checked",
                          command->program);
    command->device = info.st_dev;
    command->inode = info.st_ino;
    command->stand_in = view_copy_of(view, command->program);
    command->program = choose_path(view, command, fd);
    return REMIT_OK;
}

static remit_status send_to_init(const struct sandbox *sandbox, const struct view *view,
                                 struct command_spec command, int *reports, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    *reports = ends[0];
    SCOPED_FD far_end = ends[1];
    command.reports = far_end;
    SCOPED(environment) environment = {0};
    TRY(environment_build(sandbox, view, &command, &environment, err));
    command.environment = (const char *const *)environment.variables;
    return command_spec_send(sandbox->requests, &command, err);
}

/* The command chose this path, so it counts only where the view shows the host's own directory. */
static bool is_shared_directory(const struct view *view, const char *path)
{
    SCOPED(resolved_path) resolved = {0};
    return string_equal(path, view->context.directory) ||
           (path[0] == '/' && path_resolve(path, 0, &resolved, NULL) == REMIT_OK &&
            resolved.type == S_IFDIR && string_equal(resolved.path, path) &&
            view_access(view, path, S_IFDIR) != ACCESS_NONE);
}

struct running {
    struct sandbox *sandbox;
    int caller;
    bool is_owner;
    char id[ID_SIZE];
    int reports;
    int listener; /* a copy, or -1 */
    int wait_status;
};

/* Only the sandbox's end closes the channel without a report, and the main thread learns why. */
static remit_status await_reason(struct sandbox *sandbox, remit_error *err)
{
    poll(&(struct pollfd){sandbox->ending, POLLIN}, 1, REASON_MS);
    pthread_mutex_lock(&sandbox->lock);
    if (sandbox->is_ending && sandbox->reason.status == REMIT_OK)
        error_set(&sandbox->reason, REMIT_SYSTEM, 0, "the command was ended with its sandbox");
    *err = sandbox->reason;
    pthread_mutex_unlock(&sandbox->lock);
    return err->status != REMIT_OK ? err->status : FAIL(err, REMIT_SYSTEM, "the command was lost");
}

static remit_status read_report(const struct running *running, struct message *out, int *fd,
                                remit_error *err)
{
    struct pollfd events[] = {{running->reports, POLLIN},
                              {running->is_owner ? running->caller : -1, POLLRDHUP}};
    poll(events, COUNT(events), -1);
    if (events[0].revents == 0) {
        error_set(err, REMIT_SYSTEM, 0, "the command was ended, because its caller was");
        sandbox_end(running->sandbox, err);
    }
    if (!channel_receive(running->reports, out, fd))
        return await_reason(running->sandbox, err);
    return out->type == MESSAGE_FAILED ? message_failure(out, err) : REMIT_OK;
}

static void pass_directory(const struct running *running, const remit_error *directory)
{
    const struct view *view = running->sandbox->term->view;
    if (is_shared_directory(view, directory->message))
        channel_send_error(running->caller, MESSAGE_DIRECTORY, directory);
    else
        view_notify(view, "%.512s is not granted, so the next command does not start there",
                    directory->message);
}

static remit_status wait_for_exit(struct running *running, remit_error *err)
{
    for (struct message report;;) {
        SCOPED_FD fd = -1;
        TRY(read_report(running, &report, &fd, err));
        if (report.type == MESSAGE_EXITED) {
            running->wait_status = report.number;
            return REMIT_OK;
        }
        if (report.type == MESSAGE_DIRECTORY) {
            pass_directory(running, &report.error);
            continue;
        }
        running->listener = fcntl(fd, F_DUPFD_CLOEXEC, 0);
        if (running->listener < 0)
            return FAIL(err, REMIT_SYSTEM, "cannot receive the command's listener");
        TRY(changes_serve(running->sandbox->changes, fd_take(&fd), running->id, err));
    }
}

/* A view with the token that the sandbox has now. It shares all that it points to. */
static struct view current_view(const struct sandbox *sandbox)
{
    const struct term *term = sandbox->term;
    struct view view = *term->view;
    view.context = term->context;
    return view;
}

static remit_status run_command(struct running *running, struct incoming *request, remit_error *err)
{
    struct sandbox *sandbox = running->sandbox;
    struct view view = current_view(sandbox);
    struct command_spec command = {0};
    TRY(command_spec_decode(request, &command, err));
    const remit_status identified = identify_program(&view, &command, err);
    TRY(record_command_start(&view, &command, running->id, identified, err));
    pthread_mutex_lock(&sandbox->lock);
    memcpy(sandbox->last_run, running->id, sizeof running->id);
    pthread_mutex_unlock(&sandbox->lock);

    remit_status status = send_to_init(sandbox, &view, command, &running->reports, err);
    /* The command's pipes must close when the command closes them. */
    received_fds_clear(&request->fds);
    if (status == REMIT_OK)
        status = wait_for_exit(running, err);
    /* For any other, the sandbox's end does this before the caller goes on. */
    if (status == REMIT_OK && !running->is_owner) {
        changes_settle(sandbox->changes, running->listener, running->id);
        sandbox_report_leftovers(sandbox, running->id);
    }
    view = current_view(sandbox);
    record_command_end(&view, &command, running->id, running->wait_status,
                       status == REMIT_OK ? NULL : err);
    return status;
}

static bool count_command(struct sandbox *sandbox, bool starts)
{
    pthread_mutex_lock(&sandbox->lock);
    const bool counts = !starts || !sandbox->is_ending;
    if (counts)
        sandbox->commands = starts ? sandbox->commands + 1 : sandbox->commands - 1;
    pthread_cond_signal(&sandbox->changed);
    pthread_mutex_unlock(&sandbox->lock);
    return counts;
}

remit_status sandbox_run_command(struct sandbox *sandbox, struct incoming *request, int caller,
                                 bool is_owner, remit_error *err)
{
    struct running running = {sandbox, caller, is_owner, .reports = -1, .listener = -1};
    secret_random_id(running.id);
    if (!count_command(sandbox, true))
        return await_reason(sandbox, err);
    const remit_status status = run_command(&running, request, err);
    fd_clear(&running.reports);
    fd_clear(&running.listener);
    if (status == REMIT_OK)
        channel_send(caller, MESSAGE_EXITED, running.wait_status, -1);
    count_command(sandbox, false);
    return status;
}
