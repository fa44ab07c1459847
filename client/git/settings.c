#include "git/settings.h"

#include "base/text.h"
#include "git/condition.h"
#include "git/keys.h"
#include "git/read.h"

#include <pwd.h>
#include <stdio.h>

enum {
    INCLUDE_DEPTH_MAX = 10, /* git's own */
    FILE_COUNT_MAX = 1024,
    TOTAL_SIZE_MAX = 4 * GIT_CONFIG_SIZE_MAX,
    URLS_SIZE_MAX = 64 * 1024,
    VARIABLE_COUNT_MAX = 1024,
    PASSWD_SIZE = 4096
};

struct walk {
    const struct git_settings_reader *reader;
    const char *file;
    size_t depth;
    size_t file_count;
    size_t total_size;
    bool collects_urls; /* this is the extra pass that hasconfig needs */
    bool has_urls;
    struct buffer urls; /* each ends in a NUL */
};

static void walk_clear(struct walk *walk)
{
    buffer_clear(&walk->urls);
}

static remit_status read_all(struct walk *walk, remit_error *err);
static remit_status read_file(struct walk *walk, const char *path, remit_error *err);

const char *git_settings_variable(const struct git_settings_reader *reader, const char *name)
{
    if (reader->environment == NULL)
        return getenv(name);
    for (char *const *entry = reader->environment; *entry != NULL; entry++)
        if (string_starts(*entry, name) && (*entry)[strlen(name)] == '=')
            return *entry + strlen(name) + 1;
    return NULL;
}

static bool add_home(const struct git_settings_reader *reader, struct span user, struct buffer *out)
{
    char name[LOGIN_NAME_MAX];
    char strings[PASSWD_SIZE];
    struct passwd entry;
    struct passwd *found = NULL;
    const char *home = NULL;
    if (user.len == 0) {
        home = git_settings_variable(reader, "HOME");
    } else if (user.len < sizeof(name)) {
        (void)snprintf(name, sizeof(name), "%.*s", (int)user.len, user.data);
        if (getpwnam_r(name, &entry, strings, sizeof(strings), &found) == 0 && found != NULL)
            home = found->pw_dir;
    }
    if (home == NULL || home[0] != '/')
        return false;
    buffer_add_string(out, home);
    return true;
}

remit_status git_settings_path(const struct git_settings_reader *reader, const char *value,
                               const char *base, struct buffer *out, remit_error *err)
{
    if (value == NULL)
        return FAIL_INPUT(err, "a setting of git's that names a path has no value");
    struct span path = span_of(value);
    span_skip(&path, ":(optional)");
    if (strchr(value, '\t') != NULL)
        return FAIL_INPUT(err, "versions of git differ on the tab in the path %.512s", value);
    if (span_skip(&path, "%(prefix)/")) {
        buffer_printf(out, "%s%s", path.data[0] == '/' ? "" : "/usr/", path.data);
    } else if (span_skip(&path, "~")) {
        size_t user_len = strcspn(path.data, "/");
        if (!add_home(reader, (struct span){path.data, user_len}, out))
            return FAIL_INPUT(err, "cannot find the home directory in %.512s", value);
        buffer_add_string(out, path.data + user_len);
    } else if (path.data[0] == '/') {
        buffer_add_string(out, path.data);
    } else if (base != NULL) {
        buffer_printf(out, "%s%s%s", base, string_ends(base, "/") ? "" : "/", path.data);
    } else {
        return FAIL_INPUT(err, "the path %.512s is relative to nothing", value);
    }
    return buffer_check(out, err);
}

bool git_settings_xdg_path(const struct git_settings_reader *reader, const char *name,
                           struct buffer *out)
{
    const char *directory = git_settings_variable(reader, "XDG_CONFIG_HOME");
    const char *home = git_settings_variable(reader, "HOME");
    if (directory != NULL && directory[0] != '\0')
        buffer_printf(out, "%s/git/%s", directory, name);
    else if (home != NULL)
        buffer_printf(out, "%s/.config/git/%s", home, name);
    else
        return false;
    return true;
}

