/* The sandbox's home. Programs look in $HOME, so the private one has links into the real one. */
#include "sandbox/plan/baseline_parts.h"

#include "base/tree.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <fcntl.h>

/* These stay private, because the real ones could not be written. */
static const char *const caches[] = {".cache", ".cargo", ".gradle", ".m2", ".npm", "go", NULL};

void home_find_real(char out[PATH_MAX])
{
    SCOPED(buffer) typed = {0};
    SCOPED(resolved_path) home = {0};
    out[0] = '\0';
    if (home_expand_tilde("~", &typed, NULL) == REMIT_OK &&
        path_resolve(typed.data, 0, &home, NULL) == REMIT_OK && home.type == S_IFDIR &&
        !string_equal(home.path, "/"))
        memcpy(out, home.path, strlen(home.path) + 1);
}

static remit_status link_into_home(struct view *view, const char *home, const char *name,
                                   remit_error *err)
{
    SCOPED_STRING path = NULL;
    SCOPED(resolved_path) real = {0};
    TRY(home_path(home, name, &path, err));
    if (json_object_get(view->home_links, name) != NULL ||
        path_resolve(path, 0, &real, NULL) != REMIT_OK || real.type == 0 ||
        decide_path(&view->context, KIND_READ, &real, NULL) != REMIT_OK)
        return REMIT_OK;
    /* A path that is not UTF-8 gets no link. */
    json_object_set_new(view->home_links, name, json_string(real.path));
    return REMIT_OK;
}

static remit_status link_whole_home(struct view *view, const char *home, remit_error *err)
{
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, AT_FDCWD, home))
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (!string_among(entry->d_name, caches))
            TRY(link_into_home(view, home, entry->d_name, err));
    return REMIT_OK;
}

remit_status home_add_behind_link(struct view *view, const char *home, const char *name,
                                  const char *target, remit_error *err)
{
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access) {
        if (!path_is_within(root, target) || string_equal(target, "/"))
            continue;
        SCOPED(buffer) below = {0};
        buffer_printf(&below, "%s%s", name, root + strlen(target));
        TRY(buffer_check(&below, err));
        /* git.c has decided about this one. */
        if (!string_equal(below.data, ".config/git/config"))
            TRY(link_into_home(view, home, below.data, err));
    }
    return string_among(name, caches) ? REMIT_OK : link_into_home(view, home, name, err);
}

remit_status home_add(struct view *view, remit_error *err)
{
    /* Managers of dotfiles make these links, which the token knows only by their targets. */
    static const char *const usual[] = {".gitconfig",
                                        ".config/git/config",
                                        ".config/git/ignore",
                                        ".config/git/attributes",
                                        ".config/mise/config.toml",
                                        ".ssh/known_hosts",
                                        ".cargo/bin",
                                        ".m2/settings.xml",
                                        ".m2/toolchains.xml",
                                        ".gradle/gradle.properties"};
    char home[PATH_MAX];
    memcpy(view->home, VIEW_HOME, sizeof VIEW_HOME);
    home_find_real(home);
    if (home[0] == '\0')
        return REMIT_OK;
    /* What is written to ~ must not be lost in a private home, if the real one may be written. */
    const enum access granted = view_access(view, home, S_IFDIR);
    if (granted == ACCESS_WRITE)
        memcpy(view->home, home, strlen(home) + 1);
    if (granted != ACCESS_NONE)
        TRY(link_whole_home(view, home, err));
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access)
        if (path_is_within(root, home) && !string_equal(root, home))
            TRY(link_into_home(view, home, root + strlen(home) + 1, err));
    for (size_t i = 0; i < COUNT(usual); i++)
        TRY(link_into_home(view, home, usual[i], err));
    return REMIT_OK;
}
