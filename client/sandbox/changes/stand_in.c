/*
 * A guarded file may change only to content that was judged. So the command writes a stand-in in
 * memory, which is judged when it is closed and then installed as a new inode. Its descriptor gets
 * a number whose close stops at the supervisor, so that the close itself can fail. A copy of it, as
 * a shell makes, is noticed at the next trapped call, which each start of a program is.
 */
#include "sandbox/changes/call.h"

#include "base/file.h"
#include "base/tree.h"
#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
    CONTENT_MAX = 16 * 1024 * 1024,
    STAND_INS_MAX = 64
};

remit_status change_end_install(const struct change_end *end, struct span content,
                                const struct stat *like, remit_error *err)
{
    char name[sizeof ".remit-" + ID_SIZE] = ".remit-";
    secret_random_id(name + strlen(name));
    const bool exists = end->resolved.type != 0;
    SCOPED_FD fd = openat(end->parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 && file_write_fd(fd, content) &&
        fchmod(fd, (exists ? end->info.st_mode : like->st_mode) & ACCESSPERMS) == 0 &&
        futimens(fd, (const struct timespec[]){like->st_atim, like->st_mtim}) == 0 &&
        renameat(end->parent, name, end->parent, path_base(end->resolved.path)) == 0)
        return REMIT_OK;
    const remit_status status =
        FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", end->resolved.path);
    unlinkat(end->parent, name, 0);
    return status;
}

static void stand_in_free(struct stand_in *stand_in)
{
    fd_clear(&stand_in->file);
    fd_clear(&stand_in->error_stream);
    free(stand_in->path);
    free(stand_in);
}

static remit_status install(struct changes *changes, const struct stand_in *stand_in,
                            struct span content, remit_error *err)
{
    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    struct change_end *end = &change.target;
    memcpy(end->resolved.path, stand_in->path, strlen(stand_in->path) + 1);
    TRY(exclusion_take(changes, EXCLUSION_SOLE, err));
    struct stat written;
    if (fstat(stand_in->file, &written) != 0 || change_end_open(end) != 0 ||
        (end->resolved.type != 0 && end->resolved.type != S_IFREG) ||
        places_find(changes->places, stand_in->path) != PLACE_HOST)
        return FAIL(err, REMIT_DENIED, "%.512s changed while it was written", stand_in->path);
    change.truncates = end->resolved.type != 0;
    if (end->resolved.type == 0) {
        change.type = CHANGE_CREATE;
        change.new_type = S_IFREG;
    }
    SCOPED(verdict) verdict = {0};
    TRY(change_decide(changes, &change, &content, &verdict, err));
    TRY(change_prepare(changes, &change, &verdict, err));
    TRY(change_end_install(end, content, &written, err));
    change_complete(changes, &change);
    return REMIT_OK;
}

/* False if its content is refused. What was decided already is not decided again. */
static bool judge(struct changes *changes, struct stand_in *stand_in)
{
    SCOPED(buffer) content = {0};
    remit_error error;
    char hash[HASH_HEX_SIZE];
    lseek(stand_in->file, 0, SEEK_SET);
    remit_status status = file_read_fd(stand_in->file, CONTENT_MAX, &content, &error);
    hash_hex(buffer_span(&content), hash);
    if (string_equal(hash, stand_in->judged))
        return true;
    memcpy(stand_in->judged, hash, sizeof hash);
    if (status == REMIT_OK)
        status = install(changes, stand_in, buffer_span(&content), &error);
    else
        error_locate(&error, "write %.512s is denied, because it is guarded and cannot be judged",
                     stand_in->path);
    if (status != REMIT_OK)
        refusal_report(changes, &(struct refusal){KIND_WRITE, stand_in->path, &error, 0,
                                                  stand_in->error_stream});
    return status == REMIT_OK;
}

void stand_ins_settle(struct changes *changes, bool all)
{
    for (struct stand_in **link = &changes->stand_ins, *stand_in; (stand_in = *link) != NULL;) {
        /* The command's descriptor holds the lock until its last copy is closed. */
        if (!all && flock(stand_in->file, LOCK_EX | LOCK_NB) != 0) {
            link = &stand_in->next;
            continue;
        }
        judge(changes, stand_in);
        *link = stand_in->next;
        stand_in_free(stand_in);
        changes->stand_in_count--;
    }
}

