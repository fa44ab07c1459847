/* Which content of git's small files makes it run nothing. The settings are in inert_config.c. */
#include "sandbox/guard/judge.h"

#include "base/text.h"
#include "git/config.h"
#include "scope/path.h"

#define GIT_FILE_PREFIX "gitdir: "

bool role_can_be_inert(enum role_type type)
{
    return type >= ROLE_INCLUDE && type <= ROLE_SEQUENCER_OPTIONS;
}

void arrival_directory(const struct arrival *file, char out[PATH_MAX])
{
    const size_t len = (size_t)(path_base(file->path) - file->path) - 1;
    memcpy(out, file->path, len);
    memcpy(out + len, "/", sizeof "/");
    out[len > 0 ? len : 1] = '\0';
}

/* Where the outlook's `path` is now. */
static void add_present_path(const struct judgement *judgement, const char *path,
                             struct buffer *out)
{
    const struct role_outlook *outlook = &judgement->outlook;
    if (outlook->to != NULL && path_is_within(path, outlook->to))
        buffer_printf(out, "%s%s", outlook->from, path + strlen(outlook->to));
    else
        buffer_add_string(out, path);
}

/* `base` is real, so a leading ".." can be taken by its text. A later one could follow a link. */
remit_status resolve_pointer(struct judgement *judgement, const char *base, const char *text,
                             struct resolved_path *out, remit_error *err)
{
    bool has_name = text[0] == '/';
    for (struct span rest = span_of(text), name; path_next(&rest, &name);) {
        const bool climbs = span_equal(name, span_of(".."));
        if (climbs && has_name)
            return FAIL(err, REMIT_DENIED, "%.300s has \"..\" after a name", text);
        has_name |= !climbs && !span_equal(name, span_of("."));
    }
    SCOPED(buffer) joined = {0};
    SCOPED(buffer) clean = {0};
    SCOPED(buffer) present = {0};
    buffer_printf(&joined, "%s/%s", text[0] == '/' ? "" : base, text);
    path_normalize(buffer_text(&joined), &clean);
    add_present_path(judgement, buffer_text(&clean), &present);
    if (joined.failed || clean.failed || present.failed)
        return FAIL_MEMORY(err);
    return path_resolve(present.data, 0, out, err);
}

static bool is_in_private_tmp(const struct resolved_path *resolved)
{
    return resolved->type == 0 && path_is_within(resolved->path, "/tmp");
}

remit_status judge_pointer(struct judgement *judgement, const char *base, const char *text,
                           enum kind kind, char real[PATH_MAX], remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    TRY(resolve_pointer(judgement, base, text, &resolved, err));
    memcpy(real, resolved.path, strlen(resolved.path) + 1);
    /* `git mv` moves a submodule first, and corrects its path afterwards. */
    const bool dangles_in_move = judgement->outlook.to != NULL && resolved.type == 0 &&
                                 text[0] != '/' && strstr(text, "../.git/modules/") != NULL;
    if (dangles_in_move ||
        decide_path(&judgement->guard->context, kind, &resolved, NULL) == REMIT_OK)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED, "it would name %.300s, which the token cannot %s%s", real,
                kind_name(kind),
                is_in_private_tmp(&resolved)
                    ? " (the sandbox's /tmp is not the host's; use a directory in the project)"
                    : "");
}

/* As git reads it: the whole file, but for the line ends after it. */
static remit_status read_line(struct span content, const char *prefix, struct buffer *out,
                              remit_error *err)
{
    while (content.len > 0 && strchr("\r\n", content.data[content.len - 1]) != NULL &&
           content.data[content.len - 1] != '\0')
        content.len--;
    const bool has_prefix = span_skip(&content, prefix);
    buffer_add(out, content.data, content.len);
    TRY(buffer_check(out, err));
    if (!has_prefix || content.len == 0 || strlen(out->data) != content.len ||
        strpbrk(out->data, "\r\n") != NULL)
        return FAIL(err, REMIT_DENIED, "it is not one line of the form \"%sPATH\"", prefix);
    return REMIT_OK;
}

/* The length of DIRECTORY in DIRECTORY/worktrees/NAME, or 0. */
static size_t common_directory_len(const char *git_directory)
{
    const size_t len = (size_t)(path_base(git_directory) - git_directory);
    const size_t middle = strlen("/worktrees/");
    return len > middle && string_starts(git_directory + len - middle, "/worktrees/") ? len - middle
                                                                                      : 0;
}

