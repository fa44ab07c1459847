#include "adapters/hook/settings.h"

#include "adapters/hook/session.h"
#include "adapters/hook/user_file.h"
#include "base/file.h"
#include "base/text.h"
#include "scope/path.h"
#include "verify/state/home.h"

/* To each harness, any other failure of the command lets the call through. */
#define OR_BLOCK " || exit 2"

static const struct settings_format formats[] = {
    {&claude_harness, ".claude/settings.local.json", "*", 10, NULL,
     "Prompting: your Bash(...) rules apply as before. Unless remit task starts it, Claude Code\n"
     "also asks about the remit run that it is given.\n"
     "Hooks cannot see @file mentions, so Read(...) denies were added for them.\n"},
    {&codex_harness, ".codex/hooks.json", ".*", 10, ".codex/config.toml",
     "Unless remit task starts it, Codex runs this hook only after you trust it with /hooks.\n"
     "Prompting: your rules apply as before, to the commands that Codex can parse.\n"
     "Hooks cannot see Codex's web search, so it is disabled unless .codex/config.toml sets it.\n"},
    {&gemini_harness, ".gemini/settings.json", ".*", 10000, ".geminiignore",
     "Gemini CLI runs hooks only in a trusted folder. remit task checks that it does.\n"
     "Prompting: your shell rules apply as before, and it also asks about remit run.\n"
     "Hooks cannot see @file mentions, so the denied files were added to .geminiignore.\n"},
};

const struct settings_format *settings_format_of(const struct harness *harness)
{
    const struct settings_format *format = formats;
    while (format->harness != harness)
        format++;
    return format;
}

/* The settings files of one harness in one project, while they are edited. */
struct edit {
    const struct installation *installation;
    const struct settings_format *format;
    json_t *settings;
    struct buffer extra_text;
    struct buffer extra_lines;
    char *record_path;
    json_t *record; /* in the home: by "KEY.KEY", the values that were added to that array */
};

static void edit_clear(struct edit *edit)
{
    json_decref(edit->settings);
    json_decref(edit->record);
    buffer_clear(&edit->extra_text);
    buffer_clear(&edit->extra_lines);
    free(edit->record_path);
}

static remit_status edit_open(const struct installation *installation, struct edit *edit,
                              remit_error *err)
{
    edit->installation = installation;
    edit->format = settings_format_of(installation->harness);
    TRY(user_file_read_json(edit->format->file, &edit->settings, err));
    if (edit->format->extra_file != NULL)
        TRY(user_file_read(edit->format->extra_file, &edit->extra_text, err));
    user_file_take_block(&edit->extra_text, &edit->extra_lines);

    SCOPED(resolved_path) file = {0};
    SCOPED(buffer) path = {0};
    char hash[HASH_HEX_SIZE];
    TRY(path_resolve(edit->format->file, 0, &file, err));
    hash_hex(span_of(file.path), hash);
    buffer_printf(&path, "%s/" HOME_HOOKS "/%s.json", installation->home, hash);
    TRY(buffer_take(&path, &edit->record_path, err));
    return user_file_read_json(edit->record_path, &edit->record, err);
}

static remit_status edit_save(struct edit *edit, remit_error *err)
{
    SCOPED_STRING records = NULL;
    TRY(home_path(edit->installation->home, HOME_HOOKS, &records, err));
    if (json_object_size(edit->record) > 0)
        TRY(file_make_directories(records, err));
    TRY(user_file_write_json(edit->record_path, edit->record, true, err));
    user_file_put_block(&edit->extra_text, &edit->extra_lines);
    if (edit->format->extra_file != NULL)
        TRY(user_file_write(edit->format->extra_file, &edit->extra_text, false, err));
    return user_file_write_json(edit->format->file, edit->settings, false, err);
}

/* The value at "KEY.KEY". With `creates`, what is missing on the way to an array is made. */
static json_t *find_setting(json_t *object, const char *key_path, bool creates)
{
    bool more = true;
    for (struct span rest = span_of(key_path), key; more && object != NULL;) {
        more = span_split(&rest, '.', &key);
        SCOPED_STRING name = strndup(key.data, key.len);
        if (creates && document_field(object, name) == NULL)
            json_object_set_new(object, name, more ? json_object() : json_array());
        object = json_object_get(object, name);
    }
    return object;
}

/* Removes what has become empty on the way to "KEY.KEY". */
static void prune(json_t *object, const char *key_path)
{
    const size_t len = strcspn(key_path, ".");
    SCOPED_STRING name = strndup(key_path, len);
    json_t *inner = json_object_get(object, name);
    if (key_path[len] != '\0')
        prune(inner, key_path + len + 1);
    if ((json_is_array(inner) || json_is_object(inner)) &&
        json_array_size(inner) + json_object_size(inner) == 0)
        json_object_del(object, name);
}

