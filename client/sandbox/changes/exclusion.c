/*
 * Sandboxes may share a tree, so a change in one can void a decision in another. Each call is
 * served under a shared lock on a file in the home, and a change that could alter a role under an
 * exclusive one. The file counts those changes, which tells the other supervisors to read the tree
 * again. A rename or a hard link is exclusive too: it acts on a name, which another sandbox could
 * give to a directory or a symbolic link after the decision.
 */
#include "sandbox/changes/state.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>

static remit_status exclusion_open(struct changes *changes, remit_error *err)
{
    struct exclusion *exclusion = &changes->exclusion;
    SCOPED_FD file = -1;
    const bool is_raised = privileges_raise(changes);
    const remit_status status = journal_open_common(changes->journal, ".changes", &file, err);
    privileges_lower(is_raised);
    TRY(status);
    const size_t size = sizeof *exclusion->count;
    void *count = MAP_FAILED;
    /* With a hole there, a full disk would be a SIGBUS. */
    errno = posix_fallocate(file, 0, sizeof *exclusion->count);
    if (errno == 0)
        count = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (count == MAP_FAILED)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot map the lock file in Remit's home");
    *exclusion = (struct exclusion){count, fd_take(&file)};
    guard_forget_tree(changes->guard);
    return REMIT_OK;
}

remit_status exclusion_take(struct changes *changes, enum exclusion_level level, remit_error *err)
{
    struct exclusion *exclusion = &changes->exclusion;
    if (exclusion->level >= level)
        return REMIT_OK;
    if (exclusion->count == NULL)
        TRY(exclusion_open(changes, err));
    exclusion_release(changes);
    while (flock(exclusion->file, level == EXCLUSION_SHARED ? LOCK_SH : LOCK_EX) != 0)
        if (errno != EINTR)
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock the file in Remit's home");
    exclusion->level = level;
    if (exclusion->seen != *exclusion->count)
        guard_forget_tree(changes->guard);
    /* Before the change, since this process may be killed just after it. */
    if (level == EXCLUSION_SOLE)
        ++*exclusion->count;
    exclusion->seen = *exclusion->count;
    return REMIT_OK;
}

void exclusion_release(struct changes *changes)
{
    if (changes->exclusion.level != EXCLUSION_NONE)
        flock(changes->exclusion.file, LOCK_UN);
    changes->exclusion.level = EXCLUSION_NONE;
}
