/*
 * --toolchain git. An earlier task may have written anything in a work tree or a repository, so
 * nothing there widens the token by itself: only the user's settings do, and a repository that
 * points back at the granted directory.
 */
#include "cli/common/toolchain_git.h"

#include "cli/common/output.h"
#include "git/index.h"
#include "scope/path.h"

bool toolchain_git_has(const struct toolchain_output *to, enum kind kind, const char *path)
{
    SCOPE_FOREACH(entry, to->allow)
        if (kind_implies(entry->kind, kind) && path_is_within(path, entry->name))
            return true;
    return false;
}

bool toolchain_git_holds_home(const char *directory)
{
    SCOPED(resolved_path) home = {0};
    return string_equal(directory, "/") ||
           (toolchain_resolve_in("~", ".", &home) && path_is_within(home.path, directory));
}

static bool tracks_files_in(const struct git_repository *repository, const char *directory)
{
    SCOPED(buffer) name = {0};
    buffer_printf(&name, "%s/", directory + strlen(repository->work_tree) + 1);
    struct git_index_query query = {name.data};
    return !name.failed && git_index_search(repository, &query, 1, NULL) == REMIT_OK &&
           query.is_tracked;
}

static remit_status add_tree(const struct toolchain_output *to, enum kind kind, const char *path)
{
    return toolchain_git_has(to, kind, path) ? REMIT_OK : toolchain_add_text(to, kind, path);
}

/*
 * A subdirectory needs the rest of the work tree in view, or git would take that for deleted. The
 * index must know it: by spoiling its own .git, a task could make it seem part of a repository
 * above.
 */
static remit_status add_repository(const struct toolchain_output *to, const char *root,
                                   enum kind kind)
{
    char path[PATH_MAX];
    struct git_repository found;
    struct stat info;
    if (stat(root, &info) != 0 || !S_ISDIR(info.st_mode) || !git_repository_find(root, &found) ||
        path_is_within(root, found.common_directory))
        return REMIT_OK;
    const bool is_top = string_equal(root, found.work_tree);
    const bool is_current = getcwd(path, sizeof path) != NULL && path_is_within(path, root);
    if (!is_top && kind == KIND_READ && !is_current)
        return REMIT_OK;
    const bool is_owned = found.work_tree[0] != '\0' && path_is_within(root, found.work_tree) &&
                          git_repository_owns(&found, found.work_tree);
    if (is_owned &&
        (is_top || (!toolchain_git_holds_home(found.work_tree) && tracks_files_in(&found, root)))) {
        TRY(add_tree(to, KIND_READ, found.work_tree));
        TRY(add_tree(to, kind, found.common_directory));
    }
    if (toolchain_git_has(to, KIND_READ, found.common_directory))
        return toolchain_git_review(to, &found);
    if (is_current)
        output_warning("the repository %.512s is left out, because %s; to use it, grant it by name",
                       found.common_directory,
                       !is_owned ? "it does not point back at the granted directory"
                       : toolchain_git_holds_home(found.work_tree)
                           ? "its work tree holds the whole home"
                           : "it tracks nothing in the granted directory");
    return REMIT_OK;
}

remit_status toolchain_add_git(const struct toolchain_output *to)
{
    for (size_t i = 0, count = to->allow->count; i < count; i++)
        if (kind_is_path(to->allow->entries[i].kind))
            TRY(add_repository(to, to->allow->entries[i].name, to->allow->entries[i].kind));
    return toolchain_git_add_user(to);
}