static size_t index_of(const json_t *array, const json_t *value)
{
    size_t index = 0;
    while (index < json_array_size(array) && !json_equal(json_array_get(array, index), value))
        index++;
    return index;
}

/* It consumes `value`. One that the user had already stays the user's. */
static remit_status add_value(struct edit *edit, const char *key_path, json_t *value,
                              remit_error *err)
{
    json_auto_t *owned = value;
    json_t *array = find_setting(edit->settings, key_path, true);
    if (!json_is_array(array))
        return FAIL_INPUT(err, "%s: %s: expected an array", edit->format->file, key_path);
    if (index_of(array, owned) < json_array_size(array))
        return REMIT_OK;
    if (json_object_get(edit->record, key_path) == NULL)
        TRY(document_set(edit->record, key_path, json_array(), err));
    TRY(document_append(json_object_get(edit->record, key_path), json_incref(owned), err));
    return document_append(array, json_incref(owned), err);
}

static void add_line(struct edit *edit, const char *text)
{
    for (struct span rest = buffer_span(&edit->extra_lines), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (span_equal(text_trim(line), text_trim(span_of(text))))
            return;
    }
    buffer_printf(&edit->extra_lines, "%s\n", text);
}

/* Both harnesses read a denied path as a line of a .gitignore, in which these are special. */
static remit_status escape_name(const char *name, struct buffer *out, remit_error *err)
{
    const char *special = path_is_pattern(name) ? "[]\\" : "[]\\*?";
    for (; *name != '\0'; name++) {
        if (strchr(special, *name) != NULL || (*name == ' ' && name[1] == '\0'))
            buffer_add_byte(out, '\\');
        buffer_add(out, name, 1);
    }
    return buffer_check(out, err);
}

static remit_status deny_in_claude(struct edit *edit, const struct scope *hidden, remit_error *err)
{
    SCOPE_FOREACH(entry, hidden) {
        SCOPED(buffer) name = {0};
        TRY(escape_name(entry->name, &name, err));
        const char *start = path_is_pattern(entry->name) ? "Read(" : "Read(/";
        TRY(add_value(edit, "permissions.deny", json_pack("s++", start, name.data, ")"), err));
        TRY(add_value(edit, "permissions.deny", json_pack("s++", start, name.data, "/**)"), err));
    }
    return REMIT_OK;
}

static remit_status deny_in_gemini(struct edit *edit, const struct scope *hidden, remit_error *err)
{
    static const char *const variables[] = {"REMIT_TOKEN_FILE", "REMIT_HOME"};
    for (size_t i = 0; i < COUNT(variables); i++)
        TRY(add_value(edit, "security.environmentVariableRedaction.allowed",
                      json_string(variables[i]), err));
    SCOPED(resolved_path) project = {0};
    TRY(path_resolve(".", 0, &project, err));
    SCOPE_FOREACH(entry, hidden) {
        const bool is_pattern = path_is_pattern(entry->name);
        if (!is_pattern &&
            (!path_is_within(entry->name, project.path) || string_equal(entry->name, project.path)))
            continue;
        const size_t start =
            is_pattern || string_equal(project.path, "/") ? 0 : strlen(project.path);
        SCOPED(buffer) name = {0};
        TRY(escape_name(entry->name + start, &name, err));
        add_line(edit, buffer_text(&name));
    }
    return REMIT_OK;
}

static remit_status add_own_denies(struct edit *edit, const struct scope *hidden, remit_error *err)
{
    if (edit->format->harness == &claude_harness)
        return deny_in_claude(edit, hidden, err);
    if (edit->format->harness == &gemini_harness)
        return deny_in_gemini(edit, hidden, err);
    /* A key that stands twice would make the file invalid. */
    buffer_truncate(&edit->extra_lines, 0);
    if (strstr(buffer_text(&edit->extra_text), "web_search") == NULL)
        add_line(edit, "web_search = \"disabled\"");
    return REMIT_OK;
}

remit_status settings_command(const struct installation *installation, struct buffer *out,
                              remit_error *err)
{
    text_quote(out, installation->remit);
    buffer_printf(out, " hook %s --home ", installation->harness->name);
    text_quote(out, installation->home);
    if (installation->token_file != NULL) {
        buffer_add_string(out, " --token-file ");
        text_quote(out, installation->token_file);
    }
    buffer_add_string(out, OR_BLOCK);
    return buffer_check(out, err);
}

/* NULL unless the command is UTF-8. A start hook has no matcher, which would be of tools. */
static json_t *make_group(const struct installation *installation, const char *event)
{
    const struct settings_format *format = settings_format_of(installation->harness);
    const bool is_start = string_equal(event, SESSION_START);
    SCOPED(buffer) command = {0};
    if (settings_command(installation, &command, NULL) != REMIT_OK)
        return NULL;
    return json_pack("{s:s*,s:[{s:s,s:s,s:i,s:s*}]}", "matcher", is_start ? NULL : format->matcher,
                     "hooks", "type", "command", "command", command.data, "timeout",
                     format->timeout, "onFailure",
                     format->harness == &claude_harness && !is_start ? "block" : NULL);
}

