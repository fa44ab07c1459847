/*
 * What only the fixed view needs. There the command changes files itself, so each rule must be a
 * mount, and what is absent needs a placeholder to mount on.
 */
#include "sandbox/plan/view.h"

#include "scope/path.h"

#include <fcntl.h>

/* Nothing can be mounted on what is absent. A name with no extension is taken for a directory. */
remit_status fixed_prepare_root(struct view *view, const char *path, remit_error *err)
{
    if (view_access(view, path, S_IFDIR) != ACCESS_WRITE)
        return REMIT_OK;
    struct resolved_path part;
    bool held = false;
    bool exists = existing_part(path, &part) == strlen(path);
    if (exists)
        return placeholders_hold(&view->placeholders, path, &held, err);
    if (part.type != S_IFDIR || view_access(view, part.path, part.type) == ACCESS_WRITE)
        return REMIT_OK;
    if (path_depth(part.path) + 1 == path_depth(path) && strchr(path_base(path) + 1, '.') == NULL &&
        placeholders_hold(&view->placeholders, path, &held, NULL) == REMIT_OK)
        return REMIT_OK;
    view_notify(
        view,
        "%.512s is granted but does not exist, and the command cannot create it; create it first",
        path);
    return REMIT_OK;
}

/* The owner of a directory could make it writable. */
static bool may_create_in(const struct resolved_path *resolved)
{
    struct stat info;
    return resolved->type == S_IFDIR &&
           (stat(resolved->path, &info) != 0 || info.st_uid == geteuid() ||
            faccessat(AT_FDCWD, resolved->path, W_OK, AT_EACCESS) == 0 || os_error_is_fault(errno));
}

static remit_status hold_denied(struct view *view, const char *path, remit_error *err)
{
    /* Other runs' placeholders come and go, so one look decides. */
    struct resolved_path part;
    bool exists = existing_part(path, &part) == strlen(path);
    if (part.type == 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot look at %.512s", part.path);
    enum access around = view_access(view, part.path, part.type);
    if (!exists && around != ACCESS_WRITE)
        return view_limit(view, part.path, around, true, err);

    bool held = false;
    remit_status status = placeholders_hold(&view->placeholders, path, &held, err);
    if (status != REMIT_OK && status != REMIT_SYSTEM)
        return status;
    mode_t type = 0;
    TRY(type_or_fault(path, &type, err));
    if (type == 0) /* What kept the placeholder out must keep the command out too. */
        return view_limit(view, part.path, may_create_in(&part) ? ACCESS_READ : around, false, err);
    struct mount limit = {(char *)path, NULL, MOUNT_SELF, view_access(view, path, type),
                          .is_placeholder = held};
    return mounts_add(&view->points, limit, err);
}

remit_status fixed_hold(struct view *view, const struct resolved_path *denied, bool is_resolved,
                        remit_error *err)
{
    TRY(view_keep_way(view, denied, err));
    return is_resolved ? hold_denied(view, denied->path, err) : REMIT_OK;
}
