#include "sandbox/inner/tool.h"

#include "sandbox/paths.h"
#include "scope/path.h"
#include "verify/anchor.h"
#include "verify/resolve.h"
#include "verify/state/home.h"

#include <sys/resource.h>

void registered_tool_clear(struct registered_tool *tool)
{
    json_decref(tool->record);
    fd_clear(&tool->pinned);
}

/* One that names no server of its own would only lead to another registered line, or to itself. */
bool registered_tool_is_proxy(const json_t *record)
{
    bool is_mcp = false;
    size_t index = 0;
    const json_t *value = NULL;
    json_array_foreach(json_object_get(record, "argv"), index, value) {
        const char *word = json_string_value(value);
        if (index == 0 && !string_equal(path_base(word), BROKER_OWN_NAME))
            return false;
        if (string_equal(word, "--") || string_starts(word, "--url") ||
            string_equal(word, "--no-sandbox"))
            return is_mcp;
        is_mcp |= string_equal(word, "mcp");
    }
    return false;
}

static bool lacks_server(const struct entry *entry, void *context)
{
    const char **server = (const char **)context;
    struct span name = span_of(entry->name);
    if (entry->kind != KIND_TOOL || !span_skip(&name, *server) || !span_skip(&name, "/"))
        return true;
    *server = NULL;
    return false;
}

remit_status decide_server_granted(const remit_token *token, const char *name, remit_error *err)
{
    const char *missing = name;
    rules_remaining(token_rules(token), lacks_server, (void *)&missing);
    if (missing == NULL)
        return REMIT_OK;
    SCOPED(buffer) all = {0};
    buffer_printf(&all, "%s/*", name);
    TRY(buffer_check(&all, err));
    const struct action action = action_of_entry(&(struct entry){KIND_TOOL, .name = all.data});
    TRY(rules_permit(token_rules(token), &action, err));
    return FAIL(err, REMIT_DENIED, "the token grants no tool of the server %.200s", name);
}

static bool set_variable(const char *name, const char *value)
{
    return value == NULL || value[0] == '\0' || setenv(name, value, 1) == 0;
}

static bool set_token(const struct tool_launch *launch)
{
    return set_variable("REMIT_HOME", token_home(launch->token)) &&
           set_variable("REMIT_TOKEN", launch->token_text) &&
           set_variable("REMIT_TOKEN_FILE", launch->token_file) &&
           set_variable(PASS_VARIABLE, token_pass(launch->token));
}

static bool set_environment(json_t *own)
{
    static const char *const kept[] = {"HOME", "USER", "LOGNAME", "LANG"};
    const char *values[COUNT(kept)];
    for (size_t i = 0; i < COUNT(kept); i++)
        values[i] = home_setting(kept[i]);
    bool done = clearenv() == 0 && set_variable("PATH", DEFAULT_SEARCH_PATH);
    for (size_t i = 0; i < COUNT(kept); i++)
        done &= set_variable(kept[i], values[i]);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(own, name, value)
        done &= setenv(name, json_string_value(value), 1) == 0;
    return done;
}

void registered_tool_exec(const struct registered_tool *tool, const struct tool_launch *launch)
{
    const json_t *own = json_object_get(tool->record, "argv");
    const size_t own_count = json_array_size(own);
    size_t count = 0;
    while (launch->arguments != NULL && launch->arguments[count] != NULL)
        count++;
    SCOPED_FD directory = anchor_open(launch->directory);
    char **words = (char **)calloc(own_count + count + 1, sizeof *words);
    /* A core dump would put the credentials in a directory that the agent chose. */
    if (words != NULL && setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0 &&
        fchdir(directory) == 0 && set_environment(json_object_get(tool->record, "env")) &&
        (launch->token == NULL || set_token(launch))) {
        for (size_t i = 0; i < own_count; i++)
            words[i] = (char *)json_string_value(json_array_get(own, i));
        for (size_t i = 0; i < count; i++)
            words[own_count + i] = (char *)launch->arguments[i];
        /* A copy made by dup stays open for a script's interpreter. */
        if (tool->pinned >= 0)
            fexecve(dup(tool->pinned), words, environ);
        else if (words[0] != NULL)
            execv(words[0], words);
    }
    free((void *)words);
}
