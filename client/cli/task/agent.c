/* remit agent: a whole program in one sandbox, for one task. */
#include "adapters/profile/lasting_data.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/outcome.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/common/token_io.h"
#include "cli/request/mint.h"
#include "cli/task/agent_key.h"
#include "cli/task/agent_renewal.h"
#include "cli/task/agent_scope.h"
#include "cli/task/task_launch.h"
#include "cli/task/task_life.h"
#include "sandbox/run.h"
#include "scope/path.h"

#include <signal.h>

enum {
    TOKEN_LIFETIME = 15 * MINUTE
};

static const struct flag flags[] = {
    {"task", "ID", .help = "the task's id (default a new one)"},
    {"publish", "PORT", "let this host's loopback reach this port inside", .repeatable = true},
    {"no-defaults", .help = "grant only what the flags say"},
    {"save", .help = "remember the scope's flags and the ports for this project"},
    {"", "PROGRAM...", .help = "what to run; every word after its name is its own"},
    {0},
};

struct agent {
    const struct options *options;
    char *home;
    unsigned run_flags;
    struct agent_scope scope;
    struct task task;
    struct notices notices;
    pid_t renewer;
    struct loaded_token loaded;
    char *private_home;
    json_t *arguments;
    json_t *variables;
};

static void agent_clear(struct agent *agent)
{
    free(agent->home);
    agent_scope_clear(&agent->scope);
    task_clear(&agent->task);
    loaded_token_clear(&agent->loaded);
    free(agent->private_home);
    json_decref(agent->arguments);
    json_decref(agent->variables);
}

/* Neither the service nor the sandbox's processes should inherit a key. */
static void drop_key_variables(const struct profile *profile)
{
    const char *name = NULL;
    json_t *value = NULL;
    for (size_t i = 0; i < json_array_size(profile->keys); i++)
        json_object_foreach(json_object_get(json_array_get(profile->keys, i), "read"), name, value)
            unsetenv(name);
}

static remit_status save_flags(const struct agent *agent, remit_error *err)
{
    struct ports ports = {0};
    if (!options_has(agent->options, "save"))
        return REMIT_OK;
    TRY(ports_read(agent->options, &ports, err));
    return project_save(agent->home, agent->scope.project.path, agent->scope.request, &ports, err);
}

/* A policy's denies are known only now. */
static remit_status take_denies(struct agent *agent, const char *token, remit_error *err)
{
    SCOPED(parsed_token) parsed = {0};
    TRY(parsed_token_read(span_of(token), &parsed, err));
    const struct rules *rules = &parsed.claims.rules;
    scope_clear(&agent->scope.deny);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (rule->effect != EFFECT_DENY)
            continue;
        TRY_AT(agent_scope_check_denies(&agent->scope, &rule->scope, err), err, "the policy");
        json_auto_t *entries = scope_encode(&rule->scope);
        TRY(scope_parse(entries, EFFECT_DENY, &agent->scope.deny, err));
    }
    return REMIT_OK;
}

static remit_status adopt_token(struct agent *agent, remit_service *service,
                                const struct task_mint *mint, remit_error *err)
{
    json_auto_t *grant = NULL;
    TRY(take_denies(agent, mint->token, err));
    TRY(remote_get_grant(service, mint->grant_id, &grant, err));
    const bool is_renewable = task_grant_is_renewable(grant);
    const int64_t end =
        is_renewable && mint->was_shortened ? clock_now() + mint->ttl : mint->expiry;
    if (!is_renewable)
        output_warning("the grant needed approval, so it cannot be renewed; --ttl sets how long "
                       "such a task lasts");
    if (!is_renewable || options_has(agent->options, "ttl"))
        TRY(document_set(agent->task.record, "end", json_integer(end), err));
    return task_save_token(&agent->task, mint->request, mint->token, err);
}

