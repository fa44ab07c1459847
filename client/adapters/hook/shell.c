/*
 * Shell tools. The line is checked here to save a launch, and again by the `remit run` that gets
 * it. The harness applies the user's own rules to the rewritten line, so that line names each of
 * the commands too, where none of them runs:
 *
 *     false && make && git push || remit run --keep ... -c 'make; git push'
 */
#include "adapters/hook/hook.h"

#include "adapters/hook/session.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/state/token_directory.h"
#include "shell/commands.h"
#include "shell/line.h"

/* A harness quotes the line again, and the kernel takes 128 KiB for one argument. */
enum {
    QUOTED_LINE_MAX = 16 * 1024,
    NAMED_COMMANDS_MAX = 12 * 1024,
    NAMED_WORD_MAX = 256
};

/* Not text_quote(): Codex applies no rule to a line with a backslash outside quotes. */
static void add_quoted(struct buffer *out, const char *word)
{
    if (strchr(word, '\'') == NULL) {
        text_quote(out, word);
        return;
    }
    buffer_add_byte(out, '\'');
    for (; *word != '\0'; word++)
        if (*word == '\'')
            buffer_add_string(out, "'\"'\"'");
        else
            buffer_add(out, word, 1);
    buffer_add_byte(out, '\'');
}

static bool is_reserved(const char *word)
{
    static const char *const words[] = {"case",   "coproc", "do",    "done",     "elif", "else",
                                        "esac",   "fi",     "for",   "function", "if",   "in",
                                        "select", "then",   "until", "while",    NULL};
    return word != NULL && string_among(word, words);
}

/* The first word is added in any case, since an operator stands before it. */
static void add_words(struct buffer *out, const char *before, const json_t *words,
                      bool quotes_first)
{
    for (size_t i = 0; i < json_array_size(words) && (i == 0 || out->len < NAMED_COMMANDS_MAX);
         i++) {
        SCOPED(buffer) word = {0};
        SCOPED(buffer) quoted = {0};
        buffer_add_string(&word, json_string_value(json_array_get(words, i)));
        text_clip(&word, 0, NAMED_WORD_MAX);
        if (text_is_utf8(buffer_span(&word)))
            add_quoted(&quoted, buffer_text(&word));
        else
            buffer_add_string(&quoted, "'?'");
        const char *mark = quotes_first && i == 0 && buffer_text(&quoted)[0] != '\'' ? "'" : "";
        buffer_printf(out, "%s%s%s%s", before, mark, buffer_text(&quoted), mark);
        out->failed |= word.failed || quoted.failed;
    }
}

/* Claude Code asks about variables and redirects. The others would then miss a deny. */
static void add_command(const struct harness *harness, const json_t *command, struct buffer *out)
{
    const json_t *words = json_object_get(command, "words");
    const json_t *assignments = json_object_get(command, "assignments");
    const char *name = json_string_value(json_array_get(words, 0));
    /* With the denies that were installed for @file, it would ask about any file after a cd. */
    if (harness->has_users_shell && name != NULL && string_equal(name, "cd"))
        return;
    buffer_add_string(out, " &&");
    for (size_t i = 0; harness->has_users_shell && i < json_array_size(assignments); i++) {
        const char *text = json_string_value(json_array_get(assignments, i));
        buffer_printf(out, " %.*s=...", (int)strspn(text, TEXT_ALNUM "_"), text);
    }
    if (json_array_size(words) == 0)
        buffer_add_string(out, " false");
    /* What follows a ";" in an alias would run. Only Claude Code matches a quoted name. */
    add_words(out, " ", words, harness->has_users_shell || is_reserved(name));
    if (harness->has_users_shell) {
        add_words(out, " < ", json_object_get(command, "reads"), false);
        add_words(out, " > ", json_object_get(command, "writes"), false);
    }
}

/* For a line that cannot be parsed: its pieces between operators, so that a deny still matches. */
static remit_status guess_commands(const char *line, json_t **out, remit_error *err)
{
    *out = json_array();
    for (size_t total = 0; *line != '\0' && total < NAMED_COMMANDS_MAX; line += *line != '\0') {
        json_auto_t *words = json_array();
        for (size_t len; (len = strcspn(line += strspn(line, " \t"), " \t\n;&|()`")) > 0;
             line += len, total += len)
            TRY(document_append(words, json_stringn_nocheck(line, len), err));
        if (json_array_size(words) > 0)
            TRY(document_append(*out, json_pack("{s:O}", "words", words), err));
    }
    return REMIT_OK;
}

/* If some may be missing, an `eval` stands for them, which no rule allows. */
static remit_status add_commands(const struct harness *harness, const char *line,
                                 struct buffer *out, remit_error *err)
{
    json_auto_t *commands = NULL;
    const remit_status status = shell_list_commands(line, &commands, NULL);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    if (status != REMIT_OK)
        TRY(guess_commands(line, &commands, err));
    buffer_add_string(out, "false");
    for (size_t i = 0; i < json_array_size(commands) && out->len < NAMED_COMMANDS_MAX; i++)
        add_command(harness, json_array_get(commands, i), out);
    if (status != REMIT_OK || out->len >= NAMED_COMMANDS_MAX)
        buffer_add_string(out, " && eval ...");
    buffer_add_string(out, " || ");
    return REMIT_OK;
}

