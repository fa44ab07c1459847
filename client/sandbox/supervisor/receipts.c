#include "sandbox/supervisor/receipts.h"

#include "sandbox/run.h"
#include "scope/path.h"
#include "verify/receipt.h"

/* The name of one of Remit's own files need not be UTF-8. */
static json_t *encode_deny(const struct entry *entry)
{
    if (entry->exceptions != NULL)
        return entry_encode(entry);
    return document_safe_string(entry->name, PATH_MAX);
}

/* Adds the denies that bear on `root` to a scope's JSON. */
static remit_status add_denies(json_t *scope, const struct scope *denies, const char *root,
                               remit_error *err)
{
    SCOPE_FOREACH(entry, denies)
        if (kind_is_path(entry->kind) &&
            (path_is_pattern(entry->name) || path_is_within(entry->name, root)))
            TRY(scope_append_json(scope, entry->kind, encode_deny(entry), err));
    return REMIT_OK;
}

/* The log has the grant and its hops, but neither this host's own files nor the discharges. */
static remit_status add_unlogged_denies(const remit_token *token, const char *root, json_t *details,
                                        remit_error *err)
{
    const struct rules *rules = token_rules(token);
    json_auto_t *scope = json_object();
    TRY(add_denies(scope, token_reserved(token, 0), root, err));
    TRY(add_denies(scope, token_reserved(token, 1), root, err));
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_DENY && rules->items[i].origin.discharge != 0)
            TRY(add_denies(scope, &rules->items[i].scope, root, err));
    if (json_object_size(scope) == 0)
        return REMIT_OK;
    SCOPED(buffer) caveat = {0};
    buffer_add_string(&caveat, "deny ");
    document_write(&caveat, scope);
    TRY(buffer_check(&caveat, err));
    return document_set(details, "caveats",
                        json_pack("[o]", document_safe_string(caveat.data, CAVEAT_LEN_MAX)), err);
}

static remit_status record_trees(const struct view *view, const char *run, remit_error *err)
{
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access) {
        const bool writes = json_integer_value(access) == ACCESS_WRITE;
        const char *action = writes ? "write" : "read";
        json_auto_t *own = json_pack("{s:s,s:o*}", "run", run, "observed",
                                     writes && view->is_supervised ? json_true() : NULL);
        if (own == NULL)
            return FAIL_MEMORY(err);
        TRY(add_unlogged_denies(view->context.token, root, own, err));
        TRY(enforce_and_record(
            &view->context,
            &(struct audit_event){action, USE_RAN, root, .details = own, .is_part = true}, REMIT_OK,
            err));
    }
    return REMIT_OK;
}

static struct audit_event describe_command(const struct view *view,
                                           const struct command_spec *command)
{
    if (command->line != NULL)
        return (struct audit_event){"shell", USE_OPENED, command->line};
    return (struct audit_event){"exec", USE_OPENED, .argv = command->argv,
                                .is_part = view->server_paths != NULL};
}

remit_status record_command_start(const struct view *view, const struct command_spec *command,
                                  const char *run, remit_status verdict, remit_error *err)
{
    struct audit_event event = describe_command(view, command);
    if (verdict != REMIT_OK)
        return enforce_and_record(&view->context, &event, verdict, err);
    const char *root = NULL;
    json_t *access = NULL;
    json_auto_t *writable = json_array();
    json_object_foreach(view->roots, root, access)
        if (json_integer_value(access) == ACCESS_WRITE)
            TRY(document_append(writable, document_safe_string(root, PATH_MAX), err));
    json_auto_t *details = event.details =
        json_pack("{s:s,s:O,s:o*,s:o*}", "run", run, "writable", writable, "observed",
                  view->is_supervised ? json_true() : NULL, "operator",
                  view->server_paths != NULL ? json_true() : NULL);
    if (details == NULL)
        return FAIL_MEMORY(err);
    TRY(enforce_and_record(&view->context, &event, REMIT_OK, err));
    return record_trees(view, run, err);
}

void record_command_end(const struct view *view, const struct command_spec *command,
                        const char *run, int wait_status, const remit_error *failure)
{
    struct audit_event event = describe_command(view, command);
    json_auto_t *details = event.details = json_pack("{s:s}", "run", run);
    if (failure == NULL)
        json_object_set_new(details, "status", json_integer(run_exit_status(wait_status)));
    event.action = "exit";
    event.use = NULL;
    remit_error error;
    if (receipt_write(&view->context, &event, failure, &error) != REMIT_OK)
        view_notify(view, "the command's end is not on record: %s", error.message);
}

void record_new_guarded_paths(struct view *view, const char *run)
{
    json_auto_t *details = json_pack("{s:s}", "run", run);
    const size_t known = json_object_size(view->guarded);
    view_report_new_guarded(view);
    size_t index = 0;
    const char *path = NULL;
    json_t *value = NULL;
    /* An object keeps its keys in the order in which they came. */
    json_object_foreach(view->guarded, path, value) {
        remit_error error;
        if (index++ < known || placeholder_is_empty(path) ||
            receipt_write(&view->context,
                          &(struct audit_event){"write", USE_RAN, path, .details = details}, NULL,
                          &error) == REMIT_OK)
            continue;
        view_notify(view, "%.512s is not on record: %s", path, error.message);
        return;
    }
}
