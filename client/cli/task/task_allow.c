#include "cli/task/task_allow.h"

#include "base/clock.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/task/agent_project.h"
#include "cli/task/agent_scope.h"
#include "cli/task/task_life.h"
#include "sandbox/run.h"
#include "verify/verifier.h"

struct addition {
    const struct options *options;
    const char *home;
    json_t *added;
    struct ports ports;
    struct task task;
    struct remote remote;
    remit_verifier *verifier;
};

static void addition_clear(struct addition *addition)
{
    json_decref(addition->added);
    task_clear(&addition->task);
    remote_clear(&addition->remote);
    remit_verifier_free(addition->verifier);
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
    drop_replaced_pins(json_object_get(request, "pin"), json_object_get(added, "pin"));
    if (!merge(request, added))
        return FAIL_MEMORY(err);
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

static bool adds_rules(const json_t *added)
{
    return json_object_size(json_object_get(added, "allow")) > 0 ||
           json_object_size(json_object_get(added, "deny")) > 0 ||
           json_array_size(json_object_get(added, "pin")) > 0 ||
           document_field(added, "uses") != NULL;
}

static remit_status check_flags(const struct addition *addition, remit_error *err)
{
    static const char *const fixed[] = {"user",       "agent",   "audience",
                                        "fixed-view", "no-undo", "blank-env"};
    for (size_t i = 0; i < COUNT(fixed); i++)
        if (options_has(addition->options, fixed[i]))
            return FAIL_INPUT(err, "a running task keeps its --%s", fixed[i]);
    return REMIT_OK;
}

static remit_status check_addition(const struct addition *addition, remit_error *err)
{
    const json_t *added = addition->added;
    const char *narrowing = NULL;
    if (!adds_rules(added) && document_field(added, "ttl") == NULL && addition->ports.count == 0)
        return FAIL_INPUT(err, "nothing would be added; see remit task --help");
    if (!task_is_agent(&addition->task) && options_has(addition->options, "save"))
        return FAIL_INPUT(err, "--save is for a task of remit agent; remit task takes only flags");
    if (json_object_size(json_object_get(added, "deny")) > 0)
        narrowing = "a deny";
    else if (json_array_size(json_object_get(added, "pin")) > 0)
        narrowing = "a pin";
    else if (document_field(added, "uses") != NULL)
        narrowing = "--uses";
    if (narrowing != NULL && task_is_agent(&addition->task))
        return FAIL(err, REMIT_DENIED,
                    "%s would permit less, and so end the agent's sandbox; give it to remit agent "
                    "at the next start",
                    narrowing);
    return REMIT_OK;
}

/* Only the newest grant of a line need be unexpired, and a renewable one not even that. */
static remit_status check_active(const struct addition *addition, bool *is_renewable,
                                 remit_error *err)
{
    const struct task *task = &addition->task;
    const json_t *ids = json_object_get(task->record, "grants");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = remote_text_at(ids, i);
        const char *next = remote_text_at(ids, i + 1);
        json_auto_t *grant = NULL;
        if (secret_is_id(id) && string_ends(next, grant_line(id)))
            continue;
        TRY(remote_get_grant(addition->remote.service, id, &grant, err));
        const char *status = document_text(grant, "status");
        *is_renewable = task_grant_is_renewable(grant);
        const bool may_lapse = next[0] != '\0' || (*is_renewable && task_is_agent(task));
        if (!string_equal(status, "active") && !(may_lapse && string_equal(status, "expired")))
            return FAIL(err, REMIT_DENIED,
                        "the task's grant %s is %s, so nothing can be added to it", id, status);
    }
    return REMIT_OK;
}