static remit_status mint_first_token(struct agent *agent, remit_service *service, remit_error *err)
{
    json_auto_t *request = json_copy(agent->scope.request);
    TRY(document_set(request, "allow", scope_encode(&agent->scope.allow), err));
    TRY(document_set(request, "deny", scope_encode(&agent->scope.deny), err));
    if (document_field(request, "agent") == NULL)
        TRY(document_set_text(request, "agent", agent->scope.profile.name, err));
    const int64_t ttl = json_integer_value(json_object_get(request, "ttl"));
    SCOPED(task_mint) mint = {request, NULL, ttl > 0 ? ttl : TOKEN_LIFETIME, true, true};
    TRY(task_mint(agent->options, service, &mint, err));
    const remit_status status = adopt_token(agent, service, &mint, err);
    if (status != REMIT_OK)
        task_mint_discard(service, &mint);
    return status;
}

static remit_status make_home(struct agent *agent, remit_error *err)
{
    struct profile *profile = &agent->scope.profile;
    SCOPED(buffer) store = {0};
    json_auto_t *data = NULL;
    TRY(home_path(agent->task.directory, TASK_HOME, &agent->private_home, err));
    TRY(file_make_directories(agent->private_home, err));
    TRY(project_locate(agent->home, agent->scope.project.path, &store, err));
    TRY(profile_describe_data(profile, store.data, &data, err));
    TRY(lasting_data_restore(data, agent->private_home, err));
    /* No renewal is due yet, and nobody can find a task that has no token. */
    TRY(document_set(agent->task.record, "data", json_incref(data), err));
    TRY(task_save_record(&agent->task, err));
    return profile_fill_home(profile, agent->private_home, err);
}

static remit_status describe_command(struct agent *agent, remit_error *err)
{
    agent->arguments = json_array();
    agent->variables = json_array();
    TRY(document_append(agent->arguments, json_string_nocheck(agent->scope.program), err));
    TRY(profile_arguments(&agent->scope.profile, agent->arguments, err));
    return profile_variables(&agent->scope.profile, agent->variables, err);
}

static remit_status load_token(struct agent *agent, remit_error *err)
{
    remit_verifier *verifier = NULL;
    TRY(remit_verifier_open(agent->home, &verifier, err));
    const remit_status status = token_load_for_action(
        verifier, agent->task.token_file, &agent->loaded.source, &agent->loaded.token, err);
    remit_verifier_free(verifier);
    return status;
}

static void announce(const struct agent *agent)
{
    SCOPED(buffer) id = {0};
    SCOPED(buffer) until = {0};
    const int64_t end = task_time(&agent->task, "end");
    text_quote(&id, task_id(&agent->task));
    if (end != 0)
        buffer_printf(&until, " until %s (%s)", time_format(end).text,
                      time_relative(end, clock_now()).text);
    output_note("task %s runs %s in a sandbox%s", buffer_text(&id),
                document_text(agent->task.record, "program"), buffer_text(&until));
    agent_scope_describe(&agent->scope);
    output_note("to add to that, from another terminal: remit task allow --task %s SCOPE",
                buffer_text(&id));
}

/* The caller frees the array, whose strings stay those of `strings`. */
static const char **list_of(const json_t *strings)
{
    const char **list = (const char **)calloc(json_array_size(strings) + 1, sizeof *list);
    for (size_t i = 0; list != NULL && i < json_array_size(strings); i++)
        list[i] = json_string_value(json_array_get(strings, i));
    return list;
}

static remit_status run_program(struct agent *agent, int *wait_status, remit_error *err)
{
    SCOPED_STRING shim = NULL;
    TRY(installation_find(REMIT_HELPER_DIRECTORY "/remit-shim", &shim, err));
    const remit_run_options how = {REMIT_RUN_STAND_IN | REMIT_RUN_BLANK_ENV | agent->run_flags,
                                   .notify = notices_add, .context = &agent->notices};
    const char **argv = list_of(agent->arguments);
    const char **variables = list_of(agent->variables);
    const struct run run = {agent->loaded.token,
                            argv,
                            .options = &how,
                            .shim = shim,
                            .token_text = buffer_text(&agent->loaded.source.text),
                            .flags = RUN_OWNS_SANDBOX | RUN_WATCHES_PROGRAMS | RUN_LEAVES_TERMINAL,
                            .follows = agent->task.token_file,
                            .home_directory = agent->private_home,
                            .variables = variables,
                            .ports =
                                agent->scope.ports.count > 0 ? agent->scope.ports.numbers : NULL};
    const remit_status status =
        argv == NULL || variables == NULL ? FAIL_MEMORY(err) : run_start(&run, wait_status, err);
    free((void *)argv);
    free((void *)variables);
    return status;
}

