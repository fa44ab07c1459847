#include "verify/resolve.h"

#include "base/text.h"
#include "base/tree.h"
#include "scope/path.h"
#include "verify/verifier.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

static const struct request_context this_process;

/* A resolution in progress. Until it ends, the root is the empty path. */
struct path_walk {
    struct resolved_path *resolved;
    bool opens_paths; /* these two as in the request context */
    int root;
    size_t len;
    size_t links;
    size_t entered;        /* the names gone down since the last link, less those gone up */
    struct buffer pending; /* owns `rest`, unless that is still the path as given */
    struct span rest;
};

static void path_walk_clear(struct path_walk *walk)
{
    buffer_clear(&walk->pending);
}

static bool is_name(struct span name, const char *text)
{
    return span_equal(name, span_of(text));
}

static void go_up(struct path_walk *walk)
{
    while (walk->len > 0 && walk->resolved->path[--walk->len] != '/')
        continue;
    walk->resolved->path[walk->len] = '\0';
    walk->resolved->type = S_IFDIR;
}

static remit_status go_down(struct path_walk *walk, struct span name, remit_error *err)
{
    if (name.len > NAME_MAX || walk->len + 1 + name.len >= PATH_MAX)
        return FAIL_INPUT(err, "the path, or a name in it, is too long");
    char *end = walk->resolved->path + walk->len;
    end[0] = '/';
    memcpy(end + 1, name.data, name.len);
    end[1 + name.len] = '\0';
    walk->len += 1 + name.len;
    return REMIT_OK;
}

static remit_status add_alias(struct path_walk *walk, remit_error *err)
{
    if (walk->links == LINKS_MAX)
        return FAIL(err, REMIT_DENIED, "it goes through too many symbolic links");
    SCOPED(buffer) alias = {0};
    buffer_add_string(&alias, walk->resolved->path);
    for (struct span rest = walk->rest, name; path_next(&rest, &name) && !is_name(name, "..");)
        if (!is_name(name, "."))
            buffer_printf(&alias, "/%.*s", (int)name.len, name.data);
    return buffer_take(&alias, &walk->resolved->aliases[walk->links++], err);
}

static remit_status add_detour(struct resolved_path *resolved, remit_error *err)
{
    if (resolved->detours == NULL)
        resolved->detours = json_array();
    return document_append(resolved->detours, json_string_nocheck(resolved->path), err);
}

/* `path` is absolute, and has no link or ".." before its last name. */
static int open_in_root(int root, const char *path)
{
    return tree_open(root, path[1] != '\0' ? path + 1 : ".", O_PATH | O_NOFOLLOW);
}

static ssize_t read_link(const struct path_walk *walk, char target[PATH_MAX])
{
    if (walk->root == 0)
        return readlink(walk->resolved->path, target, PATH_MAX - 1);
    SCOPED_FD link = open_in_root(walk->root, walk->resolved->path);
    return link < 0 ? -1 : readlinkat(link, "", target, PATH_MAX - 1);
}

