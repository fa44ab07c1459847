#include "base/clock.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/remote/mint.h"
#include "cli/remote/remote.h"
#include "cli/remote/task_launch.h"
#include "cli/remote/task_state.h"
#include "cli/remote/task_summary.h"
#include "sandbox/run.h"
#include "sandbox/undo/history.h"
#include "token/claims.h"

enum {
    ID_DIGITS = 8
};

static const struct flag flags[] = {
    {"task", "ID", .help = "the task's id (default a new one; for allow, the only one that runs)"},
    {0},
};

static void point_to_changes(const char *home, const json_t *request)
{
    SCOPED(history) history = {STORE_CLOSED};
    const char *id = document_text(request, "task");
    const remit_status found = store_find(&history.store, home, id, NULL, NULL);
    size_t count = 0;
    /* The other failure is for an id that several users have, which those commands explain. */
    if (found == REMIT_NOT_FOUND)
        return;
    if (found == REMIT_OK && history_load(&history, NULL) == REMIT_OK &&
        history_examine(&history, NULL) == REMIT_OK) {
        for (size_t i = 0; i < history.count; i++)
            count += history.items[i].change != NET_NONE;
        if (count == 0)
            return;
    }
    SCOPED(buffer) word = {0};
    text_quote(&word, id);
    output_note("to see what it changed: remit changes --task %s", buffer_text(&word));
    output_note("to put that back: remit undo --task %s", buffer_text(&word));
}

/* The service may have been stopped, or started on another port, while the harness ran. */
static remit_status finish_task(const struct options *options, const char *home, struct task *task,
                                remit_error *err)
{
    SCOPED(remote) remote = {0};
    TRY(task_stop(home, task, err));
    TRY(launch_service(home, err));
    TRY(mint_connect(options, &remote, err));
    TRY(task_revoke(task, remote.service, err));
    if (task_print_summary(home, task, remote.service, err) != REMIT_OK)
        output_warning("the token is revoked, but its use cannot be shown: %s", err->message);
    return REMIT_OK;
}

/* For a token that no task has taken over. */
static remit_status revoke_unused(remit_service *service, const char *token, remit_status status)
{
    SCOPED(parsed_token) parsed = {0};
    remit_error error;
    if (parsed_token_read(span_of(token), &parsed, &error) != REMIT_OK ||
        remit_service_revoke(service, parsed.claims.grant_id, &error) != REMIT_OK)
        output_warning("the new token is unused, but not revoked: %s", error.message);
    return status;
}

