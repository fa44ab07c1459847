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

/* After these comes a script. A version may follow a name. */
static const char *const shells[] = {"sh", "bash", "dash", "zsh", "ksh", "source", ".", NULL};
static const char *const interpreters[] = {"python", "node", "perl", "ruby", "php", "awk", NULL};

/* And after these, another command. */
static const char *const wrappers[] = {
    "exec", "env",  "command", "time", "timeout", "nice", "nohup", "setsid", "stdbuf", "xargs",
    "sudo", "eval", "if",      "elif", "then",    "else", "while", "until",  "do",     NULL};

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

/* When a path that a setting holds is taken for a file that git runs. */
enum evidence {
    NEVER,
    IF_EXECUTABLE,
    IF_PRESENT,
    EVEN_IF_ABSENT
};

static remit_status add_below(struct collection *all, const char *value, const char *base,
                              enum role_type type, enum evidence evidence, remit_error *err)
{
    SCOPED(buffer) path = {0};
    const remit_status status = git_settings_path(&all->reader, value, base, &path, NULL);
    if (status != REMIT_OK)
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    if (type == ROLE_HOOK)
        return add_hooks(all, path.data, base, err);
    struct stat info;
    const bool exists = stat(path.data, &info) == 0;
    if ((exists && S_ISDIR(info.st_mode)) || (evidence != EVEN_IF_ABSENT && !exists) ||
        (evidence == IF_EXECUTABLE && (info.st_mode & S_IXUSR) == 0))
        return REMIT_OK;
    return named_paths_add(all->names, path.data, type, all->owner, err);
}

static remit_status add_path(struct collection *all, const char *value, enum role_type type,
                             enum evidence evidence, remit_error *err)
{
    if (all->work_trees.len == 0)
        return add_below(all, value, NULL, type, evidence, err);
    for (struct span rest = buffer_span(&all->work_trees), base; span_split(&rest, '\0', &base);)
        TRY(add_below(all, value, base.data, type, evidence, err));
    return REMIT_OK;
}

static bool is_among(const char *word, const char *const *programs)
{
    const char *name = path_base(word);
    for (; *programs != NULL; programs++)
        if (string_starts(name, *programs) &&
            (name[strlen(*programs)] == '\0' ||
             (name[0] != '.' && text_is_made_of(name + strlen(*programs), TEXT_DIGITS "."))))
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
    WORD_DIRECTORY, /* after cd */
    WORD_SHELL_SCRIPT,
    WORD_SHELL_OPTION, /* as in -o pipefail */
    WORD_SCRIPT,
    WORD_LATE_SCRIPT /* after what was either the script or an option's value */
};

enum {
    DIRECTORY_CHANGES_MAX = 16
};

struct word_scan {
    enum word_place place;
    enum word_place outer; /* where the last $(...) stands */
    bool follows_expansion;
    bool follows_option;
    struct buffer directories; /* where cd may have led; each ends in a NUL */
    size_t directory_count;
};

static void word_scan_clear(struct word_scan *scan)
{
    buffer_clear(&scan->directories);
}

static void scan_separator(struct word_scan *scan, char separator)
{
    if (separator == ')')
        scan->place = scan->outer;
    else if (strchr("`;&|(\n", separator) != NULL)
        scan->place = WORD_COMMAND;
    scan->follows_option &= strchr("`;&|()\n", separator) == NULL;
    scan->follows_expansion =
        separator == ')' || separator == '`' || (scan->follows_expansion && separator == '"');
}

static void scan_option(struct word_scan *scan, const char *option)
{
    scan->follows_option = true;
    if (scan->place != WORD_SHELL_SCRIPT || option[1] == '-')
        return;
    if (strchr(option, 'c') != NULL)
        scan->place = WORD_COMMAND;
    else if (strpbrk(option, "oO") != NULL)
        scan->place = WORD_SHELL_OPTION;
    scan->follows_option = false;
}

/* A cd may fail or end with its subshell, so a word counts in each directory so far. */
static void add_spellings(const struct word_scan *scan, const char *word, struct buffer *out)
{
    buffer_add(out, word, strlen(word) + 1);
    for (struct span rest = buffer_span(&scan->directories), directory;
         strchr("/~", word[0]) == NULL && span_split(&rest, '\0', &directory);) {
        buffer_printf(out, "%s/%s", directory.data, word);
        buffer_add_byte(out, '\0');
    }
}

static remit_status scan_directory(struct word_scan *scan, struct span spellings, remit_error *err)
{
    for (struct span path;
         scan->directory_count < DIRECTORY_CHANGES_MAX && span_split(&spellings, '\0', &path);
         scan->directory_count++)
        buffer_add(&scan->directories, path.data, path.len + 1);
    return buffer_check(&scan->directories, err);
}

