/* Gathering the points of a view from a token's grants and denies. */
#include "sandbox/plan/view.h"

#include "base/tree.h"
#include "sandbox/plan/excepted.h"
#include "sandbox/state/tools.h"
#include "scope/guarded.h"
#include "verify/deny_targets.h"

#include <fcntl.h>

static bool is_server_path(const struct view *view, const char *path)
{
    for (const char *const *tree = view->server_paths; tree != NULL && *tree != NULL; tree++)
        if (path_is_within(path, *tree))
            return true;
    return false;
}

enum access view_access(const struct view *view, const char *path, mode_t type)
{
    struct resolved_path resolved = {.type = type};
    if (strlen(path) >= sizeof resolved.path)
        return ACCESS_NONE;
    memcpy(resolved.path, path, strlen(path) + 1);
    struct request_context context = view->context;
    context.deny_targets = view->deny_targets;
    /* What runs later needs no mount of its own where the supervisor judges each change. */
    context.judges_content = view->is_supervised;
    if (decide_path(&context, KIND_WRITE, &resolved, NULL) == REMIT_OK)
        return ACCESS_WRITE;
    /* A read-only mount would stop neither a connection to a socket nor a write to a pipe. */
    if (type == S_IFSOCK || type == S_IFIFO)
        return ACCESS_NONE;
    bool is_free = (baseline_holds(path) || is_server_path(view, path)) &&
                   !guarded_path_match(path, false).found;
    remit_status status = is_free ? decide_not_hidden(&context, &resolved, NULL)
                                  : decide_path(&context, KIND_READ, &resolved, NULL);
    return status == REMIT_OK ? ACCESS_READ : ACCESS_NONE;
}

mode_t type_without_links(const char *path)
{
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 ? info.st_mode & S_IFMT : 0;
}

remit_status type_or_fault(const char *path, mode_t *type, remit_error *err)
{
    if ((*type = type_without_links(path)) == 0 && os_error_is_fault(errno))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot look at %.512s", path);
    return REMIT_OK;
}

remit_status view_show(struct view *view, const char *path, remit_error *err)
{
    mode_t type = 0;
    TRY(type_or_fault(path, &type, err));
    enum access access = type == 0 ? ACCESS_NONE : view_access(view, path, type);
    if (access == ACCESS_NONE)
        return REMIT_OK;
    if (type != S_IFLNK)
        return mounts_add(&view->points, (struct mount){(char *)path, NULL, MOUNT_HOST, access},
                          err);
    char target[PATH_MAX] = {0};
    if (readlink(path, target, sizeof target - 1) <= 0)
        return REMIT_OK;
    return mounts_add(&view->points, (struct mount){(char *)path, target, MOUNT_LINK}, err);
}

remit_status view_limit(struct view *view, const char *path, enum access access, bool may_vanish,
                        remit_error *err)
{
    return mounts_add(&view->points,
                      (struct mount){(char *)path, NULL, MOUNT_SELF, access, may_vanish}, err);
}

static remit_status add_root(struct view *view, const char *path, remit_error *err)
{
    mode_t type = 0;
    TRY(type_or_fault(path, &type, err));
    if (type == 0 || type == S_IFLNK || path_is_within(path, "/proc") ||
        string_equal(path, "/dev") || json_object_get(view->roots, path) != NULL)
        return REMIT_OK;
    enum access access = view_access(view, path, type);
    /* It may be a guarded name that lies too deep in another root for the search. */
    if (access != ACCESS_WRITE)
        TRY(view_limit(view, path, access, true, err));
    json_t *roots = access == ACCESS_NONE ? view->dropped_roots : view->roots;
    if (json_object_set_new_nocheck(roots, path, json_integer(access)) != 0)
        return FAIL_MEMORY(err);
    if (access == ACCESS_NONE)
        return REMIT_OK;
    return mounts_add(&view->points, (struct mount){(char *)path, NULL, MOUNT_HOST, access}, err);
}

