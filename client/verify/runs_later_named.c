/* The files that git's settings name. See git-config(1). */
#include "verify/runs_later_parts.h"

#include "base/text.h"
#include "git/read.h"
#include "git/settings.h"
#include "scope/path.h"
#include "verify/verifier.h"

/* Each value is a shell command or a program. "*" is any name, in any subsection. */
static const struct {
    const char *section;
    const char *name;
} commands[] = {
    {"alias", "*"},
    {"pager", "*"},
    {"core", "fsmonitor"},
    {"core", "editor"},
    {"core", "pager"},
    {"core", "sshcommand"},
    {"core", "askpass"},
    {"core", "gitproxy"},
    {"core", "alternaterefscommand"},
    {"sequence", "editor"},
    {"interactive", "difffilter"},
    {"credential", "helper"},
    {"diff", "external"},
    {"diff", "command"},
    {"diff", "textconv"},
    {"merge", "driver"},
    {"filter", "clean"},
    {"filter", "smudge"},
    {"filter", "process"},
    {"difftool", "cmd"},
    {"difftool", "path"},
    {"mergetool", "cmd"},
    {"mergetool", "path"},
    {"browser", "cmd"},
    {"browser", "path"},
    {"man", "cmd"},
    {"man", "path"},
    {"guitool", "cmd"},
    {"gpg", "program"},
    {"gpg", "defaultkeycommand"},
    {"hook", "command"},
    {"remote", "uploadpack"},
    {"remote", "receivepack"},
    {"submodule", "update"},
    {"uploadpack", "packobjectshook"},
    {"gc", "recentobjectshook"},
    {"tar", "command"},
    {"trailer", "cmd"},
    {"trailer", "command"},
    {"imap", "tunnel"},
    {"instaweb", "httpd"},
    {"sendemail", "tocmd"},
    {"sendemail", "cccmd"},
    {"sendemail", "headercmd"},
    {"sendemail", "sendmailcmd"},
    {"sendemail", "smtpserver"},
    {"lfs", "path"},
};

/* After one of these, the next word is a program or a script. A version may follow the name. */
static const char *const launchers[] = {"sh",   "bash", "dash", "zsh",    "python", "node",
                                        "perl", "ruby", "php",  "source", ".",      "exec",
                                        "env",  "awk",  "then", "else",   "do"};

static bool is_command(const struct git_setting *setting)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        if (string_equal(commands[i].section, setting->section) &&
            (commands[i].name[0] == '*' || string_equal(commands[i].name, setting->name)))
            return !string_equal(setting->section, "alias") || setting->value[0] == '!';
    return false;
}

bool git_setting_names_file(const struct git_setting *setting)
{
    return setting->value != NULL &&
           (is_command(setting) || string_starts(setting->section, "include") ||
            git_setting_is(setting, "core", "hookspath") ||
            git_setting_is(setting, "core", "worktree") ||
            git_setting_is(setting, "init", "templatedir"));
}

struct collection {
    struct named_paths *names;
    struct git_settings_reader reader;
    struct git_repository repository;
    const char *owner;
    struct buffer work_trees; /* where a relative path may start; each ends in a NUL */
    struct buffer last_file;
    bool met_work_tree;
    remit_error error;
};

