/* Opening a file for writing, and handing the command the descriptor. */
#include "sandbox/changes/call.h"

#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <sys/ioctl.h>

int call_hand_over(const struct call *call, int *fd, int wanted)
{
    const struct seccomp_notif_addfd request = {
        call->request->id, SECCOMP_ADDFD_FLAG_SEND | (wanted >= 0 ? SECCOMP_ADDFD_FLAG_SETFD : 0),
        (unsigned)*fd, wanted >= 0 ? (unsigned)wanted : 0, (unsigned)call->flags & O_CLOEXEC};
    const int added = ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    fd_clear(fd);
    return added >= 0 ? CALL_ANSWERED : -errno;
}

static int create_file(const struct call *call, int directory, const char *name, int flags)
{
    const mode_t own = call_take_umask(call);
    const int fd = openat(directory, name, flags | O_CLOEXEC, (mode_t)call->values[0] & ALLPERMS);
    umask(own);
    return fd;
}

/* The kernel clears these bits at a write, but not at one through a mapping. */
static bool clear_set_id(int fd, mode_t mode)
{
    const mode_t bits = S_ISUID | ((mode & S_IXGRP) != 0 ? S_ISGID : 0);
    struct stat info;
    if ((mode & bits) == 0)
        return true;
    return fstat(fd, &info) == 0 &&
           ((info.st_mode & bits) == 0 || fchmod(fd, info.st_mode & ALLPERMS & ~bits) == 0);
}

static int open_permitted(const struct call *call, const struct change *change)
{
    const struct change_end *end = &change->target;
    SCOPED_FD fd = -1;
    if (change->type == CHANGE_CREATE) {
        fd = create_file(call, end->parent, path_base(end->resolved.path), call->flags | O_EXCL);
        if (fd < 0 && errno == EEXIST)
            return CALL_RETRY;
    } else {
        /* Opening can truncate a file, so it waits until the file is confirmed. */
        SCOPED_FD anchor = change_end_anchor(end);
        if (anchor < 0)
            return CALL_RETRY;
        fd = anchor_reopen(anchor, call->flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW));
        if (fd >= 0 && !clear_set_id(fd, end->info.st_mode))
            return call_refuse_privilege(call, end->resolved.path,
                                         "it would stay another user's set-ID program", EPERM);
    }
    const int answer = call_finish(call, change, fd);
    return answer != 0 ? answer : call_hand_over(call, &fd, -1);
}

/* It has no name until it is linked, which is decided then. */
static int open_unnamed(const struct call *call, const struct change_end *end)
{
    remit_error error;
    if (end->resolved.type != S_IFDIR)
        return end->resolved.type == 0 ? -ENOENT : -ENOTDIR;
    if (decide_path(&call->changes->context, KIND_WRITE, &end->resolved, &error) != REMIT_OK)
        return call_refuse(call, end->resolved.path, &error);
    SCOPED_FD directory = change_end_anchor(end);
    if (directory < 0)
        return CALL_RETRY;
    SCOPED_FD fd = create_file(call, directory, ".", call->flags);
    return fd >= 0 ? call_hand_over(call, &fd, -1) : -errno;
}

static int decide_and_open(const struct call *call, const struct change *change)
{
    SCOPED(verdict) verdict = {0};
    remit_error error;
    const struct resolved_path *target = &change->target.resolved;
    if (!call_is_waiting(call))
        return -ESRCH;
    /* A read-only mount does not stop a write to a pipe or a device, and opening one may block. */
    if (target->type != 0 && target->type != S_IFREG) {
        if (decide_path(&call->changes->context, KIND_WRITE, target, &error) == REMIT_OK)
            return CALL_CONTINUE;
        return call_refuse(call, target->path, &error);
    }
    if (change_decide(call->changes, change, NULL, &verdict, &error) != REMIT_OK)
        return call_refuse(call, target->path, &error);
    if (verdict.needs_content)
        return stand_in_open(call, change);
    const int answer = call_exclude(call, change, &verdict);
    if (answer != 0)
        return answer;
    if (change_prepare(call->changes, change, &verdict, &error) != REMIT_OK)
        return call_refuse(call, target->path, &error);
    return open_permitted(call, change);
}