/* The renewer comes first, since it removes the key if this process is killed. */
static remit_status run_task(struct agent *agent, remit_service *service, int *wait_status,
                             remit_error *err)
{
    TRY(renewer_start(agent->options, agent->home, &agent->task, &agent->notices, &agent->renewer,
                      err));
    TRY(agent_keys_hold(&agent->scope.profile, agent->task.directory, &agent->scope.allow, err));
    TRY(describe_command(agent, err));
    TRY(make_home(agent, err));
    TRY(mint_first_token(agent, service, err));
    TRY(save_flags(agent, err));
    TRY(load_token(agent, err));
    announce(agent);
    return run_program(agent, wait_status, err);
}

static remit_status create_task(struct agent *agent, struct remote *remote, remit_error *err)
{
    const struct options *options = agent->options;
    struct agent_scope *scope = &agent->scope;
    if (options->operand_count == 0)
        return FAIL_INPUT(err, "expected a program, as in: remit agent claude");
    TRY(command_find_home(options, &agent->home, err));
    TRY(run_flags_read(options, &agent->run_flags, err));
    TRY(secret_init(err));
    TRY(agent_scope_build(options, agent->home, scope, err));
    drop_key_variables(&scope->profile);
    TRY(task_name_request(options, scope->request, err));
    TRY(task_check_login(agent->home, err));
    TRY(task_connect(options, agent->home, "", remote, err));
    task_sweep(options, agent->home);
    json_auto_t *details = json_pack("{s:O,s:o,s:s}", "request", scope->request, "program",
                                     document_safe_string(path_base(scope->program), NAME_MAX),
                                     "project", scope->project.path);
    return task_create(agent->home, details, &agent->task, err);
}

static remit_status run_agent(const struct options *options, int *wait_status, remit_error *err)
{
    SCOPED(agent) agent = {options, .task.running = -1};
    SCOPED(remote) remote = {0};
    TRY(create_task(&agent, &remote, err));
    notices_open(&agent.notices);
    const remit_status status = run_task(&agent, remote.service, wait_status, err);
    launch_block_signals();
    renewer_stop(agent.home, agent.renewer);
    notices_clear(&agent.notices);
    remit_error error;
    if (task_finish(options, agent.home, &agent.task, &error) == REMIT_OK)
        return status;
    if (status != REMIT_OK)
        command_report(err);
    return FAIL(err, REMIT_SYSTEM, "%s", error.message);
}

static remit_status agent_main(const struct options *options, remit_error *err)
{
    int wait_status = 0;
    const remit_status status = run_agent(options, &wait_status, err);
    return outcome_exit(options, status, wait_status, err);
}

const struct command agent_command = {
    .name = "agent",
    .usage = "[OPTIONS] [SCOPE] [--] PROGRAM...",
    .about =
        "Runs claude, codex, gemini, opencode or any other program in one sandbox, and then shows\n"
        "what it changed and was refused. It may write the project, run anything, and reach its\n"
        "model, whose key stays outside; dotenv files are hidden. Flags add to that, and so does\n"
        "remit task allow while it runs. The token is renewed, unless --ttl sets an end.\n"
        "The exit status is as for remit run.",
    .example = "remit agent --net registry.example.com --publish 3000 claude",
    .flags = {flags, mint_flags, scope_flags, run_flags},
    .operands_max = SIZE_MAX,
    .run = agent_main,
    .exit_status = run_failure_status,
};
