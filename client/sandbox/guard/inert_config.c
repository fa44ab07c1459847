/* A change to git's settings is inert if it differs only in the keys below, with safe values. */
#include "sandbox/guard/judge.h"

#include "base/file.h"
#include "base/text.h"
#include "git/read.h"
#include "git/settings.h"
#include "scope/guarded.h"
#include "scope/path.h"

enum {
    ADDED_REMOTES_MAX = 1000
};

enum value_rule {
    NOT_LISTED,
    ANY_VALUE,
    REMOTE_NAME,
    REMOTE_URL,
    WORK_TREE,
    BUILT_IN,     /* a word, as opposed to a command or a place */
    BRANCH_COPIED /* only as another branch had it, so that branches can be renamed */
};

/* The first row that matches counts. Names are separated by blanks, and "*" is any. */
static const struct {
    const char *section;
    bool has_subsection;
    enum value_rule rule;
    const char *names;
} inert_keys[] = {
    {"core", false, ANY_VALUE,
     "repositoryformatversion filemode bare logallrefupdates ignorecase precomposeunicode symlinks "
     "sharedrepository sparsecheckout sparsecheckoutcone autocrlf eol safecrlf quotepath abbrev "
     "longpaths untrackedcache preloadindex compression whitespace"},
    {"core", false, WORK_TREE, "worktree"},
    {"extensions", false, BUILT_IN, "objectformat refstorage worktreeconfig relativeworktrees"},
    {"extensions", false, REMOTE_NAME, "partialclone"},
    {"user", false, ANY_VALUE, "name email useconfigonly"},
    {"author", false, ANY_VALUE, "name email"},
    {"committer", false, ANY_VALUE, "name email"},
    {"branch", false, ANY_VALUE, "autosetupmerge autosetuprebase sort"},
    {"branch", true, ANY_VALUE, "merge rebase description"},
    {"branch", true, REMOTE_NAME, "remote pushremote"},
    {"branch", true, BRANCH_COPIED, "*"},
    {"remote", false, REMOTE_NAME, "pushdefault"},
    {"remote", true, REMOTE_URL, "url pushurl"},
    {"remote", true, ANY_VALUE, "fetch push mirror tagopt prune promisor partialclonefilter"},
    {"submodule", false, ANY_VALUE, "active"},
    {"submodule", true, REMOTE_URL, "url"},
    {"submodule", true, BUILT_IN, "update"},
    {"submodule", true, ANY_VALUE, "active branch"},
    {"index", false, ANY_VALUE, "sparse version"},
    {"init", false, ANY_VALUE, "defaultbranch"},
    {"receive", false, ANY_VALUE, "denynonfastforwards"},
    {"fetch", false, ANY_VALUE, "prune"},
    {"pull", false, ANY_VALUE, "rebase ff"},
    {"push", false, ANY_VALUE, "default autosetupremote followtags"},
    {"merge", false, ANY_VALUE, "ff conflictstyle"},
    {"rebase", false, ANY_VALUE, "autosquash autostash updaterefs"},
    {"rerere", false, ANY_VALUE, "enabled autoupdate"},
    {"diff", false, ANY_VALUE, "algorithm renames"},
    {"commit", false, ANY_VALUE, "gpgsign verbose"},
    {"tag", false, ANY_VALUE, "gpgsign sort"},
    {"gc", false, ANY_VALUE, "auto autodetach"},
    {"maintenance", false, ANY_VALUE, "auto"},
    {"lfs", false, ANY_VALUE, "repositoryformatversion"},
    {"color", false, ANY_VALUE, "ui"},
    {"advice", false, ANY_VALUE, "*"},
};

struct comparison {
    struct judgement *judgement;
    const struct arrival *file;
    bool is_main; /* a repository's `config`, which alone may have remotes */
    /* Sets, as objects' keys. */
    json_t *old_settings;
    json_t *fixed_remotes; /* those that were there before the task */
    json_t *remotes;       /* those that will have a URL */
    /* The settings that must not change, in order. Each ends in a NUL. */
    struct buffer old_fixed;
    struct buffer new_fixed;
};

static void comparison_clear(struct comparison *comparison)
{
    json_decref(comparison->old_settings);
    json_decref(comparison->fixed_remotes);
    json_decref(comparison->remotes);
    buffer_clear(&comparison->old_fixed);
    buffer_clear(&comparison->new_fixed);
}

