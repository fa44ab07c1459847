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

/* All of the confinement that does not depend on the command. `ruleset` is left to enforce. */
static remit_status begin_confinement(const struct runtime *runtime, bool shares_group,
                                      struct ruleset *ruleset, remit_error *err)
{
    TRY(drop_capabilities_for_good(err));
    TRY(landlock_prepare(runtime, ruleset, err));
    return filter_confine(runtime->view->is_supervised,
                          shares_group && runtime->landlock_version < LANDLOCK_WITH_SCOPES, err);
}

static remit_status end_confinement(const struct runtime *runtime, const struct ruleset *ruleset,
                                    remit_error *err)
{
    TRY(ruleset_enforce(ruleset, err));
    command_link_home(runtime->view->home_links);
    return REMIT_OK;
}

remit_status command_confine(const struct runtime *runtime, remit_error *err)
{
    SCOPED(ruleset) ruleset = {.fd = -1};
    TRY(begin_confinement(runtime, false, &ruleset, err));
    return end_confinement(runtime, &ruleset, err);
}

/* It returns only a failure. `ruleset` is NULL in a process that is wholly confined. */
static remit_status run_command(const struct runtime *runtime, const struct command_spec *command,
                                const struct ruleset *ruleset, int reports, remit_error *err)
{
    TRY(process_take_stdio(command->stdio, err));
    if (ruleset != NULL) {
        landlock_allow_stdio(ruleset);
        TRY(end_confinement(runtime, ruleset, err));
    }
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

/* A copy of `fd` that the command's standard streams will not replace. */
static int copy_above_stdio(int fd)
{
    return fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

static _Noreturn void become(const struct runtime *runtime, const struct command_spec *command,
                             const struct ruleset *ruleset)
{
    const int reports = copy_above_stdio(command->reports);
    remit_error error;
    if (reports < 0) {
        error_set(&error, REMIT_SYSTEM, errno, "cannot start the command");
        channel_send_error(command->reports, MESSAGE_FAILED, &error);
    } else if (run_command(runtime, command, ruleset, reports, &error) != REMIT_OK) {
        channel_send_error(reports, MESSAGE_FAILED, &error);
    }
    _exit(EXIT_FAILURE);
}

void command_become(const struct runtime *runtime, const struct command_spec *command)
{
    become(runtime, command, NULL);
}

void command_await(const struct runtime *runtime, int channel)
{
    descriptors_keep_only(&channel, 1);
    remit_error error;
    struct ruleset ruleset = {.fd = -1};
    const remit_status status =
        begin_confinement(runtime, runtime->shares_terminal, &ruleset, &error);
    ruleset.fd = copy_above_stdio(ruleset.fd);

    struct incoming request = {0};
    struct command_spec command = {0};
    if (!channel_receive_fds(channel, &request.message, &request.fds) ||
        command_spec_decode(&request, &command, NULL) != REMIT_OK ||
        !channel_send_message(channel, &(struct message){MESSAGE_READY}, NULL, 0))
        _exit(EXIT_FAILURE);
    if (status == REMIT_OK)
        become(runtime, &command, &ruleset);
    channel_send_error(command.reports, MESSAGE_FAILED, &error);
    _exit(EXIT_FAILURE);
}
