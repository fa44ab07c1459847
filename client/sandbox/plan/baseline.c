#include "sandbox/plan/baseline.h"
#include "sandbox/plan/baseline_parts.h"

#include "scope/path.h"
#include "verify/devices.h"

/* The certificates are where openSUSE's /etc leads. */
const char *const baseline_paths[] = {"/usr",
                                      "/bin",
                                      "/sbin",
                                      "/lib",
                                      "/lib32",
                                      "/lib64",
                                      "/libx32",
                                      ETC,
                                      "/var/lib/ca-certificates",
                                      "/sys/devices/system/cpu",
                                      NULL};

bool baseline_holds(const char *path)
{
    if (path_is_within(path, ETC))
        return etc_shows(path);
    for (const char *const *system = baseline_paths; *system != NULL; system++)
        if (path_is_within(path, *system))
            return true;
    return false;
}

static remit_status add_private(struct view *view, const char *path, remit_error *err)
{
    return mounts_add(&view->points,
                      (struct mount){(char *)path, NULL, MOUNT_PRIVATE, ACCESS_WRITE}, err);
}

remit_status baseline_add(struct view *view, remit_error *err)
{
    for (const char *const *path = baseline_paths; *path != NULL; path++)
        TRY(view_show(view, *path, err));
    for (const char *const *path = harmless_devices; *path != NULL; path++)
        if (access(*path, F_OK) == 0)
            TRY(mounts_add(&view->points,
                           (struct mount){(char *)*path, NULL, MOUNT_DEVICE, ACCESS_WRITE}, err));

    view->tmp = view_access(view, "/tmp", S_IFDIR) == ACCESS_NONE ? "/tmp" : VIEW_SPARE_TMP;
    TRY(add_private(view, view->tmp, err));
    TRY(add_private(view, VIEW_HOME, err));
    TRY(mounts_add(&view->points,
                   (struct mount){(char *)view->context.directory, NULL, MOUNT_DIRECTORY}, err));
    return home_add(view, err);
}

remit_status baseline_finish(struct view *view, const char *const *words, int *etc_tree,
                             remit_error *err)
{
    char home[PATH_MAX];
    *etc_tree = -1;
    home_find_real(home);
    TRY(links_add(view, home, words, err));
    TRY(search_path_add(view, err));
    TRY(users_add(view, err));
    return etc_add(view, words != NULL ? words[0] : NULL, etc_tree, err);
}

bool baseline_may_replace(const struct view *view, const char *path, struct resolved_path *out)
{
    return path_resolve(path, 0, out, NULL) == REMIT_OK && out->type == S_IFREG &&
           path_is_public(out->path) && view_access(view, out->path, S_IFREG) != ACCESS_WRITE &&
           view_access(view, ETC, S_IFDIR) != ACCESS_NONE &&
           decide_not_hidden(&view->context, out, NULL) == REMIT_OK &&
           view_copy_of(view, out->path) == NULL;
}