static remit_status set_add(json_t *set, const char *key, remit_error *err)
{
    return json_object_set_new_nocheck(set, key, json_true()) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

static bool has_word(const char *words, const char *wanted)
{
    for (struct span rest = span_of(words), word; rest.len > 0;) {
        span_split(&rest, ' ', &word);
        if (span_equal(word, span_of(wanted)) || span_equal(word, span_of("*")))
            return true;
    }
    return false;
}

static bool is_of_remote(const struct git_setting *setting)
{
    return string_equal(setting->section, "remote") && setting->subsection != NULL;
}

static bool is_of_fixed_remote(const struct comparison *comparison,
                               const struct git_setting *setting)
{
    return is_of_remote(setting) &&
           (!comparison->is_main ||
            json_object_get(comparison->fixed_remotes, setting->subsection) != NULL);
}

static enum value_rule find_rule(const struct comparison *comparison,
                                 const struct git_setting *setting)
{
    for (size_t i = 0; i < COUNT(inert_keys) && !is_of_fixed_remote(comparison, setting); i++)
        if (string_equal(inert_keys[i].section, setting->section) &&
            inert_keys[i].has_subsection == (setting->subsection != NULL) &&
            has_word(inert_keys[i].names, setting->name))
            return inert_keys[i].rule;
    return NOT_LISTED;
}

/* Only the value can hold a line break, so different settings give different text. */
static void add_setting(struct buffer *out, const struct git_setting *setting, enum value_rule rule)
{
    const bool is_named = setting->subsection != NULL && rule != BRANCH_COPIED;
    buffer_printf(out, "%s%s%s.%s\n%s\n%c%s", setting->section, is_named ? "." : "",
                  is_named ? setting->subsection : "", setting->name,
                  setting->has_bare_tab ? "tab" : "", setting->value == NULL ? '-' : '=',
                  setting->value == NULL ? "" : setting->value);
}

static remit_status note_remote(const struct git_setting *setting, void *set, remit_error *err)
{
    if (!is_of_remote(setting) || !has_word("url pushurl", setting->name))
        return REMIT_OK;
    return set_add(set, setting->subsection, err);
}

static remit_status note_remote_elsewhere(const struct git_setting *setting, void *context,
                                          remit_error *err)
{
    struct comparison *comparison = context;
    if (setting->file != NULL && string_equal(setting->file, comparison->file->path))
        return REMIT_OK;
    TRY(note_remote(setting, comparison->remotes, err));
    return note_remote(setting, comparison->fixed_remotes, err);
}

/* The remotes that the file had before the task first changed it. */
static remit_status find_first_remotes(struct comparison *comparison, struct span before,
                                       remit_error *err)
{
    struct guard *guard = comparison->judgement->guard;
    const char *path = comparison->file->path;
    if (journal_task_made(guard->journal, path))
        return REMIT_OK;
    json_auto_t *now = json_object();
    json_auto_t *first = json_object();
    TRY(git_config_parse(before, note_remote, now, err));
    SCOPED(buffer) original = {0};
    if (!journal_read_original(guard->journal, path, &original) ||
        git_config_parse(buffer_span(&original), note_remote, first, NULL) != REMIT_OK)
        TRY(git_config_parse(before, note_remote, first, err));
    const json_t *added = json_object_get(guard->added_remotes, path);
    const char *name = NULL;
    json_t *unused = NULL;
    json_object_foreach(now, name, unused)
        if (json_object_get(first, name) != NULL && json_object_get(added, name) == NULL)
            TRY(set_add(comparison->fixed_remotes, name, err));
    return REMIT_OK;
}

/* For a task without a journal of contents. */
static remit_status remember_added_remote(struct comparison *comparison, const char *name,
                                          remit_error *err)
{
    json_t *by_path = comparison->judgement->guard->added_remotes;
    const char *path = comparison->file->path;
    if (json_object_get(by_path, path) == NULL &&
        json_object_set_new_nocheck(by_path, path, json_object()) != 0)
        return FAIL_MEMORY(err);
    json_t *added = json_object_get(by_path, path);
    return json_object_size(added) < ADDED_REMOTES_MAX ? set_add(added, name, err) : REMIT_OK;
}

static remit_status find_remotes(struct comparison *comparison, struct span before,
                                 struct span content, remit_error *err)
{
    const struct arrival *file = comparison->file;
    struct git_repository repository = {0};
    struct git_settings_reader reader = {.environment =
                                             comparison->judgement->guard->context.environment,
                                         .takes_every_include = true,
                                         .visit = note_remote_elsewhere,
                                         .context = comparison};
    arrival_directory(file, repository.git_directory);
    if (!git_pointer_follow(repository.git_directory, "commondir", "", repository.common_directory))
        arrival_directory(file, repository.common_directory);
    if (file->role.type == ROLE_CONFIG && !file->is_adopted)
        reader.repository = &repository;
    /* A mistake elsewhere stops git itself, and is no reason to refuse this change. */
    if (git_settings_read(&reader, NULL) == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    TRY(git_config_parse(content, note_remote, comparison->remotes, err));
    return comparison->is_main ? find_first_remotes(comparison, before, err) : REMIT_OK;
}

static remit_status note_setting(const struct git_setting *setting, void *context, remit_error *err)
{
    struct comparison *comparison = context;
    const enum value_rule rule = find_rule(comparison, setting);
    SCOPED(buffer) text = {0};
    add_setting(&text, setting, rule);
    TRY(buffer_check(&text, err));
    if (rule == NOT_LISTED)
        buffer_add(&comparison->old_fixed, text.data, text.len + 1);
    return set_add(comparison->old_settings, text.data, err);
}

remit_status judge_work_tree(struct judgement *judgement, const struct arrival *file,
                             const char *value, remit_error *err)
{
    char directory[PATH_MAX];
    char real[PATH_MAX];
    char inside[PATH_MAX];
    struct role role;
    arrival_directory(file, directory);
    TRY(judge_pointer(judgement, directory, value, KIND_WRITE, real, err));
    /* The user's next checkout would write tracked files there. */
    if (!git_path_join(real, "config", inside))
        return FAIL(err, REMIT_DENIED, "its path is too long");
    TRY(role_find(&judgement->guard->roles, &(struct role_outlook){.git_directory = directory},
                  inside, S_IFLNK, &role, err));
    if (role.type != ROLE_NONE || guarded_path_match(real, true).partial)
        return FAIL(err, REMIT_DENIED, "a checkout in %.300s would write guarded files", real);
    return judge_named_files(judgement, directory, real, err);
}

/* Git takes the name of a remote that has no URL for a URL, and looks for old files by it. */
static remit_status judge_new_remote(struct comparison *comparison, const char *name,
                                     remit_error *err)
{
    char directory[PATH_MAX];
    arrival_directory(comparison->file, directory);
    if (!text_is_made_of(name, TEXT_ALNUM "-_./") || strchr("-./", name[0]) != NULL ||
        strstr(name, "..") != NULL)
        return FAIL(err, REMIT_DENIED, "the remote's name is more than a plain word");
    for (size_t i = 0; i < 2; i++) {
        SCOPED(buffer) old = {0};
        buffer_printf(&old, "%s/%s/%s", directory, i == 0 ? "remotes" : "branches", name);
        if (old.failed || !file_is_absent(old.data))
            return FAIL(err, REMIT_DENIED, "a remote that was there before cannot change");
    }
    return remember_added_remote(comparison, name, err);
}

static remit_status judge_value(struct comparison *comparison, const struct git_setting *setting,
                                enum value_rule rule, remit_error *err)
{
    const char *value = setting->value == NULL ? "" : setting->value;
    if (is_of_fixed_remote(comparison, setting))
        return FAIL(err, REMIT_DENIED, "a remote that was there before cannot change");
    if (is_of_remote(setting))
        TRY(judge_new_remote(comparison, setting->subsection, err));
    if (rule == ANY_VALUE || (rule == BUILT_IN && text_is_made_of(value, TEXT_ALNUM)))
        return REMIT_OK;
    if (setting->has_bare_tab)
        return FAIL(err, REMIT_DENIED, "versions of git differ on the tab in its value");
    if (rule == REMOTE_NAME)
        return string_equal(value, ".") || json_object_get(comparison->remotes, value) != NULL
                   ? REMIT_OK
                   : FAIL(err, REMIT_DENIED, "it does not name a remote");
    if (rule == REMOTE_URL && comparison->is_main && value[0] != '\0')
        return judge_url(comparison->judgement, comparison->file, value, err);
    if (rule == WORK_TREE && comparison->file->role.type == ROLE_CONFIG)
        return judge_work_tree(comparison->judgement, comparison->file, value, err);
    return FAIL(err, REMIT_DENIED, "it is not known to be inert");
}

static remit_status judge_setting(const struct git_setting *setting, void *context,
                                  remit_error *err)
{
    struct comparison *comparison = context;
    const enum value_rule rule = find_rule(comparison, setting);
    SCOPED(buffer) text = {0};
    add_setting(&text, setting, rule);
    TRY(buffer_check(&text, err));
    if (rule == NOT_LISTED)
        buffer_add(&comparison->new_fixed, text.data, text.len + 1);
    if (json_object_get(comparison->old_settings, text.data) != NULL)
        return REMIT_OK;
    TRY_AT(judge_value(comparison, setting, rule, err), err, "%.*s would change",
           (int)strcspn(text.data, "\n"), text.data);
    return REMIT_OK;
}

/* The last value wins, so their order counts too. */
static remit_status compare_fixed(const struct comparison *comparison, remit_error *err)
{
    struct span old = buffer_span(&comparison->old_fixed);
    struct span new = buffer_span(&comparison->new_fixed);
    if (comparison->old_fixed.failed || comparison->new_fixed.failed)
        return FAIL_MEMORY(err);
    for (struct span was, is; old.len + new.len > 0;) {
        span_split(&old, '\0', &was);
        span_split(&new, '\0', &is);
        const char *key = was.len > 0 ? was.data : is.data;
        if (!span_equal(was, is))
            return FAIL(err, REMIT_DENIED, "%.*s would be removed, moved or repeated: %s",
                        (int)strcspn(key, "\n"), key,
                        string_starts(key, "remote.")
                            ? "a remote that was there before cannot change"
                            : "that is not known to be inert");
    }
    return REMIT_OK;
}

struct first_remotes {
    json_t *names;
    json_t *settings;
};

static remit_status note_first_setting(const struct git_setting *setting, void *set,
                                       remit_error *err)
{
    SCOPED(buffer) text = {0};
    add_setting(&text, setting, NOT_LISTED);
    TRY(buffer_check(&text, err));
    return set_add(set, text.data, err);
}

/* A new clone of the same source may fetch other branches. */
static remit_status compare_with_first(const struct git_setting *setting, void *context,
                                       remit_error *err)
{
    const struct first_remotes *first = context;
    if (!is_of_remote(setting) || json_object_get(first->names, setting->subsection) == NULL ||
        has_word("fetch tagopt promisor partialclonefilter", setting->name))
        return REMIT_OK;
    SCOPED(buffer) text = {0};
    add_setting(&text, setting, NOT_LISTED);
    TRY(buffer_check(&text, err));
    if (json_object_get(first->settings, text.data) != NULL)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED,
                "%.*s would change: a remote that was there before cannot change",
                (int)strcspn(text.data, "\n"), text.data);
}

remit_status judge_first_remotes(struct judgement *judgement, const struct arrival *file,
                                 struct span before, struct span content, remit_error *err)
{
    SCOPED(buffer) original = {0};
    if (!journal_read_original(judgement->guard->journal, file->path, &original))
        return REMIT_OK;
    json_auto_t *names = json_object();
    json_auto_t *settings = json_object();
    const remit_status status = git_config_parse(buffer_span(&original), note_remote, names, NULL);
    if (status != REMIT_OK)
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    TRY(git_config_parse(buffer_span(&original), note_first_setting, settings, err));
    TRY(git_config_parse(before, note_first_setting, settings, err));
    return git_config_parse(content, compare_with_first, &(struct first_remotes){names, settings},
                            err);
}

remit_status judge_config(struct judgement *judgement, const struct arrival *file,
                          struct span before, struct span content, remit_error *err)
{
    SCOPED(comparison)
    comparison = {judgement,
                  file,
                  file->role.type == ROLE_CONFIG && string_ends(file->path, "/config"),
                  json_object(),
                  json_object(),
                  json_object()};
    if (comparison.old_settings == NULL || comparison.fixed_remotes == NULL ||
        comparison.remotes == NULL)
        return FAIL_MEMORY(err);
    if (content.len > GIT_CONFIG_SIZE_MAX)
        return FAIL(err, REMIT_DENIED, "it is too large to judge");
    TRY_AT(find_remotes(&comparison, before, content, err), err, "it cannot be read as settings");
    TRY_AT(git_config_parse(before, note_setting, &comparison, err), err,
           "what is there now cannot be read as settings");
    TRY(git_config_parse(content, judge_setting, &comparison, err));
    TRY(compare_fixed(&comparison, err));
    return judge_first_remotes(judgement, file, before, content, err);
}
