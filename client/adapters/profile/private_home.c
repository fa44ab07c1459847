/* Copying the user's own settings into a task's home, without the model's key. */
#include "adapters/profile/parts.h"

#include "adapters/profile/formats.h"
#include "base/file.h"
#include "base/text.h"
#include "base/tree.h"
#include "scope/guarded.h"
#include "scope/path.h"
#include "shell/scratch.h"

#include <fcntl.h>

enum {
    DEPTH_MAX = 24,
    FILES_MAX = 50000,
    BYTES_MAX = 512 * 1024 * 1024
};

struct copier {
    struct profile *profile;
    const char *directory;
    size_t files;
    size_t bytes;
};

static remit_status write_inside(const struct copier *copier, const char *name, struct buffer *text,
                                 const struct stat *like, remit_error *err)
{
    SCOPED(buffer) path = {0};
    profile_replace(copier->profile, text);
    buffer_printf(&path, "%s/%s", copier->directory, name);
    TRY(buffer_check(text, err));
    TRY(buffer_check(&path, err));
    char *slash = strrchr(path.data, '/');
    *slash = '\0';
    TRY(file_make_directories(path.data, err));
    *slash = '/';
    SCOPED_FD fd = open(path.data, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC,
                        0600 | (like->st_mode & S_IXUSR));
    if (fd < 0 || !file_write_fd(fd, buffer_span(text)) ||
        futimens(fd, (const struct timespec[]){like->st_mtim, like->st_mtim}) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", path.data);
    return REMIT_OK;
}

static remit_status copy_file(struct copier *copier, const char *path, const char *name,
                              remit_error *err)
{
    SCOPED(buffer) text = {0};
    struct stat info;
    remit_error error;
    if (stat(path, &info) != 0)
        return REMIT_OK;
    if (profile_read(copier->profile, path, &text, &error) != REMIT_OK) {
        profile_warn(copier->profile, "%s goes without a file: %s", copier->profile->name,
                     error.message);
        return REMIT_OK;
    }
    copier->bytes += text.len;
    return write_inside(copier, name, &text, &info, err);
}

static bool is_hidden(const struct profile *profile, const struct resolved_path *file)
{
    const struct action read =
        action_on_path(KIND_READ, file->path, resolved_path_aliases(file), NULL);
    bool holds_key = false;
    json_t *path = NULL;
    ROW_FOREACH(path, profile->key_files)
    {
        SCOPED(resolved_path) real = {0};
        holds_key |= path_resolve(json_string_value(path), 0, &real, NULL) == REMIT_OK &&
                     string_equal(real.path, file->path);
    }
    /* The original of a file with the key is denied, and its copy has none. */
    return (!holds_key && scope_denier(profile->host.deny, &read) != NULL) ||
           guarded_path_match(file->path, false).found ||
           path_is_within(file->path, profile->host.home);
}

/* Managers of dotfiles make links, so those are followed. */
static remit_status copy_tree(struct copier *copier, const char *path, const char *name, int depth,
                              remit_error *err)
{
    const struct profile *profile = copier->profile;
    SCOPED(resolved_path) file = {0};
    if (path_resolve(path, 0, &file, NULL) != REMIT_OK || is_hidden(profile, &file))
        return REMIT_OK;
    if (++copier->files > FILES_MAX || copier->bytes > BYTES_MAX || depth > DEPTH_MAX)
        return FAIL(err, REMIT_SETUP,
                    "the settings of %s are too large or too deep to copy, at %.512s",
                    profile->name, path);
    if (profile->host.has_planted_link(profile->host.home, &file)) {
        profile_warn(profile, "%s goes without %.512s, a link that an agent could have made",
                     profile->name, path);
        return REMIT_OK;
    }
    if (file.type == S_IFREG)
        return copy_file(copier, file.path, name, err);
    SCOPED(listing) listing = {0};
    if (file.type != S_IFDIR || !listing_open(&listing, AT_FDCWD, file.path))
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        SCOPED(buffer) from = {0};
        SCOPED(buffer) to = {0};
        buffer_printf(&from, "%s/%s", file.path, entry->d_name);
        buffer_printf(&to, "%s/%s", name, entry->d_name);
        if (from.failed || to.failed)
            return FAIL_MEMORY(err);
        if (!string_equal(entry->d_name, ".git"))
            TRY(copy_tree(copier, from.data, to.data, depth + 1, err));
    }
    return REMIT_OK;
}

/* Settings name hooks and plugins by their full paths, which differ inside. */
static remit_status redirect(struct profile *profile, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(profile_locate(profile, name, &path, err));
    if (!text_is_utf8(buffer_span(&path)) || file_is_absent(path.data))
        return REMIT_OK;
    return document_set(profile->replacements, path.data, json_sprintf(VIEW_HOME "/%s", name), err);
}

