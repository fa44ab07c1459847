/* The mounts that limit what a tree shows: masks, copies, and the fixed view's holds. */
#include "sandbox/runtime/steps.h"

#include "program/channel.h"
#include "sandbox/runtime/attach.h"

#include <fcntl.h>
#include <stdio.h>

/* A mask fails every read, so that it can never pass for the content and be committed. */
#define MASK_FILE VIEW_PARTS "/file"
#define MASK_DIRECTORY VIEW_PARTS "/directory"
#define MASK_PLACEHOLDER VIEW_PARTS "/empty"
#define MASK_BLANK VIEW_PARTS "/blank"

struct watched_mask watched_mask(size_t index)
{
    struct watched_mask mask;
    (void)snprintf(mask.path, sizeof mask.path, VIEW_PARTS "/hidden-%zu", index);
    return mask;
}

bool masks_make(int root, const struct view *view)
{
    const struct span comment = span_of("# This file is hidden by Remit.\n");
    bool made = attach_make_directory(root, MASK_DIRECTORY, 0) &&
                attach_make_directory(root, MASK_PLACEHOLDER, 0555) &&
                attach_make_file(root, MASK_FILE, 0, span_of("")) &&
                (!view->blanks_dotenv || attach_make_file(root, MASK_BLANK, 0444, comment));
    for (size_t i = 0; made && i < view->mounts.count; i++)
        if (view->mounts.items[i].is_watched)
            made = attach_make_file(root, watched_mask(i).path, 0, comment);
    return made;
}

/* Root plans with capabilities that do not reach other users' directories from in here. */
static bool is_closed_by_other_user(int root, const char *path)
{
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    for (char *slash; (slash = strrchr(above, '/')) != above;) {
        *slash = '\0';
        SCOPED_FD fd = attach_find(root, above);
        struct stat info;
        if (fd >= 0)
            return fstat(fd, &info) == 0 && info.st_uid != geteuid();
    }
    return false;
}

static const char *choose_mask(const struct mount *mount, mode_t type, const char *watched)
{
    if (S_ISDIR(type))
        return mount->is_placeholder ? MASK_PLACEHOLDER : MASK_DIRECTORY;
    if (mount->is_blank)
        return MASK_BLANK;
    return mount->is_watched ? watched : MASK_FILE;
}

static bool mount_limit(int root, const struct mount *mount, size_t index)
{
    SCOPED_FD target = attach_find(root, mount->path);
    if (target < 0 && errno == EACCES)
        return is_closed_by_other_user(root, mount->path);
    struct stat info;
    if (target < 0 || fstat(target, &info) != 0)
        return mount->may_vanish && errno == ENOENT;
    const struct watched_mask watched = watched_mask(index);
    const char *mask = choose_mask(mount, info.st_mode, watched.path);
    const char *cover = mount->type == MOUNT_MASK ? mask : (mount->is_copy ? mount->source : NULL);
    SCOPED_FD source = cover != NULL ? attach_find(root, cover) : -1;
    SCOPED_FD tree = attach_copy(cover != NULL ? source : target,
                                 mount->access == ACCESS_WRITE ? 0 : MOUNT_ATTR_RDONLY);
    return attach_on(tree, target) || (mount->may_vanish && errno == ENOENT);
}

/* Whether the mount only keeps a directory from being moved; if so, where its hold belongs. */
static bool find_hold(int root, const struct mount *mount, char hold[static PATH_MAX])
{
    if (mount->type != MOUNT_SELF || mount->access != ACCESS_WRITE)
        return false;
    SCOPED_FD target = attach_find(root, mount->path);
    struct stat info;
    return target >= 0 && fstat(target, &info) == 0 && S_ISDIR(info.st_mode) &&
           snprintf(hold, PATH_MAX, VIEW_PARTS "/held-%llx-%llx", (unsigned long long)info.st_dev,
                    (unsigned long long)info.st_ino) > 0;
}

/*
 * A mount point cannot be renamed, by whichever path it became one. So a copy elsewhere is masked,
 * and the directory's own path gets no boundary at which a rename would fail.
 */
static bool mount_hold(int root, const struct mount *mount, const char *hold)
{
    if (!attach_copy_at(root, hold, attach_find(root, mount->path), MOUNT_ATTR_RDONLY))
        return mount->may_vanish && errno == ENOENT;
    return attach_copy_at(root, hold, attach_find(root, MASK_DIRECTORY), MOUNT_ATTR_RDONLY);
}

bool masks_mount(int root, const struct mount *mount, size_t index)
{
    char hold[PATH_MAX];
    if (find_hold(root, mount, hold))
        return mount_hold(root, mount, hold);
    return mount_limit(root, mount, index);
}

static bool is_mounted(int root, const char *path)
{
    SCOPED_FD fd = attach_find(root, path);
    struct statx info;
    return fd >= 0 && statx(fd, "", AT_EMPTY_PATH, 0, &info) == 0 &&
           (info.stx_attributes & STATX_ATTR_MOUNT_ROOT) != 0;
}

remit_status masks_repair(const struct runtime *runtime, remit_error *err)
{
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    const struct mounts *mounts = &runtime->view->mounts;
    for (size_t i = 0; i < mounts->count; i++) {
        struct mount limit = mounts->items[i];
        if (limit.type == MOUNT_FRAME && limit.access == ACCESS_NONE)
            limit.type = MOUNT_MASK;
        if ((limit.type != MOUNT_MASK && limit.type != MOUNT_SELF) || is_mounted(root, limit.path))
            continue;
        char hold[PATH_MAX];
        if (find_hold(root, &limit, hold) && is_mounted(root, hold))
            continue;
        if (!mount_limit(root, &limit, i))
            return FAIL(err, REMIT_SYSTEM,
                        "%.512s was removed from outside the sandbox, so its deny cannot be kept",
                        limit.path);
        remit_error notice;
        error_set(
            &notice, REMIT_SYSTEM, 0,
            "%.512s was made or replaced from outside the sandbox, and was briefly unprotected",
            limit.path);
        if (limit.access != ACCESS_WRITE && is_mounted(root, limit.path))
            channel_send_error(runtime->reports, MESSAGE_NOTICE, &notice);
    }
    return REMIT_OK;
}
