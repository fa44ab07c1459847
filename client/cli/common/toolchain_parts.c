#include "cli/common/toolchain_parts.h"

#include "base/file.h"
#include "base/password.h"
#include "cli/common/output.h"
#include "scope/guarded.h"
#include "verify/state/home.h"
#include "verify/typed.h"

enum {
    SETTINGS_MAX = 1024 * 1024
};

bool toolchain_resolve_in(const char *directory, const char *name, struct resolved_path *out)
{
    SCOPED(buffer) path = {0};
    if (home_expand_tilde(directory, &path, NULL) != REMIT_OK)
        return false;
    buffer_printf(&path, "/%s", name);
    return !path.failed && path_resolve(path.data, 0, out, NULL) == REMIT_OK && out->type != 0;
}

remit_status toolchain_add_text(const struct toolchain_output *to, enum kind kind, const char *text)
{
    json_auto_t *value = json_string(text);
    return typed_add(to->allow, kind, EFFECT_ALLOW, value, to->err);
}

static bool is_top_of_project(const char *directory)
{
    const char *environment = home_setting("VIRTUAL_ENV");
    SCOPED(resolved_path) found = {0};
    if (toolchain_resolve_in(directory, ".git", &found))
        return true;
    if (environment == NULL ||
        path_resolve(environment, RESOLVE_KEEP_LAST, &found, NULL) != REMIT_OK)
        return false;
    return path_is_within(found.path, directory) &&
           path_depth(found.path) == path_depth(directory) + 1;
}

bool toolchain_is_in_project(const struct toolchain_output *to, const char *path)
{
    SCOPE_FOREACH(entry, to->allow)
        if (entry->kind == KIND_WRITE && path_is_within(path, entry->name))
            return true;
    SCOPED(resolved_path) directory = {0};
    SCOPED(resolved_path) home = {0};
    if (path_resolve(".", 0, &directory, NULL) != REMIT_OK)
        return false;
    const char *in_no_project = toolchain_resolve_in("~", ".", &home) ? home.path : "/";
    for (bool is_first = true;
         directory.path[0] != '\0' && !path_is_within(in_no_project, directory.path);
         is_first = false) {
        if (path_is_within(path, directory.path) && (is_first || is_top_of_project(directory.path)))
            return true;
        *strrchr(directory.path, '/') = '\0';
    }
    return false;
}

/* An alias is real up to its link, so it lies in a project if the link does. */
static bool has_link_in_project(const struct toolchain_output *to, const struct resolved_path *path)
{
    for (char *const *alias = path->aliases; *alias != NULL; alias++)
        if (toolchain_is_in_project(to, *alias))
            return true;
    return false;
}

static bool has_entry(const struct toolchain_output *to, enum kind kind, const char *path)
{
    SCOPE_FOREACH(entry, to->allow)
        if (entry->kind == kind && string_equal(entry->name, path))
            return true;
    return false;
}

/* What does not exist, is in every sandbox anyway, or a task could have chosen, is left out. */
remit_status toolchain_add_path(const struct toolchain_output *to, enum kind kind,
                                const char *directory, const char *name)
{
    SCOPED(resolved_path) resolved = {0};
    if (!toolchain_resolve_in(directory, name, &resolved) || has_link_in_project(to, &resolved) ||
        (kind == KIND_READ && path_is_within(resolved.path, "/usr")) ||
        has_entry(to, kind, resolved.path))
        return REMIT_OK;
    return toolchain_add_text(to, kind,
                              resolved.aliases[0] != NULL && strstr(name, "..") == NULL
                                  ? resolved.aliases[0]
                                  : resolved.path);
}

remit_status toolchain_add_paths(const struct toolchain_output *to, enum kind kind,
                                 const char *directory, const char *const names[])
{
    for (; *names != NULL; names++)
        TRY(toolchain_add_path(to, kind, directory, *names));
    return REMIT_OK;
}

remit_status toolchain_add_settings(const struct toolchain_output *to, const char *directory,
                                    const char *name, bool warns)
{
    SCOPED(resolved_path) file = {0};
    SCOPED(buffer) text = {0};
    if (!toolchain_resolve_in(directory, name, &file) || file.type != S_IFREG ||
        has_link_in_project(to, &file) || has_entry(to, KIND_READ, file.path) ||
        guarded_path_match(file.path, false).found)
        return REMIT_OK;
    if (file_read(file.path, SETTINGS_MAX, &text, NULL) == REMIT_OK &&
        !password_may_be_in(buffer_span(&text)))
        return toolchain_add_path(to, KIND_READ, directory, name);
    if (warns)
        output_warning("%.512s is left out because it may hold a password; to grant it, add --read "
                       "for it",
                       file.path);
    return REMIT_OK;
}

remit_status toolchain_add_variables(const struct toolchain_output *to, const char *const names[])
{
    for (; *names != NULL; names++)
        if (home_setting(*names) != NULL && !has_entry(to, KIND_ENV, *names))
            TRY(toolchain_add_text(to, KIND_ENV, *names));
    return REMIT_OK;
}

bool toolchain_find_program(const struct toolchain_output *to, const char *name,
                            struct resolved_path *out)
{
    for (struct span rest = span_of(program_search_path()), directory; rest.len > 0;) {
        span_split(&rest, ':', &directory);
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%.*s/%s", (int)directory.len, directory.data, name);
        if (!path.failed && directory.len > 0 && path.data[0] == '/' &&
            program_find(path.data, out, NULL) == REMIT_OK && !has_link_in_project(to, out) &&
            !toolchain_is_in_project(to, out->path))
            return true;
    }
    return false;
}
