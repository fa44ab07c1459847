/* `exec` entries: a program, and the arguments that must come first. */
#include "scope/kind.h"
#include "scope/path.h"

#include "base/text.h"

#define SHELL_SYNTAX "|&;<>()$`*\n"

bool exec_is_system_path(const char *path)
{
    static const char *const directories[] = {"/bin/", "/sbin/", "/usr/bin/", "/usr/sbin/",
                                              "/usr/local/bin/"};
    for (size_t i = 0; i < COUNT(directories); i++)
        if (string_starts(path, directories[i]) && path_base(path) == path + strlen(directories[i]))
            return true;
    return false;
}

static remit_status take_word(const char **at, struct buffer *word, remit_error *err)
{
    char quote = '\0';
    for (; **at != '\0' && (quote != '\0' || strchr(" \t\r", **at) == NULL); ++*at) {
        char byte = **at;
        char next = (*at)[1];
        if (byte == quote)
            quote = '\0';
        else if (quote == '\0' && (byte == '\'' || byte == '"'))
            quote = byte;
        else if (byte == '\\' && next != '\0' &&
                 (quote == '\0' || (quote == '"' && strchr("\"\\$`", next) != NULL)))
            buffer_add(word, ++*at, 1);
        else if (quote == '\0' && strchr(SHELL_SYNTAX, byte) != NULL)
            return FAIL_INPUT(err,
                              "'%c' means nothing here: an entry is the first words of one "
                              "command, and covers any that follow; quote it if it is literal",
                              byte);
        else
            buffer_add(word, *at, 1);
    }
    if (quote == '\0')
        return buffer_check(word, err);
    return FAIL_INPUT(err, "a quote is not closed");
}

remit_status exec_split(const char *command, json_t **out, remit_error *err)
{
    json_auto_t *words = json_array();
    if (string_equal(command, ENTRY_ANY))
        command = "'" ENTRY_ANY "'";
    for (const char *at = command; *(at += strspn(at, " \t\r")) != '\0';) {
        SCOPED(buffer) word = {0};
        TRY(take_word(&at, &word, err));
        TRY(document_append(words, json_string(buffer_text(&word)), err));
    }
    *out = json_incref(words);
    return words == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

static remit_status parse_program(const json_t *words, struct entry *out, remit_error *err)
{
    const char *program = json_string_value(json_array_get(words, 0));
    if (program == NULL || program[0] == '\0')
        return FAIL_INPUT(err, "expected a command, as a string or an array of strings");
    if (strchr(program, '/') != NULL) {
        if (program[0] != '/' || strchr(program, '*') != NULL || string_ends(program, "/"))
            return FAIL_INPUT(err, "a program is a bare name, or the absolute path of one file");
        SCOPED(buffer) path = {0};
        TRY(path_clean(program, &path, err));
        return buffer_take(&path, &out->name, err);
    }
    if (strchr(program, '*') != NULL && (program[1] != '\0' || json_array_size(words) > 1))
        return FAIL_INPUT(err, "the only wildcard is \"*\" alone");
    if (strpbrk(program, TEXT_SPACE "=") != NULL)
        return FAIL_INPUT(err, "the first word is a program's name, without blanks or '='");
    return string_copy(program, &out->name, err);
}

static remit_status parse(const json_t *value, enum effect effect, struct entry *out,
                          remit_error *err)
{
    (void)effect;
    json_auto_t *split = NULL;
    if (json_is_string(value))
        TRY(exec_split(json_string_value(value), &split, err));
    const json_t *words = split != NULL ? split : value;
    TRY(parse_program(words, out, err));

    out->words = (char **)calloc(json_array_size(words), sizeof *out->words);
    if (out->words == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 1; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));
        if (word == NULL)
            return FAIL_INPUT(err, "each word of a command is a string");
        TRY(string_copy(word, &out->words[i - 1], err));
    }
    return REMIT_OK;
}

static json_t *encode(const struct entry *entry)
{
    if (entry->words[0] == NULL && (string_equal(entry->name, ENTRY_ANY) ||
                                    strpbrk(entry->name, SHELL_SYNTAX TEXT_SPACE "'\"\\") == NULL))
        return json_string(entry->name);
    json_auto_t *words = json_pack("[s]", entry->name);
    for (char **word = entry->words; *word != NULL; word++)
        if (json_array_append_new(words, json_string(*word)) != 0)
            return NULL;
    return json_incref(words);
}