static remit_status add_hooks(struct collection *all, const char *path, const char *base,
                              remit_error *err)
{
    SCOPED(buffer) clean = {0};
    path_normalize(path, &clean);
    TRY(buffer_check(&clean, err));
    /* A directory of hooks is guarded whole, since they call their neighbours; a project is not. */
    if (base != NULL && path_is_within(base, clean.data)) {
        for (size_t i = 0; git_hook_names[i] != NULL; i++) {
            SCOPED(buffer) hook = {0};
            buffer_printf(&hook, "%s/%s", path, git_hook_names[i]);
            TRY(buffer_check(&hook, err));
            TRY(named_paths_add(all->names, hook.data, ROLE_HOOK, all->owner, err));
        }
        return REMIT_OK;
    }
    TRY(named_paths_add(all->names, path, ROLE_HOOK, all->owner, err));
    TRY(named_paths_add_hooks(all->names, path, all->owner, err));
    /* Husky's hooks, in DIR/_, only run the scripts of the same names in DIR. */
    if (!string_ends(clean.data, "/_") || clean.len == strlen("/_"))
        return REMIT_OK;
    buffer_truncate(&clean, clean.len - strlen("/_"));
    if (base != NULL && path_is_within(base, clean.data))
        return REMIT_OK;
    return named_paths_add(all->names, clean.data, ROLE_PROGRAM, all->owner, err);
}

static remit_status add_below(struct collection *all, const char *value, const char *base,
                              enum role_type type, bool must_be_program, remit_error *err)
{
    SCOPED(buffer) path = {0};
    const remit_status status = git_settings_path(&all->reader, value, base, &path, NULL);
    if (status != REMIT_OK)
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    if (type == ROLE_HOOK)
        return add_hooks(all, path.data, base, err);
    struct stat info;
    const bool exists = stat(path.data, &info) == 0;
    if ((exists && S_ISDIR(info.st_mode)) ||
        (must_be_program && !(exists && (info.st_mode & S_IXUSR) != 0)))
        return REMIT_OK;
    return named_paths_add(all->names, path.data, type, all->owner, err);
}

static remit_status add_path(struct collection *all, const char *value, enum role_type type,
                             bool must_be_program, remit_error *err)
{
    if (all->work_trees.len == 0)
        return add_below(all, value, NULL, type, must_be_program, err);
    for (struct span rest = buffer_span(&all->work_trees), base; span_split(&rest, '\0', &base);)
        TRY(add_below(all, value, base.data, type, must_be_program, err));
    return REMIT_OK;
}

static bool is_launcher(const char *word)
{
    const char *name = path_base(word);
    for (size_t i = 0; i < COUNT(launchers); i++)
        if (string_starts(name, launchers[i]) &&
            (name[strlen(launchers[i])] == '\0' ||
             (name[0] != '.' && text_is_made_of(name + strlen(launchers[i]), TEXT_DIGITS "."))))
            return true;
    return false;
}

/* "$HOME/x" is in the home. After any other expansion, the rest is taken to be in the work tree. */
static const char *drop_expansion(char *word, bool follows_expansion)
{
    char *slash = strchr(word, '/');
    if (slash == NULL || (word[0] != '$' && !(follows_expansion && slash == word)))
        return word;
    if (!string_starts(word, "$HOME/") && !string_starts(word, "${HOME}/"))
        return slash + 1;
    slash[-1] = '~';
    return slash - 1;
}

enum word_place {
    WORD_ARGUMENT,
    WORD_COMMAND,
    WORD_LAUNCHED
};

struct word_scan {
    enum word_place place;
    enum word_place outer; /* where the last $(...) stands */
    bool follows_expansion;
};

static void scan_separator(struct word_scan *scan, char separator)
{
    if (separator == ')')
        scan->place = scan->outer;
    else if (strchr("`;&|(\n", separator) != NULL)
        scan->place = WORD_COMMAND;
    scan->follows_expansion =
        separator == ')' || separator == '`' || (scan->follows_expansion && separator == '"');
}

/* Adds a word that is run as a program or a script, or is a path to an executable file. */
static remit_status add_word(struct collection *all, struct word_scan *scan, char *text,
                             remit_error *err)
{
    if (string_equal(text, "$"))
        scan->outer = scan->place;
    if (text[0] == '-' || strchr(text, '=') != NULL || string_equal(text, "{"))
        return REMIT_OK;
    const bool has_slash = strchr(text, '/') != NULL;
    const char *word = drop_expansion(text, scan->follows_expansion);
    if (has_slash || (scan->place == WORD_LAUNCHED && strchr(word, '.') != NULL))
        TRY(add_path(all, word, ROLE_PROGRAM, scan->place == WORD_ARGUMENT, err));
    scan->place = is_launcher(word) ? WORD_LAUNCHED : WORD_ARGUMENT;
    scan->follows_expansion = false;
    return REMIT_OK;
}