static remit_status follow_link(struct path_walk *walk, remit_error *err)
{
    TRY(add_alias(walk, err));
    walk->entered = 0;
    char target[PATH_MAX];
    ssize_t len = read_link(walk, target);
    if (len < 0 && errno != EINVAL && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot read the link %.512s", walk->resolved->path);
    /* If it has just stopped being a link, the same name is looked at again. */
    struct span next =
        len > 0 ? (struct span){target, (size_t)len} : span_of(path_base(walk->resolved->path));

    struct buffer pending = {0};
    buffer_printf(&pending, "%.*s/%.*s", (int)next.len, next.data, (int)walk->rest.len,
                  walk->rest.data);
    buffer_clear(&walk->pending);
    walk->pending = pending;
    walk->rest = buffer_span(&walk->pending);
    if (next.data[0] == '/')
        walk->len = 0;
    go_up(walk);
    return buffer_check(&walk->pending, err);
}

static const char *parent_path(const struct path_walk *walk, char parent[PATH_MAX])
{
    size_t len = (size_t)(path_base(walk->resolved->path) - walk->resolved->path);
    memcpy(parent, walk->resolved->path, len);
    parent[len] = '\0';
    return parent;
}

/* The agent cannot have made another user's directory unreadable, to hide a link in it. */
static bool parent_is_foreign(const struct path_walk *walk)
{
    char parent[PATH_MAX];
    struct stat info;
    return stat(parent_path(walk, parent), &info) == 0 && info.st_uid != geteuid();
}

/* How procfs names a process, a thread, a descriptor or a mapped range. */
static bool is_number_or_range(const char *name)
{
    return text_is_made_of(name, TEXT_DIGITS) ||
           (strchr(name, '-') != NULL && text_is_made_of(name, TEXT_HEX "-"));
}

/*
 * The target of a link in procfs depends on who reads it and when, wherever procfs is mounted. A
 * process or a descriptor that is absent now may exist when the path is opened.
 */
static bool is_per_process(const struct path_walk *walk)
{
    const struct resolved_path *resolved = walk->resolved;
    if (resolved->type != S_IFLNK &&
        (resolved->type != 0 || !is_number_or_range(path_base(resolved->path))))
        return false;
    char parent[PATH_MAX];
    struct statfs info;
    return statfs(parent_path(walk, parent), &info) == 0 && info.f_type == PROC_SUPER_MAGIC;
}

/* A link in the sandbox's procfs is not followed, since this process would see more through it. */
static remit_status stat_in_root(struct path_walk *walk, remit_error *err)
{
    struct stat info;
    struct statfs system;
    SCOPED_FD fd = open_in_root(walk->root, walk->resolved->path);
    walk->resolved->type = 0;
    if (fd < 0 && (errno == ENOENT || errno == ENOTDIR))
        return REMIT_OK;
    if (fd < 0 || fstat(fd, &info) != 0 || fstatfs(fd, &system) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot tell where it leads");
    if (S_ISLNK(info.st_mode) && system.f_type == PROC_SUPER_MAGIC)
        walk->resolved->is_per_process = true;
    else
        walk->resolved->type = info.st_mode & S_IFMT;
    return REMIT_OK;
}

static remit_status stat_current(struct path_walk *walk, int flags, remit_error *err)
{
    if (walk->root != 0)
        return stat_in_root(walk, err);
    struct stat info;
    const int cause = lstat(walk->resolved->path, &info) == 0 ? 0 : errno;
    walk->resolved->type = cause == 0 ? info.st_mode & S_IFMT : 0;
    if (!walk->opens_paths && is_per_process(walk))
        walk->resolved->is_per_process = true;
    if (cause == 0 || cause == ENOENT || cause == ENOTDIR ||
        (cause == EACCES && (flags & RESOLVE_FOR_RULE) != 0 && parent_is_foreign(walk)))
        return REMIT_OK;
    errno = cause;
    return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot tell where it leads");
}

static remit_status resolve_parent(struct path_walk *walk, int flags, remit_error *err)
{
    const bool is_detour = (flags & RESOLVE_DETOURS) != 0 && walk->entered > 0;
    /* A tool that creates missing parents would create that name, wherever it lies. */
    if (!is_detour && walk->resolved->type != S_IFDIR)
        return FAIL(err, REMIT_DENIED, "\"..\" follows a name that is not a directory");
    if (is_detour) {
        TRY(add_detour(walk->resolved, err));
        walk->entered--;
    }
    go_up(walk);
    return is_detour && walk->len > 0 ? stat_current(walk, flags, err) : REMIT_OK;
}

static remit_status resolve_name(struct path_walk *walk, struct span name, int flags,
                                 remit_error *err)
{
    if (is_name(name, "."))
        return REMIT_OK;
    if (is_name(name, ".."))
        return resolve_parent(walk, flags, err);
    TRY(go_down(walk, name, err));
    walk->entered++;
    if (walk->resolved->type != 0)
        TRY(stat_current(walk, flags, err));
    struct span after = walk->rest;
    bool kept = (flags & RESOLVE_KEEP_LAST) != 0 && !path_next(&after, &name);
    if (walk->resolved->type == S_IFLNK && !kept)
        return follow_link(walk, err);
    return REMIT_OK;
}

/* getcwd() gives a real path. A directory that was given may hold links, so it is walked too. */
static remit_status start_relative(struct path_walk *walk, const struct request_context *context,
                                   const char *path, remit_error *err)
{
    char *start = walk->resolved->path;
    TRY(context_directory(context, start, err));
    if (context->directory == NULL) {
        walk->len = string_equal(start, "/") ? 0 : strlen(start);
        return REMIT_OK;
    }
    buffer_printf(&walk->pending, "%s/%s", start, path);
    walk->rest = buffer_span(&walk->pending);
    start[0] = '\0';
    return buffer_check(&walk->pending, err);
}

remit_status path_resolve_for(const struct request_context *context, const char *path, int flags,
                              struct resolved_path *out, remit_error *err)
{
    resolved_path_clear(out);
    if (path[0] == '\0' || strlen(path) >= PATH_MAX)
        return FAIL_INPUT(err, "a path has 1 to %d bytes", PATH_MAX - 1);

    SCOPED(path_walk) walk = {out, context->opens_paths, context->root, .rest = span_of(path)};
    if (path[0] != '/')
        TRY(start_relative(&walk, context, path, err));
    out->type = S_IFDIR;
    for (struct span name; path_next(&walk.rest, &name);)
        TRY_AT(resolve_name(&walk, name, flags, err), err, "%.512s", path);
    if (walk.len == 0)
        memcpy(out->path, "/", sizeof "/");
    return REMIT_OK;
}

remit_status path_resolve(const char *path, int flags, struct resolved_path *out, remit_error *err)
{
    return path_resolve_for(&this_process, path, flags, out, err);
}

remit_status path_resolve_if_any(const char *path, struct resolved_path *out, remit_error *err)
{
    remit_error error;
    const remit_status status = path_resolve(path, RESOLVE_DETOURS, out, &error);
    if (status == REMIT_OK)
        return REMIT_OK;
    if (status == REMIT_NO_MEMORY || os_error_is_fault(error.os_error))
        return FAIL(err, status, "%s", error.message);
    out->path[0] = '\0';
    out->type = 0;
    return REMIT_OK;
}

void resolved_path_clear(struct resolved_path *resolved)
{
    for (char **alias = resolved->aliases; *alias != NULL; alias++)
        string_clear(alias);
    json_decref(resolved->detours);
    resolved->detours = NULL;
    resolved->path[0] = '\0';
    resolved->type = 0;
    resolved->is_per_process = false;
}

const char *program_search_path_for(const struct request_context *context)
{
    const char *search = context_setting(context, "PATH");
    return search != NULL ? search : DEFAULT_SEARCH_PATH;
}

const char *program_search_path(void)
{
    return program_search_path_for(&this_process);
}

bool path_is_shared(const struct request_context *context, const char *path)
{
    struct stat own;
    struct stat hosts;
    SCOPED_FD inside = open_in_root(context->root, path);
    SCOPED_FD outside = tree_open(AT_FDCWD, path, O_PATH | O_NOFOLLOW);
    return fstat(inside, &own) == 0 && fstat(outside, &hosts) == 0 && own.st_dev == hosts.st_dev &&
           own.st_ino == hosts.st_ino;
}

static bool is_program(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 && S_ISREG(info.st_mode) &&
           faccessat(AT_FDCWD, path, X_OK, AT_EACCESS) == 0;
}

/* A sandbox may lack a program that the grant names, and has only a copy of a pinned one. */
static bool is_named_by_token(const remit_token *token, const char *path)
{
    const struct claims *claims = token_claims(token);
    for (size_t i = 0; i < claims->pin_count; i++)
        if (string_equal(claims->pins[i].name, path))
            return true;
    for (size_t i = 0; i < claims->rules.count; i++) {
        const struct rule *rule = &claims->rules.items[i];
        SCOPE_FOREACH(entry, &rule->scope)
            if (rule->effect == EFFECT_ALLOW && rule->origin.hop + rule->origin.discharge == 0 &&
                entry->kind == KIND_EXEC && string_equal(entry->name, path))
                return true;
    }
    return false;
}

/* REMIT_NOT_FOUND, with no message, if `path` is no program of the host's that the asker sees. */
static remit_status try_program(const struct request_context *context, const char *path,
                                struct resolved_path *out, remit_error *err)
{
    if (context->root == 0)
        return is_program(path) ? path_resolve_for(context, path, 0, out, err) : REMIT_NOT_FOUND;
    if (path_resolve_for(context, path, 0, out, NULL) == REMIT_OK &&
        (path_is_shared(context, out->path) || is_named_by_token(context->token, out->path)) &&
        is_program(out->path))
        return REMIT_OK;
    resolved_path_clear(out);
    return REMIT_NOT_FOUND;
}

remit_status program_find_for(const struct request_context *context, const char *name,
                              struct resolved_path *out, remit_error *err)
{
    if (strchr(name, '/') != NULL) {
        SCOPED(buffer) path = {0};
        if (name[0] != '/' && context->directory != NULL)
            buffer_printf(&path, "%s/", context->directory);
        buffer_add_string(&path, name);
        TRY(buffer_check(&path, err));
        const remit_status status = try_program(context, path.data, out, err);
        if (status != REMIT_NOT_FOUND)
            return status;
        return FAIL(err, status, "%.512s is not an executable file%s", name,
                    context->root != 0 ? " that this sandbox shares with the host" : "");
    }

    struct span rest = span_of(program_search_path_for(context));
    for (struct span directory; rest.len > 0;) {
        span_split(&rest, ':', &directory);
        if (directory.len == 0 || directory.data[0] != '/')
            continue;
        SCOPED(buffer) candidate = {0};
        buffer_printf(&candidate, "%.*s/%s", (int)directory.len, directory.data, name);
        TRY(buffer_check(&candidate, err));
        const remit_status status = try_program(context, candidate.data, out, err);
        if (status != REMIT_NOT_FOUND)
            return status;
    }
    return FAIL(err, REMIT_NOT_FOUND, "there is no program %.512s on PATH", name);
}

remit_status program_find(const char *name, struct resolved_path *out, remit_error *err)
{
    return program_find_for(&this_process, name, out, err);
}