/* Under the task's lock, since a renewal may have come meanwhile, or the task's end. */
static remit_status install(struct addition *addition, const struct task_mint *mint, int64_t end,
                            remit_error *err)
{
    struct task *task = &addition->task;
    SCOPED_FD lock = task_lock(task);
    TRY(task_reload(task, err));
    if (lock < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock %.512s", task->directory);
    if (task_is_agent(task))
        TRY(task_check_successor(task, mint, err));
    if (end != 0)
        TRY(document_set(task->record, "end", json_integer(end), err));
    return task_save_token(task, mint->request, mint->token, err);
}

static remit_status adopt(struct addition *addition, const struct task_mint *mint, remit_error *err)
{
    const bool has_end = mint->ttl > 0;
    bool is_renewable = false;
    json_auto_t *grant = NULL;
    /* A revocation that came meanwhile did not know of a new line. */
    TRY(check_active(addition, &is_renewable, err));
    TRY(remote_get_grant(addition->remote.service, mint->grant_id, &grant, err));
    is_renewable = task_grant_is_renewable(grant);
    int64_t end = has_end || !is_renewable ? mint->expiry : 0;
    if (is_renewable && mint->was_shortened)
        end = clock_now() + mint->ttl;
    TRY(install(addition, mint, end, err));
    output_note("task %s has a new token%s", task_id(&addition->task),
                document_field(grant, "uses") != NULL ? ", whose uses are counted from none" : "");
    if (options_has(addition->options, "ttl") || (!is_renewable && task_is_agent(&addition->task)))
        output_note("it ends %s%s", time_relative(end, clock_now()).text,
                    is_renewable ? "" : ", since it cannot be renewed");
    return REMIT_OK;
}

/* What `remit agent` does at its start about the trees that may be written. */
static remit_status prepare_new_trees(const struct addition *addition, json_t *request,
                                      remit_error *err)
{
    SCOPED(scope) added = {0};
    SCOPED(scope) denies = {0};
    const json_t *allow = document_field(addition->added, "allow");
    if (allow == NULL)
        return REMIT_OK;
    TRY(project_note_writable(addition->home, allow, err));
    TRY(scope_parse(allow, EFFECT_ALLOW, &added, err));
    TRY(scope_parse(json_object_get(request, "deny"), EFFECT_DENY, &denies, err));
    TRY(agent_protect_settings(addition->home, &added, &denies, err));
    return document_set(request, "deny", scope_encode(&denies), err);
}

static remit_status replace_token(struct addition *addition, remit_error *err)
{
    const struct task *task = &addition->task;
    bool is_renewable = false;
    TRY(task_connect(addition->options, addition->home, task_grant(task), &addition->remote, err));
    TRY(check_active(addition, &is_renewable, err));
    json_auto_t *request = json_deep_copy(json_object_get(task->record, "request"));
    SCOPED_STRING renewed = NULL;
    TRY(extend_request(request, addition->added, err));
    TRY(string_copy(task_grant(task), &renewed, err));
    SCOPED(task_mint)
    mint = {request, is_renewable ? renewed : NULL,
            json_integer_value(json_object_get(addition->added, "ttl")), task_is_agent(task), true};
    const int64_t end = task_time(task, task_is_agent(task) ? "end" : "expiry");
    if (mint.ttl == 0 && end != 0)
        mint.ttl = end > clock_now() ? end - clock_now() : 1;
    if (task_is_agent(task))
        TRY(prepare_new_trees(addition, request, err));
    TRY(task_mint(addition->options, addition->remote.service, &mint, err));
    const remit_status status = adopt(addition, &mint, err);
    if (status != REMIT_OK)
        task_mint_discard(addition->remote.service, &mint);
    return status;
}

static remit_status update_sandbox(struct addition *addition, remit_error *err)
{
    struct token_source source = {0};
    remit_token *token = NULL;
    remit_status status = remit_verifier_open(addition->home, &addition->verifier, err);
    if (status == REMIT_OK)
        status = token_source_read(addition->task.token_file, &source, err);
    if (status == REMIT_OK)
        status = token_authenticate(addition->verifier, buffer_span(&source.text), source.path,
                                    &token, err);
    /* A token for another host does not verify here, and has no sandbox here. */
    if (status == REMIT_OK)
        status = lasting_update(token, buffer_text(&source.text),
                                addition->ports.count > 0 ? addition->ports.numbers : NULL, err);
    else if (!task_is_agent(&addition->task) && addition->ports.count == 0)
        status = REMIT_OK;
    remit_token_free(token);
    token_source_clear(&source);
    return status;
}

remit_status task_allow(const struct options *options, const char *home, remit_error *err)
{
    SCOPED(addition) addition = {options, home, .task.running = -1};
    TRY(request_flags_read(options, &addition.added, err));
    TRY(ports_read(options, &addition.ports, err));
    TRY(check_flags(&addition, err));
    TRY(task_find(home, options_value(options, "task"), &addition.task, err));
    TRY(check_addition(&addition, err));
    /* One addition may wait for approval, which must not hold a renewal up. */
    SCOPED_FD lock = task_lock_additions(&addition.task);
    (void)lock;
    TRY(task_reload(&addition.task, err));
    if (adds_rules(addition.added) || options_has(options, "ttl"))
        TRY(replace_token(&addition, err));
    TRY(update_sandbox(&addition, err));
    for (size_t i = 0; i < addition.ports.count; i++)
        output_note("port %u is published on this host's loopback", addition.ports.numbers[i]);
    if (!options_has(options, "save"))
        return REMIT_OK;
    return project_save(home, document_text(addition.task.record, "project"), addition.added,
                        &addition.ports, err);
}