/* The root directory stays the sandbox's own, so a grant of it is a grant of each thing in it. */
static remit_status add_top_level(struct view *view, remit_error *err)
{
    SCOPED(listing) top = {0};
    if (!listing_open(&top, AT_FDCWD, "/"))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list /");
    for (const struct dirent *entry; (entry = listing_next(&top)) != NULL;) {
        char path[NAME_MAX + 2] = "/";
        memcpy(path + 1, entry->d_name, strlen(entry->d_name) + 1);
        mode_t type = 0;
        TRY(type_or_fault(path, &type, err));
        TRY(type == S_IFLNK ? view_show(view, path, err) : add_root(view, path, err));
    }
    return errno == 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list /");
}

size_t existing_part(const char *path, struct resolved_path *part)
{
    size_t len = strlen(path);
    memcpy(part->path, path, len + 1);
    while ((part->type = type_without_links(part->path)) == 0 && len > 1 &&
           !os_error_is_fault(errno)) {
        len = (size_t)(path_base(part->path) - part->path);
        len -= len > 1;
        part->path[len] = '\0';
    }
    return len;
}

/* The supervisor attaches it once the command has made it. */
static remit_status add_absent_root(struct view *view, const char *path, remit_error *err)
{
    struct resolved_path part;
    if (existing_part(path, &part) == strlen(path) || part.type != S_IFDIR ||
        path_is_within(path, "/proc") || view_access(view, path, S_IFDIR) != ACCESS_WRITE ||
        view_access(view, part.path, part.type) == ACCESS_WRITE)
        return REMIT_OK;
    if (path_depth(part.path) + 1 != path_depth(path))
        view_notify(view, "%.512s is granted, but its directory does not exist; create that first",
                    path);
    if (json_object_set_new_nocheck(view->roots, path, json_integer(ACCESS_WRITE)) != 0)
        return FAIL_MEMORY(err);
    return mounts_add(
        &view->points,
        (struct mount){(char *)path, NULL, MOUNT_HOST, ACCESS_WRITE, .may_vanish = true}, err);
}

static remit_status prepare_write_root(struct view *view, const char *path, remit_error *err)
{
    if (view->is_supervised)
        return add_absent_root(view, path, err);
    return fixed_prepare_root(view, path, err);
}

/*
 * It takes the entries that a later caveat has dropped too. The decision gives them no access, but
 * what the baseline or a wider root still shows of them must be searched as it was before.
 */
static remit_status add_grants(struct view *view, const struct scope *allows, remit_error *err)
{
    SCOPE_FOREACH(entry, allows) {
        if (!kind_is_path(entry->kind) || strlen(entry->name) >= PATH_MAX)
            continue;
        if (entry->kind == KIND_WRITE)
            TRY(prepare_write_root(view, entry->name, err));
        TRY(string_equal(entry->name, "/") ? add_top_level(view, err)
                                           : add_root(view, entry->name, err));
        for (const char *const *path = baseline_paths; *path != NULL; path++)
            if (path_is_within(*path, entry->name))
                TRY(add_root(view, *path, err));
    }
    return REMIT_OK;
}

/* What an exception leaves out may lie in a hidden or read-only directory, as a grant may. */
static remit_status add_excepted(struct view *view, const char *path, remit_error *err)
{
    TRY(prepare_write_root(view, path, err));
    return add_root(view, path, err);
}

