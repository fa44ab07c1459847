/* What git must be told in a view: where its user's settings are, and which files are hidden. */
#include "sandbox/plan/view.h"

#include "base/file.h"
#include "base/tree.h"
#include "git/condition.h"
#include "git/ignore.h"
#include "git/index.h"
#include "git/read.h"
#include "git/rewrite.h"
#include "scope/guarded.h"
#include "verify/pin.h"

#include <fcntl.h>
#include <stdio.h>

#define GIT_PARTS VIEW_PARTS "/git-"

enum {
    TESTED_MAX = 32, /* with more hidden paths in a repository, it is cheaper to list them all */
    REPOSITORIES_MAX = 64, /* that get lists; each costs mounts */
    NAMED_MAX = 5
};

struct git_view {
    struct view *view;
    size_t file_count;
    size_t repository_count;
    json_t *tops;           /* by directory: the length of its work tree's path, or 0 */
    json_t *hidden;         /* paths, by work tree and then by their name in its index */
    json_t *exposed;        /* the hidden paths that git may try to read, each with why, if known */
    struct buffer includes; /* of each repository's settings */
};

static void git_view_clear(struct git_view *git)
{
    json_decref(git->tops);
    json_decref(git->hidden);
    json_decref(git->exposed);
    buffer_clear(&git->includes);
}

static bool locate(void *context, const char *path, char real[PATH_MAX])
{
    const struct view *view = ((const struct git_view *)context)->view;
    struct stat info;
    return stat(path, &info) == 0 && realpath(path, real) != NULL &&
           view_access(view, real, info.st_mode & S_IFMT) != ACCESS_NONE;
}

/* The command gets these bytes, so they come from the very file that locate() permitted. */
static remit_status read_visible(void *context, const char *real, struct buffer *out,
                                 remit_error *err)
{
    const struct view *view = ((const struct git_view *)context)->view;
    struct resolved_path file = {.type = S_IFREG};
    struct stat info;
    SCOPED_FD fd = -1;
    (void)snprintf(file.path, sizeof file.path, "%s", real);
    TRY(pin_check_file(&view->context, &file, &fd, err));
    if (fd < 0 && lstat(real, &info) == 0 && S_ISREG(info.st_mode))
        fd = tree_open(AT_FDCWD, real, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || lseek(fd, 0, SEEK_SET) != 0)
        return FAIL(err, REMIT_SETUP, "cannot read %.512s", real);
    return file_read_fd(fd, GIT_CONFIG_SIZE_MAX, out, err);
}

static remit_status store(void *context, struct span text, struct buffer *path, remit_error *err)
{
    struct git_view *git = context;
    buffer_printf(path, GIT_PARTS "%zu", ++git->file_count);
    TRY(buffer_check(path, err));
    return view_add_file(git->view, path->data, text, err);
}

static remit_status set_string(json_t *object, const char *name, const char *value,
                               remit_error *err)
{
    return json_object_set_new_nocheck(object, name, json_string_nocheck(value)) == 0
               ? REMIT_OK
               : FAIL_MEMORY(err);
}

/* The variable as the command will have it. */
static const char *passed(const struct view *view, const char *name)
{
    const char *value = getenv(name);
    return value != NULL && decide_env(&view->context, name, NULL) == REMIT_OK ? value : NULL;
}

/* The default of core.`key`, if git would not find it at ~/.config/git/`name`. */
static void rewrite_default(struct git_rewriter *rewriter, const char *name, const char *key,
                            struct buffer *out)
{
    char real[PATH_MAX];
    SCOPED(buffer) path = {0};
    SCOPED(buffer) usual = {0};
    buffer_printf(&usual, "%s/.config/git/%s", getenv("HOME"), name);
    if (!git_settings_xdg_path(&(struct git_settings_reader){0}, name, &path) ||
        !locate(rewriter->context, buffer_text(&path), real) ||
        string_equal(real, buffer_text(&usual)))
        return;
    rewriter->is_needed = true;
    git_config_add(out, &(struct git_setting){"core", NULL, key, real});
}

static remit_status rewrite_user(struct git_rewriter *rewriter, struct buffer *out,
                                 remit_error *err)
{
    const char *named = passed(((struct git_view *)rewriter->context)->view, "GIT_CONFIG_GLOBAL");
    SCOPED(buffer) path = {0};
    if (getenv("HOME") == NULL)
        return REMIT_OK;
    rewrite_default(rewriter, "ignore", "excludesfile", out);
    rewrite_default(rewriter, "attributes", "attributesfile", out);
    if (named != NULL)
        return git_rewrite_file(rewriter, named, out, err);
    const size_t before = out->len;
    if (git_settings_xdg_path(&(struct git_settings_reader){0}, "config", &path))
        TRY(git_rewrite_file(rewriter, buffer_text(&path), out, err));
    SCOPED(buffer) usual = {0};
    buffer_printf(&usual, "%s/.config/git/config", getenv("HOME"));
    rewriter->is_needed |=
        out->len > before && !span_equal(buffer_span(&path), buffer_span(&usual));
    buffer_truncate(&path, 0);
    buffer_printf(&path, "%s/.gitconfig", getenv("HOME"));
    return git_rewrite_file(rewriter, buffer_text(&path), out, err);
}

static remit_status rewrite_system(struct git_rewriter *rewriter, struct buffer *out,
                                   remit_error *err)
{
    const char *named = passed(((struct git_view *)rewriter->context)->view, "GIT_CONFIG_SYSTEM");
    return git_rewrite_file(rewriter, named != NULL ? named : "/etc/gitconfig", out, err);
}

/* Puts a copy of the settings at `path`, if they need one. Those that do not parse are left to git.
 */