remit_status call_private_path(const struct hook_call *call, const char *name, struct buffer *out,
                               remit_error *err)
{
    const remit_token *token = call->context.token;
    SCOPED_STRING directory = NULL;
    TRY(token_directory_make(token_home(token), token_parsed(token), &directory, err));
    buffer_printf(out, "%s/%s", directory, name);
    return buffer_check(out, err);
}

static remit_status add_line(const struct hook_call *call, const char *line, struct buffer *out,
                             remit_error *err)
{
    SCOPED(buffer) quoted = {0};
    SCOPED(buffer) path = {0};
    char hash[HASH_HEX_SIZE];
    add_quoted(&quoted, line);
    TRY(buffer_check(&quoted, err));
    if (quoted.len <= QUOTED_LINE_MAX) {
        buffer_printf(out, " -c %s", quoted.data);
        return REMIT_OK;
    }
    hash_hex(span_of(line), hash);
    TRY(call_private_path(call, hash, &path, err));
    TRY(file_replace(path.data, span_of(line), err));
    buffer_add_string(out, " --command-file ");
    add_quoted(out, path.data);
    return REMIT_OK;
}

static remit_status add_run(const struct hook_call *call, const char *flags, const char *line,
                            struct buffer *out, remit_error *err)
{
    text_quote(out, call->remit);
    buffer_add_string(out, " run --keep --home ");
    add_quoted(out, token_home(call->context.token));
    if (call->token_file != NULL) {
        buffer_add_string(out, " --token-file ");
        add_quoted(out, call->token_file);
    }
    buffer_printf(out, "%s%s", call->run_flags != NULL ? call->run_flags : "", flags);
    return add_line(call, line, out, err);
}

/* A guess is enough: it decides only whether the harness's shell follows a change of directory. */
static const char *const directory_signs[] = {"cd",    "pushd", "popd", "source ",
                                              "eval ", ". ./",  ". /",  "--command-file"};

static bool may_change_directory(const char *line)
{
    for (size_t i = 0; i < COUNT(directory_signs); i++)
        if (strstr(line, directory_signs[i]) != NULL)
            return true;
    return false;
}

#define FOLLOW_START "{ remit_cwd=$("
#define FOLLOW_FLAG " --cwd-fd 3"
#define FOLLOW_END                                                                                 \
    " 3>&1 >&4 4>&-); remit_status=$?; } 4>&1; "                                                   \
    "cd -- \"${remit_cwd:-.}\"; (exit \"$remit_status\")"

void shell_add_function(const char *remit, struct buffer *out)
{
    buffer_printf(out, "function %s {\n    case \"$*\" in\n    ", remit);
    for (size_t i = 0; i < COUNT(directory_signs); i++)
        buffer_printf(out, "%s'run '*'%s'*", i > 0 ? " | " : "", directory_signs[i]);
    buffer_printf(out,
                  ")\n        shift\n        " FOLLOW_START "command %s run" FOLLOW_FLAG
                  " \"$@\"" FOLLOW_END " ;;\n    *) command %s \"$@\" ;;\n    esac\n}\n",
                  remit, remit);
}

static remit_status rewrite(struct hook_call *call, const char *line, remit_error *err)
{
    SCOPED(buffer) text = {0};
    const bool follows = call->harness->has_users_shell && may_change_directory(line) &&
                         context_setting(&call->context, SHELL_FUNCTION_VARIABLE) == NULL;
    TRY(add_commands(call->harness, line, &text, err));
    buffer_add_string(&text, follows ? FOLLOW_START : "");
    TRY(add_run(call, follows ? FOLLOW_FLAG : "", line, &text, err));
    buffer_add_string(&text, follows ? FOLLOW_END : "");
    TRY(buffer_check(&text, err));
    return document_set(call->input, call->builtin->field, json_string(text.data), err);
}

remit_status handle_shell(struct hook_call *call, remit_error *err)
{
    const char *line = NULL;
    const char *directory = NULL;
    TRY(call_text(call, call->builtin->field, true, &line, err));
    TRY(call_text(call, call->builtin->directory, false, &directory, err));
    /* The event keeps this text after the input has been rewritten. */
    call->audit = (struct audit_event){"shell", .target = line};
    call->context.dry_run = USE_HANDED;
    if (directory[0] != '\0')
        TRY(call_set_directory(call, directory, err));
    TRY(decide_confined_line(&call->context, line, NULL, NULL, err));
    return rewrite(call, line, err);
}

remit_status handle_monitor(struct hook_call *call, remit_error *err)
{
    const json_t *socket = document_field(call->input, "ws");
    if (socket == NULL)
        return handle_shell(call, err);
    if (document_field(call->input, call->builtin->field) != NULL)
        return FAIL_INPUT(err, "give either a command or a ws");
    return call_check_url(call, json_object_get(socket, "url"), err);
}

remit_status handle_powershell(struct hook_call *call, remit_error *err)
{
    (void)call;
    return FAIL(err, REMIT_DENIED, "PowerShell cannot be judged or confined. Use the Bash tool");
}