static json_t *find_groups(const struct edit *edit, const char *event, bool creates,
                           struct buffer *key_path)
{
    buffer_printf(key_path, "hooks.%s", event);
    return find_setting(edit->settings, buffer_text(key_path), creates);
}

/* The place of this very hook among those for `event`, or SIZE_MAX. */
static size_t find_hook(const struct edit *edit, const char *event)
{
    SCOPED(buffer) key_path = {0};
    json_auto_t *group = make_group(edit->installation, event);
    const json_t *groups = find_groups(edit, event, false, &key_path);
    const size_t index = index_of(groups, group);
    return index < json_array_size(groups) ? index : SIZE_MAX;
}

/*
 * Remit's hooks are matched by pattern, so that one for another build or home is replaced too.
 * `kept` may be NULL.
 */
static bool remove_hooks(const struct edit *edit, json_t *groups, const json_t *kept)
{
    SCOPED(buffer) signature = {0};
    buffer_printf(&signature, " hook %s --home ", edit->format->harness->name);
    bool found = false;
    for (size_t i = json_array_size(groups); !signature.failed && i-- > 0;) {
        json_t *hooks = json_object_get(json_array_get(groups, i), "hooks");
        const size_t before = json_array_size(hooks);
        for (size_t at = json_equal(json_array_get(groups, i), kept) ? 0 : before; at-- > 0;) {
            const char *command = document_text(json_array_get(hooks, at), "command");
            if (strstr(command, signature.data) != NULL && string_ends(command, OR_BLOCK))
                json_array_remove(hooks, at);
        }
        found |= json_array_size(hooks) < before;
        if (before > 0 && json_array_size(hooks) == 0)
            json_array_remove(groups, i);
    }
    return found;
}

static remit_status add_hook(struct edit *edit, const char *event, remit_error *err)
{
    SCOPED(buffer) key_path = {0};
    json_auto_t *group = make_group(edit->installation, event);
    json_t *groups = find_groups(edit, event, true, &key_path);
    if (group == NULL)
        return FAIL_INPUT(err, "the paths of remit, its home and the token must be UTF-8");
    if (!json_is_array(groups))
        return FAIL_INPUT(err, "%s: %s: expected an array", edit->format->file,
                          buffer_text(&key_path));
    remove_hooks(edit, groups, group);
    if (index_of(groups, group) < json_array_size(groups))
        return REMIT_OK;
    return document_append(groups, json_incref(group), err);
}

static bool take_out_hook(struct edit *edit, const char *event)
{
    SCOPED(buffer) key_path = {0};
    const bool found = remove_hooks(edit, find_groups(edit, event, false, &key_path), NULL);
    if (found)
        prune(edit->settings, buffer_text(&key_path));
    return found;
}

remit_status settings_install(const struct installation *installation, const struct scope *hidden,
                              remit_error *err)
{
    SCOPED(edit) edit = {0};
    TRY(edit_open(installation, &edit, err));
    TRY(add_hook(&edit, installation->harness->event, err));
    /* The others get theirs from `remit task`, on the command line. */
    if (installation->harness == &gemini_harness)
        TRY(add_hook(&edit, SESSION_START, err));
    TRY(add_own_denies(&edit, hidden, err));
    return edit_save(&edit, err);
}

remit_status settings_add_start_hook(const struct installation *installation, remit_error *err)
{
    SCOPED(edit) edit = {0};
    TRY(edit_open(installation, &edit, err));
    if (find_hook(&edit, SESSION_START) != SIZE_MAX)
        return REMIT_OK;
    TRY(add_hook(&edit, SESSION_START, err));
    return edit_save(&edit, err);
}

remit_status settings_for_claude_session(const struct installation *installation, json_t **out,
                                         remit_error *err)
{
    SCOPED(edit) edit = {0};
    SCOPED(buffer) remit = {0};
    TRY(edit_open(installation, &edit, err));
    text_quote(&remit, installation->remit);
    json_t *denies = json_object_get(edit.record, "permissions.deny");
    *out = json_pack("{s:{s:[o],s:[o]},s:{s:[s++],s:O*}}", "hooks", claude_harness.event,
                     make_group(installation, claude_harness.event), SESSION_START,
                     make_group(installation, SESSION_START), "permissions", "allow", "Bash(",
                     buffer_text(&remit), " run --keep:*)", "deny", denies);
    return *out != NULL && !remit.failed ? REMIT_OK : FAIL_MEMORY(err);
}

