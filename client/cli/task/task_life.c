#include "cli/task/task_life.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "cli/request/mint.h"
#include "cli/task/task_approval.h"
#include "cli/task/task_launch.h"
#include "cli/task/task_summary.h"
#include "sandbox/state/succession.h"
#include "sandbox/undo/history.h"
#include "service/login.h"
#include "service/problem.h"
#include "verify/state/address.h"
#include "verify/verifier.h"

enum {
    ID_DIGITS = 8,
    CHANGES_SHOWN_MAX = 10
};

remit_status task_name_request(const struct options *options, json_t *request, remit_error *err)
{
    char id[ID_SIZE];
    TRY(secret_init(err));
    secret_random_id(id);
    if (!options_has(options, "task"))
        TRY(document_set(request, "task", json_sprintf("task-%.*s", ID_DIGITS, id), err));
    return mint_default_audience(options, request, err);
}

remit_status task_check_login(const char *home, remit_error *err)
{
    SCOPED(login) login = {0};
    SCOPED_STRING own_url = NULL;
    SCOPED_STRING master = NULL;
    if (home_setting("REMIT_KEY_FILE") != NULL || mint_home_is_enrolled(home))
        return REMIT_OK;
    TRY(login_load(home, &login, err));
    const char *url = login_text(&login, "url");
    if (login.record == NULL || (address_find(home, &own_url, NULL) == REMIT_OK &&
                                 (home_setting("REMIT_URL") != NULL || string_equal(own_url, url))))
        return REMIT_OK;
    TRY(home_path(home, HOME_MASTER, &master, err));
    if (file_is_absent(master))
        return FAIL(err, REMIT_SETUP,
                    "tasks of %.300s cannot run on this host until it is enrolled: see remit "
                    "enroll --help",
                    url);
    return FAIL(err, REMIT_SETUP,
                "you are logged in to %.200s, but this home has a service of its own and verifies "
                "only its tokens. For a task of that login, set REMIT_HOME to another home, log in "
                "and enrol. For a local task, run remit logout, or set "
                "REMIT_KEY_FILE=%.300s/" HOME_HARNESS_KEY,
                url, home);
}

remit_status task_connect(const struct options *options, const char *home, const char *grant_id,
                          struct remote *out, remit_error *err)
{
    TRY(launch_service(home, err));
    return mint_connect(options, grant_id, out, err);
}

static remit_status request_token(const struct options *options, remit_service *service,
                                  struct task_mint *mint, remit_error *err)
{
    SCOPED(mint_result) result = {0};
    json_auto_t *body = json_copy(mint->request);
    json_object_del(body, "ttl");
    TRY(document_set_text(body, "renews", mint->renews, err));
    if (mint->ttl > 0)
        TRY(document_set(body, "ttl", json_integer(mint->ttl), err));
    remit_status status = mint_request(options, service, body, &result, err);
    /* A harness cannot read its policy. Without a ttl, the service picks one that fits. */
    mint->was_shortened = status == REMIT_DENIED && mint->may_shorten && mint->ttl > 0 &&
                          service_problem_is(service, PROBLEM_MAX_TTL);
    json_object_del(body, "ttl");
    if (mint->was_shortened)
        status = mint_request(options, service, body, &result, err);
    TRY(status);
    if (result.token != NULL)
        return string_copy(result.token, &mint->token, err);
    if (mint->waits)
        return task_await_approval(options, service, result.id, mint, err);
    memcpy(mint->pending, result.id, ID_SIZE);
    return REMIT_DENIED;
}

static remit_status collect_token(remit_service *service, struct task_mint *mint, remit_error *err)
{
    TRY(remit_service_collect(service, mint->collects, 0, &mint->token, err));
    if (mint->token != NULL)
        return REMIT_OK;
    memcpy(mint->pending, mint->collects, ID_SIZE);
    return REMIT_DENIED;
}