static remit_status add_command(struct collection *all, const char *command, remit_error *err)
{
    struct word_scan scan = {WORD_COMMAND};
    for (const char *at = command; *at != '\0';) {
        const size_t len = strcspn(at, TEXT_SPACE "\"'`;&|()<>!");
        if (len == 0) {
            scan_separator(&scan, *at++);
            continue;
        }
        SCOPED(buffer) word = {0};
        buffer_add(&word, at, len);
        TRY(buffer_check(&word, err));
        TRY(add_word(all, &scan, word.data, err));
        at += len;
    }
    return REMIT_OK;
}

static remit_status add_whole(struct collection *all, const char *value, const char *base,
                              enum role_type type, remit_error *err)
{
    SCOPED(buffer) path = {0};
    const remit_status status = git_settings_path(&all->reader, value, base, &path, NULL);
    if (status != REMIT_OK || value[0] == '\0')
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    if (type == ROLE_WAY_TO_GIT && !all->met_work_tree)
        buffer_add(&all->work_trees, path.data, path.len + 1);
    TRY(buffer_check(&all->work_trees, err));
    return named_paths_add(all->names, path.data, type, all->owner, err);
}

static remit_status visit_setting(const struct git_setting *setting, void *context,
                                  remit_error *err)
{
    struct collection *all = context;
    const char *value = setting->value;
    if (!git_setting_names_file(setting) || string_starts(setting->section, "include"))
        return REMIT_OK;
    if (git_setting_is(setting, "core", "hookspath"))
        return value[0] == '\0' ? REMIT_OK : add_path(all, value, ROLE_HOOK, false, err);
    if (git_setting_is(setting, "init", "templatedir"))
        return add_whole(all, value, NULL, ROLE_PROGRAM, err);
    if (git_setting_is(setting, "core", "worktree"))
        return all->reader.repository == NULL
                   ? REMIT_OK
                   : add_whole(all, value, all->repository.git_directory, ROLE_WAY_TO_GIT, err);
    /* Some are run without a shell, so their paths may hold blanks. */
    if (strchr(value, ' ') != NULL && strchr(value, '/') != NULL)
        TRY(add_path(all, value, ROLE_PROGRAM, true, err));
    return add_command(all, value, err);
}

static remit_status visit_file(const char *path, void *context, remit_error *err)
{
    struct collection *all = context;
    buffer_truncate(&all->last_file, 0);
    buffer_add_string(&all->last_file, path);
    TRY(buffer_check(&all->last_file, err));
    return named_paths_add(all->names, path, ROLE_INCLUDE, all->owner, err);
}

remit_status refuse_if_closed(const struct request_context *context, const char *path, int cause,
                              remit_error *err)
{
    if (cause == 0 || cause == ENOENT || cause == ENOTDIR || cause == EISDIR || cause == ELOOP ||
        cause == ENAMETOOLONG || cause == EINVAL)
        return REMIT_OK;
    SCOPED(buffer) clean = {0};
    path_normalize(path, &clean);
    TRY(buffer_check(&clean, err));
    const struct action write = {KIND_WRITE, .name = clean.data, .guarded_tail = SIZE_MAX};
    if (cause == EACCES && rules_permit(token_rules(context->token), &write, NULL) != REMIT_OK)
        return REMIT_OK;
    errno = cause;
    return FAIL_ERRNO(err, REMIT_DENIED,
                      "writing is denied until Remit can tell which files git would run: "
                      "cannot read %.512s",
                      clean.data);
}