/* With O_CREAT, as for a lock file. If the kernel opened it, it might be gone by then. */
static int open_to_read(const struct call *call, const struct resolved_path *target)
{
    if (target->type != S_IFREG ||
        decide_path(&call->changes->context, KIND_READ, target, NULL) != REMIT_OK)
        return CALL_CONTINUE;
    SCOPED_FD anchor = locate_open(call, target->path, O_NOFOLLOW);
    struct stat info;
    if (anchor < 0 || fstat(anchor, &info) != 0 || !S_ISREG(info.st_mode))
        return CALL_CONTINUE;
    SCOPED_FD fd = anchor_reopen(anchor, call->flags & ~(O_CREAT | O_NOFOLLOW));
    return fd >= 0 ? call_hand_over(call, &fd, -1) : -errno;
}

/* These are not left to the kernel: if the file went meanwhile, it would answer EROFS. */
static int check_type(int flags, mode_t type, bool wants_directory)
{
    if (type == 0)
        return (flags & O_CREAT) != 0 ? 0 : -ENOENT;
    if ((flags & (O_CREAT | O_EXCL)) == (O_CREAT | O_EXCL))
        return -EEXIST;
    if (type == S_IFDIR)
        return -EISDIR;
    if (wants_directory)
        return -ENOTDIR;
    return type == S_IFLNK ? -ELOOP : 0;
}

int serve_open(const struct call *call)
{
    const int flags = call->flags;
    const bool creates = (flags & O_CREAT) != 0;
    const bool is_exclusive = creates && (flags & O_EXCL) != 0;
    const bool writes = (flags & (O_ACCMODE | O_TRUNC)) != O_RDONLY;
    const bool is_unnamed = (flags & O_TMPFILE) == O_TMPFILE;
    /* The kernel needs no right to write for what it makes of these. */
    if ((flags & O_PATH) != 0 || ((flags & O_DIRECTORY) != 0 && (!is_unnamed || creates)))
        return CALL_CONTINUE;

    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    SCOPED(location) location = LOCATION_INIT;
    const bool follows = !is_exclusive && (flags & O_NOFOLLOW) == 0;
    locate(call, &call->target, follows ? LOCATE_FOLLOW : LOCATE_SLASH, &location, &change.target);
    const mode_t type = change.target.resolved.type;
    /* Such as /dev/stdout, which may be opened again as it was. */
    if (location.object_is_writable)
        return CALL_CONTINUE;
    if (creates && location.wants_directory)
        return CALL_CONTINUE;
    if (location.place != PLACE_HOST && location.place != PLACE_PRIVATE &&
        (is_exclusive || !writes) && locate_exists(call, change.target.resolved.path))
        return CALL_CONTINUE;
    int answer = location_answer(call, &location, &change.target);
    if (answer != 0)
        return answer;
    if ((is_unnamed || (creates && type == 0)) && mode_hands_out_root((mode_t)call->values[0]))
        return call_refuse_privilege(call, change.target.resolved.path, SET_GROUP_ID_CAUSE, EPERM);
    if (is_unnamed)
        return open_unnamed(call, &change.target);
    if ((answer = check_type(flags, type, location.wants_directory)) != 0)
        return answer;
    if (type != 0 && !writes)
        return open_to_read(call, &change.target.resolved);
    change.type = type == 0 ? CHANGE_CREATE : CHANGE_WRITE;
    change.new_type = type == 0 ? S_IFREG : 0;
    change.truncates = type != 0 && (flags & O_TRUNC) != 0;
    return decide_and_open(call, &change);
}

int serve_truncate(const struct call *call)
{
    const off_t length = (off_t)call->values[0];
    if (length < 0)
        return -EINVAL;
    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    change.truncates = length == 0;
    SCOPED(location) location = LOCATION_INIT;
    locate(call, &call->target, LOCATE_FOLLOW, &location, &change.target);
    int answer = location_answer(call, &location, &change.target);
    if (answer == 0 && (change.target.resolved.type != S_IFREG || location.wants_directory))
        return CALL_CONTINUE;
    if (answer != 0 || (answer = call_permit(call, &change)) != 0)
        return answer;
    SCOPED_FD anchor = change_end_anchor(&change.target);
    if (anchor < 0)
        return CALL_RETRY;
    return call_finish(call, &change, truncate(anchor_link(anchor).path, length));
}
