/* What every sandbox holds, whatever its token. docs/sandbox.md lists the same. */
#include "sandbox/plan/baseline.h"

#include "base/tree.h"
#include "scope/path.h"
#include "verify/devices.h"
#include "verify/state/home.h"

#include <fcntl.h>

/* /etc goes by name, because root can read its secrets even without capabilities. */
const char *const baseline_paths[] = {"/usr",
                                      "/bin",
                                      "/sbin",
                                      "/lib",
                                      "/lib32",
                                      "/lib64",
                                      "/libx32",
                                      "/etc/alternatives",
                                      "/etc/ld.so.cache",
                                      "/etc/passwd",
                                      "/etc/group",
                                      "/etc/nsswitch.conf",
                                      "/etc/hosts",
                                      "/etc/services",
                                      "/etc/protocols",
                                      "/etc/localtime",
                                      "/etc/timezone",
                                      "/etc/os-release",
                                      "/etc/debian_version",
                                      "/etc/mime.types",
                                      "/etc/terminfo",
                                      "/etc/inputrc",
                                      "/etc/ssl/certs",
                                      "/etc/ssl/openssl.cnf",
                                      "/etc/pki/tls/certs",
                                      "/etc/pki/ca-trust",
                                      "/etc/ca-certificates/extracted",
                                      "/sys/devices/system/cpu",
                                      NULL};

bool baseline_holds(const char *path)
{
    for (const char *const *system = baseline_paths; *system != NULL; system++)
        if (path_is_within(path, *system))
            return true;
    return false;
}

static remit_status add_private(struct view *view, int tree, const char *path, remit_error *err)
{
    return mounts_add(&view->points,
                      (struct mount){(char *)path, NULL, MOUNT_PRIVATE, ACCESS_WRITE, .tree = tree},
                      err);
}

static remit_status link_into_home(struct view *view, const char *home, const char *name,
                                   remit_error *err)
{
    SCOPED_STRING path = NULL;
    SCOPED(resolved_path) real = {0};
    TRY(home_path(home, name, &path, err));
    if (path_resolve(path, 0, &real, NULL) != REMIT_OK || real.type == 0 ||
        decide_path(&view->context, KIND_READ, &real, NULL) != REMIT_OK)
        return REMIT_OK;
    /* A path that is not UTF-8 gets no link. */
    json_object_set_new(view->home_links, name, json_string(real.path));
    return REMIT_OK;
}

/* Caches stay private, because the real ones could not be written. */
static remit_status link_whole_home(struct view *view, const char *home, remit_error *err)
{
    static const char *const caches[] = {".cache", ".cargo", ".npm", "go", NULL};
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, AT_FDCWD, home))
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (!string_among(entry->d_name, caches))
            TRY(link_into_home(view, home, entry->d_name, err));
    return REMIT_OK;
}

/* Programs look in $HOME, so the private one gets links to what is granted in the real one. */
static remit_status add_home_links(struct view *view, remit_error *err)
{
    static const char *const usual[] = {".gitconfig",
                                        ".config/git/config",
                                        ".config/git/ignore",
                                        ".ssh/known_hosts",
                                        ".cargo/bin",
                                        ".rustup",
                                        ".pyenv"};
    SCOPED(buffer) typed = {0};
    SCOPED(resolved_path) home = {0};
    if (home_expand_tilde("~", &typed, NULL) != REMIT_OK ||
        path_resolve(typed.data, 0, &home, NULL) != REMIT_OK || string_equal(home.path, "/"))
        return REMIT_OK;
    /* What is written to ~ must not be lost in a private home, if the real one may be written. */
    enum access granted =
        home.type == S_IFDIR ? view_access(view, home.path, S_IFDIR) : ACCESS_NONE;
    if (granted == ACCESS_WRITE)
        memcpy(view->home, home.path, strlen(home.path) + 1);
    if (granted != ACCESS_NONE)
        TRY(link_whole_home(view, home.path, err));
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access)
        if (path_is_within(root, home.path) && !string_equal(root, home.path))
            TRY(link_into_home(view, home.path, root + strlen(home.path) + 1, err));
    for (size_t i = 0; i < COUNT(usual); i++)
        TRY(link_into_home(view, home.path, usual[i], err));
    return REMIT_OK;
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
    TRY(add_private(view, view->tmp_tree, view->tmp, err));
    memcpy(view->home, VIEW_HOME, sizeof VIEW_HOME);
    TRY(add_private(view, view->home_tree, VIEW_HOME, err));
    TRY(mounts_add(&view->points,
                   (struct mount){(char *)view->context.directory, NULL, MOUNT_DIRECTORY}, err));
    return add_home_links(view, err);
}

remit_status baseline_finish(struct view *view, const char *const *words, int *etc_tree,
                             remit_error *err)
{
    (void)view;
    (void)words;
    (void)err;
    *etc_tree = -1;
    return REMIT_OK;
}
