/* --toolchain git. */
#include "cli/common/toolchain_parts.h"

#include "base/file.h"
#include "scope/path.h"

/* Follows one of git's one-line pointer files, whose path is relative to `directory`. */
static bool follow_pointer(const char *directory, const char *name, const char *prefix,
                           struct resolved_path *out)
{
    SCOPED(resolved_path) file = {0};
    SCOPED(buffer) text = {0};
    if (!toolchain_resolve_in(directory, name, &file) || file.type != S_IFREG ||
        file_read(file.path, PATH_MAX, &text, NULL) != REMIT_OK ||
        !string_starts(buffer_text(&text), prefix))
        return false;
    buffer_truncate(&text, strcspn(text.data, "\r\n"));
    const char *target = text.data + strlen(prefix);
    return toolchain_resolve_in(target[0] == '/' ? "/" : directory, target, out);
}

/*
 * The repository must point back, or a planted .git file could ask for any repository on the host.
 */
static remit_status add_worktree(const struct toolchain_output *to, const char *root,
                                 enum kind kind)
{
    static const char *const written[] = {"objects", "refs", "logs", NULL};
    SCOPED(resolved_path) link = {0};
    SCOPED(resolved_path) own = {0};
    SCOPED(resolved_path) back = {0};
    SCOPED(resolved_path) common = {0};
    if (!toolchain_resolve_in(root, ".git", &link) || link.aliases[0] != NULL ||
        !follow_pointer(root, ".git", "gitdir: ", &own) ||
        !follow_pointer(own.path, "gitdir", "", &back) || !string_equal(back.path, link.path) ||
        !follow_pointer(own.path, "commondir", "", &common) ||
        !path_is_within(own.path, common.path) ||
        path_depth(own.path) != path_depth(common.path) + 2 ||
        !string_starts(own.path + strlen(common.path), "/worktrees/"))
        return REMIT_OK;
    TRY(toolchain_add_text(to, KIND_READ, common.path));
    if (kind != KIND_WRITE)
        return REMIT_OK;
    TRY(toolchain_add_text(to, KIND_WRITE, own.path));
    return toolchain_add_paths(to, KIND_WRITE, common.path, written);
}

remit_status toolchain_add_git(const struct toolchain_output *to)
{
    static const char *const settings[] = {".gitconfig", ".config/git/config", ".config/git/ignore",
                                           ".config/git/attributes", NULL};
    for (size_t i = 0, count = to->allow->count; i < count; i++)
        if (kind_is_path(to->allow->entries[i].kind))
            TRY(add_worktree(to, to->allow->entries[i].name, to->allow->entries[i].kind));
    TRY(toolchain_add_path(to, KIND_READ, "/etc", "gitconfig"));
    return toolchain_add_paths(to, KIND_READ, "~", settings);
}
