#include "adapters/hook/hook.h"

#include "adapters/hook/hidden_links.h"
#include "adapters/hook/own_files.h"

#include <fcntl.h>

void hook_call_clear(struct hook_call *call)
{
    buffer_clear(&call->tool);
    buffer_clear(&call->named);
    json_decref(call->input);
    buffer_clear(&call->note);
    json_decref(call->parts);
    json_decref(call->staged);
}

remit_status call_text(const struct hook_call *call, const char *field, bool required,
                       const char **out, remit_error *err)
{
    const json_t *value = field != NULL ? document_field(call->input, field) : NULL;
    *out = json_is_string(value) ? json_string_value(value) : "";
    if ((value != NULL && (!json_is_string(value) || document_has_nul(value))) ||
        (required && **out == '\0'))
        return FAIL_INPUT(err, "%s: expected text, without a NUL", field);
    return REMIT_OK;
}

remit_status call_check(struct hook_call *call, enum kind kind, const char *target,
                        remit_error *err)
{
    buffer_truncate(&call->named, 0);
    remit_status verdict = decide_target(&call->context, kind, target, &call->named, err);
    if (verdict == REMIT_DENIED && kind_is_path(kind)) {
        if (own_file_permits(call, kind, target))
            return REMIT_OK;
        if (call_is_in_scratch(call, kind, target))
            error_locate(err, "the shell has a /tmp of its own, so look for this with the shell. "
                              "As for the host's");
    }
    if (verdict == REMIT_OK && kind_is_path(kind))
        verdict = hidden_links_refuse(&call->context, kind, call->named.data, err);
    if (verdict != REMIT_OK)
        call->audit = (struct audit_event){kind_name(kind), .target = buffer_text(&call->named)};
    TRY(verdict);
    return parts_add(call->parts, kind, call->named.data, err);
}

/* Fails as chdir() would, with errno set. */
static bool can_enter(const struct resolved_path *directory)
{
    errno = ENOTDIR;
    return (directory->type == 0 || directory->type == S_IFDIR) &&
           faccessat(AT_FDCWD, directory->path, X_OK, AT_EACCESS) == 0;
}

remit_status call_set_directory(struct hook_call *call, const char *directory, remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    TRY(error_recast(path_resolve_for(&call->context, directory, 0, &resolved, err), REMIT_DENIED,
                     err));
    if (resolved.is_per_process)
        return FAIL(err, REMIT_DENIED, "the directory %.512s is denied: " PER_PROCESS, directory);
    if (!can_enter(&resolved))
        return FAIL_ERRNO(err, REMIT_DENIED, "cannot enter %.512s", directory);
    memcpy(call->directory, resolved.path, strlen(resolved.path) + 1);
    call->context.directory = call->directory;
    return REMIT_OK;
}

static remit_status dispatch_call(struct hook_call *call, const char *name, remit_error *err)
{
    const char *directory = document_text(call->event, "cwd");
    if (directory[0] != '/' || document_has_nul(json_object_get(call->event, "cwd")))
        return FAIL(err, REMIT_DENIED, "the call's cwd is not the absolute path of a directory");
    TRY_AT(call_set_directory(call, directory, err), err, "the call's cwd");
    if (!json_is_object(call->input) || document_has_nul(json_object_get(call->event, "tool_name")))
        return FAIL_INPUT(err, "expected a tool_name, and an object as tool_input");
    if (json_is_true(json_object_get(call->event, "tool_target_is_remote")))
        return FAIL(err, REMIT_DENIED,
                    "the call acts on another machine, where it cannot be checked");
    if (call_is_mcp(call))
        return handle_mcp_tool(call, err);

    call->builtin = harness_find_tool(call->harness, name);
    if (call->builtin->name == NULL && !string_among(name, call->harness->harmless))
        return handle_own_tool(call, err);
    /* These need no grant as tools, but a deny refuses them. */
    const struct action tool = {KIND_TOOL, .name = call->tool.data, .args = call->input};
    TRY(rules_refuse_denied(token_rules(call->context.token), &tool, err));
    return call->builtin->name != NULL ? call->builtin->handle(call, err) : REMIT_OK;
}

remit_status hook_handle(struct hook_call *call, json_t **answer, remit_error *err)
{
    const char *name = document_text(call->event, "tool_name");
    json_t *input = json_object_get(call->event, "tool_input");
    call->input = json_copy(input);
    call->parts = json_object();
    call->staged = json_object();
    buffer_printf(&call->tool, "%s/%s", call->harness->name, name);
    TRY(buffer_check(&call->tool, err));
    /* json_copy leaves out what it has no memory for. */
    if (json_object_size(call->input) != json_object_size(input))
        return FAIL_MEMORY(err);

    remit_status verdict = dispatch_call(call, name, err);
    if (verdict == REMIT_OK)
        verdict = decide_alive(call->context.token, err);
    if (verdict != REMIT_OK && call->audit.action == NULL)
        call->audit = (struct audit_event){"tool", .target = call->tool.data};
    TRY(enforce_and_record_call(&call->context, call->audit.action != NULL ? &call->audit : NULL,
                                verdict, call->parts, err));
    if (json_equal(input, call->input))
        return REMIT_OK;
    *answer = call->harness->rewrite(call->input, call->note.data);
    return *answer == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
