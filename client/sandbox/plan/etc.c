/* The baseline's /etc among the points of a view. */
#include "sandbox/plan/baseline_parts.h"

#include "base/tree.h"
#include "scope/guarded.h"

#include <fcntl.h>

static bool is_granted(const struct view *view, const char *path)
{
    for (const char *const *tree = view->server_paths; tree != NULL && *tree != NULL; tree++)
        if (path_is_within(path, *tree))
            return true;
    SCOPED(resolved_path) resolved = {0};
    return path_resolve(path, RESOLVE_KEEP_LAST, &resolved, NULL) == REMIT_OK &&
           decide_path(&view->context, KIND_READ, &resolved, NULL) == REMIT_OK;
}

/* Arranging leaves out a directory that is there already. */
static void drop(struct mount *point)
{
    point->type = MOUNT_DIRECTORY;
    point->path[strlen(ETC)] = '\0';
}

/*
 * An entry that the token does not grant, as one in a later caveat, is a root if the baseline holds
 * it. Mounted, it would show the host's own directory, with all that the baseline leaves out.
 */
static void drop_roots_not_granted(struct view *view)
{
    for (size_t i = 0; i < view->points.count; i++) {
        struct mount *point = &view->points.items[i];
        if (point->type == MOUNT_HOST && path_is_within(point->path, ETC) && !point->is_program &&
            !point->is_copy && !is_granted(view, point->path))
            drop(point);
    }
}

static bool is_in_hosts_mount(const struct view *view, const char *path)
{
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (point->type == MOUNT_HOST && point->tree <= 0 && path_is_within(path, point->path))
            return true;
    }
    return false;
}

/* What the tree lacks, or cannot reach, needs no mask and could not get one. */
static void drop_needless_limits(struct view *view, int tree)
{
    for (size_t i = 0; i < view->points.count; i++) {
        struct mount *point = &view->points.items[i];
        if (point->type != MOUNT_SELF || !string_starts(point->path, ETC "/"))
            continue;
        SCOPED_FD there = tree_open(tree, point->path + sizeof ETC, O_PATH | O_NOFOLLOW);
        if (there < 0 && (errno == ENOENT || errno == EACCES) &&
            !is_in_hosts_mount(view, point->path))
            drop(point);
    }
}

static remit_status show_file(struct view *view, const struct resolved_path *file, remit_error *err)
{
    return mounts_add(
        &view->points,
        (struct mount){(char *)file->path, NULL, MOUNT_HOST, ACCESS_READ, .may_vanish = true}, err);
}

/* Resolvers and the like keep these files elsewhere, mostly in /run. */
static remit_status add_link_targets(struct view *view, remit_error *err)
{
    static const char *const paths[] = {ETC "/resolv.conf",   ETC "/hosts",
                                        ETC "/hostname",      ETC "/localtime",
                                        ETC "/timezone",      ETC "/os-release",
                                        ETC "/passwd",        ETC "/group",
                                        ETC "/nsswitch.conf", ETC "/ssl/certs/ca-certificates.crt"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        SCOPED(resolved_path) file = {0};
        if (path_resolve(paths[i], 0, &file, NULL) != REMIT_OK || file.aliases[0] == NULL ||
            file.type != S_IFREG || !path_is_public(file.path) ||
            guarded_path_match(file.path, false).found ||
            decide_not_hidden(&view->context, &file, NULL) != REMIT_OK)
            continue;
        if (!path_is_within(file.path, ETC) && !is_in_view(view, &file))
            TRY(show_file(view, &file, err));
        TRY(links_add_to(view, &file, err));
    }
    return REMIT_OK;
}

/* The program that is run must be the very file that was checked. */
static remit_status add_program(struct view *view, const char *name, remit_error *err)
{
    SCOPED(resolved_path) file = {0};
    if (name == NULL || program_find_for(&view->context, name, &file, NULL) != REMIT_OK ||
        !path_is_within(file.path, ETC) || is_in_hosts_mount(view, file.path) ||
        view_access(view, file.path, file.type) == ACCESS_NONE)
        return REMIT_OK;
    return show_file(view, &file, err);
}

remit_status etc_add(struct view *view, const char *program, int *tree, remit_error *err)
{
    drop_roots_not_granted(view);
    TRY(add_link_targets(view, err));
    struct stat info;
    if (is_in_hosts_mount(view, ETC) || lstat(ETC, &info) != 0 || !S_ISDIR(info.st_mode) ||
        view_access(view, ETC, S_IFDIR) == ACCESS_NONE)
        return REMIT_OK;
    TRY(add_program(view, program, err));
    TRY(etc_make_tree(view, tree, err));
    drop_needless_limits(view, *tree);
    return mounts_add(&view->points,
                      (struct mount){ETC, NULL, MOUNT_HOST, ACCESS_READ, .tree = *tree}, err);
}