/* An alias names its link and what follows it. A detour names only itself, and may be absent. */
static remit_status keep_step(struct view *view, const char *path, bool is_detour, remit_error *err)
{
    struct resolved_path part;
    if (strlen(path) >= sizeof part.path)
        return REMIT_OK;
    const bool exists = existing_part(path, &part) == strlen(path);
    if (part.type == 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot look at %.512s", part.path);
    if (part.type != S_IFLNK && !(is_detour && exists))
        return REMIT_OK;
    const struct mount kept = {part.path, NULL, MOUNT_SELF, ACCESS_WRITE, .is_kept = true};
    return mounts_add(&view->points, kept, err);
}

remit_status view_keep_way(struct view *view, const struct resolved_path *denied, remit_error *err)
{
    for (char *const *alias = denied->aliases; *alias != NULL; alias++)
        TRY(keep_step(view, *alias, false, err));
    for (size_t i = 0; i < json_array_size(denied->detours); i++)
        TRY(keep_step(view, resolved_path_detour(denied, i), true, err));
    return REMIT_OK;
}

remit_status view_hold(struct view *view, const char *path, remit_error *err)
{
    SCOPED(resolved_path) denied = {0};
    remit_status status = path_resolve(path, RESOLVE_TO_PROTECT, &denied, err);
    if (status == REMIT_SYSTEM || status == REMIT_NO_MEMORY)
        return status;
    if (!view->is_supervised)
        return fixed_hold(view, &denied, status == REMIT_OK, err);
    if (status != REMIT_OK)
        return REMIT_OK;
    const mode_t type = denied.type != 0 ? denied.type : S_IFDIR;
    return view_limit(view, denied.path, view_access(view, denied.path, type), true, err);
}

static remit_status add_denies(struct view *view, const struct scope *denies, remit_error *err)
{
    SCOPE_FOREACH(entry, denies)
        if (kind_is_path(entry->kind) && !path_is_pattern(entry->name))
            TRY(view_hold(view, entry->name, err));
    return REMIT_OK;
}

remit_status view_gather(struct view *view, remit_error *err)
{
    const remit_token *token = view->context.token;
    const struct rules *rules = token_rules(token);
    view->placeholders.home = token_home(token);
    view->roots = json_object();
    view->dropped_roots = json_object();
    view->guarded = json_object();
    view->home_links = json_object();
    view->variables = json_object();
    TRY(deny_targets_read(token, &view->deny_targets, err));
    if (view->variables == NULL || view->roots == NULL || view->guarded == NULL ||
        view->home_links == NULL)
        return FAIL_MEMORY(err);

    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_ALLOW)
            TRY(add_grants(view, &rules->items[i].scope, err));
    for (const char *const *path = view->server_paths; path != NULL && *path != NULL; path++)
        TRY(string_equal(*path, "/") ? add_top_level(view, err) : add_root(view, *path, err));
    TRY(view_find_excepted(view, add_excepted, err));
    TRY(baseline_add(view, err));
    TRY(add_denies(view, token_reserved(token, 0), err));
    TRY(add_denies(view, token_reserved(token, 1), err));
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_DENY)
            TRY(add_denies(view, &rules->items[i].scope, err));
    TRY(view_search(view, err));
    return view_tell_git(view, err);
}

remit_status view_add_program(struct view *view, const char *path, const char *alias,
                              remit_error *err)
{
    if (view_access(view, path, S_IFREG) == ACCESS_NONE) {
        /* Running a file lets the command read it. */
        if (guarded_path_match(path, false).found)
            return FAIL(err, REMIT_DENIED, "%.512s is guarded, so running it needs --read for it",
                        path);
        /* A registered tool may hold its credential, and is reached through its shim. */
        if (is_registered_program(token_home(view->context.token), path))
            return REMIT_OK;
        struct mount shown = {(char *)path, NULL, MOUNT_HOST, ACCESS_READ, .is_program = true};
        TRY(mounts_add(&view->points, shown, err));
    }
    /* The name that PATH finds it under must be there too. */
    struct resolved_path link;
    if (alias[0] == '\0' || strlen(alias) >= PATH_MAX || baseline_holds(alias))
        return REMIT_OK;
    existing_part(alias, &link);
    if (view_access(view, link.path, S_IFLNK) != ACCESS_NONE)
        return REMIT_OK;
    return mounts_add(&view->points, (struct mount){(char *)alias, (char *)path, MOUNT_LINK}, err);
}

void view_notify(const struct view *view, const char *format, ...)
{
    remit_error safe;
    va_list arguments;
    va_start(arguments, format);
    error_format(&safe, format, arguments);
    va_end(arguments);
    view->notify(safe.message);
}
