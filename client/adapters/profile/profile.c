#include "adapters/profile/parts.h"

#include "adapters/profile/formats.h"
#include "base/file.h"
#include "base/text.h"
#include "scope/guarded.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <fcntl.h>

bool profile_is_home_name(const char *name)
{
    if (name[0] == '~' || string_ends(name, "/"))
        return false;
    struct span rest = span_of(name);
    for (bool has_more = true; has_more;) {
        struct span part;
        has_more = span_split(&rest, '/', &part);
        if (part.len == 0 || span_equal(part, span_of(".")) || span_equal(part, span_of("..")))
            return false;
    }
    return true;
}

void profile_warn(const struct profile *profile, const char *format, ...)
{
    remit_error line;
    va_list arguments;
    va_start(arguments, format);
    error_format(&line, format, arguments);
    va_end(arguments);
    profile->host.warn(line.message, NULL);
}

/* What is not UTF-8 is left out. */
static remit_status bind_text(json_t *object, struct span name, const char *value, remit_error *err)
{
    if (value == NULL || !text_is_utf8(name) || !text_is_utf8(span_of(value)) ||
        json_object_setn_new(object, name.data, name.len, json_string(value)) == 0)
        return REMIT_OK;
    return FAIL_MEMORY(err);
}

/* The flag at `word`, as --NAME=VALUE, -XVALUE, or with its value in the next word. */
static const char *split_flag(const char *const *word, struct span *flag)
{
    const char *text = *word;
    *flag = (struct span){text, text[0] == '-' ? strcspn(text, "=") : 0};
    if (flag->len > 2 && text[1] != '-') {
        flag->len = 2;
        return text + 2;
    }
    return text[flag->len] == '=' ? text + flag->len + 1 : word[1];
}

#define FLAGS_FOREACH(word, profile)                                                               \
    for (const char *const *(word) = (profile)->argv + 1;                                          \
         *(word) != NULL && !string_equal(*(word), "--"); (word)++)

static remit_status bind_start(struct profile *profile, remit_error *err)
{
    profile->bound = json_pack("{s:{},s:{},s:s,s:s}", "env", "flags", "project",
                               profile->host.project, "directory", profile->host.directory);
    if (profile->bound == NULL)
        return FAIL_MEMORY(err);
    for (char **variable = environ; *variable != NULL; variable++) {
        struct span rest = span_of(*variable);
        struct span name;
        if (span_split(&rest, '=', &name))
            TRY(bind_text(json_object_get(profile->bound, "env"), name, rest.data, err));
    }
    FLAGS_FOREACH(word, profile)
    {
        struct span flag;
        const char *value = split_flag(word, &flag);
        if (flag.len > 0)
            TRY(bind_text(json_object_get(profile->bound, "flags"), flag, value, err));
    }
    return REMIT_OK;
}

remit_status profile_load(struct profile *profile, const char *name, remit_error *err)
{
    profile->rules = json_array();
    profile->keys = json_array();
    profile->key_files = json_array();
    profile->texts = json_object();
    profile->used = json_object();
    profile->variables = json_object();
    profile->replacements = json_object();
    TRY(row_load(profile->host.home, ROW_COMMON, &profile->common, err));
    TRY(row_load(profile->host.home, string_equal(name, ROW_COMMON) ? "" : name, &profile->row,
                 err));
    profile->name = json_object_size(profile->row) > 0 ? name : NULL;
    return bind_start(profile, err);
}

void profile_clear(struct profile *profile)
{
    json_t *const owned[] = {
        profile->row,   profile->common, profile->rules, profile->keys,      profile->key_files,
        profile->bound, profile->texts,  profile->used,  profile->variables, profile->replacements};
    for (size_t i = 0; i < COUNT(owned); i++)
        json_decref(owned[i]);
}

/* Adds the place that the environment gives for `name`, if it gives one. */
static bool find_location(struct profile *profile, const char *name, struct buffer *out)
{
    const char *inner = NULL;
    json_t *choices = NULL;
    json_object_foreach(json_object_get(profile->row, "locations"), inner, choices) {
        if (path_is_within(name, inner) && profile_expand_text(profile, choices, out)) {
            buffer_add_string(out, name + strlen(inner));
            return true;
        }
    }
    return false;
}

remit_status profile_locate(struct profile *profile, const char *name, struct buffer *out,
                            remit_error *err)
{
    SCOPED(buffer) typed = {0};
    if (!find_location(profile, name, &typed))
        buffer_printf(&typed, "~/%s", name);
    TRY(buffer_check(&typed, err));
    return home_expand_tilde(typed.data, out, err);
}

