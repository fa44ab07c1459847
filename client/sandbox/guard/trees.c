/* Changes that give roles to files that are there already: moves, and new repositories. */
#include "sandbox/guard/judge.h"

#include "base/file.h"
#include "base/tree.h"
#include "git/read.h"
#include "scope/path.h"

#include <fcntl.h>

enum {
    TREE_DEPTH_MAX = 128,
    TREE_FILES_MAX = 200000
};

struct tree_walk {
    struct judgement *judgement;
    tree_visitor *visit;
    struct buffer path;
    size_t files;
};

static void tree_walk_clear(struct tree_walk *walk)
{
    buffer_clear(&walk->path);
}

#define CANNOT_JUDGE "the change is denied: all that is in %.512s must be judged, and "

static remit_status walk_below(struct tree_walk *walk, size_t depth, remit_error *err)
{
    const size_t len = walk->path.len;
    TRY(buffer_check(&walk->path, err));
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, AT_FDCWD, walk->path.data))
        return FAIL_ERRNO(err, REMIT_DENIED, CANNOT_JUDGE "it cannot be listed", walk->path.data);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        const mode_t type = listing_type(&listing, entry);
        if (++walk->files > TREE_FILES_MAX || depth > TREE_DEPTH_MAX ||
            len + 1 + strlen(entry->d_name) >= PATH_MAX)
            return FAIL(err, REMIT_DENIED, CANNOT_JUDGE "it is too large", walk->path.data);
        buffer_printf(&walk->path, "/%s", entry->d_name);
        TRY(buffer_check(&walk->path, err));
        TRY(walk->visit(walk->judgement, walk->path.data, type, err));
        if (type == S_IFDIR)
            TRY(walk_below(walk, depth + 1, err));
        buffer_truncate(&walk->path, len);
    }
    if (errno != 0)
        return FAIL_ERRNO(err, REMIT_DENIED, CANNOT_JUDGE "it cannot be listed", walk->path.data);
    return REMIT_OK;
}

remit_status judge_each_below(struct judgement *judgement, const char *directory,
                              tree_visitor *visit, remit_error *err)
{
    SCOPED(tree_walk) walk = {judgement, visit};
    buffer_add_string(&walk.path, directory);
    return walk_below(&walk, 0, err);
}

static remit_status role_now(struct judgement *judgement, const char *path, mode_t type,
                             struct role *out, remit_error *err)
{
    const struct role_outlook outlook = judgement->outlook;
    judgement->outlook = (struct role_outlook){0};
    const remit_status status = judge_role(judgement, path, type, out, err);
    judgement->outlook = outlook;
    return status;
}

static bool is_writable(struct guard *guard, const char *path)
{
    struct resolved_path resolved = {0};
    memcpy(resolved.path, path, strlen(path) + 1);
    return decide_path(&guard->context, KIND_WRITE, &resolved, NULL) != REMIT_DENIED;
}

/* The first name of `named` that is not a directory, or the whole of it. 0 if that is absent. */
static mode_t find_present(const char *named, char out[PATH_MAX])
{
    struct stat info = {0};
    for (struct span rest = span_of(named), name; path_next(&rest, &name);) {
        const size_t len = (size_t)(name.data - named) + name.len;
        memcpy(out, named, len);
        out[len] = '\0';
        if (lstat(out, &info) != 0)
            return errno == ENOENT ? 0 : S_IFREG;
        if (!S_ISDIR(info.st_mode))
            return rest.len == 0 || S_ISLNK(info.st_mode) ? info.st_mode & S_IFMT : 0;
    }
    return info.st_mode & S_IFMT;
}

static remit_status judge_named_file(struct judgement *judgement, const struct named_path *named,
                                     remit_error *err)
{
    char path[PATH_MAX];
    struct arrival file = {path, named->len < PATH_MAX ? find_present(named->path, path) : 0};
    if (file.type == 0 || (named->role.type == ROLE_WAY_TO_GIT && file.type != S_IFLNK) ||
        !is_writable(judgement->guard, path))
        return REMIT_OK;
    /* What is in a new git directory is judged with it. */
    TRY(judge_role(judgement, path, file.type, &file.role, err));
    if (file.role.type > ROLE_SETTINGS)
        return REMIT_OK;
    file.role = (struct role){ROLE_PROGRAM};
    if (refuse_unless_named(judgement->guard, &file, NULL, NULL) == REMIT_OK)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED, "git's settings would then name %.300s, which is there already",
                path);
}

remit_status judge_named_files(struct judgement *judgement, const char *git_directory,
                               const char *work_tree, remit_error *err)
{
    SCOPED(named_paths) names = {0};
    judgement->guard->unsettles_roles = true;
    TRY(named_paths_add_git(&names, &judgement->guard->context, git_directory, work_tree, err));
    const struct role_outlook outlook = judgement->outlook;
    judgement->outlook.from = judgement->outlook.to = NULL;
    remit_status status = REMIT_OK;
    for (size_t i = 0; status == REMIT_OK && i < names.count; i++)
        status = judge_named_file(judgement, &names.items[i], err);
    judgement->outlook = outlook;
    return status;
}

remit_status judge_new_work_tree(struct judgement *judgement, const char *path, remit_error *err)
{
    char directory[PATH_MAX];
    arrival_directory(&(struct arrival){path}, directory);
    TRY_AT(judge_named_files(judgement, NULL, directory, err), err,
           "write %.300s is denied: it would make its directory a repository", path);
    return REMIT_OK;
}

