/* Copies of the system's and the user's git settings, where the originals would be misread. */
#include "sandbox/plan/git.h"

#include "base/file.h"
#include "base/tree.h"
#include "git/rewrite.h"
#include "git/settings.h"
#include "verify/pin.h"

#include <fcntl.h>
#include <stdio.h>

bool git_view_locate(void *context, const char *path, char real[PATH_MAX])
{
    const struct view *view = context;
    struct stat info;
    return stat(path, &info) == 0 && realpath(path, real) != NULL &&
           view_access(view, real, info.st_mode & S_IFMT) != ACCESS_NONE;
}

/* The command gets these bytes, so they come from the very file that git_view_locate() permitted.
 */
remit_status git_view_read(void *context, const char *real, struct buffer *out, remit_error *err)
{
    const struct view *view = context;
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

remit_status git_view_store(void *context, struct span text, struct buffer *path, remit_error *err)
{
    struct view *view = context;
    buffer_printf(path, GIT_PARTS "%zu", view->copy_count);
    TRY(buffer_check(path, err));
    return view_add_file(view, path->data, text, err);
}

remit_status git_view_set(json_t *object, const char *name, const char *value, remit_error *err)
{
    return json_object_set_new_nocheck(object, name, json_string_nocheck(value)) == 0
               ? REMIT_OK
               : FAIL_MEMORY(err);
}

const char *git_view_variable(const struct view *view, const char *name)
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
        !git_view_locate(rewriter->context, buffer_text(&path), real) ||
        string_equal(real, buffer_text(&usual)))
        return;
    rewriter->is_needed = true;
    git_config_add(out, &(struct git_setting){"core", NULL, key, real});
}

static remit_status rewrite_user(struct git_rewriter *rewriter, struct buffer *out,
                                 remit_error *err)
{
    const char *named = git_view_variable(rewriter->context, "GIT_CONFIG_GLOBAL");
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
    const char *named = git_view_variable(rewriter->context, "GIT_CONFIG_SYSTEM");
    return git_rewrite_file(rewriter, named != NULL ? named : "/etc/gitconfig", out, err);
}

/* Puts a copy of the settings at `path`, if they need one. Those that do not parse are left to git.
 */
static remit_status copy_settings(struct view *view, const char *path,
                                  remit_status (*rewrite)(struct git_rewriter *, struct buffer *,
                                                          remit_error *),
                                  bool *is_copied, remit_error *err)
{
    const struct git_rewriter fresh = {git_view_locate, git_view_read, NULL, view,
                                       string_equal(view->home, VIEW_HOME)};
    struct git_rewriter rewriter = fresh;
    SCOPED(buffer) text = {0};
    const remit_status status = rewrite(&rewriter, &text, err);
    *is_copied = status == REMIT_OK && rewriter.is_needed;
    if (!*is_copied)
        return status == REMIT_NO_MEMORY ? status : REMIT_OK;
    rewriter = fresh;
    rewriter.store = git_view_store;
    buffer_truncate(&text, 0);
    TRY(rewrite(&rewriter, &text, err));
    TRY(buffer_check(&text, err));
    return view_add_file(view, path, buffer_span(&text), err);
}

/* A link is better than a variable, which would reach tests that give git a home of their own. */
remit_status git_view_copy_settings(struct view *view, remit_error *err)
{
    bool is_copied = false;
    TRY(copy_settings(view, GIT_PARTS "system", rewrite_system, &is_copied, err));
    if (is_copied)
        TRY(git_view_set(view->variables, "GIT_CONFIG_SYSTEM", GIT_PARTS "system", err));
    TRY(copy_settings(view, GIT_PARTS "user", rewrite_user, &is_copied, err));
    if (!is_copied)
        return REMIT_OK;
    if (!string_equal(view->home, VIEW_HOME) ||
        git_view_variable(view, "GIT_CONFIG_GLOBAL") != NULL)
        return git_view_set(view->variables, "GIT_CONFIG_GLOBAL", GIT_PARTS "user", err);
    json_object_del(view->home_links, ".config/git/config");
    return git_view_set(view->home_links, ".gitconfig", GIT_PARTS "user", err);
}
