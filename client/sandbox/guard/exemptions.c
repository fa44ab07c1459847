/* Changes to guarded files that pass whatever the content means, so that clones and packages work.
 */
#include "sandbox/guard/judge.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/tree.h"
#include "git/read.h"
#include "git/settings.h"
#include "scope/path.h"

#include <fcntl.h>

enum {
    REMOVED_MAX = 20000
};

#define A_DIRECTORY "/"
#define OWN_STAYS "a granted root's own cannot be removed or moved"

bool read_plain_file(const char *path, struct buffer *out, mode_t *mode)
{
    struct stat info;
    if (lstat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    SCOPED_FD fd = tree_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &info) != 0 || !S_ISREG(info.st_mode))
        return false;
    if (mode != NULL)
        *mode = info.st_mode;
    return file_read_fd(fd, JUDGED_SIZE_MAX, out, NULL) == REMIT_OK;
}

/* It looks from the project upwards: a new .vscode in an old project does not count. */
bool is_in_made_directory(struct guard *guard, const struct arrival *file)
{
    if (file->role.type != ROLE_SETTINGS && file->role.type != ROLE_WAY_TO_SETTINGS)
        return false;
    char directory[PATH_MAX];
    memcpy(directory, file->path, file->role.owner_len);
    for (size_t len = file->role.owner_len; len > 0;
         len = (size_t)(path_base(directory) - directory) - 1) {
        directory[len] = '\0';
        if (journal_task_made(guard->journal, directory))
            return true;
    }
    return false;
}

bool is_in_new_directory(struct guard *guard, const struct arrival *file)
{
    return is_in_made_directory(guard, file) && !is_behind_replacing_link(guard, file->path);
}

/* Git passes over a hook that is not executable, so a copy of one must not become so. */
static bool is_switched_off(const struct arrival *file, mode_t mode)
{
    return file->role.type == ROLE_HOOK && git_name_is_hook(path_base(file->path)) &&
           (mode & S_IXUSR) == 0;
}

struct template_search {
    struct git_settings_reader reader;
    struct buffer *path;
};

static remit_status note_template(const struct git_setting *setting, void *context,
                                  remit_error *err)
{
    struct template_search *search = context;
    if (!git_setting_is(setting, "init", "templatedir"))
        return REMIT_OK;
    buffer_truncate(search->path, 0);
    return git_settings_path(&search->reader, setting->value, NULL, search->path, err);
}

/* `git init` copies the user's template, and `git worktree add` checks out the tracked hooks. */
static bool find_original(struct guard *guard, const struct arrival *file, char out[PATH_MAX])
{
    SCOPED(buffer) path = {0};
    if ((file->role.type != ROLE_HOOK && file->role.type != ROLE_PROGRAM) ||
        file->role.owner_len == 0)
        return false;
    if (file->role.is_named) {
        struct git_repository repository;
        buffer_add(&path, file->path, file->role.owner_len);
        if (path.failed || !git_repository_at(path.data, &repository) ||
            !string_ends(repository.common_directory, "/.git"))
            return false;
        buffer_truncate(&path, 0);
        buffer_add(&path, repository.common_directory,
                   strlen(repository.common_directory) - strlen("/.git"));
    } else {
        struct template_search search = {
            {.environment = guard->context.environment, .visit = note_template, .context = &search},
            &path};
        if (git_settings_read(&search.reader, NULL) != REMIT_OK || path.len == 0)
            return false;
    }
    buffer_add_string(&path, file->path + file->role.owner_len);
    struct role role;
    /* The original counts only if it is guarded itself. */
    return !path.failed && realpath(path.data, out) != NULL && !string_equal(out, file->path) &&
           role_find(&guard->roles, NULL, out, file->type, &role, NULL) == REMIT_OK &&
           role.type >= ROLE_HOOK;
}

static const char *removed_hash(const struct guard *guard, const struct arrival *file)
{
    return document_text(guard->removed, file->path);
}

/* An earlier sandbox of the task may have removed it. For settings, the mode does not matter. */
static bool read_before_task(struct guard *guard, const struct arrival *file, struct buffer *out)
{
    return file->role.type == ROLE_SETTINGS &&
           journal_read_original(guard->journal, file->path, out);
}

bool has_known_copy(struct guard *guard, const struct arrival *file)
{
    char original[PATH_MAX];
    const char *hash = removed_hash(guard, file);
    if (hash[0] != '\0' && string_equal(hash, A_DIRECTORY) == (file->type == S_IFDIR))
        return true;
    if (file->role.type == ROLE_SETTINGS && file->type == S_IFDIR)
        return !file->role.is_own;
    SCOPED(buffer) before = {0};
    return find_original(guard, file, original) || read_before_task(guard, file, &before);
}

static bool holds_same(const char *path, struct span content, mode_t *mode)
{
    SCOPED(buffer) bytes = {0};
    return read_plain_file(path, &bytes, mode) && span_equal(buffer_span(&bytes), content);
}

/* Writing in place keeps the mode. A file that is moved there brings its own. */
static bool is_rewrite(const struct arrival *file, struct span content)
{
    mode_t mode = 0;
    struct stat source;
    if (file->is_adopted || !holds_same(file->path, content, &mode))
        return false;
    return file->source == NULL || file->role.type < ROLE_HOOK ||
           (lstat(file->source, &source) == 0 && ((source.st_mode ^ mode) & S_IXUSR) == 0);
}

