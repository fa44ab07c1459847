/* Each harness's tools and answers. docs/harnesses.md lists the same. */
#include "adapters/hook/hook.h"

#define PRE_TOOL_USE "PreToolUse"
#define BEFORE_TOOL "BeforeTool"

static json_t *deny_before_use(const char *reason)
{
    return json_pack("{s:{s:s,s:s,s:s+}}", "hookSpecificOutput", "hookEventName", PRE_TOOL_USE,
                     "permissionDecision", "deny", "permissionDecisionReason", "Remit: ", reason);
}

/* It has no "allow", which would also skip the user's own prompt. */
static json_t *rewrite_for_claude(json_t *input, const char *note)
{
    return json_pack("{s:{s:s,s:O,s:s*}}", "hookSpecificOutput", "hookEventName", PRE_TOOL_USE,
                     "updatedInput", input, "additionalContext", note);
}

static json_t *rewrite_for_codex(json_t *input, const char *note)
{
    (void)note;
    return json_pack("{s:{s:s,s:s,s:O}}", "hookSpecificOutput", "hookEventName", PRE_TOOL_USE,
                     "permissionDecision", "allow", "updatedInput", input);
}

static json_t *deny_for_gemini(const char *reason)
{
    return json_pack("{s:s,s:s+}", "decision", "deny", "reason", "Remit: ", reason);
}

static json_t *rewrite_for_gemini(json_t *input, const char *note)
{
    (void)note;
    return json_pack("{s:{s:s,s:O}}", "hookSpecificOutput", "hookEventName", BEFORE_TOOL,
                     "tool_input", input);
}

static const struct harness_tool claude_builtins[] = {
    {"Bash", handle_shell, "command"},
    {"Monitor", handle_monitor, "command"},
    {"PowerShell", handle_powershell},
    {"Read", handle_read, "file_path"},
    {"NotebookRead", handle_read, "notebook_path"},
    {"LS", handle_read, "path"},
    {"Glob", handle_glob, "pattern", "path"},
    {"Grep", handle_grep_by_globs, "glob", "path"},
    {"Write", handle_write, "file_path"},
    {"Edit", handle_write, "file_path"},
    {"MultiEdit", handle_write, "file_path"},
    {"NotebookEdit", handle_write, "notebook_path"},
    {"WebFetch", handle_url, "url"},
    {"Agent", handle_agent, "isolation"},
    {"Task", handle_agent, "isolation"},
    {0},
};

static const char *const claude_harmless[] = {"TodoWrite",
                                              "TodoRead",
                                              "EnterPlanMode",
                                              "ExitPlanMode",
                                              "AskUserQuestion",
                                              "TaskCreate",
                                              "TaskGet",
                                              "TaskUpdate",
                                              "TaskList",
                                              "TaskOutput",
                                              "TaskStop",
                                              "BashOutput",
                                              "KillShell",
                                              "ToolSearch",
                                              "ReportFindings",
                                              "Skill",
                                              "ListAgents",
                                              "ScheduleWakeup",
                                              NULL};

const struct harness claude_harness = {"claude",
                                       PRE_TOOL_USE,
                                       claude_builtins,
                                       claude_harmless,
                                       .has_users_shell = true,
                                       .expands_tilde = true,
                                       .deny = deny_before_use,
                                       .rewrite = rewrite_for_claude};

static const struct harness_tool codex_builtins[] = {
    {"Bash", handle_shell_or_patch, "command"},
    {"apply_patch", handle_patch, "command"},
    {"view_image", handle_read, "path"},
    {0},
};

static const char *const codex_harmless[] = {"update_plan",
                                             "request_user_input",
                                             "spawn_agent",
                                             "send_input",
                                             "wait_agent",
                                             "resume_agent",
                                             "close_agent",
                                             "list_agent_models",
                                             "clocksleep",
                                             "request_user_input_async",
                                             "send_message_to_user_async",
                                             "multi_agent_v1spawn_agent",
                                             "multi_agent_v1send_input",
                                             "multi_agent_v1wait_agent",
                                             "multi_agent_v1resume_agent",
                                             "multi_agent_v1close_agent",
                                             "collaborationspawn_agent",
                                             "collaborationsend_message",
                                             "collaborationfollowup_task",
                                             "collaborationwait_agent",
                                             "collaborationinterrupt_agent",
                                             "collaborationlist_agents",
                                             NULL};

const struct harness codex_harness = {"codex",
                                      PRE_TOOL_USE,
                                      codex_builtins,
                                      codex_harmless,
                                      .deny = deny_before_use,
                                      .rewrite = rewrite_for_codex};

static const struct harness_tool gemini_builtins[] = {
    {"run_shell_command", handle_shell, "command", "dir_path"},
    {"read_file", handle_read, "file_path"},
    {"list_directory", handle_read, "dir_path"},
    {"glob", handle_glob, "pattern", "dir_path"},
    {"grep_search", handle_grep_by_pattern, "include_pattern", "dir_path"},
    {"search_file_content", handle_grep_by_pattern, "include_pattern", "dir_path"},
    {"read_many_files", handle_read_many, "include"},
    {"write_file", handle_write, "file_path"},
    {"replace", handle_replace, "file_path"},
    {"web_fetch", handle_prompt, "prompt"},
    {0},
};

static const char *const gemini_harmless[] = {"write_todos",
                                              "ask_user",
                                              "enter_plan_mode",
                                              "exit_plan_mode",
                                              "update_topic",
                                              "complete_task",
                                              "get_internal_docs",
                                              "tracker_create_task",
                                              "tracker_update_task",
                                              "tracker_get_task",
                                              "tracker_list_tasks",
                                              "tracker_add_dependency",
                                              "tracker_visualize",
                                              "invoke_agent",
                                              "activate_skill",
                                              "list_background_processes",
                                              "read_background_output",
                                              NULL};

const struct harness gemini_harness = {"gemini",
                                       BEFORE_TOOL,
                                       gemini_builtins,
                                       gemini_harmless,
                                       .decodes_percent = true,
                                       .deny = deny_for_gemini,
                                       .rewrite = rewrite_for_gemini};

const struct harness *harness_find(const char *name)
{
    static const struct harness *const all[] = {&claude_harness, &codex_harness, &gemini_harness,
                                                NULL};
    const struct harness *const *harness = all;
    while (*harness != NULL && !string_equal((*harness)->name, name))
        harness++;
    return *harness;
}

const struct harness_tool *harness_find_tool(const struct harness *harness, const char *name)
{
    const struct harness_tool *tool = harness->builtins;
    while (tool->name != NULL && !string_equal(tool->name, name))
        tool++;
    return tool;
}
