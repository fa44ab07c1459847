/* Which function serves each system call, and the steps that they share. */
#include "sandbox/changes/call.h"

#include "base/clock.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

enum {
    ATTEMPTS_MAX = 16
};

/* Positions of arguments count from 1, and 0 means that the call has none. */
static const struct call_form {
    int number;
    int (*serve)(const struct call *call);
    unsigned char directory, path, flags, values, source_directory, source_path;
    int implied_flags;
} forms[] = {
    {SYS_openat, serve_open, 1, 2, 3, 4},
    {SYS_unlinkat, serve_unlink, 1, 2, 3},
    {SYS_utimensat, serve_utimensat, 1, 2, 4, 3},
    {SYS_fchmod, serve_chmod, 1, 0, 0, 2},
    {SYS_fchown, serve_chown, 1, 0, 0, 2},
    {SYS_mkdirat, serve_mkdir, 1, 2, 0, 3},
    {SYS_mknodat, serve_mknod, 1, 2, 0, 3},
    {SYS_symlinkat, serve_symlink, 2, 3, 0, 1},
    {SYS_linkat, serve_link, 3, 4, 5, 0, 1, 2},
    {SYS_renameat2, serve_rename, 3, 4, 5, 0, 1, 2},
    {SYS_truncate, serve_truncate, 0, 1, 0, 2},
    {SYS_fchmodat, serve_chmod, 1, 2, 0, 3},
    {SYS_fchownat, serve_chown, 1, 2, 5, 3},
    {SYS_setxattr, serve_setxattr, 0, 1, 0, 2},
    {SYS_lsetxattr, serve_setxattr, 0, 1, 0, 2, .implied_flags = AT_SYMLINK_NOFOLLOW},
    {SYS_fsetxattr, serve_setxattr, 1, 0, 0, 2},
    {SYS_removexattr, serve_removexattr, 0, 1, 0, 2},
    {SYS_lremovexattr, serve_removexattr, 0, 1, 0, 2, .implied_flags = AT_SYMLINK_NOFOLLOW},
    {SYS_fremovexattr, serve_removexattr, 1, 0, 0, 2},
    {SYS_faccessat, serve_access, 1, 2, 0, 3},
    {SYS_faccessat2, serve_access, 1, 2, 4, 3},
    {SYS_bind, serve_bind, .values = 1},
    {SYS_execve, serve_exec, 0, 1, 0, 2},
    {SYS_execveat, serve_exec, 1, 2, 5, 3},
    {SYS_close, serve_close, .values = 1},
#ifdef SYS_renameat
    {SYS_renameat, serve_rename, 3, 4, 0, 0, 1, 2},
#endif
#ifdef SYS_open
    {SYS_open, serve_open, 0, 1, 2, 3},
    {SYS_creat, serve_open, 0, 1, 0, 2, .implied_flags = O_CREAT | O_WRONLY | O_TRUNC},
    {SYS_unlink, serve_unlink, 0, 1},
    {SYS_rmdir, serve_unlink, 0, 1, .implied_flags = AT_REMOVEDIR},
    {SYS_mkdir, serve_mkdir, 0, 1, 0, 2},
    {SYS_mknod, serve_mknod, 0, 1, 0, 2},
    {SYS_symlink, serve_symlink, 0, 2, 0, 1},
    {SYS_link, serve_link, 0, 2, .source_path = 1},
    {SYS_rename, serve_rename, 0, 2, .source_path = 1},
    {SYS_chmod, serve_chmod, 0, 1, 0, 2},
    {SYS_chown, serve_chown, 0, 1, 0, 2},
    {SYS_lchown, serve_chown, 0, 1, 0, 2, .implied_flags = AT_SYMLINK_NOFOLLOW},
    {SYS_utime, serve_utime, 0, 1, 0, 2},
    {SYS_utimes, serve_utimes, 0, 1, 0, 2},
    {SYS_futimesat, serve_utimes, 1, 2, 0, 3},
    {SYS_access, serve_access, 0, 1, 0, 2},
#endif
};

static struct operand decode_operand(const __u64 *arguments, unsigned directory, unsigned path)
{
    return (struct operand){directory != 0 ? (int)arguments[directory - 1] : AT_FDCWD,
                            path != 0 ? arguments[path - 1] : 0, path == 0};
}

static enum exclusion_level least_exclusion(bool has_source)
{
    return has_source ? EXCLUSION_MOVE : EXCLUSION_SHARED;
}