static void describe(struct buffer *out, const struct action *action)
{
    if (action->is_entry && string_equal(action->name, ENTRY_ANY)) {
        text_quote(out, ENTRY_ANY);
        return;
    }
    SCOPED(buffer) command = {0};
    text_quote(&command, action->name);
    for (const char *const *word = action->words; *word != NULL; word++) {
        buffer_add_byte(&command, ' ');
        text_quote(&command, *word);
    }
    /* Double quotes read better around single ones, if the shell would expand nothing. */
    const char *text = buffer_text(&command);
    if (strchr(text, '\'') != NULL && strpbrk(text, "\"\\$`!") == NULL)
        buffer_printf(out, "\"%s\"", text);
    else
        text_quote(out, text);
}

static bool starts_with_words(const struct entry *entry, const struct action *action)
{
    for (size_t i = 0; entry->words[i] != NULL; i++)
        if (action->words[i] == NULL || !string_equal(entry->words[i], action->words[i]))
            return false;
    return true;
}

static bool finds_same_file(const struct entry *entry, const struct action *action)
{
    char real[PATH_MAX];
    return action->program != NULL && action->ops->find_program(entry->name, real) &&
           string_equal(real, action->program);
}

/* One file may be several programs, chosen by argv[0]. */
static bool allows(const struct entry *entry, const struct action *action, struct buffer *why)
{
    if (string_equal(entry->name, ENTRY_ANY))
        return !action->by_name ||
               kind_near_miss(why, "a registered tool is granted only by name, not by a wildcard");
    if (!starts_with_words(entry, action))
        return false;
    bool is_bare = entry->name[0] != '/';
    if ((is_bare || action->program == NULL) && string_equal(entry->name, action->name))
        return true;
    if (action->program == NULL)
        return false;

    /* python may stand for python3.11, but git-push may not for git. */
    const char *started_as = path_base(action->name);
    if (string_equal(entry->name, action->program) &&
        (entry->words[0] == NULL || string_starts(path_base(entry->name), started_as)))
        return true;
    if (!string_equal(path_base(entry->name), started_as))
        return false;
    if ((is_bare || exec_is_system_path(entry->name)) && finds_same_file(entry, action))
        return true;
    return kind_near_miss(why, "it is the file %.300s, which is not the %.200s that was granted",
                          action->program, entry->name);
}

/* No program's options are known, so the word after one may be its value. */
static bool may_be_option(const char *const *words, size_t at)
{
    const char *before = at > 0 ? words[at - 1] : "";
    return words[at][0] == '-' ||
           (before[0] == '-' && strchr(before, '=') == NULL && !string_starts(before, "--no-"));
}

/* Options may stand before each of the deny's words, as in `git -C . push`. */
static bool has_denied_words(const struct entry *entry, const char *const *words, bool open_ended)
{
    for (char **wanted = entry->words; *wanted != NULL; wanted++) {
        size_t at = 0;
        for (; words[at] != NULL && !string_equal(words[at], *wanted); at++)
            if (!may_be_option(words, at))
                return false;
        if (words[at] == NULL)
            return open_ended;
        words += at + 1;
    }
    return true;
}

static bool is_launcher(const char *program)
{
    static const char *const launchers[] = {"doas",  "env",     "ionice", "nice",
                                            "nohup", "setsid",  "stdbuf", "sudo",
                                            "time",  "timeout", "xargs",  NULL};
    return string_among(path_base(program), launchers);
}

/* The command follows the launcher's options, variables and numbers, as in `timeout 5 git push`. */
static bool launches_denied(const struct entry *entry, const struct action *action)
{
    const char *const *words = action->words;
    if (!is_launcher(action->name))
        return false;
    for (size_t at = 0; words[at] != NULL; at++) {
        if (string_equal(path_base(entry->name), path_base(words[at])) &&
            has_denied_words(entry, words + at + 1, action->open_ended))
            return true;
        if (!may_be_option(words, at) && strchr(words[at], '=') == NULL &&
            strspn(words[at], TEXT_DIGITS) == 0 && !is_launcher(words[at]))
            return false;
    }
    return false;
}

static bool denies(const struct entry *entry, const struct action *action)
{
    if (string_equal(entry->name, ENTRY_ANY) || launches_denied(entry, action))
        return true;
    return has_denied_words(entry, action->words, action->open_ended) &&
           (string_equal(entry->name, action->name) ||
            string_equal(entry->name, path_base(action->name)) ||
            (action->program != NULL && string_equal(entry->name, path_base(action->program))) ||
            finds_same_file(entry, action));
}

const struct kind_ops exec_ops = {parse, encode, describe, allows, denies};
