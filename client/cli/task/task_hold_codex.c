/*
 * Codex takes the hook, and the trust in it, from -c flags, which need no trusted project and
 * outrank every profile. Its app server then reports which hooks it would run.
 */
#include "cli/task/task_hold.h"

#include "adapters/hook/session.h"
#include "base/file.h"

#include <sys/socket.h>

#define NO_WEB_SEARCH "web_search = \"disabled\""

enum {
    ANSWERS_MAX = 16 * 1024 * 1024,
    EVENT_COUNT = 2
};

static const char questions[] =
    "{\"id\":0,\"method\":\"initialize\",\"params\":{\"clientInfo\":{\"name\":\"remit\","
    "\"version\":\"1\"}}}\n"
    "{\"method\":\"initialized\"}\n"
    "{\"id\":\"hooks\",\"method\":\"hooks/list\",\"params\":{}}\n"
    "{\"id\":\"config\",\"method\":\"config/read\",\"params\":{}}\n";

/* It consumes `setting`. */
static remit_status add_setting(struct launch *launch, json_t *setting, remit_error *err)
{
    json_auto_t *owned = setting;
    TRY(document_append(launch->added, json_string("-c"), err));
    return document_append(launch->added, json_incref(owned), err);
}

/* A JSON string is a TOML string too. */
static remit_status add_hooks(struct launch *launch, const char *command, remit_error *err)
{
    const char *const events[EVENT_COUNT] = {codex_harness.event, SESSION_START};
    const struct settings_format *format = settings_format_of(&codex_harness);
    SCOPED(buffer) quoted = {0};
    document_write_string(&quoted, span_of(command));
    TRY(buffer_check(&quoted, err));
    for (size_t i = 0; i < EVENT_COUNT; i++)
        TRY(add_setting(
            launch,
            json_sprintf(
                "hooks.%s=[{matcher=\"%s\",hooks=[{type=\"command\",command=%s,timeout=%d}]}]",
                events[i], format->matcher, quoted.data, format->timeout),
            err));
    return add_setting(launch, json_string("features.hooks=true"), err);
}

/* The app server takes the flags that change settings, and no others. */
static remit_status make_trial_words(const json_t *given, json_t *words, remit_error *err)
{
    static const char *const flags[] = {"-c", "--config", "--enable", "--disable"};
    for (size_t i = 0; i < json_array_size(given); i++)
        for (size_t at = 0; at < COUNT(flags); at++)
            if (word_is_flag(word_at(given, i), flags[at]) ||
                (i > 0 && string_equal(word_at(given, i - 1), flags[at]))) {
                TRY(document_append(words, json_incref(json_array_get(given, i)), err));
                break;
            }
    return document_append(words, json_string("app-server"), err);
}

/* Adds the answers in the whole lines of `text` to `answers`, by their ids. */
static remit_status take_answers(struct span *text, json_t *answers, remit_error *err)
{
    for (struct span rest = *text, line; span_split(&rest, '\n', &line); *text = rest) {
        json_auto_t *message = NULL;
        if (document_parse_object(line, &message, NULL) == REMIT_OK &&
            json_is_string(json_object_get(message, "id")))
            TRY(document_set(answers, document_text(message, "id"), json_incref(message), err));
    }
    return REMIT_OK;
}

/* A program that gives no report, but ran the hook all the same, is taken at that. */
static remit_status ask(const struct launch *launch, json_t *answers, bool *has_report,
                        remit_error *err)
{
    SCOPED(trial) trial = {TRIAL_UNSTARTED};
    SCOPED(buffer) text = {0};
    json_auto_t *words = json_array();
    TRY(make_trial_words(launch->given, words, err));
    TRY(trial_start(launch, words, NULL, true, &trial, err));
    bool is_open = send(trial.input, questions, strlen(questions), MSG_NOSIGNAL) > 0;
    json_object_clear(answers);
    for (size_t used = 0; is_open && json_object_size(answers) < 2 && text.len < ANSWERS_MAX;) {
        char piece[4096];
        const ssize_t got = trial_await(&trial) ? read(trial.input, piece, sizeof piece) : 0;
        is_open = got > 0;
        buffer_add(&text, piece, is_open ? (size_t)got : 0);
        TRY(buffer_check(&text, err));
        struct span rest = {buffer_text(&text) + used, text.len - used};
        TRY(take_answers(&rest, answers, err));
        used = text.len - rest.len;
    }
    TRY(trial_finish(&trial, err));
    *has_report = document_field(json_object_get(answers, "hooks"), "result") != NULL;
    if (*has_report || trial.is_heard)
        return REMIT_OK;
    return trial_refuse(&trial, "codex app-server did not say which hooks it would run", err);
}