const char *match_known_copy(struct guard *guard, const struct arrival *file, struct span content)
{
    char hash[HASH_HEX_SIZE];
    char original[PATH_MAX];
    mode_t mode = 0;
    if (is_rewrite(file, content))
        return "rewritten with the same bytes";
    hash_hex(content, hash);
    SCOPED(buffer) before = {0};
    if (string_equal(hash, removed_hash(guard, file)) ||
        (read_before_task(guard, file, &before) && span_equal(buffer_span(&before), content)))
        return "put back as it was";
    if (find_original(guard, file, original) && holds_same(original, content, &mode) &&
        !is_switched_off(file, mode))
        return "a copy of the user's own";
    return NULL;
}

static remit_status refuse_naming(const struct git_setting *setting, void *context,
                                  remit_error *err)
{
    (void)context, (void)err;
    return git_setting_names_file(setting) ? REMIT_DENIED : REMIT_OK;
}

/* While a file is gone, what it names or leads to is not guarded. Such a file is judged anew. */
static bool may_come_back(const struct arrival *file, struct span content, mode_t mode)
{
    if (file->role.type == ROLE_CONFIG || file->role.type == ROLE_INCLUDE)
        return git_config_parse(content, refuse_naming, NULL, NULL) == REMIT_OK;
    return !role_can_be_inert(file->role.type) && !is_switched_off(file, mode);
}

static void remember_removed(struct guard *guard, const struct arrival *file)
{
    char hash[HASH_HEX_SIZE] = A_DIRECTORY;
    SCOPED(buffer) content = {0};
    mode_t mode = 0;
    if (json_object_size(guard->removed) >= REMOVED_MAX || is_in_new_directory(guard, file))
        return;
    if (file->type != S_IFDIR) {
        if (!read_plain_file(file->path, &content, &mode) ||
            !may_come_back(file, buffer_span(&content), mode))
            return;
        hash_hex(buffer_span(&content), hash);
    }
    json_object_set_new_nocheck(guard->removed, file->path, json_string(hash));
}

/* Git removes these itself, in the course of its work. */
static bool is_transient(enum role_type type)
{
    return type >= ROLE_TODO && type <= ROLE_SEQUENCER_OPTIONS;
}

static bool was_given(struct guard *guard, const struct arrival *file)
{
    return file->role.is_own && !is_transient(file->role.type) &&
           !is_in_new_directory(guard, file) && !journal_task_made(guard->journal, file->path);
}

/* Its settings would be unguarded until somebody repaired it. */
static remit_status judge_marker_removal(struct guard *guard, const struct arrival *file,
                                         remit_error *err)
{
    char directory[PATH_MAX];
    char config[PATH_MAX];
    struct arrival marker = *file;
    arrival_directory(file, directory);
    if (!git_path_join(directory, "config", config))
        return REMIT_OK;
    TRY(role_find(&guard->roles, NULL, config, S_IFREG, &marker.role, err));
    marker.role = (struct role){ROLE_REPOSITORY, .is_own = marker.role.is_own};
    if (!was_given(guard, &marker))
        return REMIT_OK;
    return refuse_unless_named(guard, &marker, OWN_STAYS, err);
}

static bool can_name_files(const struct arrival *file)
{
    const enum role_type type = file->role.type;
    return (type >= ROLE_INCLUDE && type <= ROLE_COMMONDIR) ||
           (type != ROLE_NONE && file->type == S_IFLNK) || git_directory_needs(file->path) ||
           string_ends(file->path, "/.git/HEAD");
}

remit_status note_named_files(struct guard *guard, const struct arrival *file, remit_error *err)
{
    if (!can_name_files(file) || journal_task_made(guard->journal, file->path))
        return REMIT_OK;
    /* The guard's own cache also has the names of repositories that lie elsewhere. */
    SCOPED(role_cache) cache = {&guard->context};
    struct role role;
    TRY(role_find(&cache, NULL, file->path, file->type, &role, err));
    for (size_t i = 0; i < cache.names.count; i++) {
        const struct named_path *named = &cache.names.items[i];
        if (!named->role.is_own && named->role.type != ROLE_WAY_TO_GIT && named->len < PATH_MAX)
            TRY(journal_note_named(guard->journal, file->path, named->path, err));
    }
    return REMIT_OK;
}

static remit_status permit_removal(struct judgement *judgement, const struct arrival *file,
                                   remit_error *err)
{
    struct guard *guard = judgement->guard;
    const bool is_stray_link = file->role.type == ROLE_WAY_TO_GIT && !file->role.is_named;
    if (git_directory_needs(file->path))
        TRY(judge_marker_removal(guard, file, err));
    if (file->role.type == ROLE_NONE || is_transient(file->role.type) || is_stray_link ||
        refuse_unless_named(guard, file, NULL, NULL) == REMIT_OK)
        return REMIT_OK;
    if (was_given(guard, file))
        return refuse_unless_named(guard, file, OWN_STAYS, err);
    remember_removed(guard, file);
    if (file->type != S_IFDIR)
        judgement->verdict->exemption = "removed";
    return REMIT_OK;
}

remit_status judge_removal(struct judgement *judgement, const struct arrival *file,
                           remit_error *err)
{
    TRY(permit_removal(judgement, file, err));
    return note_named_files(judgement->guard, file, err);
}

/* `git init` tries chmod on its settings. Only a hook's mode decides whether something runs. */
remit_status judge_metadata(struct judgement *judgement, const struct arrival *file, mode_t mode,
                            remit_error *err)
{
    if (file->role.type == ROLE_CONFIG || (!was_given(judgement->guard, file) &&
                                           (file->type != S_IFREG || !is_switched_off(file, mode))))
        return REMIT_OK;
    return refuse_unless_named(judgement->guard, file, "its mode and attributes count too", err);
}