remit_status profile_read(const struct profile *profile, const char *path, struct buffer *out,
                          remit_error *err)
{
    SCOPED(resolved_path) file = {0};
    if (path_resolve(path, 0, &file, NULL) != REMIT_OK || file.type != S_IFREG)
        return REMIT_OK;
    if (profile->host.has_planted_link(profile->host.home, &file))
        return FAIL(err, REMIT_SETUP, "%.512s leads through a link that an agent could have made",
                    path);
    return file_read(file.path, SETTINGS_FILE_MAX, out, err);
}

/* Whoever wrote it would choose the host that gets the user's key. */
static remit_status refuse_if_writable(struct profile *profile, const char *name, const char *path,
                                       remit_error *err)
{
    SCOPED(buffer) location = {0};
    SCOPED(resolved_path) file = {0};
    if (!find_location(profile, name, &location) ||
        path_resolve(path, 0, &file, NULL) != REMIT_OK || guarded_runs_later(file.path))
        return REMIT_OK;
    SCOPE_FOREACH(entry, profile->host.allow)
        if (entry->kind == KIND_WRITE && path_is_within(file.path, entry->name))
            return FAIL(err, REMIT_SETUP,
                        "%.512s lies where an agent could have written it, so it cannot serve as "
                        "your own settings; move it out of %.200s",
                        file.path, entry->name);
    return REMIT_OK;
}

static remit_status read_file_source(struct profile *profile, const char *name, json_t *into,
                                     remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) text = {0};
    json_auto_t *settings = NULL;
    TRY(profile_locate(profile, name, &path, err));
    TRY(profile_read(profile, path.data, &text, err));
    if (text.len == 0)
        return REMIT_OK;
    TRY(refuse_if_writable(profile, name, path.data, err));
    TRY_AT(format_parse(name, buffer_span(&text), &settings, err), err, "%.512s", path.data);
    TRY(document_set(profile->texts, path.data, json_stringn_nocheck(text.data, text.len), err));
    return json_object_update_recursive(into, settings) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

/* Each value of the flag is a line of TOML. One that is not is the harness's to judge. */
static void read_flag_source(const struct profile *profile, const char *name, json_t *into)
{
    FLAGS_FOREACH(word, profile)
    {
        struct span flag;
        const char *value = split_flag(word, &flag);
        if (value != NULL && span_equal(flag, span_of(name)) &&
            format_parse_toml(span_of(value), into, NULL) != REMIT_OK)
            continue;
    }
}

static remit_status read_source(struct profile *profile, const char *source, json_t *parts,
                                remit_error *err)
{
    TRY(document_set(profile->bound, source, json_object(), err));
    json_t *into = json_object_get(profile->bound, source);
    json_t *part = NULL;
    ROW_FOREACH(part, parts)
    {
        SCOPED(buffer) name = {0};
        if (!profile_expand_text(profile, part, &name) || !profile_is_home_name(name.data))
            continue;
        if (name.data[0] == '-')
            read_flag_source(profile, name.data, into);
        else
            TRY(read_file_source(profile, name.data, into, err));
    }
    return REMIT_OK;
}

remit_status profile_open(struct profile *profile, remit_error *err)
{
    const char *source = NULL;
    json_t *parts = NULL;
    json_object_foreach(json_object_get(profile->row, "sources"), source, parts)
        TRY(read_source(profile, source, parts, err));
    TRY(profile_find_models(profile, err));
    return profile_check(profile, err);
}

static remit_status add_expanded(struct profile *profile, json_t *list, json_t *out,
                                 remit_error *err)
{
    json_t *item = NULL;
    ROW_FOREACH(item, list)
    {
        json_auto_t *value = profile_expand(profile, item);
        if (json_is_string(value))
            TRY(document_append(out, json_incref(value), err));
    }
    return profile_check(profile, err);
}

remit_status profile_list(struct profile *profile, const char *field, json_t *out, remit_error *err)
{
    return add_expanded(profile, json_object_get(profile->row, field), out, err);
}

remit_status profile_list_settings(struct profile *profile, json_t *out, remit_error *err)
{
    json_auto_t *names = json_array();
    const char *source = NULL;
    json_t *item = NULL;
    TRY(profile_list(profile, "settings", names, err));
    json_object_foreach(json_object_get(profile->row, "sources"), source, item)
        TRY(add_expanded(profile, item, names, err));
    ROW_FOREACH(item, names)
    {
        SCOPED(buffer) path = {0};
        if (json_string_value(item)[0] != '-' &&
            profile_locate(profile, json_string_value(item), &path, NULL) == REMIT_OK)
            TRY(document_append(out, json_string_nocheck(path.data), err));
    }
    return REMIT_OK;
}