static remit_status create_task(const struct options *options, const char *home, json_t *request,
                                struct task *task, remit_error *err)
{
    SCOPED(remote) remote = {0};
    SCOPED_STRING token = NULL;
    TRY(launch_service(home, err));
    TRY(mint_connect(options, &remote, err));
    task_sweep(home, remote.service);
    TRY(mint_request(options, remote.service, request, true, &token, err));
    launch_block_signals();
    const remit_status status = task_create(home, request, token, task, err);
    if (status != REMIT_OK)
        return revoke_unused(remote.service, token, status);
    output_note(
        "task %s has a token that expires %s; add to it with remit task allow",
        document_text(request, "task"),
        time_relative(json_integer_value(json_object_get(task->record, "expiry")), clock_now())
            .text);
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

static remit_status start_task(const struct options *options, const char *home, json_t *request,
                               int *wait_status, remit_error *err)
{
    char id[ID_SIZE];
    TRY(secret_init(err));
    secret_random_id(id);
    if (!options_has(options, "task"))
        TRY(document_set(request, "task", json_sprintf("task-%.*s", ID_DIGITS, id), err));
    TRY(mint_default_audience(options, request, err));
    TRY(export_run_flags(options, err));
    SCOPED(launch) launch = {0};
    TRY(launch_check(home, options->operands, &launch, err));
    SCOPED(task) task = {.running = -1};
    TRY(create_task(options, home, request, &task, err));
    const remit_status status = launch_harness(&launch, &task, wait_status, err);
    remit_error error;
    const remit_status finished = finish_task(options, home, &task, &error);
    point_to_changes(home, request);
    if (finished != REMIT_OK)
        return FAIL(err, error.status, "the task has ended, but its token is not revoked: %s",
                    error.message);
    return status;
}

/* Arrays are joined, and any other value is replaced. */
static bool merge(json_t *into, json_t *added)
{
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(added, key, value) {
        json_t *present = json_object_get(into, key);
        bool is_merged = false;
        if (json_is_object(present))
            is_merged = merge(present, value);
        else if (json_is_array(present))
            is_merged = json_array_extend(present, value) == 0;
        else
            is_merged = json_object_set(into, key, value) == 0;
        if (!is_merged)
            return false;
    }
    return true;
}

/* A file or tool that was reviewed again has a new pin, which the old one would contradict. */
static void drop_replaced_pins(json_t *pins, const json_t *added)
{
    for (size_t i = 0; i < json_array_size(added); i++) {
        const json_t *pin = json_array_get(added, i);
        const char *key = json_object_get(pin, "file") != NULL ? "file" : "tool";
        for (size_t at = json_array_size(pins); at-- > 0;)
            if (json_equal(json_object_get(json_array_get(pins, at), key),
                           json_object_get(pin, key)))
                json_array_remove(pins, at);
    }
}

static remit_status extend_request(json_t *request, json_t *added, remit_error *err)
{
    SCOPED(scope) allows = {0};
    SCOPED(scope) denies = {0};
    json_auto_t *before = json_deep_copy(request);
    drop_replaced_pins(json_object_get(request, "pin"), json_object_get(added, "pin"));
    if (!merge(request, added))
        return FAIL_MEMORY(err);
    if (json_equal(before, request))
        return FAIL_INPUT(err, "nothing would be added; see remit task --help");
    if (json_object_get(added, "allow") != NULL)
        TRY(scope_parse(json_object_get(added, "allow"), EFFECT_ALLOW, &allows, err));
    TRY(scope_parse(json_object_get(request, "deny"), EFFECT_DENY, &denies, err));
    SCOPE_FOREACH(entry, &allows) {
        const struct action all = action_of_entry(entry);
        const struct entry *denier = scope_denier(&denies, &all);
        if (denier != NULL)
            return FAIL(err, REMIT_DENIED,
                        "%s %.512s lies inside the task's deny of %.512s, which cannot be lifted",
                        kind_name(entry->kind), entry->name, denier->name);
    }
    return REMIT_OK;
}

static remit_status extend_task(const struct options *options, const char *home, json_t *added,
                                remit_error *err)
{
    static const char *const fixed[] = {"user",       "agent",   "audience", "ttl",
                                        "fixed-view", "no-undo", "blank-env"};
    for (size_t i = 0; i < COUNT(fixed); i++)
        if (options_has(options, fixed[i]))
            return FAIL_INPUT(err, "a running task keeps its --%s", fixed[i]);
    SCOPED(task) task = {.running = -1};
    SCOPED(remote) remote = {0};
    TRY(task_find(home, options_value(options, "task"), &task, err));
    TRY(mint_connect(options, &remote, err));
    TRY(task_check_active(&task, remote.service, err));

    json_auto_t *request = json_deep_copy(json_object_get(task.record, "request"));
    const int64_t left = json_integer_value(json_object_get(task.record, "expiry")) - clock_now();
    TRY(extend_request(request, added, err));
    TRY(document_set(request, "ttl", json_integer(left), err));
    SCOPED_STRING token = NULL;
    TRY(mint_request(options, remote.service, request, true, &token, err));
    /* A revocation that came meanwhile did not know of the new grant. */
    remit_status status = task_check_active(&task, remote.service, err);
    if (status == REMIT_OK)
        status = task_replace_token(&task, request, token, err);
    if (status != REMIT_OK)
        return revoke_unused(remote.service, token, status);
    output_note("task %s has a new token%s", document_text(request, "task"),
                document_field(request, "uses") != NULL ? ", whose uses are counted from none"
                                                        : "");
    return REMIT_OK;
}

static remit_status dispatch(const struct options *options, int *wait_status, remit_error *err)
{
    SCOPED_STRING home = NULL;
    json_auto_t *request = NULL;
    if (options->operand_count == 0)
        return FAIL_INPUT(err,
                          "expected SCOPE -- HARNESS..., or allow SCOPE; see remit task --help");
    TRY(command_find_home(options, &home, err));
    if (options->operand_count == 1 && string_equal(options->operands[0], "allow")) {
        TRY(request_flags_read(options, &request, err));
        return extend_task(options, home, request, err);
    }
    TRY(request_flags_read_grant(options, &request, err));
    return start_task(options, home, request, wait_status, err);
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
    .usage = "[OPTIONS] -- HARNESS... | allow [OPTIONS]",
    .about =
        "Runs a harness with a token for one task, revokes the token when it exits, and shows "
        "what\n"
        "was allowed and denied. It starts the local service if need be. From another terminal,\n"
        "allow adds to the running task. The exit status is the harness's.",
    .example = "remit task --write . --deny-read '**/.env' --exec '*' --ttl 4h -- claude",
    .flags = {flags, mint_flags, scope_flags, run_flags},
    .operands_max = SIZE_MAX,
    .run = task_main,
};
