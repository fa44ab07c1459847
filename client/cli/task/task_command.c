/* Finding the harness in the command that `remit task` was given. */
#include "cli/task/task_hold.h"

#include "scope/path.h"
#include "shell/commands.h"

void launch_clear(struct launch *launch)
{
    free(launch->remit);
    json_decref(launch->program);
    json_decref(launch->added);
    json_decref(launch->given);
}

const char *word_at(const json_t *words, size_t index)
{
    const char *word = json_string_value(json_array_get(words, index));
    return word != NULL ? word : "";
}

bool word_is_flag(const char *word, const char *flag)
{
    const bool is_short = flag[0] == '-' && flag[1] != '-';
    const size_t len = strlen(flag);
    return string_starts(word, flag) && (is_short || word[len] == '\0' || word[len] == '=');
}

bool words_have_flag(const json_t *words, const char *flag)
{
    for (size_t i = 0; i < json_array_size(words); i++)
        if (word_is_flag(word_at(words, i), flag))
            return true;
    return false;
}

remit_status launch_argv(const struct launch *launch, const json_t *words, char ***out,
                         remit_error *err)
{
    const json_t *const parts[] = {launch->program, launch->added, words};
    size_t count = 0;
    for (size_t i = 0; i < COUNT(parts); i++)
        count += json_array_size(parts[i]);
    char **next = *out = calloc(count + 1, sizeof *next);
    if (next == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < COUNT(parts); i++)
        for (size_t at = 0; at < json_array_size(parts[i]); at++)
            *next++ = (char *)word_at(parts[i], at);
    return REMIT_OK;
}

static const struct harness *harness_named_by(const char *word)
{
    static const char *const packages[][2] = {{"@anthropic-ai/claude-code", "claude"},
                                              {"/claude/versions/", "claude"},
                                              {"@openai/codex", "codex"},
                                              {"@google/gemini-cli", "gemini"}};
    if (strchr(word, '=') != NULL && word[0] != '/')
        return NULL;
    for (size_t i = 0; i < COUNT(packages); i++)
        if (strstr(word, packages[i][0]) != NULL && strchr(word, ' ') == NULL)
            return harness_find(packages[i][1]);
    return harness_find(path_base(word));
}

/* Behind a launcher, any word may be the harness. The first may also be a link to one. */
static const struct harness *find_harness(const json_t *words, size_t *index)
{
    static const char *const launchers[] = {"env",     "nice", "nohup", "setsid", "stdbuf", "time",
                                            "timeout", "sh",   "bash",  "node",   "npx",    "npm",
                                            "pnpm",    "yarn", "bun",   "bunx",   "exec",   NULL};
    SCOPED(resolved_path) program = {0};
    const struct harness *harness = harness_named_by(word_at(words, *index = 0));
    if (harness == NULL && program_find(word_at(words, 0), &program, NULL) == REMIT_OK)
        harness = harness_named_by(program.path);
    if (harness != NULL || !string_among(path_base(word_at(words, 0)), launchers))
        return harness;
    while (harness == NULL && ++*index < json_array_size(words))
        harness = harness_named_by(word_at(words, *index));
    /* As in "npx -p PACKAGE claude", and in "npm exec PACKAGE -- FLAGS". */
    while (harness != NULL && (harness_named_by(word_at(words, *index + 1)) == harness ||
                               string_equal(word_at(words, *index + 1), "--")))
        ++*index;
    return harness;
}

static bool is_shell_line(const json_t *words, size_t index)
{
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", NULL};
    const char *flag = word_at(words, index - 1);
    if (flag[0] != '-' || flag[1] == '-' || strchr(flag, 'c') == NULL)
        return false;
    while (index > 0)
        if (string_among(path_base(word_at(words, --index)), shells))
            return true;
    return false;
}

/* A line that cannot be parsed is judged by its first word. */
static const struct harness *find_in_line(const char *line, json_t **commands)
{
    if (shell_list_commands(line, commands, NULL) != REMIT_OK) {
        SCOPED_STRING start = strndup(line, strcspn(line, " "));
        return start != NULL ? harness_named_by(start) : NULL;
    }
    const struct harness *harness = NULL;
    for (size_t i = 0, index = 0; harness == NULL && i < json_array_size(*commands); i++)
        harness = find_harness(json_object_get(json_array_get(*commands, i), "words"), &index);
    return harness;
}

/* Has the shell run the line's words as its arguments, where more can be added. */
static remit_status unfold_line(json_t *words, size_t index, const json_t *commands,
                                struct launch *out, remit_error *err)
{
    const json_t *command = json_array_get(commands, 0);
    json_t *own = json_object_get(command, "words");
    size_t named = 0;
    if (json_array_size(commands) != 1 || !json_is_true(json_object_get(command, "is_plain")))
        return FAIL(err, REMIT_DENIED,
                    "its start inside a shell line cannot be tried out. Put remit task inside that "
                    "line, in front of %s",
                    out->installation.harness->name);
    find_harness(own, &named);
    while (json_array_size(words) > index)
        json_array_remove(words, index);
    json_auto_t *start = json_pack("[s,s,s]", "exec \"$@\"", "sh", "env");
    if (json_array_extend(words, start) != 0 ||
        json_array_extend(words, json_object_get(command, "assignments")) != 0)
        return FAIL_MEMORY(err);
    for (size_t i = string_equal(word_at(own, 0), "exec"); i < json_array_size(own); i++)
        TRY(document_append(i <= named ? words : out->given, json_incref(json_array_get(own, i)),
                            err));
    return REMIT_OK;
}

remit_status launch_read_command(const char *const argv[], struct launch *out, remit_error *err)
{
    json_t *words = out->program = json_array();
    out->added = json_array();
    out->given = json_array();
    for (size_t i = 0; argv[i] != NULL; i++)
        TRY(document_append(words, json_string_nocheck(argv[i]), err));
    size_t named = 0;
    const struct harness *harness = find_harness(words, &named);
    for (size_t i = 2; i < json_array_size(words) && (harness == NULL || i <= named); i++) {
        json_auto_t *commands = NULL;
        if (is_shell_line(words, i) &&
            (out->installation.harness = find_in_line(word_at(words, i), &commands)) != NULL)
            return unfold_line(words, i, commands, out, err);
    }
    out->installation.harness = harness;
    while (harness != NULL && json_array_size(words) > named + 1) {
        TRY(document_append(out->given, json_incref(json_array_get(words, named + 1)), err));
        json_array_remove(words, named + 1);
    }
    return REMIT_OK;
}
