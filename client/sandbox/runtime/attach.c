#include "sandbox/runtime/attach.h"

#include "base/file.h"
#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

enum {
    BYTES_PER_INODE = 4096,
    INODES_MIN = 1024
};

int attach_new(const char *type, const char *const options[], unsigned attributes)
{
    SCOPED_FD context = fsopen(type, FSOPEN_CLOEXEC);
    for (; context >= 0 && *options != NULL; options += 2)
        if (fsconfig(context, FSCONFIG_SET_STRING, options[0], options[1], 0) != 0)
            return -1;
    if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, attributes | MOUNT_ATTR_NOSUID);
}

int attach_new_bounded_tmpfs(int64_t size, const char *mode)
{
    char bytes[sizeof "-9223372036854775808"];
    char inodes[sizeof bytes];
    (void)snprintf(bytes, sizeof bytes, "%" PRId64, size);
    (void)snprintf(inodes, sizeof inodes, "%" PRId64, INODES_MIN + size / BYTES_PER_INODE);
    const char *const options[] = {"size", bytes, "nr_inodes", inodes, "mode", mode, NULL};
    return attach_new("tmpfs", options, MOUNT_ATTR_NODEV);
}

int attach_copy(int source, uint64_t attributes)
{
    if (source < 0)
        return -1;
    SCOPED_FD tree =
        open_tree(source, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_set = attributes | MOUNT_ATTR_NOSUID};
    if (tree < 0 ||
        mount_setattr(tree, "", AT_EMPTY_PATH | AT_RECURSIVE, &change, sizeof change) != 0)
        return -1;
    return fd_take(&tree);
}

int attach_find(int root, const char *path)
{
    return tree_open(root, path[1] == '\0' ? "." : path + 1, O_PATH | O_NOFOLLOW);
}

int attach_make_parent(int root, const char *path)
{
    struct span rest = {path, (size_t)(path_base(path) - path)};
    char whole[PATH_MAX];
    if (snprintf(whole, sizeof whole, "./%.*s", (int)rest.len, rest.data) < (int)sizeof whole) {
        const int existing = tree_open(root, whole, O_PATH | O_DIRECTORY);
        if (existing >= 0)
            return existing;
    }
    SCOPED_FD directory = attach_find(root, "/");
    for (struct span name; directory >= 0 && path_next(&rest, &name);) {
        char text[NAME_MAX + 1];
        (void)snprintf(text, sizeof text, "%.*s", (int)name.len, name.data);
        SCOPED_FD above = fd_take(&directory);
        directory = tree_open(above, text, O_PATH | O_DIRECTORY);
        if (directory < 0 && errno == ENOENT &&
            (mkdirat(above, text, 0755) == 0 || errno == EEXIST))
            directory = tree_open(above, text, O_PATH | O_DIRECTORY);
    }
    return fd_take(&directory);
}

bool attach_on(int tree, int target)
{
    return tree >= 0 && target >= 0 &&
           move_mount(tree, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) == 0;
}

bool attach_at(int tree, int root, const char *path)
{
    struct stat info;
    if (tree < 0 || fstat(tree, &info) != 0)
        return false;
    SCOPED_FD target = attach_find(root, path);
    if (target >= 0 || errno != ENOENT)
        return attach_on(tree, target);

    SCOPED_FD parent = attach_make_parent(root, path);
    if (parent < 0)
        return false;
    int made = S_ISDIR(info.st_mode) ? mkdirat(parent, path_base(path), 0755)
                                     : mknodat(parent, path_base(path), S_IFREG | 0644, 0);
    if (made != 0 && errno != EEXIST)
        return false;
    target = tree_open(parent, path_base(path), O_PATH | O_NOFOLLOW);
    return attach_on(tree, target);
}

bool attach_seal(int mount)
{
    struct mount_attr change = {.attr_set = MOUNT_ATTR_RDONLY};
    return mount >= 0 && mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change) == 0;
}

bool attach_copy_at(int root, const char *path, int source, uint64_t attributes)
{
    SCOPED_FD owned = source;
    SCOPED_FD tree = attach_copy(owned, attributes);
    return attach_at(tree, root, path);
}

bool attach_make_link(int root, const char *path, const char *target)
{
    SCOPED_FD parent = attach_make_parent(root, path);
    return parent >= 0 && (symlinkat(target, parent, path_base(path)) == 0 || errno == EEXIST);
}

bool attach_make_directory(int root, const char *path, mode_t mode)
{
    SCOPED_FD parent = attach_make_parent(root, path);
    return parent >= 0 && (mkdirat(parent, path_base(path), mode) == 0 || errno == EEXIST);
}

bool attach_make_file(int root, const char *path, mode_t mode, struct span content)
{
    SCOPED_FD fd = openat(root, path + 1, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return fd >= 0 && file_write_fd(fd, content);
}