static remit_status judge_git_file(struct judgement *judgement, const struct arrival *file,
                                   struct span before, struct span content, remit_error *err)
{
    /* Some build tools leave an empty one, to stop git from looking further up. */
    if (content.len == 0 && before.len == 0)
        return REMIT_OK;
    if (before.len > 0 && file->role.is_own &&
        !journal_task_made(judgement->guard->journal, file->path))
        return FAIL(err, REMIT_DENIED, "a granted root cannot be given another repository");
    SCOPED(buffer) text = {0};
    SCOPED(buffer) work_tree = {0};
    char directory[PATH_MAX];
    char real[PATH_MAX];
    arrival_directory(file, directory);
    TRY(read_line(content, GIT_FILE_PREFIX, &text, err));
    TRY(judge_pointer(judgement, directory, text.data, KIND_WRITE, real, err));
    add_present_path(judgement, directory, &work_tree);
    TRY(buffer_check(&work_tree, err));
    TRY(judge_named_files(judgement, real, work_tree.data, err));
    /* Its commondir may be written later. */
    real[common_directory_len(real)] = '\0';
    return real[0] == '\0' ? REMIT_OK : judge_named_files(judgement, real, work_tree.data, err);
}

/* Git writes no other value. Elsewhere the common directory could not be told by its names. */
static remit_status judge_commondir(struct judgement *judgement, const struct arrival *file,
                                    struct span content, remit_error *err)
{
    SCOPED(buffer) text = {0};
    char directory[PATH_MAX];
    char real[PATH_MAX];
    arrival_directory(file, directory);
    TRY(read_line(content, "", &text, err));
    if (common_directory_len(directory) == 0 || !string_equal(text.data, "../.."))
        return FAIL(err, REMIT_DENIED, "only \"../..\" in worktrees/NAME/commondir is inert");
    return judge_pointer(judgement, directory, text.data, KIND_WRITE, real, err);
}

static remit_status judge_gitdir(struct judgement *judgement, const struct arrival *file,
                                 struct span content, remit_error *err)
{
    SCOPED(buffer) text = {0};
    char directory[PATH_MAX];
    char real[PATH_MAX];
    arrival_directory(file, directory);
    TRY(read_line(content, "", &text, err));
    if (!string_ends(text.data, "/.git"))
        return FAIL(err, REMIT_DENIED, "it does not name a .git file");
    /* Outside, git finds no work tree there, and at most prunes its entry. */
    SCOPED(resolved_path) work_tree = {0};
    buffer_truncate(&text, text.len - strlen("/.git"));
    if (resolve_pointer(judgement, directory, text.data, &work_tree, NULL) == REMIT_OK &&
        is_in_private_tmp(&work_tree))
        return REMIT_OK;
    buffer_add_string(&text, "/.git");
    TRY(buffer_check(&text, err));
    return judge_pointer(judgement, directory, text.data, KIND_WRITE, real, err);
}

static bool has_line(struct span text, struct span wanted)
{
    for (struct span line; text.len > 0;) {
        span_split(&text, '\n', &line);
        if (span_equal(line, wanted))
            return true;
    }
    return false;
}

/* Objects that git borrows can end up in a push, so the token must be able to read them. */
static remit_status judge_alternates(struct judgement *judgement, const struct arrival *file,
                                     struct span before, struct span content, bool only_relative,
                                     remit_error *err)
{
    char info[PATH_MAX];
    char objects[PATH_MAX];
    char real[PATH_MAX];
    arrival_directory(file, info);
    arrival_directory(&(struct arrival){info}, objects);
    for (struct span line; content.len > 0;) {
        span_split(&content, '\n', &line);
        if (line.len == 0 || line.data[0] == '#' || (only_relative && line.data[0] == '/') ||
            has_line(before, line))
            continue;
        SCOPED(buffer) text = {0};
        TRY(read_line(line, "", &text, err));
        if (text.data[0] == '"')
            return FAIL(err, REMIT_DENIED, "a path in it is quoted");
        TRY(judge_pointer(judgement, objects, text.data, KIND_READ, real, err));
    }
    return REMIT_OK;
}

/* No other command starts with "x" or "exec". The user's own lines may stay. */
static remit_status judge_todo(struct span before, struct span content, remit_error *err)
{
    for (struct span line; content.len > 0;) {
        span_split(&content, '\n', &line);
        struct span command = text_trim(line);
        if ((span_skip(&command, "x") || span_skip(&command, "exec")) && !has_line(before, line))
            return FAIL(err, REMIT_DENIED, "it would gain a line that runs a command: %.*s",
                        (int)(line.len < 200 ? line.len : 200), line.data);
    }
    return REMIT_OK;
}

