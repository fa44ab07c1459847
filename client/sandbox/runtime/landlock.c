/* Landlock, the second layer: it repeats what the mounts allow, and covers inherited descriptors.
 */
#include "sandbox/runtime/steps.h"

#include "base/tree.h"
#include "program/confine.h"
#include "scope/path.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sys/syscall.h>

#define READING                                                                                    \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR | LANDLOCK_ACCESS_FS_EXECUTE)
#define WRITING (~(LANDLOCK_ACCESS_FS_MAKE_CHAR | LANDLOCK_ACCESS_FS_MAKE_BLOCK))
#define FILE_WRITING (LANDLOCK_ACCESS_FS_WRITE_FILE | LANDLOCK_TRUNCATE)
#define OF_FILES                                                                                   \
    (LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_EXECUTE | FILE_WRITING |                    \
     LANDLOCK_IOCTL_DEV | LANDLOCK_RESOLVE_UNIX)

static bool allow(const struct ruleset *ruleset, int fd, uint64_t rights)
{
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return false;
    struct landlock_path_beneath_attr rule = {
        rights & ruleset->file_rights & (S_ISDIR(info.st_mode) ? ~0ULL : OF_FILES), fd};
    return syscall(SYS_landlock_add_rule, ruleset->fd, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) == 0;
}

static remit_status allow_path(const struct ruleset *ruleset, const char *path, uint64_t rights,
                               remit_error *err)
{
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_PATH);
    /* What cannot be reached needs no rule. */
    if ((fd < 0 && (errno == EACCES || errno == ENOENT || errno == ELOOP)) ||
        allow(ruleset, fd, rights))
        return REMIT_OK;
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot add the Landlock rule for %.512s", path);
}

/*
 * /dev/stdout opens the file again, which may be done only as it was opened for the command. A
 * sub-agent's parent chooses these, and Landlock lets it open any file with the access mode 3.
 */
void landlock_allow_stdio(const struct ruleset *ruleset)
{
    static const uint64_t rights[O_ACCMODE + 1] = {[O_RDONLY] = LANDLOCK_ACCESS_FS_READ_FILE,
                                                   [O_WRONLY] = FILE_WRITING,
                                                   [O_RDWR] =
                                                       LANDLOCK_ACCESS_FS_READ_FILE | FILE_WRITING};
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        int flags = fcntl(fd, F_GETFL);
        if (flags >= 0 && (flags & O_PATH) == 0 && rights[flags & O_ACCMODE] != 0)
            allow(ruleset, fd, rights[flags & O_ACCMODE] | (isatty(fd) ? LANDLOCK_IOCTL_DEV : 0));
    }
}

/* What is attached later is a new inode, which only a rule on the directory around it can cover. */
static remit_status allow_parent(const struct ruleset *ruleset, const char *path, remit_error *err)
{
    SCOPED(buffer) parent = {0};
    buffer_add(&parent, path, (size_t)(path_base(path) - path));
    TRY(buffer_check(&parent, err));
    return allow_path(ruleset, parent.data, READING, err);
}

static remit_status add_rules(const struct ruleset *ruleset, const struct view *view,
                              remit_error *err)
{
    static const struct {
        const char *path;
        uint64_t rights;
    } fixed[] = {{"/", LANDLOCK_ACCESS_FS_READ_DIR},
                 {"/proc", READING},
                 {VIEW_PARTS, READING},
                 {"/etc/ssh/ssh_config", READING},
                 {"/dev/pts", WRITING},
                 {"/dev/shm", WRITING},
                 {BROKER_SOCKET, READING | LANDLOCK_RESOLVE_UNIX}};
    for (size_t i = 0; i < COUNT(fixed); i++)
        TRY(allow_path(ruleset, fixed[i].path, fixed[i].rights, err));
    for (size_t i = 0; i < view->mounts.count; i++) {
        const struct mount *mount = &view->mounts.items[i];
        if (view_follows(view, mount))
            TRY(allow_parent(ruleset, mount->path, err));
        if (mount->type == MOUNT_HOST || mount->type == MOUNT_DEVICE ||
            mount->type == MOUNT_PRIVATE)
            TRY(allow_path(ruleset, mount->path, mount->access == ACCESS_WRITE ? WRITING : READING,
                           err));
    }
    return REMIT_OK;
}

remit_status landlock_prepare(const struct runtime *runtime, struct ruleset *out, remit_error *err)
{
    TRY(ruleset_create(runtime->landlock_version, false, out, err));
    TRY(add_rules(out, runtime->view, err));
    /* A domain cannot be widened, so here the mounts alone say which of the view is read. */
    return runtime->is_lasting ? allow_path(out, "/", READING, err) : REMIT_OK;
}