static json_t *listed_hooks(const json_t *answers)
{
    const json_t *result = json_object_get(json_object_get(answers, "hooks"), "result");
    return json_object_get(json_array_get(json_object_get(result, "data"), 0), "hooks");
}

static bool is_added(const json_t *hook, const char *command)
{
    return string_equal(document_text(hook, "source"), "sessionFlags") &&
           string_equal(document_text(hook, "command"), command) &&
           string_equal(document_text(hook, "matcher"),
                        settings_format_of(&codex_harness)->matcher) &&
           !json_is_true(json_object_get(hook, "async"));
}

static void add_state(const char *key, bool is_enabled, const json_t *hook, struct buffer *out)
{
    buffer_add_string(out, out->len > 0 ? "," : "");
    document_write_string(out, span_of(key));
    buffer_printf(out, "={enabled=%s,trusted_hash=", is_enabled ? "true" : "false");
    document_write_string(out, span_of(document_text(hook, "currentHash")));
    buffer_add_byte(out, '}');
}

/*
 * Trusts Remit's hooks alone. The project's copy would run as well, so it is switched off; it has
 * the added one's hash, and is not listed until the user has trusted the project.
 */
static remit_status add_trust(struct launch *launch, const char *command, const json_t *answers,
                              remit_error *err)
{
    SCOPED(buffer) copy = {0};
    SCOPED(buffer) text = {0};
    TRY(settings_codex_key(&launch->installation, &copy, err));
    size_t index = 0;
    const json_t *hook = NULL;
    json_array_foreach(listed_hooks(answers), index, hook) {
        const char *key = document_text(hook, "key");
        if (!string_equal(document_text(hook, "command"), command) || string_equal(key, copy.data))
            continue;
        add_state(key, is_added(hook, command), hook, &text);
        if (is_added(hook, command) && string_equal(document_text(hook, "eventName"), "preToolUse"))
            add_state(copy.data, false, hook, &text);
    }
    TRY(buffer_check(&text, err));
    return add_setting(launch, json_sprintf("hooks.state={%s}", buffer_text(&text)), err);
}

static bool would_run(const json_t *answers, const char *command)
{
    size_t index = 0;
    const json_t *hook = NULL;
    json_array_foreach(listed_hooks(answers), index, hook)
        if (is_added(hook, command) && json_is_true(json_object_get(hook, "enabled")) &&
            string_equal(document_text(hook, "eventName"), "preToolUse") &&
            string_equal(document_text(hook, "trustStatus"), "trusted"))
            return true;
    return false;
}

/* `remit run` cannot start inside Codex's own sandbox. A mode that the user chose stays. */
static remit_status add_defaults(struct launch *launch, const json_t *answers, remit_error *err)
{
    SCOPED(buffer) project = {0};
    const json_t *config =
        json_object_get(json_object_get(json_object_get(answers, "config"), "result"), "config");
    if (config != NULL && document_field(config, "sandbox_mode") == NULL &&
        document_field(config, "default_permissions") == NULL &&
        !words_have_flag(launch->given, "-p") && !words_have_flag(launch->given, "--profile"))
        TRY(add_setting(launch, json_string("sandbox_mode=\"danger-full-access\""), err));
    /* It reads this file only in a trusted project. */
    if (file_read(settings_format_of(&codex_harness)->extra_file, DOCUMENT_MAX, &project, NULL) ==
            REMIT_OK &&
        strstr(buffer_text(&project), NO_WEB_SEARCH) != NULL)
        TRY(add_setting(launch, json_string(NO_WEB_SEARCH), err));
    /* The shared daemon would run the hook with the token of whichever task started it. */
    if (words_have_flag(launch->given, "--no-daemon"))
        return REMIT_OK;
    return document_append(launch->added, json_string("--no-daemon"), err);
}

remit_status hold_codex(struct launch *launch, remit_error *err)
{
    SCOPED(buffer) command = {0};
    json_auto_t *answers = json_object();
    TRY(settings_command(&launch->installation, &command, err));
    TRY(add_hooks(launch, command.data, err));
    bool has_report = false;
    TRY(ask(launch, answers, &has_report, err));
    if (!has_report)
        return add_defaults(launch, answers, err);
    TRY(add_trust(launch, command.data, answers, err));
    TRY(ask(launch, answers, &has_report, err));
    if (!would_run(answers, command.data))
        return FAIL(err, REMIT_DENIED,
                    "it reports that it would not run the hook. A flag, or a setting that an "
                    "administrator manages, switches hooks off");
    return add_defaults(launch, answers, err);
}