/* For any other, git runs the program git-merge-NAME. */
static remit_status judge_strategy(struct span content, remit_error *err)
{
    static const char *const built_in[] = {"ort",  "recursive", "resolve", "octopus",
                                           "ours", "subtree",   ""};
    for (size_t i = 0; i < COUNT(built_in); i++)
        if (span_equal(text_trim(content), span_of(built_in[i])))
            return REMIT_OK;
    return FAIL(err, REMIT_DENIED, "the merge strategy is not one of git's own");
}

/* Old versions of git give them to a shell. */
static remit_status judge_plain_words(struct span content, remit_error *err)
{
    content = text_trim(content);
    for (size_t i = 0; i < content.len; i++)
        if (content.data[i] == '\0' ||
            strchr(TEXT_ALNUM " '\"-_=./%,+:@*", content.data[i]) == NULL)
            return FAIL(err, REMIT_DENIED, "an option in it is more than a plain word");
    return REMIT_OK;
}

/* `git am` saves only these. Others make `git apply` write where it is told to. */
static remit_status judge_apply_options(struct span content, remit_error *err)
{
    static const char *const saved[] = {
        "'--whitespace=", "'--ignore-", "'--no-ignore-", "'--directory=", "'--exclude=",
        "'--include=",    "'--reject'", "'--no-reject'", "'-C",           "'-p"};
    TRY(judge_plain_words(content, err));
    content = text_trim(content);
    for (struct span word; content.len > 0;) {
        span_split(&content, ' ', &word);
        bool is_saved = false;
        for (size_t i = 0; i < COUNT(saved) && !is_saved; i++)
            is_saved = span_skip(&word, saved[i]);
        if (!is_saved)
            return FAIL(err, REMIT_DENIED, "an option in it is not one that git am saves");
    }
    return REMIT_OK;
}

static remit_status judge_sequencer_option(const struct git_setting *setting, void *context,
                                           remit_error *err)
{
    (void)context;
    const struct span value = span_of(setting->value == NULL ? "" : setting->value);
    if (!string_equal(setting->section, "options"))
        return FAIL(err, REMIT_DENIED, "it has a section other than [options]");
    if (string_equal(setting->name, "strategy"))
        return judge_strategy(value, err);
    return string_equal(setting->name, "strategy-option") ? judge_plain_words(value, err)
                                                          : REMIT_OK;
}

remit_status judge_inert(struct judgement *judgement, const struct arrival *file,
                         struct span before, struct span content, remit_error *err)
{
    switch (file->role.type) {
    case ROLE_INCLUDE:
    case ROLE_CONFIG:
        return judge_config(judgement, file, before, content, err);
    case ROLE_GIT_FILE:
        return judge_git_file(judgement, file, before, content, err);
    case ROLE_COMMONDIR:
        return judge_commondir(judgement, file, content, err);
    case ROLE_GITDIR:
        return judge_gitdir(judgement, file, content, err);
    case ROLE_ALTERNATES:
        return judge_alternates(judgement, file, before, content, false, err);
    case ROLE_TODO:
        return judge_todo(before, content, err);
    case ROLE_STRATEGY:
        return judge_strategy(content, err);
    case ROLE_STRATEGY_OPTIONS:
        return judge_plain_words(content, err);
    case ROLE_APPLY_OPTIONS:
        return judge_apply_options(content, err);
    case ROLE_SEQUENCER_OPTIONS:
        return git_config_parse(content, judge_sequencer_option, NULL, err);
    default:
        return FAIL(err, REMIT_DENIED, "no content of it is inert");
    }
}

struct moved_config {
    struct judgement *judgement;
    const struct arrival *file;
};

static remit_status judge_moved_setting(const struct git_setting *setting, void *context,
                                        remit_error *err)
{
    const struct moved_config *moved = context;
    if (!git_setting_is(setting, "core", "worktree") || setting->value == NULL ||
        setting->value[0] == '/')
        return REMIT_OK;
    return judge_work_tree(moved->judgement, moved->file, setting->value, err);
}

remit_status judge_moved_paths(struct judgement *judgement, const struct arrival *file,
                               struct span content, remit_error *err)
{
    struct span path = content;
    span_skip(&path, GIT_FILE_PREFIX);
    const bool is_absolute = span_skip(&path, "/");
    switch (file->role.type) {
    case ROLE_CONFIG:
        TRY(judge_first_remotes(judgement, file, span_of(""), content, err));
        return git_config_parse(content, judge_moved_setting,
                                &(struct moved_config){judgement, file}, err);
    case ROLE_ALTERNATES:
        return judge_alternates(judgement, file, span_of(""), content, true, err);
    case ROLE_GIT_FILE:
    case ROLE_COMMONDIR:
    case ROLE_GITDIR:
        return is_absolute ? REMIT_OK : judge_inert(judgement, file, span_of(""), content, err);
    default:
        return REMIT_OK;
    }
}