static void replace_all(struct buffer *text, const char *old, const char *new)
{
    struct buffer result = {.failed = text->failed};
    struct span rest = buffer_span(text);
    for (const char *found; (found = memmem(rest.data, rest.len, old, strlen(old))) != NULL;) {
        const size_t before = (size_t)(found - rest.data);
        buffer_add(&result, rest.data, before);
        buffer_add_string(&result, new);
        rest = (struct span){found + strlen(old), rest.len - before - strlen(old)};
    }
    if (rest.len == text->len)
        return;
    buffer_add(&result, rest.data, rest.len);
    buffer_clear(text);
    *text = result;
}

void profile_replace(const struct profile *profile, struct buffer *text)
{
    const char *old = NULL;
    json_t *new = NULL;
    json_object_foreach(profile->replacements, old, new)
        replace_all(text, old, json_string_value(new));
}

/* An argument need not be UTF-8. */
static remit_status add_word(const struct profile *profile, struct buffer *word, json_t *out,
                             remit_error *err)
{
    profile_replace(profile, word);
    TRY(buffer_check(word, err));
    return document_append(out, json_string_nocheck(buffer_text(word)), err);
}

/* Gives how many of the user's words it stands for: none, unless the row forces this flag. */
static size_t force_flag(struct profile *profile, const char *const *word, struct buffer *out)
{
    struct span flag;
    const char *given = split_flag(word, &flag);
    json_t *forced = json_object_getn(json_object_get(profile->row, "forced"), flag.data, flag.len);
    SCOPED(buffer) value = {0};
    if (given == NULL || !profile_expand_text(profile, forced, &value) ||
        string_equal(given, value.data))
        return 0;
    buffer_printf(out, "%.*s=%s", (int)flag.len, flag.data, value.data);
    profile_warn(profile, "%s gets %s in place of %.100s, which cannot work in a sandbox",
                 profile->name, buffer_text(out), given);
    return given == word[1] ? 2 : 1;
}

static bool drop_flag(struct profile *profile, const char *word)
{
    json_t *flag = NULL;
    ROW_FOREACH(flag, json_object_get(profile->row, "dropped"))
    {
        if (string_equal(word, json_string_value(flag))) {
            profile_warn(profile, "%s goes without %.100s, which cannot work in a sandbox",
                         profile->name, word);
            return true;
        }
    }
    return false;
}

remit_status profile_arguments(struct profile *profile, json_t *out, remit_error *err)
{
    TRY(profile_list(profile, "arguments", out, err));
    bool has_flags = true;
    for (const char *const *word = profile->argv + 1; *word != NULL;) {
        SCOPED(buffer) text = {0};
        has_flags &= !string_equal(*word, "--");
        if (has_flags && drop_flag(profile, *word)) {
            word++;
            continue;
        }
        const size_t taken = has_flags ? force_flag(profile, word, &text) : 0;
        if (taken == 0)
            buffer_add_string(&text, *word++);
        word += taken;
        TRY(add_word(profile, &text, out, err));
    }
    return profile_check(profile, err);
}

remit_status profile_variables(struct profile *profile, json_t *out, remit_error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(profile->row, "variables"), name, value) {
        SCOPED(buffer) text = {0};
        if (profile_expand_text(profile, value, &text))
            TRY(document_set_text(profile->variables, name, text.data, err));
    }
    json_object_foreach(profile->variables, name, value) {
        SCOPED(buffer) text = {0};
        buffer_printf(&text, "%s=%s", name, json_string_value(value));
        TRY(add_word(profile, &text, out, err));
    }
    return profile_check(profile, err);
}

remit_status profile_describe_data(struct profile *profile, const char *directory, json_t **out,
                                   remit_error *err)
{
    *out = json_pack("{s:s,s:s,s:[],s:[]}", "directory", directory, "harness",
                     profile->name != NULL ? profile->name : ROW_COMMON, "keep", "caches");
    if (*out == NULL)
        return FAIL_MEMORY(err);
    json_t *keep = json_object_get(*out, "keep");
    json_t *caches = json_object_get(*out, "caches");
    TRY(profile_list(profile, "keep", keep, err));
    if (profile->uses_login)
        TRY(add_expanded(profile, json_object_get(json_object_get(profile->row, "login"), "files"),
                         keep, err));
    TRY(add_expanded(profile, json_object_get(profile->common, "caches"), caches, err));
    return profile_list(profile, "caches", caches, err);
}
