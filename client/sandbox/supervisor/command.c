/* Running one command in a sandbox. */
#include "sandbox/supervisor/sandbox.h"

#include "sandbox/supervisor/environment.h"
#include "sandbox/supervisor/receipts.h"
#include "verify/anchor.h"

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

static remit_status send_to_init(const struct sandbox *sandbox, struct command_spec command,
                                 remit_error *err)
{
    SCOPED(environment) environment = {0};
    TRY(environment_build(sandbox, &command, &environment, err));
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

static remit_status wait_for_exit(struct sandbox *sandbox, int *wait_status, remit_error *directory,
                                  remit_error *err)
{
    for (struct message report;;) {
        SCOPED(received_fds) fds = {0};
        TRY(sandbox_read_report(sandbox, &report, &fds, err));
        if (report.type == MESSAGE_LISTENER) {
            if (fds.count != 1)
                return FAIL(err, REMIT_SYSTEM, "cannot receive the command's listener");
            fds.count = 0;
            TRY(changes_serve(sandbox->changes, fds.items[0], sandbox->last_run, err));
            continue;
        }
        if (report.type == MESSAGE_EXITED) {
            *wait_status = report.number;
            return REMIT_OK;
        }
        if (is_shared_directory(&sandbox->view, report.error.message))
            *directory = report.error;
        else
            view_notify(&sandbox->view,
                        "%.512s is not granted, so the next command does not start there",
                        report.error.message);
    }
}

remit_status sandbox_run_command(struct sandbox *sandbox, struct incoming *request,
                                 struct command_result *out, remit_error *err)
{
    struct view *view = &sandbox->view;
    struct command_spec command = {0};
    char id[ID_SIZE];
    secret_random_id(id);
    TRY(command_spec_decode(request, &command, err));
    const remit_status identified = identify_program(view, &command, err);
    TRY(record_command_start(view, &command, id, identified, err));
    memcpy(sandbox->last_run, id, sizeof id);

    remit_status status = send_to_init(sandbox, command, err);
    /* The command's pipes must close when the command closes them. */
    received_fds_clear(&request->fds);
    if (status == REMIT_OK)
        status = wait_for_exit(sandbox, &out->wait_status, &out->directory, err);
    if (status != REMIT_OK)
        sandbox_kill(sandbox);
    record_command_end(view, &command, id, out->wait_status, status == REMIT_OK ? NULL : err);
    return status;
}
