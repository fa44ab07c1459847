#include "adapters/hook/session.h"
#include "adapters/hook/settings.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/common/token_io.h"
#include "cli/remit/hook_scratch.h"
#include "cli/remit/hook_undo.h"
#include "verify/resolve.h"
#include "verify/state/home.h"

#include <remit/remit.h>

#include <signal.h>

enum {
    EXIT_BLOCKS = 2,
    EVENT_MAX = 32 * 1024 * 1024,
    DEADLINE = 8 /* seconds; the harness lets the call through after 10 */
};

static const struct flag flags[] = {
    {"deny-read", "PATH", "install: also hide this from what hooks cannot see", .repeatable = true},
    {0},
};

static void block_call(int number)
{
    static const char late[] = "remit: the call could not be judged in time, so it is denied\n";
    static const char broken[] = "remit: the hook failed, so the call is denied\n";
    const char *message = number == SIGALRM ? late : broken;
    const ssize_t written = write(STDERR_FILENO, message, strlen(message));
    (void)written;
    _exit(EXIT_BLOCKS);
}

/* A harness lets the call through if the hook crashes or times out. */
static void fail_closed(void)
{
    static const int fatal[] = {SIGALRM, SIGSEGV, SIGBUS,  SIGABRT, SIGILL,
                                SIGFPE,  SIGPIPE, SIGTERM, SIGXFSZ};
    sigset_t none;
    sigemptyset(&none);
    for (size_t i = 0; i < COUNT(fatal); i++)
        (void)signal(fatal[i], block_call);
    sigprocmask(SIG_SETMASK, &none, NULL);
    alarm(DEADLINE);
}

/* The last name stays as it is, since the file may be replaced, or be a link that is repointed. */
static remit_status make_absolute(const char *typed, char **out, remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    SCOPED(buffer) path = {0};
    if (typed == NULL)
        return REMIT_OK;
    if (string_equal(typed, "-"))
        return FAIL_INPUT(err, "the standard input is the harness's, so it cannot hold the token");
    TRY(home_expand_tilde(typed, &path, err));
    TRY(path_resolve(path.data, RESOLVE_KEEP_LAST, &resolved, err));
    return string_copy(resolved.path, out, err);
}

static remit_status handle_event(const struct options *options, const struct harness *harness,
                                 const json_t *event, json_t **answer, remit_error *err)
{
    SCOPED_STRING remit = NULL;
    SCOPED_STRING token_file = NULL;
    SCOPED(loaded_token) loaded = {0};
    SCOPED(buffer) words = {0};
    unsigned chosen = 0;
    TRY(run_flags_read(options, &chosen, err));
    run_flags_write(chosen, &words);
    TRY(buffer_check(&words, err));
    TRY(installation_find(COMMAND_MAIN, &remit, err));
    TRY(make_absolute(token_source_path(options_value(options, "token-file")), &token_file, err));
    TRY_AT(token_load(options, &loaded, err), err,
           "nothing is allowed without a usable token, such as remit task gives");
    SCOPED(hook_call)
    call = {harness, {loaded.token}, remit, token_file, event, words.data, hook_read_scratch};
    json_auto_t *rewritten = NULL;
    TRY(hook_handle(&call, &rewritten, err));
    TRY(hook_write_scratch(&call, err));
    TRY(hook_keep_for_undo(&call, (chosen & REMIT_RUN_NO_UNDO) == 0, err));
    *answer = json_incref(rewritten);
    return REMIT_OK;
}

static remit_status start_session(const struct harness *harness, remit_error *err)
{
    SCOPED_STRING remit = NULL;
    if (harness != &claude_harness)
        return REMIT_OK;
    TRY(installation_find(COMMAND_MAIN, &remit, err));
    return session_define_function(remit, err);
}

static remit_status answer_event(const struct options *options, const struct harness *harness,
                                 remit_error *err)
{
    fail_closed();
    SCOPED(buffer) text = {0};
    json_auto_t *event = NULL;
    json_auto_t *answer = NULL;
    TRY_AT(file_read_fd(STDIN_FILENO, EVENT_MAX, &text, err), err, "the hook's input");
    TRY_AT(document_parse(buffer_span(&text), JSON_ALLOW_NUL | DOCUMENT_DEEP, &event, err), err,
           "the hook's input");
    handshake_make();
    if (string_equal(document_text(event, "hook_event_name"), SESSION_START))
        return start_session(harness, err);
    if (document_text(event, "tool_name")[0] == '\0')
        return FAIL_INPUT(err, "the hook's input: expected an object with a tool_name");
    if (handle_event(options, harness, event, &answer, err) != REMIT_OK)
        answer = harness->deny(err->message);
    else if (answer == NULL)
        return REMIT_OK;
    return output_json(answer, err);
}

