/* The list of named paths, and the links that put a file on it. */
#include "verify/runs_later_parts.h"

#include "base/tree.h"
#include "scope/guarded.h"

#include <fcntl.h>
#include <stdio.h>

enum {
    LINK_DEPTH_MAX = 3, /* as in .claude/skills/NAME, or hooks/pre-commit.d/NAME */
    INODE_KEY_SIZE = 48
};

void named_paths_clear(struct named_paths *names)
{
    for (size_t i = 0; i < names->count; i++) {
        free(names->items[i].path);
        free(names->items[i].link);
    }
    free(names->items);
    json_decref(names->shared_inodes);
    *names = (struct named_paths){0};
}

static remit_status add_spelling(struct named_paths *names, const char *path, const char *link,
                                 enum role_type type, const char *owner, remit_error *err)
{
    for (size_t i = 0; link == NULL && i < names->count; i++)
        if (names->items[i].role.type == type && string_equal(names->items[i].path, path))
            return REMIT_OK;
    struct named_path *items = array_grow(names->items, names->count, sizeof *items);
    if (items == NULL)
        return FAIL_MEMORY(err);
    names->items = items;
    const bool is_inside = owner != NULL && path_is_within(path, owner);
    struct named_path item = {strdup(path),
                              strlen(path),
                              link == NULL ? NULL : strdup(link),
                              {type, .owner_len = is_inside ? strlen(owner) : 0, .is_named = true}};
    if (item.path == NULL || (link != NULL && item.link == NULL)) {
        free(item.path);
        free(item.link);
        return FAIL_MEMORY(err);
    }
    items[names->count++] = item;
    return REMIT_OK;
}

/* One call tells this, where resolving takes one for each name. */
static bool is_real(const char *path)
{
    if (path[0] != '/' || strstr(path, "//") != NULL || strstr(path, "/./") != NULL ||
        strstr(path, "/../") != NULL || string_ends(path, "/") || string_ends(path, "."))
        return false;
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_PATH);
    return fd >= 0 || errno == ENOENT;
}

/* A closed directory on the way could hide more links. */
static remit_status resolve_named(const struct named_paths *names, const char *path,
                                  struct resolved_path *out, bool *is_resolved, remit_error *err)
{
    remit_error error;
    const remit_status status = path_resolve(path, RESOLVE_TO_PROTECT, out, &error);
    *is_resolved = status == REMIT_OK;
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_SYSTEM)
        return REMIT_OK;
    SCOPED_STRING directory = strndup(out->path, (size_t)(path_base(out->path) - out->path));
    return directory != NULL ? refuse_if_closed(names->context, directory, error.os_error, err)
                             : FAIL_MEMORY(err);
}

/* A path that cannot be resolved now is kept as far as it could be, and as it is written. */
static remit_status add_resolved(struct named_paths *names, const char *path, const char *link,
                                 enum role_type type, const char *owner, remit_error *err)
{
    if (is_real(path))
        return add_spelling(names, path, link, type, owner, err);
    SCOPED(resolved_path) resolved = {0};
    SCOPED(buffer) written = {0};
    bool is_resolved = false;
    TRY(resolve_named(names, path, &resolved, &is_resolved, err));
    for (char **alias = resolved.aliases; *alias != NULL; alias++)
        TRY(add_spelling(names, *alias, link, type, owner, err));
    for (size_t i = 0; i < json_array_size(resolved.detours); i++)
        TRY(add_spelling(names, resolved_path_detour(&resolved, i), NULL, ROLE_WAY_TO_GIT, owner,
                         err));
    if (is_resolved)
        return add_spelling(names, resolved.path, link, type, owner, err);
    path_normalize(path, &written);
    TRY(buffer_check(&written, err));
    TRY(add_spelling(names, resolved.path, NULL, ROLE_WAY_TO_GIT, owner, err));
    return add_spelling(names, written.data, link, type, owner, err);
}

remit_status named_paths_add(struct named_paths *names, const char *path, enum role_type type,
                             const char *owner, remit_error *err)
{
    return add_resolved(names, path, NULL, type, owner, err);
}

static const char *inode_key(const struct stat *info, char key[INODE_KEY_SIZE])
{
    (void)snprintf(key, INODE_KEY_SIZE, "%jx:%jx", (uintmax_t)info->st_dev,
                   (uintmax_t)info->st_ino);
    return key;
}

static remit_status note_if_shared(struct named_paths *names, const char *path, remit_error *err)
{
    struct stat info;
    char key[INODE_KEY_SIZE];
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode) || info.st_nlink < 2)
        return REMIT_OK;
    if (names->shared_inodes == NULL)
        names->shared_inodes = json_object();
    return document_set(names->shared_inodes, inode_key(&info, key), json_true(), err);
}

struct link_search {
    struct named_paths *names;
    const char *owner;
    bool is_in_hooks;
    struct buffer path;
};

static void link_search_clear(struct link_search *search)
{
    buffer_clear(&search->path);
}

static remit_status search_links(struct link_search *search, size_t depth, remit_error *err);

static remit_status visit_entry(struct link_search *search, mode_t type, size_t depth,
                                remit_error *err)
{
    const char *path = search->path.data;
    size_t project_len = 0;
    if (search->is_in_hooks) {
        if (type == S_IFLNK)
            TRY(named_paths_add(search->names, path, ROLE_HOOK, search->owner, err));
        if (!string_ends(path, ".sample"))
            TRY(note_if_shared(search->names, path, err));
    } else {
        const struct match match =
            guarded_settings_match(path + strlen(search->owner), &project_len);
        if (!match.found && !match.partial)
            return REMIT_OK;
        if (type == S_IFLNK)
            TRY(add_resolved(search->names, path, path + strlen(search->owner), ROLE_SETTINGS,
                             search->owner, err));
    }
    const bool may_hold_more = type == S_IFDIR || type == S_IFLNK;
    return may_hold_more && depth < LINK_DEPTH_MAX ? search_links(search, depth + 1, err)
                                                   : REMIT_OK;
}