static remit_status copy_settings(struct copier *copier, remit_error *err)
{
    json_auto_t *names = json_array();
    json_t *name = NULL;
    TRY(profile_list(copier->profile, "settings", names, err));
    ROW_FOREACH(name, names)
    TRY(redirect(copier->profile, json_string_value(name), err));
    ROW_FOREACH(name, names)
    {
        SCOPED(buffer) path = {0};
        TRY(profile_locate(copier->profile, json_string_value(name), &path, err));
        if (profile_is_home_name(json_string_value(name)))
            TRY(copy_tree(copier, path.data, json_string_value(name), 0, err));
    }
    return REMIT_OK;
}

static remit_status copy_newer_login(struct copier *copier, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED_FD directory = open(copier->directory, O_PATH | O_CLOEXEC);
    struct stat own;
    struct stat kept;
    TRY(profile_locate(copier->profile, name, &path, err));
    if (stat(path.data, &own) != 0 || !S_ISREG(own.st_mode) ||
        (fstatat(directory, name, &kept, AT_SYMLINK_NOFOLLOW) == 0 &&
         kept.st_mtime >= own.st_mtime))
        return REMIT_OK;
    return copy_file(copier, path.data, name, err);
}

/* NULL if a reference in it has no value. */
static json_t *expand_value(struct profile *profile, json_t *value)
{
    if (!json_is_array(value))
        return json_is_string(value) ? profile_expand(profile, value) : json_incref(value);
    json_auto_t *items = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        if (json_array_append_new(items, expand_value(profile, json_array_get(value, i))) != 0)
            return NULL;
    return json_incref(items);
}

/* RFC 7386, with references in the keys and the strings. */
static remit_status apply_patch(struct profile *profile, json_t *target, json_t *patch,
                                remit_error *err)
{
    const char *written = NULL;
    json_t *value = NULL;
    json_object_foreach(patch, written, value) {
        SCOPED(buffer) key = {0};
        json_auto_t *template = json_string(written);
        json_auto_t *expanded = expand_value(profile, value);
        if (expanded == NULL || !profile_expand_text(profile, template, &key))
            continue;
        if (json_is_null(value)) {
            json_object_del(target, key.data);
        } else if (!json_is_object(value)) {
            TRY(document_set(target, key.data, json_deep_copy(expanded), err));
        } else {
            if (!json_is_object(json_object_get(target, key.data)))
                TRY(document_set(target, key.data, json_object(), err));
            TRY(apply_patch(profile, json_object_get(target, key.data), value, err));
        }
    }
    return REMIT_OK;
}

static remit_status edit_file(struct copier *copier, const char *name, json_t *patches,
                              remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    json_auto_t *settings = NULL;
    buffer_printf(&path, "%s/%s", copier->directory, name);
    TRY(buffer_check(&path, err));
    if (!file_is_absent(path.data))
        TRY(file_read(path.data, 2 * (size_t)SETTINGS_FILE_MAX, &text, err));
    TRY_AT(format_parse_json(buffer_span(&text), true, &settings, err), err, "%s", name);
    json_auto_t *before = json_deep_copy(settings);
    json_t *patch = NULL;
    ROW_FOREACH(patch, patches)
    TRY(apply_patch(copier->profile, settings, patch, err));
    if (json_equal(before, settings))
        return REMIT_OK;
    buffer_truncate(&text, 0);
    document_write_as(&text, settings, JSON_INDENT(2));
    return write_inside(copier, name, &text, &(struct stat){.st_mtim.tv_nsec = UTIME_NOW}, err);
}

/* A harness may be told to put a file there, and not make its directory. */
static remit_status make_cache(const struct copier *copier, const char *name, remit_error *err)
{
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/%s", copier->directory, name);
    TRY(buffer_check(&path, err));
    return file_is_absent(path.data) ? file_make_directories(path.data, err) : REMIT_OK;
}

remit_status profile_fill_home(struct profile *profile, const char *directory, remit_error *err)
{
    struct copier copier = {profile, directory};
    const char *name = NULL;
    json_t *item = NULL;
    TRY(copy_settings(&copier, err));
    ROW_FOREACH(item, json_object_get(profile->row, "caches"))
    TRY(make_cache(&copier, json_string_value(item), err));
    ROW_FOREACH(item, json_object_get(json_object_get(profile->row, "login"), "files"))
    if (profile->uses_login)
        TRY(copy_newer_login(&copier, json_string_value(item), err));
    json_object_foreach(json_object_get(profile->row, "edits"), name, item)
        TRY(edit_file(&copier, name, item, err));
    return profile_check(profile, err);
}
