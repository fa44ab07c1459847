/*
 * Codex's models also send a patch as a shell line: [cd DIRECTORY &&] apply_patch <<'EOF'. Codex
 * applies that itself, and no sandbox has the program.
 */
#include "adapters/hook/hook.h"

#include "base/text.h"
#include "shell/commands.h"

#define DELIMITER "REMIT_END_OF_PATCH"

static const char *word_of(const json_t *command, size_t index)
{
    const char *word = json_string_value(json_array_get(json_object_get(command, "words"), index));
    return word != NULL ? word : "";
}

/* `start` is the line up to its "<<". *directory is "" without a cd. */
static bool starts_patch(struct span start, json_t **commands, const char **directory)
{
    SCOPED_STRING text = strndup(start.data, start.len);
    if (text == NULL || shell_list_commands(text, commands, NULL) != REMIT_OK)
        return false;
    const size_t count = json_array_size(*commands);
    const json_t *first = json_array_get(*commands, 0);
    const json_t *last = json_array_get(*commands, count - 1);
    *directory = count == 2 ? word_of(first, 1) : "";
    if (count == 2 && (!string_equal(word_of(first, 0), "cd") || word_of(first, 2)[0] != '\0' ||
                       !json_is_true(json_object_get(first, "is_plain"))))
        return false;
    return count <= 2 && word_of(last, 1)[0] == '\0' &&
           string_among(word_of(last, 0), (const char *const[]){"apply_patch", "applypatch", NULL});
}

/* False unless the here-document is all that is left of the line. */
static bool take_document(struct span rest, struct span *patch)
{
    struct span delimiter;
    struct span line;
    span_split(&rest, '\n', &delimiter);
    delimiter = text_trim(delimiter);
    if (delimiter.len > 2 && (delimiter.data[0] == '\'' || delimiter.data[0] == '"'))
        delimiter = (struct span){delimiter.data + 1, delimiter.len - 2};
    for (*patch = rest; rest.len > 0;) {
        span_split(&rest, '\n', &line);
        if (span_equal(line, delimiter)) {
            patch->len = (size_t)(line.data - patch->data);
            return text_trim(rest).len == 0;
        }
    }
    return false;
}

/* The shell sees only quoted text, in case Codex does not take the line for a patch after all. */
static remit_status pass_patch(struct hook_call *call, const char *directory, struct span patch,
                               remit_error *err)
{
    const char *field = call->builtin->field;
    SCOPED(buffer) line = {0};
    call->builtin = harness_find_tool(call->harness, "apply_patch");
    const struct action tool = {KIND_TOOL, .name = "codex/apply_patch", .args = call->input};
    TRY(rules_refuse_denied(token_rules(call->context.token), &tool, err));
    if (directory[0] != '\0') {
        TRY(call_set_directory(call, directory, err));
        buffer_add_string(&line, "cd ");
        text_quote(&line, call->directory);
        buffer_add_string(&line, " && ");
    }
    TRY(document_set(call->input, field, json_stringn(patch.data, patch.len), err));
    TRY(handle_patch(call, err));
    if (strstr(document_text(call->input, field), DELIMITER) != NULL)
        return FAIL(err, REMIT_DENIED, "send this patch with the apply_patch tool");
    buffer_printf(&line, "apply_patch <<'" DELIMITER "'\n%s" DELIMITER "\n",
                  document_text(call->input, field));
    TRY(buffer_check(&line, err));
    return document_set(call->input, field, json_string(line.data), err);
}

remit_status handle_shell_or_patch(struct hook_call *call, remit_error *err)
{
    const char *line = NULL;
    const char *directory = NULL;
    json_auto_t *commands = NULL;
    struct span patch;
    TRY(call_text(call, call->builtin->field, true, &line, err));
    const char *mark = strstr(line, "<<");
    if (mark != NULL && take_document(span_of(mark + 2), &patch) &&
        starts_patch((struct span){line, (size_t)(mark - line)}, &commands, &directory))
        return pass_patch(call, directory, patch, err);
    return handle_shell(call, err);
}