int call_serve(struct changes *changes, int listener, const struct seccomp_notif *request)
{
    const struct call_form *form = forms;
    while (form < forms + COUNT(forms) && form->number != request->data.nr)
        form++;
    if (form == forms + COUNT(forms))
        return CALL_CONTINUE;

    const __u64 *arguments = request->data.args;
    const struct call call = {changes,
                              listener,
                              request,
                              thread_find(changes->threads, (pid_t)request->pid, clock_awake_ms()),
                              decode_operand(arguments, form->directory, form->path),
                              decode_operand(arguments, form->source_directory, form->source_path),
                              form->flags != 0 ? (int)arguments[form->flags - 1]
                                               : form->implied_flags,
                              form->values != 0 ? &arguments[form->values - 1] : NULL};
    /* Without it, call_exclude() refuses each change. */
    if (changes->exclusion.count != NULL &&
        exclusion_take(changes, least_exclusion(form->source_path != 0), NULL) != REMIT_OK)
        exclusion_release(changes);
    int answer = CALL_RETRY;
    for (int i = 0; i < ATTEMPTS_MAX && answer == CALL_RETRY; i++) {
        answer = form->serve(&call);
        privileges_lower(changes->overrides_modes);
    }
    changes->overrides_modes = false;
    return answer != CALL_RETRY ? answer : -ESTALE;
}

bool call_is_waiting(const struct call *call)
{
    return ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ID_VALID, &call->request->id) == 0;
}

int call_refuse(const struct call *call, const char *path, const remit_error *reason)
{
    if (call_is_waiting(call))
        refusal_report_to(call->changes, call->thread, KIND_WRITE, path, reason);
    return -EACCES;
}

/* Git tries both of these in passing, and expects that they may fail. */
static int harmless_failure(const struct change *change)
{
    if (change->type == CHANGE_REMOVE && change_end_has_entries(&change->target))
        return -ENOTEMPTY;
    if (change->type == CHANGE_LINK && strstr(change->source.resolved.path, "/objects/") != NULL &&
        strstr(change->target.resolved.path, "/objects/") != NULL)
        return -EXDEV;
    return 0;
}

int call_exclude(const struct call *call, const struct change *change,
                 const struct verdict *verdict)
{
    struct changes *changes = call->changes;
    const enum exclusion_level level = guard_concerns_others(changes->guard, change, verdict)
                                           ? EXCLUSION_SOLE
                                           : least_exclusion(change->source.parent >= 0);
    remit_error error;
    if (changes->exclusion.level >= level)
        return 0;
    if (exclusion_take(changes, level, &error) == REMIT_OK)
        return CALL_RETRY;
    error_locate(&error, "write %.512s is denied", change->target.resolved.path);
    return call_refuse(call, change->target.resolved.path, &error);
}

int call_permit(const struct call *call, const struct change *change)
{
    SCOPED(verdict) verdict = {0};
    remit_error error;
    if (!call_is_waiting(call))
        return -ESRCH;
    remit_status status = change_decide(call->changes, change, NULL, &verdict, &error);
    if (status == REMIT_OK && verdict.needs_content)
        status = FAIL(&error, REMIT_DENIED,
                      "write %.512s is denied: it is guarded, so it can only be written whole",
                      change->target.resolved.path);
    const int answer = status == REMIT_OK ? call_exclude(call, change, &verdict) : 0;
    if (answer != 0)
        return answer;
    if (status == REMIT_OK)
        status = change_prepare(call->changes, change, &verdict, &error);
    if (status == REMIT_OK)
        return 0;
    const int failure = harmless_failure(change);
    if (failure != 0)
        return failure;
    /* The receipt names the end that the token does not grant. */
    const bool blames_source =
        change->source.parent >= 0 && !change_end_is_granted(call->changes, &change->source);
    return call_refuse(call, (blames_source ? &change->source : &change->target)->resolved.path,
                       &error);
}

int call_refuse_privilege(const struct call *call, const char *path, const char *cause, int error)
{
    remit_error reason;
    error_set(&reason, REMIT_DENIED, 0, "write %.512s is denied: %s. No grant lifts this", path,
              cause);
    if (call_is_waiting(call))
        refusal_report_to(call->changes, call->thread, KIND_WRITE, path, &reason);
    return -error;
}

int call_finish(const struct call *call, const struct change *change, int result)
{
    const int error = errno;
    privileges_lower(call->changes->overrides_modes);
    if (result >= 0) {
        change_complete(call->changes, change);
        return 0;
    }
    const bool is_raised = privileges_raise(call->changes);
    journal_after_failure(call->changes->journal);
    privileges_lower(is_raised);
    if (error != EACCES || geteuid() != 0)
        return -error;
    if (!call->changes->overrides_modes) {
        call->changes->overrides_modes = true;
        return CALL_RETRY;
    }
    return call_refuse_privilege(call, change->target.resolved.path,
                                 "in a sandbox, other users' file modes hold for root too", EACCES);
}

bool mode_hands_out_root(mode_t mode)
{
    return (mode & S_ISGID) != 0 && getegid() == 0;
}

mode_t call_take_umask(const struct call *call)
{
    const long mask = thread_status(call->thread, "Umask", 8);
    return umask(mask >= 0 ? (mode_t)mask : 077);
}