/*
 * A close that fails here is not made, but no program tries one again. So a filler takes the
 * descriptor's place, which ends the stand-in and marks the number as free.
 */
static int refuse_close(const struct call *call)
{
    struct changes *changes = call->changes;
    if (changes->filler < 0)
        changes->filler = memfd_create("closed", MFD_CLOEXEC);
    const struct seccomp_notif_addfd request = {call->request->id, SECCOMP_ADDFD_FLAG_SETFD,
                                                (unsigned)changes->filler,
                                                (unsigned)call->values[0], O_CLOEXEC};
    ioctl(call->listener, SECCOMP_IOCTL_NOTIF_ADDFD, &request);
    return -EACCES;
}

int serve_close(const struct call *call)
{
    SCOPED_FD fd = thread_take_fd(call->thread, (int)call->values[0]);
    struct stat closed;
    /* A shell closes the original before it writes to a copy. */
    if (fd < 0 || fstat(fd, &closed) != 0 || closed.st_size == 0)
        return CALL_CONTINUE;
    for (struct stand_in *each = call->changes->stand_ins; each != NULL; each = each->next)
        if (file_is_same(each->file, fd))
            return judge(call->changes, each) ? CALL_CONTINUE : refuse_close(call);
    return CALL_CONTINUE;
}

static bool copy_content(const struct change *change, int to)
{
    if (change->type == CHANGE_CREATE || change->truncates)
        return true;
    SCOPED_FD anchor = change_end_anchor(&change->target);
    SCOPED_FD from = anchor_reopen(anchor, O_RDONLY);
    SCOPED(buffer) content = {0};
    return from >= 0 && file_read_fd(from, CONTENT_MAX, &content, NULL) == REMIT_OK &&
           file_write_fd(to, buffer_span(&content));
}

/* -1, for any number, if those are all taken. */
static int free_number(const struct call *call)
{
    for (int number = STAND_IN_FIRST_FD; number < STAND_IN_FIRST_FD + STAND_IN_FDS; number++) {
        SCOPED_FD taken = thread_take_fd(call->thread, number);
        if (taken < 0 || file_is_same(taken, call->changes->filler))
            return number;
    }
    return -1;
}

static int hand_over(const struct call *call, const struct stand_in *stand_in, mode_t mode)
{
    for (int wanted = free_number(call);; wanted = -1) {
        fchmod(stand_in->file, S_IRUSR | S_IWUSR);
        SCOPED_FD fd = anchor_reopen(stand_in->file, call->flags & (O_ACCMODE | O_APPEND));
        if (fd < 0 || fchmod(fd, mode & ACCESSPERMS) != 0 || flock(fd, LOCK_EX | LOCK_NB) != 0)
            return -errno;
        const int answer = call_hand_over(call, &fd, wanted);
        if (answer == CALL_ANSWERED || wanted < 0)
            return answer;
    }
}

int stand_in_open(const struct call *call, const struct change *change)
{
    struct changes *changes = call->changes;
    const struct change_end *end = &change->target;
    const char *written = change->type == CHANGE_CREATE ? "." : path_base(end->resolved.path);
    if (faccessat(end->parent, written, W_OK, AT_EACCESS) != 0)
        return -errno;
    struct stand_in *stand_in =
        changes->stand_in_count < STAND_INS_MAX ? malloc(sizeof *stand_in) : NULL;
    if (stand_in == NULL)
        return -ENFILE;
    mode_t mode = end->info.st_mode;
    if (change->type == CHANGE_CREATE)
        mode = (mode_t)call->values[0] & ~umask(call_take_umask(call));
    *stand_in = (struct stand_in){changes->stand_ins, strdup(end->resolved.path),
                                  memfd_create("stand-in", MFD_CLOEXEC),
                                  thread_take_fd(call->thread, STDERR_FILENO)};
    int answer = -EIO;
    if (stand_in->path != NULL && stand_in->file >= 0 && copy_content(change, stand_in->file))
        answer = hand_over(call, stand_in, mode);
    if (answer != CALL_ANSWERED) {
        stand_in_free(stand_in);
        return answer;
    }
    changes->stand_ins = stand_in;
    changes->stand_in_count++;
    return answer;
}