/* Git stops at a mistake too. What was named before it stays on the list. */
static remit_status read_settings(struct collection *all, const struct request_context *context,
                                  bool *is_whole, remit_error *err)
{
    const remit_status status = git_settings_read(&all->reader, &all->error);
    *is_whole = status == REMIT_OK;
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_SETUP)
        return REMIT_OK;
    return refuse_if_closed(context, buffer_text(&all->last_file), all->error.os_error, err);
}

static remit_status read_all_settings(struct collection *all, const struct request_context *context,
                                      remit_error *err)
{
    const size_t bases = all->work_trees.len;
    bool is_whole = false;
    TRY(read_settings(all, context, &is_whole, err));
    /* core.worktree also moves what was named before it. */
    all->met_work_tree = true;
    if (all->work_trees.len > bases)
        TRY(read_settings(all, context, &is_whole, err));
    if (is_whole || all->reader.repository == NULL)
        return REMIT_OK;
    /* A mistake in the user's settings must not hide the repository's. */
    SCOPED(buffer) home = {0};
    const char *value = context_variable(context, "HOME");
    buffer_printf(&home, "HOME=%s", value == NULL ? "" : value);
    TRY(buffer_check(&home, err));
    all->reader.environment =
        (char *const[]){home.data, "GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", NULL};
    return read_settings(all, context, &is_whole, err);
}

/* It does not ask whether git would accept the repository now: a command can spoil HEAD for a time.
 */
static remit_status describe(struct collection *all, const struct request_context *context,
                             const char *git_directory, const char *work_tree, remit_error *err)
{
    struct git_repository *repository = &all->repository;
    char path[PATH_MAX];
    if (!git_path_join(git_directory, "commondir", path))
        return FAIL(err, REMIT_DENIED, "the path of %.512s is too long to judge", git_directory);
    memcpy(repository->git_directory, git_directory, strlen(git_directory) + 1);
    errno = 0;
    if (!git_pointer_follow(git_directory, "commondir", "", repository->common_directory)) {
        if (errno == ENOMEM)
            return FAIL_MEMORY(err);
        TRY(refuse_if_closed(context, path, errno, err));
        memcpy(repository->common_directory, git_directory, strlen(git_directory) + 1);
    }
    all->reader.repository = repository;
    /* The hooks that a push runs start in the git directory. */
    buffer_add(&all->work_trees, git_directory, strlen(git_directory) + 1);
    if (!git_path_join(repository->common_directory, "hooks", path))
        return REMIT_OK;
    const char *owner = work_tree != NULL ? work_tree : git_directory;
    TRY(named_paths_add(all->names, path, ROLE_HOOK, owner, err));
    if (access(path, X_OK) != 0)
        TRY(refuse_if_closed(context, path, errno, err));
    return named_paths_add_hooks(all->names, path, owner, err);
}

static void collection_free(struct collection **all)
{
    if (*all != NULL) {
        buffer_clear(&(*all)->work_trees);
        buffer_clear(&(*all)->last_file);
    }
    free(*all);
}

remit_status named_paths_add_git(struct named_paths *names, const struct request_context *context,
                                 const char *git_directory, const char *work_tree, remit_error *err)
{
    __attribute__((cleanup(collection_free))) struct collection *all = calloc(1, sizeof *all);
    if (all == NULL)
        return FAIL_MEMORY(err);
    all->names = names;
    all->owner = work_tree != NULL ? work_tree : git_directory;
    all->reader = (struct git_settings_reader){.environment = context->environment,
                                               .takes_every_include = true,
                                               .visit_file = visit_file,
                                               .visit = visit_setting,
                                               .context = all};
    if (work_tree != NULL)
        buffer_add(&all->work_trees, work_tree, strlen(work_tree) + 1);
    if (git_directory != NULL)
        TRY(describe(all, context, git_directory, work_tree, err));
    TRY(buffer_check(&all->work_trees, err));
    return read_all_settings(all, context, err);
}