remit_status settings_codex_key(const struct installation *installation, struct buffer *out,
                                remit_error *err)
{
    SCOPED(edit) edit = {0};
    SCOPED(resolved_path) project = {0};
    TRY(edit_open(installation, &edit, err));
    TRY(path_resolve(".", 0, &project, err));
    buffer_printf(out, "%s/%s:pre_tool_use:%zu:0", project.path, edit.format->file,
                  find_hook(&edit, codex_harness.event));
    return buffer_check(out, err);
}

remit_status settings_uninstall(const struct installation *installation, remit_error *err)
{
    SCOPED(edit) edit = {0};
    TRY(edit_open(installation, &edit, err));
    bool had_hook = take_out_hook(&edit, installation->harness->event);
    had_hook |= take_out_hook(&edit, SESSION_START);
    if (!had_hook && json_object_size(edit.record) == 0 && edit.extra_lines.len == 0)
        return FAIL(err, REMIT_NOT_FOUND, "%s has no hook of Remit's", edit.format->file);
    const char *key_path = NULL;
    json_t *added = NULL;
    json_object_foreach(edit.record, key_path, added) {
        json_t *array = find_setting(edit.settings, key_path, false);
        for (size_t i = 0; i < json_array_size(added); i++)
            json_array_remove(array, index_of(array, json_array_get(added, i)));
        prune(edit.settings, key_path);
    }
    json_object_clear(edit.record);
    buffer_truncate(&edit.extra_lines, 0);
    return edit_save(&edit, err);
}

/* TOML is not parsed: a line that sets `hooks` to false is taken for the switch. */
static remit_status refuse_switched_off_in_codex(remit_error *err)
{
    static const char *const files[] = {".codex/config.toml", "~/.codex/config.toml"};
    for (size_t i = 0; i < COUNT(files); i++) {
        SCOPED(buffer) path = {0};
        SCOPED(buffer) text = {0};
        if (home_expand_tilde(files[i], &path, NULL) != REMIT_OK ||
            user_file_read(path.data, &text, NULL) != REMIT_OK)
            continue;
        for (struct span rest = buffer_span(&text), line, key; rest.len > 0;) {
            span_split(&rest, '\n', &line);
            span_split(&line, '=', &key);
            key = text_trim(key);
            line = text_trim(line);
            span_skip(&key, "features.");
            span_skip(&key, "codex_");
            if (span_equal(key, span_of("hooks")) && span_skip(&line, "false"))
                return FAIL(err, REMIT_DENIED, "%s switches the hook off", files[i]);
        }
    }
    return REMIT_OK;
}

/* The first of a harness's files that has the switch decides. An unreadable one is skipped. */
static remit_status refuse_switched_off(const struct harness *harness, const json_t *command,
                                        remit_error *err)
{
    static const char *const of_claude[] = {".claude/settings.local.json", ".claude/settings.json",
                                            "~/.claude/settings.json", NULL};
    static const char *const of_gemini[] = {".gemini/settings.json", "~/.gemini/settings.json",
                                            NULL};
    const bool is_claude = harness == &claude_harness;
    bool is_decided = false;
    for (const char *const *file = is_claude ? of_claude : of_gemini; *file != NULL; file++) {
        SCOPED(buffer) path = {0};
        json_auto_t *settings = NULL;
        if (home_expand_tilde(*file, &path, NULL) != REMIT_OK ||
            user_file_read_json(path.data, &settings, NULL) != REMIT_OK)
            continue;
        const json_t *setting =
            find_setting(settings, is_claude ? "disableAllHooks" : "hooksConfig.enabled", false);
        const json_t *disabled = find_setting(settings, "hooksConfig.disabled", false);
        if ((!is_decided && json_is_boolean(setting) && json_is_true(setting) == is_claude) ||
            index_of(disabled, command) < json_array_size(disabled))
            return FAIL(err, REMIT_DENIED, "%s switches the hook off", *file);
        is_decided |= json_is_boolean(setting);
    }
    return REMIT_OK;
}

/* Runs only a command that was built here, since a cloned project may have its own settings. */
remit_status settings_verify(const struct installation *installation, remit_error *err)
{
    SCOPED(edit) edit = {0};
    SCOPED(buffer) command = {0};
    TRY(edit_open(installation, &edit, err));
    TRY(settings_command(installation, &command, err));
    if (find_hook(&edit, installation->harness->event) == SIZE_MAX)
        return FAIL(
            err, REMIT_DENIED,
            "%s does not have the hook for this remit, home and token: run remit hook install %s",
            edit.format->file, installation->harness->name);
    json_auto_t *text = json_string(command.data);
    if (installation->harness == &codex_harness)
        TRY(refuse_switched_off_in_codex(err));
    else
        TRY(refuse_switched_off(installation->harness, text, err));
    return hook_self_test(installation->harness, command.data, err);
}
