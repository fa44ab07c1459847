/* Finding a path's role, and the cache of what its directories are to git. */
#include "verify/runs_later_parts.h"

#include "base/tree.h"
#include "git/read.h"
#include "git/repository.h"
#include "scope/guarded.h"
#include "verify/verifier.h"

enum {
    DIRECTORIES_MAX = 20000,
    ROOTS_MAX = 64, /* whose repositories count for paths outside them too */
    MODULE_DEPTH_MAX = 8
};

enum directory_flags {
    KNOWN = 1,
    IS_GIT = 2, /* it is named .git, or is complete */
    IN_GIT = 4  /* that holds for it, or for a directory above it */
};

void role_cache_forget_directories(struct role_cache *cache)
{
    json_object_clear(cache->directories);
}

void role_cache_clear(struct role_cache *cache)
{
    json_decref(cache->roots);
    json_decref(cache->directories);
    json_decref(cache->own);
    named_paths_clear(&cache->names);
    *cache = (struct role_cache){cache->context};
}

static int cached_flags(const struct role_cache *cache, const char *directory)
{
    return (int)json_integer_value(json_object_get(cache->directories, directory));
}

static remit_status remember(json_t *object, const char *key, int flags, remit_error *err)
{
    if (json_object_set_new_nocheck(object, key, json_integer(flags)) != 0)
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

static void copy_start(char out[PATH_MAX], const char *path, size_t len)
{
    memcpy(out, path, len);
    out[len] = '\0';
}

void role_cache_add_empty(struct role_cache *cache, const char *directory)
{
    char parent[PATH_MAX];
    copy_start(parent, directory, (size_t)(path_base(directory) - directory) - 1);
    const int above = cached_flags(cache, parent);
    if (above != 0 && json_object_size(cache->directories) < DIRECTORIES_MAX &&
        remember(cache->directories, directory, KNOWN | (above & IN_GIT), NULL) != REMIT_OK)
        role_cache_forget_directories(cache);
}

static bool holds_root(const struct role_cache *cache, const char *directory)
{
    const char *root = NULL;
    json_t *unused = NULL;
    json_object_foreach(cache->roots, root, unused)
        if (directory[0] == '\0' || path_is_within(root, directory))
            return true;
    return false;
}

/* The roots are read first, so the user's own settings count as theirs. */
static void mark_own(struct role_cache *cache, size_t first, bool is_own)
{
    for (size_t i = first; i < cache->names.count; i++)
        cache->names.items[i].role.is_own = is_own;
}

static remit_status read_submodules(struct role_cache *cache, struct buffer *path, size_t depth,
                                    remit_error *err)
{
    const size_t len = path->len;
    TRY(buffer_check(path, err));
    if (depth > 0 && git_directory_is_complete(path->data))
        return named_paths_add_git(&cache->names, cache->context, path->data, NULL, err);
    SCOPED(listing) listing = {depth < MODULE_DEPTH_MAX ? opendir(path->data) : NULL};
    if (listing.stream == NULL && depth < MODULE_DEPTH_MAX)
        return errno == ENOMEM ? FAIL_MEMORY(err)
                               : refuse_if_closed(cache->context, path->data, errno, err);
    for (const struct dirent *entry;
         listing.stream != NULL && (entry = listing_next(&listing)) != NULL;) {
        buffer_truncate(path, len);
        buffer_printf(path, "/%s", entry->d_name);
        if (listing_type(&listing, entry) == S_IFDIR)
            TRY(read_submodules(cache, path, depth + 1, err));
    }
    return REMIT_OK;
}

static remit_status read_repository(struct role_cache *cache, const char *git_directory,
                                    const char *work_tree, remit_error *err)
{
    const size_t first = cache->names.count;
    const bool is_own = holds_root(cache, work_tree != NULL ? work_tree : git_directory);
    TRY(named_paths_add_git(&cache->names, cache->context, git_directory, work_tree, err));
    if (work_tree != NULL)
        TRY(named_paths_add_settings(&cache->names, cache->context, work_tree, err));
    mark_own(cache, first, is_own);
    if (!is_own)
        return REMIT_OK;
    TRY(remember(cache->own, git_directory, KNOWN, err));
    SCOPED(buffer) modules = {0};
    buffer_printf(&modules, "%s/modules", git_directory);
    return read_submodules(cache, &modules, 0, err);
}

/* Not inlined, here and below, so that large variables are on the stack only while in use. */
__attribute__((noinline)) static remit_status
read_work_tree(struct role_cache *cache, const char *directory, bool *found, remit_error *err)
{
    char path[PATH_MAX];
    char git_directory[PATH_MAX];
    struct stat info;
    if (!git_path_join(directory, ".git", path))
        return REMIT_OK;
    if (stat(path, &info) != 0)
        return refuse_if_closed(cache->context, path, errno, err);
    errno = 0;
    *found = S_ISDIR(info.st_mode)
                 ? realpath(path, git_directory) != NULL
                 : git_pointer_follow(directory, ".git", "gitdir: ", git_directory);
    if (*found)
        return read_repository(cache, git_directory, directory, err);
    return errno == ENOMEM ? FAIL_MEMORY(err) : refuse_if_closed(cache->context, path, errno, err);
}

static remit_status read_directory(struct role_cache *cache, const char *directory, int above,
                                   int *flags, remit_error *err)
{
    const bool is_named = string_equal(path_base(directory), ".git");
    const bool is_complete = !is_named && git_directory_is_complete(directory);
    bool is_work_tree = false;
    TRY(read_work_tree(cache, directory, &is_work_tree, err));
    if (is_complete)
        TRY(read_repository(cache, directory, NULL, err));
    if (!is_work_tree && json_object_get(cache->roots, directory) != NULL) {
        const size_t first = cache->names.count;
        TRY(named_paths_add_settings(&cache->names, cache->context, directory, err));
        mark_own(cache, first, true);
    }
    *flags = KNOWN | (above & IN_GIT) | (is_named || is_complete ? IS_GIT | IN_GIT : 0);
    return remember(cache->directories, directory, *flags, err);
}

/* The flags of the first `len` bytes of `path`. It reads each directory down to there, once. */
__attribute__((noinline)) static remit_status find_flags(struct role_cache *cache, const char *path,
                                                         size_t len, int *flags, remit_error *err)
{
    char directory[PATH_MAX];
    size_t known = len;
    copy_start(directory, path, len);
    while ((*flags = cached_flags(cache, directory)) == 0 && known > 0) {
        known = (size_t)(path_base(directory) - directory) - 1;
        directory[known] = '\0';
    }
    if (*flags == 0)
        TRY(read_directory(cache, "", 0, flags, err));
    while (known < len) {
        known += 1 + strcspn(path + known + 1, "/");
        copy_start(directory, path, known);
        TRY(read_directory(cache, directory, *flags, flags, err));
    }
    return REMIT_OK;
}

/* A policy's entries only bound the task's own. */
static remit_status list_roots(struct role_cache *cache, remit_error *err)
{
    const struct rules *rules = token_rules(cache->context->token);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        SCOPE_FOREACH(entry, &rule->scope)
            if (rule->effect == EFFECT_ALLOW && !rule->origin.is_policy &&
                entry->kind == KIND_WRITE)
                TRY(remember(cache->roots, entry->name, KNOWN, err));
    return REMIT_OK;
}

static remit_status read_roots(struct role_cache *cache, remit_error *err)
{
    cache->roots = json_object();
    cache->directories = json_object();
    cache->own = json_object();
    if (cache->roots == NULL || cache->directories == NULL || cache->own == NULL)
        return FAIL_MEMORY(err);
    TRY(list_roots(cache, err));
    size_t count = 0;
    const char *root = NULL;
    json_t *unused = NULL;
    json_object_foreach(cache->roots, root, unused) {
        int flags = 0;
        const size_t len = string_equal(root, "/") ? 0 : strlen(root);
        if (++count <= ROOTS_MAX && len < PATH_MAX)
            TRY(find_flags(cache, root, len, &flags, err));
    }
    /* With any repository, the user's own settings were read too. */
    if (json_object_size(cache->own) > 0)
        return REMIT_OK;
    const size_t first = cache->names.count;
    TRY(named_paths_add_git(&cache->names, cache->context, NULL, NULL, err));
    mark_own(cache, first, true);
    return REMIT_OK;
}

__attribute__((noinline)) static remit_status will_be_git(struct role_cache *cache,
                                                          const struct role_outlook *outlook,
                                                          const char *path, size_t len,
                                                          bool *is_git, remit_error *err)
{
    char directory[PATH_MAX];
    int flags = 0;
    copy_start(directory, path, len);
    *is_git = string_equal(path_base(directory), ".git") ||
              (outlook->git_directory != NULL && string_equal(directory, outlook->git_directory));
    if (*is_git)
        return REMIT_OK;
    if (outlook->to == NULL || !path_is_within(directory, outlook->to)) {
        TRY(find_flags(cache, path, len, &flags, err));
        *is_git = (flags & IS_GIT) != 0;
        return REMIT_OK;
    }
    SCOPED(buffer) source = {0};
    buffer_printf(&source, "%s%s", outlook->from, directory + strlen(outlook->to));
    TRY(buffer_check(&source, err));
    if (source.len >= PATH_MAX)
        return FAIL(err, REMIT_DENIED, "a path below it is too long to judge");
    TRY(find_flags(cache, source.data, source.len, &flags, err));
    *is_git = (flags & IS_GIT) != 0 && (!string_equal(path_base(source.data), ".git") ||
                                        git_directory_is_complete(source.data));
    return REMIT_OK;
}

__attribute__((noinline)) static bool is_own(const struct role_cache *cache, const char *path,
                                             size_t owner_len)
{
    char owner[PATH_MAX];
    copy_start(owner, path, owner_len);
    if (json_object_get(cache->own, owner) != NULL)
        return true;
    if (string_ends(owner, "/.git"))
        owner[owner_len - strlen("/.git")] = '\0';
    return holds_root(cache, owner);
}

/* Git keeps further git directories at worktrees/NAME, and at any depth below modules/. */
static remit_status find_in_git(struct role_cache *cache, const struct role_outlook *outlook,
                                const char *path, mode_t type, struct role *out, remit_error *err)
{
    const char *inside = NULL; /* the rest of the path, in the nearest git directory so far */
    for (const char *slash = path; slash != NULL; slash = strchr(slash + 1, '/')) {
        const size_t len = (size_t)(slash - path);
        bool is_git = false;
        TRY(will_be_git(cache, outlook, path, len, &is_git, err));
        const char *first = inside == NULL ? NULL : strchr(inside, '/');
        const bool is_deeper = first != NULL && first < slash;
        is_git |=
            is_deeper && string_starts(inside, "worktrees/") && strchr(first + 1, '/') == slash;
        if (!is_git && !(is_deeper && string_starts(inside, "modules/")))
            continue;
        struct role role = git_role_inside(slash + 1, type, !is_git);
        role.owner_len = len;
        role.is_own = role.type != ROLE_NONE && is_own(cache, path, len);
        role_raise(out, role);
        if (is_git)
            inside = slash + 1;
    }
    return REMIT_OK;
}

static void find_by_name(const struct role_cache *cache, const char *path, mode_t type,
                         struct role *out)
{
    struct role role = {ROLE_SETTINGS};
    const struct match match = guarded_settings_match(path, &role.owner_len);
    if (match.found || (match.partial && type == S_IFLNK)) {
        role.type = match.found ? ROLE_SETTINGS : ROLE_WAY_TO_SETTINGS;
        role.tail = match.tail;
        role.is_own = is_own(cache, path, role.owner_len);
        role_raise(out, role);
    }
    if (type != S_IFDIR && string_ends(path, "/.git")) {
        const size_t len = strlen(path) - strlen("/.git");
        role_raise(out, (struct role){ROLE_GIT_FILE, 0, len, .is_own = is_own(cache, path, len)});
    }
}

remit_status role_find(struct role_cache *cache, const struct role_outlook *outlook,
                       const char *path, mode_t type, struct role *out, remit_error *err)
{
    *out = (struct role){.tail = SIZE_MAX};
    if (json_object_size(cache->directories) >= DIRECTORIES_MAX)
        role_cache_clear(cache);
    const remit_status status = cache->roots == NULL ? read_roots(cache, err) : REMIT_OK;
    if (status != REMIT_OK) {
        role_cache_clear(cache);
        return status;
    }
    int flags = IN_GIT;
    if (outlook == NULL)
        TRY(find_flags(cache, path, (size_t)(path_base(path) - path) - 1, &flags, err));
    if ((flags & IN_GIT) != 0)
        TRY(find_in_git(cache, outlook != NULL ? outlook : &(struct role_outlook){0}, path, type,
                        out, err));
    find_by_name(cache, path, type, out);
    named_paths_match(&cache->names, path, type, out);
    return REMIT_OK;
}