/* No command can have closed another user's directory. */
static remit_status refuse_if_own(const struct link_search *search, remit_error *err)
{
    SCOPED(resolved_path) real = {0};
    bool is_resolved = false;
    struct stat info;
    TRY(resolve_named(search->names, search->path.data, &real, &is_resolved, err));
    if (!is_resolved || stat(real.path, &info) != 0 || info.st_uid != geteuid())
        return REMIT_OK;
    return refuse_if_closed(search->names->context, real.path, EACCES, err);
}

static remit_status search_links(struct link_search *search, size_t depth, remit_error *err)
{
    const size_t len = search->path.len;
    TRY(buffer_check(&search->path, err));
    SCOPED(listing) listing = {opendir(search->path.data)};
    if (listing.stream == NULL && errno == ENOMEM)
        return FAIL_MEMORY(err);
    if (listing.stream == NULL && errno == EACCES && !search->is_in_hooks)
        return refuse_if_own(search, err);
    /* Git needs no right to list its hooks, so a command could take that away to hide a link. */
    for (size_t i = 0; listing.stream == NULL && errno != ENOENT && errno != ENOTDIR &&
                       search->is_in_hooks && depth == 1 && git_hook_names[i] != NULL;
         i++) {
        buffer_printf(&search->path, "/%s", git_hook_names[i]);
        TRY(buffer_check(&search->path, err));
        TRY(visit_entry(search, S_IFLNK, LINK_DEPTH_MAX, err));
        buffer_truncate(&search->path, len);
        errno = EACCES;
    }
    for (const struct dirent *entry;
         listing.stream != NULL && (entry = listing_next(&listing)) != NULL;) {
        if (!search->is_in_hooks && depth == 1 && !guarded_may_start_at(entry->d_name))
            continue;
        buffer_printf(&search->path, "/%s", entry->d_name);
        TRY(buffer_check(&search->path, err));
        TRY(visit_entry(search, listing_type(&listing, entry), depth, err));
        buffer_truncate(&search->path, len);
    }
    return REMIT_OK;
}

remit_status named_paths_add_hooks(struct named_paths *names, const char *directory,
                                   const char *owner, remit_error *err)
{
    SCOPED(link_search) search = {names, owner, true};
    buffer_add_string(&search.path, directory);
    return search_links(&search, 1, err);
}

remit_status named_paths_add_settings(struct named_paths *names,
                                      const struct request_context *context, const char *project,
                                      remit_error *err)
{
    names->context = context;
    SCOPED(link_search) search = {names, project, false};
    buffer_add_string(&search.path, project);
    return search_links(&search, 1, err);
}

void role_raise(struct role *role, struct role other)
{
    if (other.type == ROLE_NONE)
        return;
    const size_t tail = other.tail < role->tail ? other.tail : role->tail;
    const bool is_own = role->is_own || other.is_own;
    if (other.type > role->type)
        *role = other;
    role->tail = tail;
    role->is_own = is_own;
}

/* The link's own name says which files below its target are settings. */
static void match_through_link(const struct named_path *named, const char *path, mode_t type,
                               struct role *role)
{
    char spelled[2 * PATH_MAX];
    size_t project_len = 0;
    (void)snprintf(spelled, sizeof spelled, "%s%s", named->link, path + named->len);
    const struct match match = guarded_settings_match(spelled, &project_len);
    const size_t depth = path_depth(path + named->len);
    struct role found = named->role;
    found.tail = match.tail < depth ? match.tail : depth;
    found.type = match.found ? ROLE_SETTINGS : ROLE_WAY_TO_SETTINGS;
    if (match.found || (match.partial && type == S_IFLNK))
        role_raise(role, found);
}

static void match_named(const struct named_path *named, const char *path, size_t len, mode_t type,
                        struct role *role)
{
    const size_t common = len < named->len ? len : named->len;
    if (common == 0 || path[common - 1] != named->path[common - 1] ||
        memcmp(path, named->path, common) != 0)
        return;
    struct role found = named->role;
    if (len < named->len) {
        found.type = named->link != NULL ? ROLE_WAY_TO_SETTINGS : ROLE_WAY_TO_GIT;
        found.owner_len = found.owner_len < len ? found.owner_len : 0;
        if (named->path[len] == '/' && type == S_IFLNK)
            role_raise(role, found);
    } else if (path[common] != '\0' && path[common] != '/') {
        return;
    } else if (named->link != NULL) {
        match_through_link(named, path, type, role);
    } else if (found.type != ROLE_WAY_TO_GIT || (len == common && type == S_IFLNK)) {
        found.tail = path_depth(path + common);
        if (found.type == ROLE_HOOK && found.tail == 1 && type == S_IFREG &&
            string_ends(path, ".sample"))
            found.type = ROLE_SAMPLE;
        role_raise(role, found);
    }
}

void named_paths_match(const struct named_paths *names, const char *path, mode_t type,
                       struct role *role)
{
    const size_t len = strlen(path);
    for (size_t i = 0; i < names->count; i++)
        match_named(&names->items[i], path, len, type, role);
    struct stat info;
    char key[INODE_KEY_SIZE];
    if (role->type == ROLE_NONE && names->shared_inodes != NULL && type == S_IFREG &&
        lstat(path, &info) == 0 &&
        json_object_get(names->shared_inodes, inode_key(&info, key)) != NULL)
        role_raise(role, (struct role){ROLE_HOOK, .is_named = true});
}
