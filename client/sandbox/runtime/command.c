/* The last steps, in the process that becomes the command. */
#include "sandbox/runtime/steps.h"

#include "program/confine.h"
#include "program/process.h"
#include "sandbox/runtime/attach.h"
#include "scope/path.h"

#include <fcntl.h>
#include <linux/securebits.h>
#include <sys/prctl.h>

/* The secure bits keep root from getting its capabilities back when it runs a program. */
static remit_status drop_capabilities_for_good(remit_error *err)
{
    const unsigned long bits = SECBIT_NOROOT | SECBIT_NOROOT_LOCKED | SECBIT_NO_CAP_AMBIENT_RAISE |
                               SECBIT_NO_CAP_AMBIENT_RAISE_LOCKED;
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability) == 0;)
        capability++;
    if (errno != EINVAL || prctl(PR_SET_SECUREBITS, bits) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot drop capabilities");
    return capabilities_drop(err);
}

/* A link to a file that the view made up, or in place of one, may be from an earlier sandbox. */
static bool is_outdated_link(int parent, const char *name, const char *wanted)
{
    char text[PATH_MAX] = {0};
    return readlinkat(parent, name, text, sizeof text - 1) > 0 && !string_equal(text, wanted) &&
           (path_is_within(text, VIEW_PARTS) || path_is_within(wanted, VIEW_PARTS));
}

/* The private home is the command's own, so whatever else is in a link's way stays. */
void command_link_home(json_t *links)
{
    SCOPED_FD home = open(VIEW_HOME, O_PATH | O_CLOEXEC);
    const char *name = NULL;
    json_t *target = NULL;
    json_object_foreach(links, name, target) {
        SCOPED_FD parent = attach_make_parent(home, name);
        if (is_outdated_link(parent, path_base(name), json_string_value(target)))
            unlinkat(parent, path_base(name), 0);
        if (parent < 0 || symlinkat(json_string_value(target), parent, path_base(name)) != 0)
            continue;
    }
}

/* By path and not by descriptor, so that $0 and /proc/self/exe lie inside the view. */
static remit_status exec_program(const struct command_spec *command, remit_error *err)
{
    struct stat found;
    struct stat wanted = {.st_dev = command->device, .st_ino = command->inode};
    if (stat(command->program, &found) != 0 ||
        (command->stand_in != NULL && stat(command->stand_in, &wanted) != 0))
        return FAIL_ERRNO(err, REMIT_DENIED, "%.512s cannot be reached in the sandbox",
                          command->program);
    if (found.st_dev != wanted.st_dev || found.st_ino != wanted.st_ino)
        return FAIL(err, REMIT_DENIED, "%.512s is no longer the file that was checked",
                    command->program);
    sigprocmask(SIG_SETMASK, &command->signal_mask, NULL);
    execve(command->program, (char *const *)command->argv, (char *const *)command->environment);
    if (errno == ENOENT)
        return FAIL(
            err, REMIT_NOT_FOUND,
            "the interpreter of %.512s is not in the sandbox; grant it with --read or --toolchain",
            command->program);
    return FAIL_ERRNO(err, REMIT_DENIED, "cannot run %.512s", command->program);
}

remit_status command_confine(const struct runtime *runtime, bool is_command, remit_error *err)
{
    TRY(drop_capabilities_for_good(err));
    TRY(landlock_confine(runtime, is_command, err));
    command_link_home(runtime->view->home_links);
    const bool shares_group = is_command && runtime->shares_terminal;
    return filter_confine(runtime->view->is_supervised,
                          shares_group && runtime->landlock_version < LANDLOCK_WITH_SCOPES, err);
}

/* It returns only a failure. */
static remit_status run_command(const struct runtime *runtime, const struct command_spec *command,
                                bool is_confined, int reports, remit_error *err)
{
    TRY(process_take_stdio(command->stdio, err));
    if (!is_confined)
        TRY(command_confine(runtime, true, err));
    if (chdir(command->directory) != 0)
        return FAIL_ERRNO(err, REMIT_DENIED, "the token hides the working directory %.512s",
                          command->directory);
    if (runtime->view->is_supervised) {
        SCOPED_FD listener = -1;
        TRY(filter_trap_changes(&listener, err));
        channel_send(reports, MESSAGE_LISTENER, 0, listener);
    }
    return exec_program(command, err);
}

void command_become(const struct runtime *runtime, const struct command_spec *command,
                    bool is_confined)
{
    /* It may have arrived under the number of a standard stream. */
    const int reports = fcntl(command->reports, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    remit_error error;
    if (reports < 0) {
        error_set(&error, REMIT_SYSTEM, errno, "cannot start the command");
        channel_send_error(command->reports, MESSAGE_FAILED, &error);
    } else if (run_command(runtime, command, is_confined, reports, &error) != REMIT_OK) {
        channel_send_error(reports, MESSAGE_FAILED, &error);
    }
    _exit(EXIT_FAILURE);
}