static remit_status test_urls(struct walk *walk, const char *glob, bool *holds, remit_error *err)
{
    if (!walk->has_urls) {
        struct walk pass = {.reader = walk->reader, .collects_urls = true};
        remit_status status = read_all(&pass, err);
        walk->urls = pass.urls;
        walk->has_urls = true;
        TRY(status);
    }
    struct span url;
    for (struct span rest = buffer_span(&walk->urls); !*holds && span_split(&rest, '\0', &url);)
        *holds = git_glob_matches(glob, url.data, false);
    return REMIT_OK;
}

static remit_status is_taken(struct walk *walk, const struct git_setting *setting, bool *taken,
                             remit_error *err)
{
    *taken = git_setting_is(setting, "include", "path");
    if (setting->subsection == NULL || !git_key_is_include(setting))
        return REMIT_OK;
    struct span condition = span_of(setting->subsection);
    if (walk->reader->takes_every_include)
        *taken = true;
    else if (!span_skip(&condition, CONDITION_REMOTE_URL))
        return git_condition_test(walk->reader, condition.data, walk->file, taken, err);
    else if (!walk->collects_urls) /* git refuses a URL in a file that is included for one */
        return test_urls(walk, condition.data, taken, err);
    return REMIT_OK;
}

static remit_status include(struct walk *walk, const char *value, remit_error *err)
{
    SCOPED(buffer) base = {0};
    SCOPED(buffer) path = {0};
    if (walk->file != NULL) {
        const char *slash = strrchr(walk->file, '/');
        if (slash == NULL)
            buffer_add_string(&base, ".");
        else
            buffer_add(&base, walk->file, (size_t)(slash - walk->file) + 1);
    }
    TRY(buffer_check(&base, err));
    TRY(git_settings_path(walk->reader, value, base.data, &path, err));
    walk->depth++;
    remit_status status = read_file(walk, buffer_text(&path), err);
    walk->depth--;
    return status;
}

static remit_status collect_url(struct walk *walk, const struct git_setting *setting,
                                remit_error *err)
{
    if (string_equal(setting->section, "remote") && setting->subsection != NULL &&
        string_equal(setting->name, "url") && setting->value != NULL)
        buffer_add(&walk->urls, setting->value, strlen(setting->value) + 1);
    if (walk->urls.len > URLS_SIZE_MAX)
        return FAIL_INPUT(err, "the remotes' URLs exceed %d bytes", URLS_SIZE_MAX);
    return buffer_check(&walk->urls, err);
}

static remit_status take_setting(const struct git_setting *parsed, void *context, remit_error *err)
{
    struct walk *walk = context;
    struct git_setting setting = *parsed;
    setting.file = walk->file;
    if (walk->collects_urls)
        TRY(collect_url(walk, &setting, err));
    else if (walk->reader->visit != NULL)
        TRY(walk->reader->visit(&setting, walk->reader->context, err));
    bool taken = false;
    TRY(is_taken(walk, &setting, &taken, err));
    return taken ? include(walk, setting.value, err) : REMIT_OK;
}

static remit_status read_file(struct walk *walk, const char *path, remit_error *err)
{
    const struct git_settings_reader *reader = walk->reader;
    SCOPED(buffer) text = {0};
    if (reader->visit_file != NULL && !walk->collects_urls)
        TRY(reader->visit_file(path, reader->context, err));
    TRY(git_file_read(path, GIT_CONFIG_SIZE_MAX, &text, err));
    walk->total_size += text.len;
    if (walk->depth > INCLUDE_DEPTH_MAX && text.len > 0)
        return FAIL_INPUT(err, "includes are nested more than %d deep", INCLUDE_DEPTH_MAX);
    if (++walk->file_count > FILE_COUNT_MAX || walk->total_size > TOTAL_SIZE_MAX)
        return FAIL_INPUT(err, "git's settings exceed %d files or %d bytes", FILE_COUNT_MAX,
                          TOTAL_SIZE_MAX);
    const char *outer = walk->file;
    walk->file = path;
    remit_status status = git_config_parse(buffer_span(&text), take_setting, walk, err);
    walk->file = outer;
    if (status == REMIT_INVALID_INPUT && walk->depth <= 1)
        error_locate(err, "%.256s", path);
    return status;
}

static remit_status read_in(struct walk *walk, const char *directory, const char *name,
                            remit_error *err)
{
    char path[PATH_MAX];
    if (!git_path_join(directory, name, path))
        return FAIL_INPUT(err, "the path of git's settings in %.512s is too long", directory);
    return read_file(walk, path, err);
}

