/* Git in a view: what it is told about hidden files, and what a fixed view keeps from it. */
#include "sandbox/plan/git.h"

#include "git/condition.h"
#include "git/ignore.h"
#include "git/index.h"
#include "git/read.h"
#include "scope/guarded.h"

#include <stdio.h>

enum {
    TESTED_MAX = 32, /* with more hidden paths in a repository, it is cheaper to list them all */
    REPOSITORIES_MAX = 64, /* that get lists; each costs mounts */
    NAMED_MAX = 5
};

struct hidden_files {
    struct view *view;
    size_t repository_count;
    json_t *tops;           /* by directory: the length of its work tree's path, or 0 */
    json_t *hidden;         /* paths, by work tree and then by their name in its index */
    json_t *exposed;        /* the hidden paths that git may try to read, each with why, if known */
    struct buffer includes; /* of each repository's settings */
};

static void hidden_files_clear(struct hidden_files *git)
{
    json_decref(git->tops);
    json_decref(git->hidden);
    json_decref(git->exposed);
    buffer_clear(&git->includes);
}

static size_t parent_length(const char *path, size_t len)
{
    const char *slash = memrchr(path, '/', len);
    return slash == NULL ? 0 : (size_t)(slash - path);
}

static bool is_in_root(const struct view *view, const char *path)
{
    for (size_t len = strlen(path); (len = parent_length(path, len)) > 0;)
        if (json_object_getn(view->roots, path, len) != NULL)
            return true;
    return false;
}

/* The length of the nearest directory with a visible .git, among the first `len` bytes; or 0. */
static size_t find_top(struct hidden_files *git, const char *path, size_t len)
{
    const json_t *known = json_object_getn(git->tops, path, len);
    if (len == 0 || known != NULL)
        return (size_t)json_integer_value(known);
    char entry[PATH_MAX + sizeof "/.git"];
    char real[PATH_MAX];
    (void)snprintf(entry, sizeof entry, "%.*s/.git", (int)len, path);
    const size_t top = git_view_locate(git->view, entry, real)
                           ? len
                           : find_top(git, path, parent_length(path, len));
    json_object_setn_new_nocheck(git->tops, path, len, json_integer((json_int_t)top));
    return top;
}

static remit_status note_hidden(struct hidden_files *git, const char *path, remit_error *err)
{
    struct stat info;
    if (!is_in_root(git->view, path) || strstr(path, "/.git/") != NULL)
        return REMIT_OK;
    const size_t top = find_top(git, path, parent_length(path, strlen(path)));
    if (top == 0 || lstat(path, &info) != 0 || S_ISSOCK(info.st_mode) || S_ISFIFO(info.st_mode))
        return REMIT_OK;
    if (json_object_getn(git->hidden, path, top) == NULL)
        json_object_setn_new_nocheck(git->hidden, path, top, json_object());
    SCOPED(buffer) name = {0};
    buffer_printf(&name, "%s%s", path + top + 1, S_ISDIR(info.st_mode) ? "/" : "");
    TRY(buffer_check(&name, err));
    return git_view_set(json_object_getn(git->hidden, path, top), name.data, path, err);
}

struct list_search {
    const struct git_settings_reader *reader;
    const char *key;
    struct buffer *path;
};

static remit_status note_list(const struct git_setting *setting, void *context, remit_error *err)
{
    const struct list_search *search = context;
    if (!git_setting_is(setting, "core", search->key))
        return REMIT_OK;
    buffer_truncate(search->path, 0);
    return git_settings_path(search->reader, setting->value, search->reader->repository->work_tree,
                             search->path, err);
}

/* Sets core.`key` to a file with what it holds now, if the token may read that, and then `lines`.
 */
static remit_status extend_list(struct hidden_files *git, const struct git_repository *repository,
                                const char *key, const char *default_name,
                                const struct buffer *lines, struct buffer *settings,
                                remit_error *err)
{
    char real[PATH_MAX];
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    struct list_search search = {NULL, key, &path};
    const struct git_settings_reader reader = {repository, .visit = note_list, .context = &search};
    search.reader = &reader;
    if (!git_settings_xdg_path(&reader, default_name, &path))
        buffer_truncate(&path, 0);
    /* Better no list than one that drops the user's own. */
    if (git_settings_read(&reader, NULL) != REMIT_OK ||
        (git_view_locate(git->view, buffer_text(&path), real) &&
         git_view_read(git->view, real, &text, NULL) != REMIT_OK &&
         !string_equal(real, "/dev/null")))
        return REMIT_OK;
    buffer_printf(&text, "\n# Hidden by Remit\n%s", buffer_text(lines));
    TRY(buffer_check(lines, err));
    TRY(buffer_check(&text, err));
    buffer_truncate(&path, 0);
    TRY(git_view_store(git->view, buffer_span(&text), &path, err));
    git_config_add(settings, &(struct git_setting){"core", NULL, key, path.data});
    return buffer_check(settings, err);
}