/* Where a word may be something else than a file's name, what is there now must tell. */
static enum evidence find_evidence(const struct word_scan *scan, const char *text)
{
    const bool has_slash = strchr(text, '/') != NULL;
    if (string_starts(text, "./") || string_starts(text, "../"))
        return EVEN_IF_ABSENT;
    if (text[0] == '$' && !has_slash)
        return NEVER;
    switch (scan->place) {
    case WORD_SHELL_SCRIPT:
        return EVEN_IF_ABSENT;
    case WORD_SCRIPT:
        return !scan->follows_option || strpbrk(text, "./") != NULL ? EVEN_IF_ABSENT : IF_PRESENT;
    case WORD_LATE_SCRIPT:
        return strchr(path_base(text), '.') != NULL ? EVEN_IF_ABSENT : IF_PRESENT;
    case WORD_COMMAND:
        return has_slash ? EVEN_IF_ABSENT : NEVER;
    default:
        return has_slash ? IF_EXECUTABLE : NEVER;
    }
}

static enum word_place place_after(const struct word_scan *scan, const char *word)
{
    if (scan->place == WORD_SHELL_OPTION || is_among(word, shells))
        return WORD_SHELL_SCRIPT;
    if (is_among(word, interpreters))
        return WORD_SCRIPT;
    if (string_equal(word, "cd") || string_equal(word, "pushd"))
        return WORD_DIRECTORY;
    if (is_among(word, wrappers) ||
        (scan->place == WORD_COMMAND && (scan->follows_option || strspn(word, TEXT_DIGITS) > 0)))
        return WORD_COMMAND;
    return scan->place >= WORD_SHELL_SCRIPT && scan->follows_option ? WORD_LATE_SCRIPT
                                                                    : WORD_ARGUMENT;
}

/* Adds a word that is run as a program or a script, or is a path to an executable file. */
static remit_status add_word(struct collection *all, struct word_scan *scan, char *text,
                             remit_error *err)
{
    if (string_equal(text, "$"))
        scan->outer = scan->place;
    if (text[0] == '-' || text[0] == '+') {
        scan_option(scan, text);
        return REMIT_OK;
    }
    if (strchr(text, '=') != NULL || string_equal(text, "{"))
        return REMIT_OK;
    const enum evidence evidence = find_evidence(scan, text);
    const char *word = drop_expansion(text, scan->follows_expansion);
    SCOPED(buffer) spellings = {0};
    if (word[0] != '\0')
        add_spellings(scan, word, &spellings);
    TRY(buffer_check(&spellings, err));
    if (scan->place == WORD_DIRECTORY && word[0] != '$')
        TRY(scan_directory(scan, buffer_span(&spellings), err));
    for (struct span rest = buffer_span(&spellings), path;
         evidence != NEVER && scan->place != WORD_DIRECTORY && span_split(&rest, '\0', &path);)
        TRY(add_path(all, path.data, ROLE_PROGRAM, evidence, err));
    /* As an argument, "." is a directory. */
    if (scan->place != WORD_COMMAND && string_equal(word, "."))
        scan->place = WORD_ARGUMENT;
    else
        scan->place = place_after(scan, word);
    scan->follows_expansion = scan->follows_option = false;
    return REMIT_OK;
}

/* Between two of `quote`, a blank is part of a word. Any other quote only ends one. */
static remit_status add_words(struct collection *all, const char *command, char quote,
                              remit_error *err)
{
    SCOPED(word_scan) scan = {WORD_COMMAND};
    SCOPED(buffer) word = {0};
    bool is_quoted = false;
    for (const char *at = command;; at++) {
        if (*at != '\0' && *at == quote) {
            is_quoted = !is_quoted;
        } else if (at[0] == '\\' && at[1] == ' ') {
            buffer_add(&word, ++at, 1);
        } else if ((is_quoted && *at == ' ') || strchr(TEXT_SPACE "\"'`;&|()<>!", *at) == NULL) {
            buffer_add(&word, at, 1);
        } else {
            TRY(buffer_check(&word, err));
            if (word.len > 0)
                TRY(add_word(all, &scan, word.data, err));
            if (*at == '\0')
                return REMIT_OK;
            buffer_truncate(&word, 0);
            scan_separator(&scan, *at);
        }
    }
}

/* What is quoted may be one path, or a command for another shell, so it is read both ways. */
static remit_status add_command(struct collection *all, const char *command, remit_error *err)
{
    for (const char *quote = "\"'"; *quote != '\0'; quote++)
        if (strchr(command, *quote) != NULL)
            TRY(add_words(all, command, *quote, err));
    return add_words(all, command, '\0', err);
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
        return value[0] == '\0' ? REMIT_OK : add_path(all, value, ROLE_HOOK, EVEN_IF_ABSENT, err);
    if (git_setting_is(setting, "init", "templatedir"))
        return add_whole(all, value, NULL, ROLE_PROGRAM, err);
    if (git_setting_is(setting, "core", "worktree"))
        return all->reader.repository == NULL
                   ? REMIT_OK
                   : add_whole(all, value, all->repository.git_directory, ROLE_WAY_TO_GIT, err);
    /* Some are run without a shell, so their paths may hold blanks. */
    if (strchr(value, ' ') != NULL && strchr(value, '/') != NULL)
        TRY(add_path(all, value, ROLE_PROGRAM, IF_EXECUTABLE, err));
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
                      "writing is denied until Remit can tell which files would run later: "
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
    if (status == REMIT_DENIED)
        return FAIL(err, status, "%s", all->error.message);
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
    names->context = context;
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
