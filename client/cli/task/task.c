#include "base/clock.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/mint.h"
#include "cli/task/agent_project.h"
#include "cli/task/task_allow.h"
#include "cli/task/task_launch.h"
#include "cli/task/task_life.h"
#include "sandbox/run.h"
#include "scope/path.h"

#include <signal.h>

static const struct flag flags[] = {
    {"task", "ID", .help = "the task's id (default a new one, or the only one that runs)"},
    {"publish", "PORT", "with allow: let this host's loopback reach this port inside",
     .repeatable = true},
    {"save", .help = "with allow: remember the additions for remit agent in this project"},
    {0},
};

static remit_status create_task(const struct options *options, const char *home, json_t *request,
                                struct task *task, remit_error *err)
{
    SCOPED(remote) remote = {0};
    SCOPED(task_mint)
    mint = {request, .ttl = json_integer_value(json_object_get(request, "ttl")), .waits = true};
    TRY(task_check_login(home, err));
    TRY(task_connect(options, home, "", &remote, err));
    task_sweep(options, home);
    TRY(task_mint(options, remote.service, &mint, err));
    launch_block_signals();
    json_auto_t *details = json_pack(
        "{s:o,s:I}", "program", document_safe_string(path_base(options->operands[0]), NAME_MAX),
        "end", (json_int_t)mint.expiry);
    remit_status status = task_create(home, details, task, err);
    if (status == REMIT_OK)
        status = task_save_token(task, request, mint.token, err);
    if (status != REMIT_OK) {
        task_mint_discard(remote.service, &mint);
        return status;
    }
    output_note("task %s has a token that expires %s; add to it with remit task allow",
                task_id(task), time_relative(mint.expiry, clock_now()).text);
    return REMIT_OK;
}

static remit_status export_run_flags(const struct options *options, remit_error *err)
{
    SCOPED(buffer) words = {0};
    unsigned chosen = 0;
    TRY(run_flags_read(options, &chosen, err));
    run_flags_write(chosen, &words);
    if (words.failed || (chosen != 0 && setenv(RUN_FLAGS_VARIABLE, words.data + 1, 1) != 0))
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

static remit_status start_task(const struct options *options, const char *home, int *wait_status,
                               remit_error *err)
{
    json_auto_t *request = NULL;
    if (options_has(options, "publish") || options_has(options, "save"))
        return FAIL_INPUT(err, "--publish and --save go with remit task allow, or remit agent");
    TRY(request_flags_read_grant(options, &request, err));
    TRY(task_name_request(options, request, err));
    TRY(export_run_flags(options, err));
    SCOPED(launch) launch = {0};
    TRY(launch_check(home, options->operands, &launch, err));
    SCOPED(task) task = {.running = -1};
    TRY(create_task(options, home, request, &task, err));
    const remit_status status = launch_harness(&launch, &task, wait_status, err);
    TRY(task_finish(options, home, &task, err));
    return status;
}

static json_t *describe_task(const struct task *task)
{
    const bool is_agent = task_is_agent(task);
    const int64_t end = task_time(task, is_agent ? "end" : "expiry");
    return json_pack("{s:s,s:s,s:s,s:O?,s:s,s:s,s:s,s:s?}", "task", task_id(task), "command",
                     is_agent ? "agent" : "task", "program", document_text(task->record, "program"),
                     "project", json_object_get(task->record, "project"), "grant", task_grant(task),
                     "started_at", time_format(task_time(task, "start")).text, "expires_at",
                     time_format(task_time(task, "expiry")).text, "ends_at",
                     end != 0 ? time_format(end).text : NULL);
}

static remit_status list_tasks(const struct options *options, const char *home, remit_error *err)
{
    static const struct column columns[] = {
        {"TASK", "task"},          {"PROGRAM", "program"}, {"STARTED", "started_at", true},
        {"ENDS", "ends_at", true}, {"PROJECT", "project"}, {0}};
    const char *id = options_value(options, "task");
    json_auto_t *rows = json_array();
    SCOPED(listing) listing = {0};
    SCOPED(task) task = {.running = -1};
    while (task_next_live(home, &listing, &task))
        if (id == NULL || string_equal(id, task_id(&task)))
            TRY(document_append(rows, describe_task(&task), err));
    return output_list(rows, columns, options_has(options, "json"), err);
}

/* The task's own process then reports. A harness under the hook is in no sandbox, so gets a signal.
 */
static remit_status stop_task(const struct options *options, const char *home, remit_error *err)
{
    SCOPED(task) task = {.running = -1};
    SCOPED(remote) remote = {0};
    TRY(task_find(home, options_value(options, "task"), &task, err));
    TRY(task_stop(home, &task, err));
    const pid_t owner = task_is_agent(&task) ? 0 : task_owner(&task);
    if (owner > 0)
        kill(owner, SIGTERM);
    remit_status status = task_connect(options, home, task_grant(&task), &remote, err);
    if (status == REMIT_OK)
        status = task_revoke(&task, remote.service, err);
    TRY_AT(status, err, "the task is stopped, but its token is not revoked");
    return output_field("stopped", task_id(&task), options_has(options, "json"), err);
}

static const struct action_of_task {
    const char *name;
    remit_status (*run)(const struct options *options, const char *home, remit_error *err);
} actions[] = {{"allow", task_allow},
               {"list", list_tasks},
               {"stop", stop_task},
               {"saved", project_show_saved},
               {"forget", project_forget_saved}};

/* With a scope, any word but "allow" is a harness's name. */
static const struct action_of_task *find_action(const struct options *options)
{
    static const char *const common[] = {"task", "home", "json", NULL};
    size_t count = COUNT(actions);
    for (size_t i = 0; i < options->given_count; i++)
        if (!string_among(options->given[i].flag->name, common))
            count = 1;
    for (size_t i = 0; i < count && options->operand_count == 1; i++)
        if (string_equal(options->operands[0], actions[i].name))
            return &actions[i];
    return NULL;
}

static remit_status dispatch(const struct options *options, int *wait_status, remit_error *err)
{
    SCOPED_STRING home = NULL;
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "expected SCOPE -- HARNESS..., allow SCOPE, list, stop, saved or "
                               "forget; see remit task --help");
    TRY(command_find_home(options, &home, err));
    const struct action_of_task *action = find_action(options);
    if (action != NULL)
        return action->run(options, home, err);
    if (options->given_count == 0 && string_equal(options->operands[0], "stop"))
        return FAIL_INPUT(err, "name the task with --task, as in: remit task stop --task ID");
    return start_task(options, home, wait_status, err);
}

static remit_status task_main(const struct options *options, remit_error *err)
{
    int wait_status = 0;
    TRY(dispatch(options, &wait_status, err));
    if (wait_status != 0)
        exit(run_exit_status(wait_status));
    return REMIT_OK;
}

const struct command task_command = {
    .name = "task",
    .usage = "[OPTIONS] -- HARNESS... | allow [OPTIONS] | list | stop | saved | forget",
    .about =
        "Runs a harness with a token for one task, revokes the token when it exits, and shows "
        "what\n"
        "was allowed and denied. It starts the local service if need be. The exit status is the\n"
        "harness's. From another terminal, allow adds to a running task, also one of remit agent;\n"
        "list shows those that run, and stop ends one. In a project, saved shows what --save has\n"
        "remembered, and forget drops that.",
    .example = "remit task --write . --deny-read '**/.env' --exec '*' --ttl 4h -- claude",
    .flags = {flags, mint_flags, scope_flags, run_flags},
    .operands_max = SIZE_MAX,
    .run = task_main,
};