static remit_status copy_settings(struct git_view *git, const char *path,
                                  remit_status (*rewrite)(struct git_rewriter *, struct buffer *,
                                                          remit_error *),
                                  bool *is_copied, remit_error *err)
{
    const struct git_rewriter fresh = {locate, read_visible, NULL, git,
                                       string_equal(git->view->home, VIEW_HOME)};
    struct git_rewriter rewriter = fresh;
    SCOPED(buffer) text = {0};
    const remit_status status = rewrite(&rewriter, &text, err);
    *is_copied = status == REMIT_OK && rewriter.is_needed;
    if (!*is_copied)
        return status == REMIT_NO_MEMORY ? status : REMIT_OK;
    rewriter = fresh;
    rewriter.store = store;
    buffer_truncate(&text, 0);
    TRY(rewrite(&rewriter, &text, err));
    TRY(buffer_check(&text, err));
    return view_add_file(git->view, path, buffer_span(&text), err);
}

/* A link is better than a variable, which would reach tests that give git a home of their own. */
static remit_status tell_settings(struct git_view *git, remit_error *err)
{
    struct view *view = git->view;
    bool is_copied = false;
    TRY(copy_settings(git, GIT_PARTS "system", rewrite_system, &is_copied, err));
    if (is_copied)
        TRY(set_string(view->variables, "GIT_CONFIG_SYSTEM", GIT_PARTS "system", err));
    TRY(copy_settings(git, GIT_PARTS "user", rewrite_user, &is_copied, err));
    if (!is_copied)
        return REMIT_OK;
    if (!string_equal(view->home, VIEW_HOME) || passed(view, "GIT_CONFIG_GLOBAL") != NULL)
        return set_string(view->variables, "GIT_CONFIG_GLOBAL", GIT_PARTS "user", err);
    json_object_del(view->home_links, ".config/git/config");
    return set_string(view->home_links, ".gitconfig", GIT_PARTS "user", err);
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
static size_t find_top(struct git_view *git, const char *path, size_t len)
{
    const json_t *known = json_object_getn(git->tops, path, len);
    if (len == 0 || known != NULL)
        return (size_t)json_integer_value(known);
    char entry[PATH_MAX + sizeof "/.git"];
    char real[PATH_MAX];
    (void)snprintf(entry, sizeof entry, "%.*s/.git", (int)len, path);
    const size_t top =
        locate(git, entry, real) ? len : find_top(git, path, parent_length(path, len));
    json_object_setn_new_nocheck(git->tops, path, len, json_integer((json_int_t)top));
    return top;
}

static remit_status note_hidden(struct git_view *git, const char *path, remit_error *err)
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
    return set_string(json_object_getn(git->hidden, path, top), name.data, path, err);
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
static remit_status extend_list(struct git_view *git, const struct git_repository *repository,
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
        (locate(git, buffer_text(&path), real) &&
         read_visible(git, real, &text, NULL) != REMIT_OK && !string_equal(real, "/dev/null")))
        return REMIT_OK;
    buffer_printf(&text, "\n# Hidden by Remit\n%s", buffer_text(lines));
    TRY(buffer_check(lines, err));
    TRY(buffer_check(&text, err));
    buffer_truncate(&path, 0);
    TRY(store(git, buffer_span(&text), &path, err));
    git_config_add(settings, &(struct git_setting){"core", NULL, key, path.data});
    return buffer_check(settings, err);
}

/*
 * A mask cannot be staged, because it cannot be read. A blank file could be, by `git add -f` or
 * after a change to .gitignore, so it gets a filter that is required and does not exist.
 */
static remit_status add_lists(struct git_view *git, const struct git_repository *repository,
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
    TRY(store(git, buffer_span(&settings), &path, err));
    git_config_add(&git->includes,
                   &(struct git_setting){"includeif", condition.data, "path", path.data});
    return buffer_check(&git->includes, err);
}

static remit_status judge_hidden(struct git_view *git, const struct git_repository *repository,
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
            TRY(set_string(git->exposed, path, queries[i].is_tracked ? "tracks" : "un-ignores",
                           err));
        else if (!is_known || (!has_room && listed != GIT_IGNORED))
            TRY(set_string(git->exposed, path, "", err));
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

static remit_status tell_repository(struct git_view *git, const char *top, json_t *names,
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
static remit_status include_lists(struct git_view *git, remit_error *err)
{
    const char *given = passed(git->view, "GIT_CONFIG_COUNT");
    const unsigned index = given == NULL ? 0 : (unsigned)strtoul(given, NULL, 10);
    char text[sizeof "GIT_CONFIG_VALUE_4294967295"];
    TRY(view_add_file(git->view, GIT_PARTS "hidden", buffer_span(&git->includes), err));
    (void)snprintf(text, sizeof text, "GIT_CONFIG_KEY_%u", index);
    TRY(set_string(git->view->variables, text, "include.path", err));
    (void)snprintf(text, sizeof text, "GIT_CONFIG_VALUE_%u", index);
    TRY(set_string(git->view->variables, text, GIT_PARTS "hidden", err));
    (void)snprintf(text, sizeof text, "%u", index + 1);
    return set_string(git->view->variables, "GIT_CONFIG_COUNT", text, err);
}

static void report_exposed(const struct git_view *git)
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

static bool is_hidden(const struct mount *point)
{
    return point->type == MOUNT_SELF && point->access == ACCESS_NONE;
}

remit_status view_tell_git(struct view *view, remit_error *err)
{
    SCOPED(git_view)
    git = {view, .tops = json_object(), .hidden = json_object(), .exposed = json_object()};
    TRY(tell_settings(&git, err));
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
