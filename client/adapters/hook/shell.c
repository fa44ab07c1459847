/*
 * Shell tools. The line is checked here to save a launch, and again by the `remit run` that gets
 * it.
 */
#include "adapters/hook/hook.h"

#include "base/text.h"
#include "shell/line.h"

static void add_run(const struct hook_call *call, const char *flags, const char *line,
                    struct buffer *out)
{
    text_quote(out, call->remit);
    buffer_add_string(out, " run --home ");
    text_quote(out, token_home(call->context.token));
    if (call->token_file != NULL) {
        buffer_add_string(out, " --token-file ");
        text_quote(out, call->token_file);
    }
    if (call->run_flags != NULL)
        buffer_add_string(out, call->run_flags);
    buffer_printf(out, "%s -c ", flags);
    text_quote(out, line);
}

/* A guess is enough: it decides only whether the harness's shell follows a change of directory. */
static bool may_change_directory(const char *line)
{
    static const char *const signs[] = {"cd", "pushd", "popd", "source ", "eval ", ". ./", ". /"};
    for (size_t i = 0; i < COUNT(signs); i++)
        if (strstr(line, signs[i]) != NULL)
            return true;
    return false;
}

static remit_status rewrite(struct hook_call *call, const char *line, remit_error *err)
{
    SCOPED(buffer) text = {0};
    if (call->harness->keeps_directory && may_change_directory(line)) {
        buffer_add_string(&text, "{ remit_cwd=$(");
        add_run(call, " --cwd-fd 3", line, &text);
        buffer_add_string(&text, " 3>&1 >&4 4>&-); remit_status=$?; } 4>&1; "
                                 "cd -- \"${remit_cwd:-.}\"; (exit \"$remit_status\")");
    } else {
        add_run(call, "", line, &text);
    }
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