/* Git passes over a file of the user's that it may not read, as after su. */
static remit_status read_user_file(struct walk *walk, const struct buffer *path, remit_error *err)
{
    TRY(buffer_check(path, err));
    if (path->len == 0 || (access(path->data, R_OK) != 0 && errno == EACCES))
        return REMIT_OK;
    return read_file(walk, path->data, err);
}

static remit_status read_user(struct walk *walk, remit_error *err)
{
    const char *named = git_settings_variable(walk->reader, "GIT_CONFIG_GLOBAL");
    const char *home = git_settings_variable(walk->reader, "HOME");
    SCOPED(buffer) path = {0};
    if (named == NULL && git_settings_xdg_path(walk->reader, "config", &path))
        TRY(read_user_file(walk, &path, err));
    buffer_truncate(&path, 0);
    if (named != NULL)
        buffer_add_string(&path, named);
    else if (home != NULL)
        buffer_printf(&path, "%s/.gitconfig", home);
    return read_user_file(walk, &path, err);
}

static char *to_lower(char *text)
{
    for (char *at = text; *at != '\0'; at++)
        if (*at >= 'A' && *at <= 'Z')
            *at = (char)(*at - 'A' + 'a');
    return text;
}

static remit_status read_variable(struct walk *walk, int index, remit_error *err)
{
    char name[sizeof("GIT_CONFIG_VALUE_-2147483648")];
    (void)snprintf(name, sizeof(name), "GIT_CONFIG_VALUE_%d", index);
    struct git_setting setting = {.value = git_settings_variable(walk->reader, name)};
    (void)snprintf(name, sizeof(name), "GIT_CONFIG_KEY_%d", index);
    const char *given = git_settings_variable(walk->reader, name);
    if (given == NULL || setting.value == NULL || strchr(given, '.') == NULL)
        return FAIL_INPUT(err, "%s or its value is missing or malformed", name);
    SCOPED_STRING key = NULL;
    TRY(string_copy(given, &key, err));
    char *first = strchr(key, '.');
    char *last = strrchr(key, '.');
    *first = *last = '\0';
    setting.section = to_lower(key);
    setting.subsection = first == last ? NULL : first + 1;
    setting.name = to_lower(last + 1);
    return take_setting(&setting, walk, err);
}

static remit_status read_variables(struct walk *walk, remit_error *err)
{
    const char *text = git_settings_variable(walk->reader, "GIT_CONFIG_COUNT");
    int64_t count = 0;
    if (text != NULL && text[0] != '\0' &&
        !text_to_number(span_of(text), VARIABLE_COUNT_MAX, &count))
        return FAIL_INPUT(err, "GIT_CONFIG_COUNT is not a number up to %d", VARIABLE_COUNT_MAX);
    for (int i = 0; i < count; i++)
        TRY(read_variable(walk, i, err));
    return REMIT_OK;
}

static remit_status read_all(struct walk *walk, remit_error *err)
{
    const struct git_repository *repository = walk->reader->repository;
    const char *no_system = git_settings_variable(walk->reader, "GIT_CONFIG_NOSYSTEM");
    const char *system = git_settings_variable(walk->reader, "GIT_CONFIG_SYSTEM");
    if (system == NULL)
        system = "/etc/gitconfig";
    if (system[0] != '\0' && (no_system == NULL || !git_value_is_true(no_system)))
        TRY(read_file(walk, system, err));
    TRY(read_user(walk, err));
    if (repository != NULL) {
        TRY(read_in(walk, repository->common_directory, "config", err));
        if (repository->has_worktree_config || walk->reader->takes_every_include)
            TRY(read_in(walk, repository->git_directory, "config.worktree", err));
    }
    return read_variables(walk, err);
}

remit_status git_settings_read(const struct git_settings_reader *reader, remit_error *err)
{
    SCOPED(walk) walk = {.reader = reader};
    return read_all(&walk, err);
}

remit_status git_settings_read_variables(const struct git_settings_reader *reader, remit_error *err)
{
    SCOPED(walk) walk = {.reader = reader};
    return read_variables(&walk, err);
}