/*
 * A mask cannot be staged, because it cannot be read. A blank file could be, by `git add -f` or
 * after a change to .gitignore, so it gets a filter that is required and does not exist.
 */
static remit_status add_lists(struct hidden_files *git, const struct git_repository *repository,
                              const struct buffer *ignored, const struct buffer *filtered,
                              remit_error *err)
{
    SCOPED(buffer) settings = {0};
    SCOPED(buffer) path = {0};
    SCOPED(buffer) condition = {0};
    TRY(extend_list(git, repository, "excludesfile", "ignore", ignored, &settings, err));
    if (filtered->len > 0) {
        TRY(extend_list(git, repository, "attributesfile", "attributes", filtered, &settings, err));
        git_config_add(&settings,
                       &(struct git_setting){"filter", "hidden-by-remit", "required", "true"});
    }
    buffer_add_string(&condition, "gitdir:");
    git_glob_add_literal(&condition, repository->git_directory);
    TRY(buffer_check(&condition, err));
    TRY(buffer_check(&settings, err));
    TRY(git_view_store(git->view, buffer_span(&settings), &path, err));
    git_config_add(&git->includes,
                   &(struct git_setting){"includeif", condition.data, "path", path.data});
    return buffer_check(&git->includes, err);
}

static remit_status judge_hidden(struct hidden_files *git, const struct git_repository *repository,
                                 struct git_index_query *queries, size_t count, remit_error *err)
{
    SCOPED(buffer) ignored = {0};
    SCOPED(buffer) filtered = {0};
    const bool is_known = git_index_search(repository, queries, count, NULL) == REMIT_OK;
    const bool has_room = git->repository_count < REPOSITORIES_MAX;
    for (size_t i = 0; i < count; i++) {
        const char *path = queries[i].owner;
        const char *name = path + strlen(repository->work_tree) + 1;
        const bool is_directory = string_ends(queries[i].name, "/");
        const bool may_be_blank = !is_directory && view_blanks(git->view, path);
        const enum git_ignored listed =
            count > TESTED_MAX ? GIT_NOT_LISTED : git_ignore_test(repository, name, is_directory);
        if (queries[i].is_tracked || listed == GIT_UNIGNORED)
            TRY(git_view_set(git->exposed, path, queries[i].is_tracked ? "tracks" : "un-ignores",
                             err));
        else if (!is_known || (!has_room && listed != GIT_IGNORED))
            TRY(git_view_set(git->exposed, path, "", err));
        if (listed != GIT_IGNORED || may_be_blank) {
            git_pattern_add(&ignored, name);
            buffer_add_byte(&ignored, '\n');
        }
        if (may_be_blank) {
            git_pattern_add(&filtered, name);
            buffer_add_string(&filtered, " filter=hidden-by-remit\n");
        }
    }
    if (ignored.len == 0 || !has_room)
        return buffer_check(&ignored, err);
    git->repository_count++;
    return add_lists(git, repository, &ignored, &filtered, err);
}

static remit_status tell_repository(struct hidden_files *git, const char *top, json_t *names,
                                    remit_error *err)
{
    struct git_repository repository;
    if (!git_repository_at(top, &repository) || !string_equal(repository.work_tree, top))
        return REMIT_OK;
    struct git_index_query *queries = calloc(json_object_size(names), sizeof *queries);
    if (queries == NULL)
        return FAIL_MEMORY(err);
    size_t count = 0;
    const char *name = NULL;
    json_t *path = NULL;
    json_object_foreach(names, name, path)
        queries[count++] = (struct git_index_query){name, false, (char *)json_string_value(path)};
    const remit_status status = judge_hidden(git, &repository, queries, count, err);
    free(queries);
    return status;
}

/* Variables rank above a repository's own settings. This one goes after those that the token
 * passes. */
