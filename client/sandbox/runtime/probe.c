#include "sandbox/runtime/probe.h"

#include "base/file.h"
#include "program/channel.h"
#include "sandbox/runtime/namespaces.h"
#include "sandbox/runtime/steps.h"

#include <sys/prctl.h>
#include <sys/wait.h>

static remit_status probe(bool in_namespaces, remit_status (*attempt)(remit_error *err),
                          remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    SCOPED_FD near = ends[0];
    SCOPED_FD far = ends[1];
    const uid_t user = geteuid();
    const gid_t group = getegid();
    pid_t child = in_namespaces ? namespaces_fork(NAMESPACES_OF_SANDBOX, err) : fork();
    if (child < 0)
        return in_namespaces ? REMIT_SETUP
                             : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a process");
    if (child == 0) {
        remit_error error = {REMIT_OK};
        if ((!in_namespaces || namespaces_prepare(user, group, &error) == REMIT_OK) &&
            (attempt == NULL || attempt(&error) == REMIT_OK))
            error.status = REMIT_OK;
        channel_send_error(far, MESSAGE_FAILED, &error);
        _exit(0);
    }
    fd_clear(&far);
    struct message result;
    bool answered = channel_receive(near, &result, NULL);
    int wait_status = 0;
    waitpid(child, &wait_status, 0);
    if (!answered && !WIFSIGNALED(wait_status))
        return FAIL(err, REMIT_SYSTEM, "the probe gave no answer");
    if (!answered)
        return FAIL(err, REMIT_SETUP, "the probe was killed");
    return result.error.status == REMIT_OK ? REMIT_OK : message_failure(&result, err);
}

static remit_status build_empty_root(remit_error *err)
{
    static struct view empty;
    SCOPED_FD parts = -1;
    return root_build(&(struct runtime){&empty}, &parts, err);
}

static remit_status load_filter(remit_error *err)
{
    return filter_confine(false, true, err);
}

remit_status probe_namespaces(remit_error *err)
{
    return probe(true, NULL, err);
}

remit_status probe_mounts(remit_error *err)
{
    return probe(true, build_empty_root, err);
}

remit_status probe_filter(remit_error *err)
{
    return probe(false, load_filter, err);
}

static remit_status open_listener(remit_error *err)
{
    SCOPED_FD listener = -1;
    return filter_trap_changes(&listener, err);
}

remit_status probe_supervision(remit_error *err)
{
    SCOPED(buffer) scope = {0};
    if (file_read("/proc/sys/kernel/yama/ptrace_scope", sizeof "3\n", &scope, NULL) == REMIT_OK &&
        buffer_text(&scope)[0] == '3')
        return FAIL(err, REMIT_SETUP, "kernel.yama.ptrace_scope is 3");
    /* A chain of filters has one listener at most, so only an inherited filter can be in the way.
     */
    if (prctl(PR_GET_SECCOMP) == 0)
        return REMIT_OK;
    return probe(false, open_listener, err);
}