static remit_status visit_adopted(struct judgement *judgement, const char *path, mode_t type,
                                  remit_error *err)
{
    struct arrival file = {path, type, .source = path, .is_adopted = true};
    struct role before;
    TRY(judge_role(judgement, path, type, &file.role, err));
    TRY(role_now(judgement, path, type, &before, err));
    if (file.role.type <= ROLE_SETTINGS || file.role.type == before.type)
        return REMIT_OK;
    return judge_existing(judgement, &file, err);
}

remit_status judge_adoption(struct judgement *judgement, remit_error *err)
{
    const char *directory = judgement->outlook.git_directory;
    /* The cache may still take it for a git directory, from before it lost a name. */
    role_cache_clear(&judgement->guard->roles);
    TRY(judge_each_below(judgement, directory, visit_adopted, err));
    return judge_named_files(judgement, directory, NULL, err);
}

static bool is_listed(const struct named_paths *names, const char *path)
{
    for (size_t i = 0; i < names->count; i++)
        if (string_equal(names->items[i].path, path))
            return true;
    return false;
}

/* What a repository names by a relative path must move with it, or another file would be named. */
static remit_status judge_moved_repository(struct judgement *judgement, const char *git_directory,
                                           remit_error *err)
{
    struct guard *guard = judgement->guard;
    char parent[PATH_MAX];
    SCOPED(named_paths) names = {0};
    SCOPED(named_paths) users = {0};
    guard->unsettles_roles = true;
    arrival_directory(&(struct arrival){git_directory}, parent);
    TRY(named_paths_add_git(&names, &guard->context, git_directory, parent, err));
    TRY(named_paths_add_git(&users, &guard->context, NULL, parent, err));
    for (const struct named_path *named = names.items; named < names.items + names.count; named++)
        if (named->role.type != ROLE_WAY_TO_GIT && named->len < PATH_MAX &&
            !path_is_within(named->path, judgement->outlook.from) &&
            !is_listed(&users, named->path) && is_writable(guard, named->path))
            return FAIL(
                err, REMIT_DENIED,
                "%.300s cannot be moved: the repository at %.300s names %.300s, which would "
                "stay behind, so git might run another file in its place",
                judgement->outlook.from, git_directory, named->path);
    return REMIT_OK;
}

/* It keeps its meaning, because the repository or project that gives it its role moves too. */
static bool moves_with_owner(const struct judgement *judgement, const struct arrival *old,
                             const struct arrival *new)
{
    const struct role_outlook *outlook = &judgement->outlook;
    if (old->role.type <= ROLE_SETTINGS || old->role.is_own ||
        old->role.owner_len < strlen(outlook->from))
        return false;
    return new->role.type == ROLE_NONE ||
           (new->role.type == old->role.type &&new->role.owner_len + strlen(outlook->from) ==
            old->role.owner_len + strlen(outlook->to));
}

static remit_status judge_moved_along(struct judgement *judgement, const struct arrival *file,
                                      remit_error *err)
{
    SCOPED(buffer) content = {0};
    remit_error why;
    if (file->type != S_IFREG || !role_can_be_inert(file->role.type))
        return REMIT_OK;
    if (!read_plain_file(file->source, &content, NULL))
        return refuse_unless_named(judgement->guard, file, "it cannot be read", err);
    if (judge_moved_paths(judgement, file, buffer_span(&content), &why) != REMIT_OK)
        return refuse_unless_named(judgement->guard, file, why.message, err);
    return REMIT_OK;
}

/* The journal hears of the target only after this decision. */
static bool arrives_in_new_directory(const struct judgement *judgement, const struct arrival *file)
{
    const char *to = judgement->outlook.to;
    struct journal *journal = judgement->guard->journal;
    return file->role.type <= ROLE_SETTINGS && file->role.owner_len >= strlen(to) &&
           file_is_absent(to) && !journal_task_found(journal, to) &&
           !is_behind_replacing_link(judgement->guard, file->path);
}

static remit_status visit_moved(struct judgement *judgement, const char *path, mode_t type,
                                remit_error *err)
{
    const struct role_outlook *outlook = &judgement->outlook;
    const char *below = path + strlen(outlook->from);
    char target[PATH_MAX];
    if (strlen(outlook->to) + strlen(below) >= sizeof target)
        return FAIL(err, REMIT_DENIED, CANNOT_JUDGE "a path is too long", outlook->from);
    memcpy(stpcpy(target, outlook->to), below, strlen(below) + 1);
    struct arrival old = {path, type};
    struct arrival new = {target, type, .source = path};
    TRY(role_now(judgement, path, type, &old.role, err));
    TRY(judge_role(judgement, target, type, &new.role, err));
    if (type == S_IFDIR && (string_ends(path, "/.git") || git_directory_is_complete(path)))
        TRY(judge_moved_repository(judgement, path, err));
    if (type == S_IFLNK)
        TRY(judge_moved_link(judgement, path, target, err));
    if (moves_with_owner(judgement, &old, &new)) {
        TRY(note_named_files(judgement->guard, &old, err));
        return judge_moved_along(judgement, &new, err);
    }
    TRY(judge_removal(judgement, &old, err));
    if (new.role.type == ROLE_NONE)
        return REMIT_OK;
    if (!arrives_in_new_directory(judgement, &new))
        return judge_existing(judgement, &new, err);
    judgement->verdict->exemption = EXEMPT_IN_NEW_DIRECTORY;
    return REMIT_OK;
}

remit_status judge_move(struct judgement *judgement, mode_t type, remit_error *err)
{
    const struct role_outlook *outlook = &judgement->outlook;
    TRY(visit_moved(judgement, outlook->from, type, err));
    if (type != S_IFDIR)
        return REMIT_OK;
    if (string_ends(outlook->to, "/.git"))
        TRY(judge_new_work_tree(judgement, outlook->to, err));
    return judge_each_below(judgement, outlook->from, visit_moved, err);
}
