/* A harness's tool call, put to the hook of each harness. */
#include "grant.h"

#include "adapters/hook/hook.h"
#include "base/file.h"
#include "shell/steps.h"

#define REMIT "/opt/the remit"

struct handover {
    const char *line;
    size_t runs;
};

static remit_status note_step(const struct step *step, void *context, remit_error *err)
{
    (void)err;
    struct handover *handover = context;
    REQUIRE(step->kind == KIND_EXEC);
    if (step->form == COMMAND_HARMLESS)
        return REMIT_OK;
    size_t count = 0;
    while (step->argv[count] != NULL)
        count++;
    REQUIRE(count > 1 && string_equal(step->argv[0], REMIT) && string_equal(step->argv[1], "run"));
    SCOPED(buffer) line = {0};
    if (string_equal(step->argv[count - 2], "--command-file"))
        OK(file_read(step->argv[count - 1], DOCUMENT_MAX, &line, &error));
    else
        buffer_add_string(&line, step->argv[count - 1]);
    REQUIRE(!step->open_ended && string_equal(buffer_text(&line), handover->line));
    handover->runs++;
    return REMIT_OK;
}

/* Skips "false && WORDS && WORDS || ", in which nothing may end that list or be expanded. */
static const char *skip_named_commands(const char *text)
{
    REQUIRE(string_starts(text, "false "));
    for (; *text != '|'; text++) {
        if (*text == '\'')
            text = strchr(text + 1, '\'');
        else if (string_starts(text, "\"'\""))
            text += 2;
        else if (string_starts(text, "&& "))
            text++;
        else
            REQUIRE(*text != '\0' && strchr("&;()$`\\\"#\n{}", *text) == NULL);
        REQUIRE(text != NULL);
    }
    REQUIRE(string_starts(text, "|| "));
    return text + 3;
}

/* The harness's own shell must start one sandbox, with the very line, and nothing else. */
static void require_handover(const char *line, const char *rewritten)
{
    struct handover handover = {line};
    OK(shell_visit(skip_named_commands(rewritten), note_step, &handover, &error));
    REQUIRE(handover.runs == 1);
}

/* What the kernel makes of the path as it stands. A tilde is the harness's to expand. */
static void require_path_covered(const char *path, bool writes)
{
    char here[PATH_MAX];
    SCOPED(buffer) whole = {0};
    REQUIRE(getcwd(here, sizeof here) != NULL);
    buffer_printf(&whole, "%s/%s", path[0] == '~' ? scratch() : (path[0] == '/' ? "" : here),
                  path + (path[0] == '~'));
    REQUIRE(grant_covers_path(whole.data, writes));
}

static void require_patch_covered(const char *patch)
{
    for (struct span rest = span_of(patch), line; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (!span_skip(&line, "*** Add File: ") && !span_skip(&line, "*** Update File: ") &&
            !span_skip(&line, "*** Delete File: ") && !span_skip(&line, "*** Move to: "))
            continue;
        SCOPED_STRING path = strndup(line.data, line.len - (line.data[line.len - 1] == '\r'));
        REQUIRE(path != NULL);
        require_path_covered(path, true);
    }
}

/* Both trees that hold anything hold a .env, which a search must be told to leave out. */
static void require_search_narrowed(const struct hook_call *call, const json_t *input)
{
    const char *given = document_text(input, call->builtin->directory);
    const char *directory = given[0] != '\0' ? given : ".";
    SCOPED(buffer) hidden = {0};
    require_path_covered(directory, false);
    buffer_printf(&hidden, "%s/.env", directory);
    REQUIRE(access(hidden.data, F_OK) != 0 ||
            strstr(document_text(call->input, call->builtin->field), "!**/.env") != NULL);
}

static void require_covered(const struct hook_call *call, const json_t *input, size_t receipts)
{
    tool_handler *how = call->builtin != NULL ? call->builtin->handle : NULL;
    const char *text = how != NULL && call->builtin->field != NULL
                           ? document_text(input, call->builtin->field)
                           : "";
    if (how == handle_read || how == handle_write || how == handle_replace)
        require_path_covered(text, how != handle_read);
    else if (how == handle_patch)
        require_patch_covered(text);
    else if (how == handle_grep_by_globs)
        require_search_narrowed(call, input);
    else if (how == handle_shell)
        require_handover(text, document_text(call->input, call->builtin->field));
    else if (call->audit.action != NULL && string_equal(call->audit.action, "tool"))
        REQUIRE(grant_covers_tool(call->audit.target, input));
    REQUIRE(receipts > 0 || how == handle_agent ||
            string_among(document_text(call->event, "tool_name"), call->harness->harmless));
}

static void try_with(const struct harness *harness, const json_t *event)
{
    SCOPED(hook_call) call = {harness, {grant_token()}, REMIT, NULL, event};
    json_auto_t *answer = NULL;
    const bool is_permitted = passes(hook_handle(&call, &answer, &error));
    const json_t *input = json_object_get(event, "tool_input");
    const size_t receipts = grant_audit(NULL);
    if (is_permitted) {
        REQUIRE((answer == NULL) == json_equal(input, call.input));
        /* The checks go by what the kernel makes of a path in the event's directory. */
        REQUIRE(chdir(call.directory) == 0);
        require_covered(&call, input, receipts);
        REQUIRE(chdir("/") == 0);
    } else {
        /* A harness takes silence for consent. */
        answer = harness->deny(error.message);
        REQUIRE(answer != NULL);
    }
}

void fuzz_one(struct span input)
{
    json_auto_t *event = parse(input, JSON_ALLOW_NUL);
    if (document_text(event, "tool_name")[0] == '\0')
        return;
    /* It would make some files the harness's own, which no grant covers. */
    json_object_del(event, "transcript_path");
    try_with(&claude_harness, event);
    try_with(&codex_harness, event);
    try_with(&gemini_harness, event);
}