/* It goes into settings and never into a token, so its name may hold anything. */
static remit_status hide_directory(const char *typed, struct scope *out, remit_error *err)
{
    SCOPED(buffer) expanded = {0};
    SCOPED(resolved_path) resolved = {0};
    TRY(home_expand_tilde(typed, &expanded, err));
    TRY(path_resolve(expanded.data, RESOLVE_FOR_RULE, &resolved, err));
    const char *spellings[] = {resolved.aliases[0], resolved.path};
    for (size_t i = resolved.aliases[0] == NULL; i < COUNT(spellings); i++) {
        if (!text_is_utf8(span_of(spellings[i])))
            return FAIL_INPUT(err, "%.512s is not UTF-8, so no settings can name it", spellings[i]);
        TRY(scope_add_path(out, spellings[i], err));
    }
    return REMIT_OK;
}

static remit_status read_hidden(const struct options *options, const char *home, struct scope *out,
                                remit_error *err)
{
    const char *const usual[] = {"~/.ssh", "~/.aws", "~/.gnupg", home};
    TRY(request_flags_add_entry(out, KIND_READ, EFFECT_DENY, "**/.env", err));
    for (size_t i = 0; i < COUNT(usual); i++)
        TRY(hide_directory(usual[i], out, err));
    for (size_t i = 0; i < options->given_count; i++)
        if (options->given[i].flag == &flags[0])
            TRY_AT(
                request_flags_add_entry(out, KIND_READ, EFFECT_DENY, options->given[i].value, err),
                err, "--deny-read");
    return REMIT_OK;
}

static remit_status report_setup(const struct options *options,
                                 const struct installation *installation, bool installs,
                                 remit_error *err)
{
    const struct settings_format *format = settings_format_of(installation->harness);
    json_auto_t *result = json_pack("{s:b,s:s,s:s*}", "installed", installs, "file", format->file,
                                    "notes", installs ? format->notes : NULL);
    SCOPED(buffer) text = {0};
    buffer_printf(&text, "%s %s.\n",
                  installs ? "The hook passed its self-test, and is in" : "Removed the hook from",
                  format->file);
    if (installs)
        buffer_add_string(&text, format->notes);
    if (installs && installation->token_file == NULL)
        buffer_printf(&text,
                      "Without a token it denies every call. Start with: remit task SCOPE -- %s\n",
                      installation->harness->name);
    if (options_has(options, "json"))
        return output_json(result, err);
    return output_text(&text, err);
}

static remit_status set_up(const struct options *options, const struct harness *harness,
                           bool installs, remit_error *err)
{
    SCOPED_STRING remit = NULL;
    SCOPED_STRING home = NULL;
    SCOPED_STRING token_file = NULL;
    SCOPED(scope) hidden = {0};
    for (const struct flag *flag = run_flags; flag->name != NULL; flag++)
        if (options_has(options, flag->name))
            return FAIL_INPUT(
                err,
                "--%s is not installed: give it to remit task, or put it in " RUN_FLAGS_VARIABLE
                " for the harness",
                flag->name);
    TRY(installation_find(COMMAND_MAIN, &remit, err));
    TRY(command_find_home(options, &home, err));
    TRY(make_absolute(options_value(options, "token-file"), &token_file, err));
    const struct installation installation = {harness, remit, home, token_file};
    if (installs) {
        TRY(read_hidden(options, home, &hidden, err));
        TRY(settings_install(&installation, &hidden, err));
        TRY_AT(settings_verify(&installation, err), err,
               "the hook is installed, but will not work");
    } else {
        TRY(settings_uninstall(&installation, err));
    }
    return report_setup(options, &installation, installs, err);
}

static remit_status hook_main(const struct options *options, remit_error *err)
{
    const char *verb = options->operand_count == 2 ? options->operands[0] : "";
    const struct harness *harness =
        options->operand_count > 0 ? harness_find(options->operands[options->operand_count - 1])
                                   : NULL;
    const bool installs = string_equal(verb, "install");
    if (harness == NULL ||
        (options->operand_count == 2 && !installs && !string_equal(verb, "uninstall")) ||
        (!installs && options_has(options, "deny-read")))
        return FAIL_INPUT(
            err, "expected [install | uninstall] claude, codex or gemini; see remit hook --help");
    if (verb[0] == '\0')
        return answer_event(options, harness, err);
    return set_up(options, harness, installs, err);
}

const struct command hook_command = {
    .name = "hook",
    .usage = "[install | uninstall] claude|codex|gemini [OPTIONS]",
    .about = "A harness's pre-tool hook: it reads a tool call on standard input, and denies it, "
             "lets it\n"
             "pass, or rewrites it to run under remit run. install adds it to the settings of the\n"
             "project in this directory.",
    .example = "remit hook install claude",
    .flags = {flags, run_flags, token_input_flags},
    .operands_max = 2,
    .run = hook_main,
};