static remit_status include_lists(struct hidden_files *git, remit_error *err)
{
    const char *given = git_view_variable(git->view, "GIT_CONFIG_COUNT");
    const unsigned index = given == NULL ? 0 : (unsigned)strtoul(given, NULL, 10);
    char text[sizeof "GIT_CONFIG_VALUE_4294967295"];
    TRY(view_add_file(git->view, GIT_PARTS "hidden", buffer_span(&git->includes), err));
    (void)snprintf(text, sizeof text, "GIT_CONFIG_KEY_%u", index);
    TRY(git_view_set(git->view->variables, text, "include.path", err));
    (void)snprintf(text, sizeof text, "GIT_CONFIG_VALUE_%u", index);
    TRY(git_view_set(git->view->variables, text, GIT_PARTS "hidden", err));
    (void)snprintf(text, sizeof text, "%u", index + 1);
    return git_view_set(git->view->variables, "GIT_CONFIG_COUNT", text, err);
}

static void report_exposed(const struct hidden_files *git)
{
    SCOPED(buffer) list = {0};
    size_t count = 0;
    const char *first = NULL;
    const char *path = NULL;
    json_t *how = NULL;
    json_object_foreach(git->exposed, path, how) {
        if (json_string_length(how) == 0 || ++count > NAMED_MAX)
            continue;
        buffer_printf(&list, "%s%s %.200s", first == NULL ? "" : ", ", json_string_value(how),
                      path);
        first = first == NULL ? path : first;
    }
    if (count > NAMED_MAX)
        buffer_printf(&list, " and %zu more", count - NAMED_MAX);
    if (first != NULL)
        view_notify(git->view,
                    "git %s, which the token hides, so commands such as git add -A and git stash "
                    "may fail; if it holds no secret, mint the token with %s %.200s%s",
                    buffer_text(&list),
                    guarded_path_match(first, false).found ? "--read" : "--except", first,
                    guarded_path_match(first, false).found ? "" : " after the deny");
}

static remit_status keep_as_granted(struct view *view, const char *directory, const char *name,
                                    remit_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    if (!git_path_join(directory, name, path))
        return REMIT_OK;
    if (lstat(path, &info) != 0)
        return os_error_is_fault(errno)
                   ? FAIL_ERRNO(err, REMIT_SYSTEM, "cannot look at %.512s", path)
                   : REMIT_OK;
    const enum access access = view_access(view, path, info.st_mode & S_IFMT);
    return access == ACCESS_WRITE ? view_show(view, path, err)
                                  : view_limit(view, path, access, true, err);
}

/*
 * The fixed view finds guarded files by the name .git, which the repository of a linked worktree or
 * a submodule need not have. Of a worktree's, it leaves writable only what a commit needs.
 */
static remit_status fix_repository(struct view *view, const char *root, remit_error *err)
{
    static const char *const names[] = {"hooks",     "config",   "config.worktree",
                                        "commondir", "objects",  "refs",
                                        "logs",      "reftable", "lfs"};
    struct git_repository repository;
    const char *own = repository.git_directory;
    const char *common = repository.common_directory;
    char hooks[PATH_MAX];
    if (!git_repository_at(root, &repository) || string_equal(root, common) ||
        json_integer_value(json_object_get(view->roots, common)) != ACCESS_WRITE ||
        !git_path_join(common, "hooks", hooks) || guarded_path_match(hooks, true).found)
        return REMIT_OK;
    for (size_t i = 0; i < COUNT(names); i++) {
        TRY(keep_as_granted(view, common, names[i], err));
        TRY(keep_as_granted(view, own, names[i], err));
    }
    if (string_equal(own, common))
        return REMIT_OK;
    TRY(view_limit(view, common, ACCESS_READ, false, err));
    return view_show(view, own, err);
}

static remit_status fix_repositories(struct view *view, remit_error *err)
{
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access)
        if (json_integer_value(access) == ACCESS_WRITE)
            TRY(fix_repository(view, root, err));
    return REMIT_OK;
}

static bool is_hidden(const struct mount *point)
{
    return point->type == MOUNT_SELF && point->access == ACCESS_NONE;
}

remit_status view_tell_git(struct view *view, remit_error *err)
{
    SCOPED(hidden_files)
    git = {view, .tops = json_object(), .hidden = json_object(), .exposed = json_object()};
    if (!view->is_supervised)
        TRY(fix_repositories(view, err));
    TRY(git_view_copy_settings(view, err));
    for (size_t i = 0; i < view->points.count; i++)
        if (is_hidden(&view->points.items[i]))
            TRY(note_hidden(&git, view->points.items[i].path, err));
    const char *top = NULL;
    json_t *names = NULL;
    json_object_foreach(git.hidden, top, names)
        TRY(tell_repository(&git, top, names, err));
    for (size_t i = 0; i < view->points.count; i++)
        if (json_object_get(git.exposed, view->points.items[i].path) != NULL)
            view->points.items[i].is_tracked = true;
    report_exposed(&git);
    return git.includes.len == 0 ? REMIT_OK : include_lists(&git, err);
}
