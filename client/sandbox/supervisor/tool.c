/* A call of a registered tool: which names a sandbox has, the check, and the start. */
#include "sandbox/supervisor/broker.h"

#include "program/process.h"
#include "sandbox/inner/tool.h"
#include "sandbox/state/tools.h"
#include "verify/registered.h"
#include "verify/state/registry.h"

/* A registered `remit mcp` line checks each call itself, so a grant of its tools is enough. */
static bool is_granted_proxy(const remit_token *token, const char *name)
{
    json_auto_t *record = NULL;
    return registry_has(token_home(token), name) &&
           decide_server_granted(token, name, NULL) == REMIT_OK &&
           registry_load(token_home(token), name, &record, NULL) == REMIT_OK &&
           registered_tool_is_proxy(record);
}

static remit_status list_name(const remit_token *token, const struct entry *entry, json_t *names,
                              remit_error *err)
{
    if (entry->kind == KIND_EXEC && token_names_registered_tool(token, entry->name))
        return document_set(names, entry->name, json_true(), err);
    if (entry->kind != KIND_TOOL)
        return REMIT_OK;
    SCOPED_STRING server = strndup(entry->name, strcspn(entry->name, "/"));
    if (server == NULL)
        return FAIL_MEMORY(err);
    return is_granted_proxy(token, server) ? document_set(names, server, json_true(), err)
                                           : REMIT_OK;
}

remit_status broker_list_names(const remit_token *token, json_t **out, remit_error *err)
{
    json_auto_t *names = json_object();
    TRY(document_set(names, BROKER_OWN_NAME, json_true(), err));
    const struct rules *rules = token_rules(token);
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            TRY(list_name(token, entry, names, err));
    *out = json_incref(names);
    return REMIT_OK;
}

static remit_status decide_call(const struct request_context *context, const char *const argv[],
                                struct registered_tool *tool, remit_error *err)
{
    if (is_granted_proxy(context->token, argv[0]))
        TRY(decide_builtin(context, argv, false, true, err));
    else
        TRY(decide_registered(context, argv, err));
    TRY(decide_registered_files(context, argv[0], &tool->record, &tool->pinned, err));
    if (argv[1] != NULL && registered_tool_is_proxy(tool->record))
        return FAIL(err, REMIT_DENIED,
                    "exec %s is denied: it is a registered MCP server, which takes no arguments",
                    argv[0]);
    return REMIT_OK;
}

/* What the sandbox alone has, such as its /tmp, must not be taken for the host's. */
static bool is_shared_directory(const struct request_context *context, const char *directory,
                                struct resolved_path *resolved)
{
    return path_resolve(directory, 0, resolved, NULL) == REMIT_OK &&
           (string_equal(resolved->path, context->directory) ||
            decide_path(context, KIND_READ, resolved, NULL) == REMIT_OK);
}

static void exec_tool(const struct broker_call *call, const struct registered_tool *tool)
{
    const struct broker *broker = &call->broker;
    SCOPED(resolved_path) directory = {0};
    const bool follows_caller =
        !registered_tool_is_proxy(tool->record) &&
        is_shared_directory(&broker->context, call->asked.directory, &directory);
    registered_tool_exec(tool, &(struct tool_launch){follows_caller ? directory.path : "/",
                                                     call->asked.argv + 1, broker->context.token,
                                                     broker->token_text, broker->token_file});
}

remit_status tool_start(struct broker_call *call, remit_error *err)
{
    const struct request_context *context = &call->broker.context;
    const char *const *argv = call->asked.argv;
    SCOPED(registered_tool) tool = {.pinned = -1};
    json_auto_t *details = json_pack("{s:s}", "operation", "registered tool");
    const struct audit_event event = {"exec", USE_OPENED, .argv = argv, .details = details,
                                      .is_part = true};
    TRY(enforce_and_record(context, &event, decide_call(context, argv, &tool, err), err));

    struct process process;
    TRY(process_fork(call->fds.items, &process, err));
    if (process.pid == 0) {
        exec_tool(call, &tool);
        process_fail(&process);
    }
    call->process = process.pid;
    return process_await_start(&process, argv[0], err);
}