remit_status task_mint(const struct options *options, remit_service *service,
                       struct task_mint *mint, remit_error *err)
{
    const remit_status status = mint->collects != NULL ? collect_token(service, mint, err)
                                                       : request_token(options, service, mint, err);
    if (mint->pending[0] != '\0')
        return FAIL(err, REMIT_DENIED, "request %s waits for approval", mint->pending);
    TRY(status);
    SCOPED(parsed_token) parsed = {0};
    TRY(parsed_token_read(span_of(mint->token), &parsed, err));
    memcpy(mint->grant_id, parsed.claims.grant_id, ID_SIZE);
    mint->expiry = parsed.claims.expiry;
    return REMIT_OK;
}

void task_mint_clear(struct task_mint *mint)
{
    string_clear(&mint->token);
}

void task_mint_discard(remit_service *service, const struct task_mint *mint)
{
    remit_error error;
    if (mint->renews == NULL && remit_service_revoke(service, mint->grant_id, &error) != REMIT_OK)
        output_warning("the new token is unused, but not revoked: %s", error.message);
}

remit_status task_check_successor(const struct task *task, const struct task_mint *mint,
                                  remit_error *err)
{
    SCOPED(token_source) source = {0};
    SCOPED(parsed_token) earlier = {0};
    SCOPED(parsed_token) later = {0};
    TRY(token_source_read(task->token_file, &source, err));
    TRY(parsed_token_read(buffer_span(&source.text), &earlier, err));
    TRY(parsed_token_read(span_of(mint->token), &later, err));
    if (!token_covers(&later, &earlier))
        return FAIL(err, REMIT_DENIED,
                    "the new token would permit less, as when the policy has gained a deny, and so "
                    "end the sandbox; start the agent again");
    return REMIT_OK;
}

bool task_grant_is_renewable(const json_t *grant)
{
    return document_field(grant, "uses") == NULL && document_field(grant, "approved_by") == NULL;
}

/* Git's own files would crowd the work out. */
static void list_changes(const struct history *history)
{
    static const char *const verbs[] = {
        [NET_ADDED] = "added", [NET_MODIFIED] = "modified", [NET_REMOVED] = "removed"};
    size_t count = 0;
    for (const struct item *item = history->items; item < history->items + history->count; item++)
        if (item->change != NET_NONE && strstr(item->path, "/.git/") == NULL &&
            ++count <= CHANGES_SHOWN_MAX)
            output_note("  %-8s %s", verbs[item->change], item->path);
    if (count > CHANGES_SHOWN_MAX)
        output_note("  and %zu more", count - CHANGES_SHOWN_MAX);
}

static void point_to_changes(const char *home, const struct task *task)
{
    const char *id = task_id(task);
    SCOPED(history) history = {STORE_CLOSED};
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
    if (count > 0 && task_is_agent(task))
        list_changes(&history);
    output_note("to put that back: remit undo --task %s", buffer_text(&word));
}

/* The service may have been stopped, or started on another port, while the harness ran. */
static remit_status revoke_and_report(const struct options *options, const char *home,
                                      struct task *task, remit_error *err)
{
    SCOPED(remote) remote = {0};
    TRY(task_stop(home, task, err));
    task_save_home(home, task);
    if (task_grant(task)[0] == '\0') {
        task_remove(task);
        return REMIT_OK;
    }
    TRY(task_connect(options, home, task_grant(task), &remote, err));
    TRY(task_revoke(task, remote.service, err));
    task_remove(task);
    if (task_print_summary(home, task, remote.service, err) != REMIT_OK)
        output_warning("the token is revoked, but its use cannot be shown: %s", err->message);
    return REMIT_OK;
}

remit_status task_finish(const struct options *options, const char *home, struct task *task,
                         remit_error *err)
{
    remit_error error;
    const remit_status status = revoke_and_report(options, home, task, &error);
    if (task_grant(task)[0] != '\0')
        point_to_changes(home, task);
    if (status != REMIT_OK)
        return FAIL(err, error.status, "the task has ended, but its token is not revoked: %s",
                    error.message);
    return REMIT_OK;
}
