#include "verify/decision.h"

#include "base/text.h"
#include "scope/argument.h"
#include "scope/constraint.h"
#include "scope/denial.h"
#include "scope/host.h"
#include "scope/kind.h"
#include "scope/path.h"
#include "scope/request.h"
#include "verify/registered.h"
#include "verify/state/registry.h"

/* The limit counts work and not time, so that load cannot change a decision. */
enum {
    NESTED_CHECKS_MAX = 10000,
    RECORDED_STRING_MAX = 200,
    RECORDED_ARGUMENTS_MAX = 4000
};

/*
 * The host_ops callbacks that resolve a rule take no context and return only a bool. So the request
 * reaches them, and their allocation failures come back, through these.
 */
static _Thread_local const struct request_context *current_request;
static _Thread_local unsigned allocation_failures;

static remit_status note_no_memory(remit_status status)
{
    allocation_failures += status == REMIT_NO_MEMORY;
    return status;
}

typedef remit_status rules_test(const struct rules *rules, const struct action *action,
                                remit_error *err);

/* A result is discarded if a callback ran out of memory. A tool's arguments make this re-enter. */
static remit_status evaluate(const struct request_context *context, rules_test *test,
                             const struct rules *rules, const struct action *action,
                             remit_error *err)
{
    const struct request_context *outer = current_request;
    const unsigned before = allocation_failures;
    current_request = context;
    const remit_status verdict = test(rules, action, err);
    current_request = outer;
    return allocation_failures == before ? verdict : FAIL_MEMORY(err);
}

static bool resolve_rule(const char *path, char real[PATH_MAX])
{
    const char *known =
        json_string_value(json_array_get(json_object_get(current_request->deny_targets, path), 0));
    if (known != NULL) {
        memcpy(real, known, strlen(known) + 1);
        return true;
    }
    SCOPED(resolved_path) resolved = {0};
    struct request_context on_host = *current_request;
    on_host.root = 0;
    remit_status status =
        note_no_memory(path_resolve_for(&on_host, path, RESOLVE_TO_PROTECT, &resolved, NULL));
    /* A path that leads nowhere gives a name that no request resolves to. */
    const char *found = status == REMIT_OK ? resolved.path : "//";
    memcpy(real, found, strlen(found) + 1);
    return status != REMIT_SYSTEM && status != REMIT_NO_MEMORY;
}

static bool find_program(const char *name, char real[PATH_MAX])
{
    SCOPED(resolved_path) resolved = {0};
    if (note_no_memory(program_find_for(current_request, name, &resolved, NULL)) != REMIT_OK)
        return false;
    memcpy(real, resolved.path, strlen(resolved.path) + 1);
    return true;
}

static const struct host_ops this_host = {.resolve = resolve_rule, .find_program = find_program};

static remit_status refuse(const struct action *action, const char *reason, remit_error *err)
{
    SCOPED(buffer) name = {0};
    denial_name_action(&name, action);
    return FAIL(err, REMIT_DENIED, "%s is denied: %s", buffer_text(&name), reason);
}

/* The message names the path as `given`, if known: where it led for this process is irrelevant. */
static remit_status refuse_per_process(enum kind kind, const char *given,
                                       const struct resolved_path *resolved, remit_error *err)
{
    if (!resolved->is_per_process)
        return REMIT_OK;
    if (given == NULL)
        given = resolved->aliases[0] != NULL ? resolved->aliases[0] : resolved->path;
    return FAIL(err, REMIT_DENIED, "%s %.512s is denied: " PER_PROCESS ". Give the file's own path",
                kind_name(kind), given);
}

static remit_status refuse_reserved(const struct request_context *context,
                                    const struct action *action, remit_error *err)
{
    /* These entries were resolved when they were made. */
    struct action by_name = *action;
    by_name.ops = NULL;
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        if (scope_denier(token_reserved(context->token, i), &by_name) != NULL)
            return refuse(action, "no token can grant Remit's home, or a token or key file in use",
                          err);
    if (action->kind == KIND_ENV && env_is_reserved(action->name))
        return refuse(action, "no token can pass a REMIT_* variable to a command", err);
    return REMIT_OK;
}

static remit_status decide(const struct request_context *context, const struct action *action,
                           remit_error *err)
{
    TRY(refuse_reserved(context, action, err));
    return evaluate(context, rules_permit, token_rules(context->token), action, err);
}

/* A file named .git sends git to a configuration of the writer's choosing. */
static remit_status decide_git_file(const struct request_context *context,
                                    const struct resolved_path *resolved, remit_error *err)
{
    bool is_git_file = string_equal(path_base(resolved->path), ".git");
    for (char *const *alias = resolved->aliases; *alias != NULL; alias++)
        is_git_file |= string_equal(path_base(*alias), ".git");
    if (!is_git_file || resolved->type == S_IFDIR)
        return REMIT_OK;
    SCOPED(buffer) config = {0};
    buffer_printf(&config, "%s/config", resolved->path);
    TRY(buffer_check(&config, err));
    struct action action = action_on_path(KIND_WRITE, config.data, NULL, &this_host);
    action.guarded_tail = 0;
    TRY_AT(decide(context, &action, err), err, "a file named .git stands for .git/config");
    return REMIT_OK;
}

/* Puts what would run the file in the place of the rules' own words for a guarded path. */
static remit_status explain_role(const struct resolved_path *resolved, const struct role *role,
                                 const char *reason, remit_error *err)
{
    const char *rules = err == NULL ? NULL : strstr(err->message, " is denied: ");
    if (rules == NULL)
        return REMIT_DENIED;
    SCOPED(buffer) rest = {0};
    buffer_add_string(&rest, rules + strlen(" is denied: "));
    TRY(buffer_check(&rest, err));
    if (string_starts(rest.data, "the ") || string_starts(rest.data, "a "))
        rest.data[0] = (char)(rest.data[0] - 'a' + 'A');
    return FAIL(err, REMIT_DENIED, "write %.300s is denied: %s%s%.400s. %s", resolved->path,
                role_describe(role->type), reason == NULL ? "" : ", and ",
                reason == NULL ? "" : reason, rest.data);
}

remit_status decide_guarded(const struct request_context *context,
                            const struct resolved_path *resolved, const struct role *role,
                            const char *reason, remit_error *err)
{
    if (role->type == ROLE_WAY_TO_GIT || role->type == ROLE_WAY_TO_SETTINGS)
        return FAIL(err, REMIT_DENIED, "write %.512s is denied: %s. No grant lifts this",
                    resolved->path, role_describe(role->type));
    struct action action =
        action_on_path(KIND_WRITE, resolved->path, resolved_path_aliases(resolved), &this_host);
    if (role->tail < action.guarded_tail)
        action.guarded_tail = role->tail;
    remit_status verdict = decide_git_file(context, resolved, err);
    if (verdict == REMIT_OK)
        verdict = decide(context, &action, err);
    return verdict == REMIT_DENIED ? explain_role(resolved, role, reason, err) : verdict;
}

/* What git would run depends on what is in the tree, and not only on names. */
static remit_status decide_runs_later(const struct request_context *context,
                                      const struct resolved_path *resolved, remit_error *err)
{
    SCOPED(role_cache) cache = {context};
    struct role role;
    TRY(decide_git_file(context, resolved, err));
    TRY(role_find(context->roles != NULL ? context->roles : &cache, NULL, resolved->path,
                  resolved->type, &role, err));
    if (role.type != ROLE_NONE)
        TRY(decide_guarded(context, resolved, &role, NULL, err));
    role_find_unjudged(resolved->path, &role);
    return role.type == ROLE_NONE ? REMIT_OK : decide_guarded(context, resolved, &role, NULL, err);
}

remit_status decide_path(const struct request_context *context, enum kind kind,
                         const struct resolved_path *resolved, remit_error *err)
{
    TRY(refuse_per_process(kind, NULL, resolved, err));
    /* What is guarded for a read is the credentials. */
    struct action action =
        action_on_path(context->judges_content ? KIND_READ : kind, resolved->path,
                       resolved_path_aliases(resolved), &this_host);
    action.kind = kind;
    TRY(decide(context, &action, err));
    if (kind != KIND_WRITE)
        return REMIT_OK;
    TRY(pin_refuse_write(context, resolved, err));
    return context->judges_content ? REMIT_OK : decide_runs_later(context, resolved, err);
}

remit_status decide_read_under(const struct request_context *context, const struct rules *rules,
                               const struct resolved_path *resolved, remit_error *err)
{
    const struct action read =
        action_on_path(KIND_READ, resolved->path, resolved_path_aliases(resolved), &this_host);
    TRY(refuse_per_process(KIND_READ, NULL, resolved, err));
    TRY(refuse_reserved(context, &read, err));
    return evaluate(context, rules_permit, rules, &read, err);
}

remit_status decide_not_hidden(const struct request_context *context,
                               const struct resolved_path *resolved, remit_error *err)
{
    const struct action read = {.kind = KIND_READ,
                                .name = resolved->path,
                                .aliases = resolved_path_aliases(resolved),
                                .ops = &this_host};
    TRY(refuse_per_process(KIND_READ, NULL, resolved, err));
    TRY(refuse_reserved(context, &read, err));
    return evaluate(context, rules_refuse_denied, token_rules(context->token), &read, err);
}

/* As in a run, a tool that the token names comes before a program on PATH. */
static bool means_registered_tool(const remit_token *token, const char *name, remit_status found)
{
    return (found == REMIT_NOT_FOUND ||
            rules_may_permit(token_rules(token), KIND_EXEC, name, true)) &&
           registry_has(token_home(token), name);
}

remit_status decide_command(const struct request_context *context, const char *const argv[],
                            bool open_ended, struct resolved_path *program, remit_error *err)
{
    if (argv[0] == NULL || argv[0][0] == '\0')
        return FAIL_INPUT(err, "the command is empty");
    /* "Not found" is reported last, so that a denial does not reveal whether the program exists. */
    remit_status found = program_find_for(context, argv[0], program, err);
    remit_status resolved = found;
    if (found != REMIT_OK && strchr(argv[0], '/') != NULL)
        resolved = path_resolve_for(context, argv[0], 0, program, NULL);
    if (found == REMIT_NO_MEMORY || resolved == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    TRY(refuse_per_process(KIND_EXEC, argv[0], program, err));
    const struct action action = {.kind = KIND_EXEC,
                                  .name = argv[0],
                                  .program = resolved == REMIT_OK ? program->path : NULL,
                                  .words = argv + 1,
                                  .open_ended = open_ended,
                                  .ops = &this_host};
    TRY(decide(context, &action, err));
    json_auto_t *tool = NULL;
    if (means_registered_tool(context->token, argv[0], found))
        TRY(decide_registered_call(context, argv, &tool, NULL, err));
    TRY(found);
    TRY_AT(decide_not_hidden(context, program, err), err, "the program is hidden");
    return pin_check_file(context, program, NULL, err);
}

remit_status decide_exec(const struct request_context *context, const char *const argv[],
                         struct resolved_path *program, remit_error *err)
{
    return decide_command(context, argv, false, program, err);
}

remit_status decide_builtin(const struct request_context *context, const char *const argv[],
                            bool open_ended, bool is_harmless, remit_error *err)
{
    const struct action action = {
        .kind = KIND_EXEC, .name = argv[0], .words = argv + 1, .open_ended = open_ended};
    if (is_harmless)
        return rules_refuse_denied(token_rules(context->token), &action, err);
    return decide(context, &action, err);
}

remit_status decide_started_program(const struct request_context *context, const char *const argv[],
                                    const char *program, remit_error *err)
{
    const struct action action = {.kind = KIND_EXEC,
                                  .name = argv[0],
                                  .program = program,
                                  .words = argv + 1,
                                  .ops = &this_host};
    return evaluate(context, rules_refuse_denied, token_rules(context->token), &action, err);
}

remit_status decide_registered(const struct request_context *context, const char *const argv[],
                               remit_error *err)
{
    const struct action action = {.kind = KIND_EXEC, .name = argv[0], .words = argv + 1};
    return rules_permit_by_name(token_rules(context->token), &action, err);
}

remit_status decide_env(const struct request_context *context, const char *name, remit_error *err)
{
    TRY(env_check_name(name, err));
    return decide(context, &(struct action){.kind = KIND_ENV, .name = name}, err);
}

/* A malformed host or name may hold a password or a value, so `named` gets nothing for it. */
remit_status decide_target(const struct request_context *context, enum kind kind,
                           const char *target, struct buffer *named, remit_error *err)
{
    if (kind == KIND_ENV) {
        buffer_add_string(named, env_check_name(target, NULL) == REMIT_OK ? target : "");
        TRY(decide_env(context, target, err));
    } else if (kind == KIND_CREDENTIAL) {
        buffer_add_string(named, name_validate(target, NULL) == REMIT_OK ? target : "");
        TRY(decide_credential(context, target, err));
    } else if (kind == KIND_HTTP) {
        return FAIL_INPUT(err, "a request needs a method and a URL");
    } else if (kind == KIND_NET) {
        struct endpoint endpoint;
        TRY_AT(endpoint_parse(target, false, &endpoint, err), err, "invalid host or URL");
        endpoint_write(named, endpoint.host, endpoint_port(&endpoint));
        TRY(decide_net(context, endpoint.host, endpoint_port(&endpoint), err));
    } else {
        SCOPED(resolved_path) resolved = {0};
        const remit_status status = path_resolve_for(context, target, 0, &resolved, err);
        buffer_add_string(named,
                          status == REMIT_OK && !resolved.is_per_process ? resolved.path : target);
        TRY(refuse_per_process(kind, target, &resolved, err));
        TRY(status);
        TRY(decide_path(context, kind, &resolved, err));
        TRY(pin_check_file(context, &resolved, NULL, err));
    }
    return buffer_check(named, err);
}

remit_status parts_add(json_t *parts, enum kind kind, const char *named, remit_error *err)
{
    SCOPED(buffer) action = {0};
    buffer_printf(&action, "%s %s", kind_name(kind), named);
    return !action.failed &&
                   json_object_set_new_nocheck(parts, action.data, json_integer(kind)) == 0
               ? REMIT_OK
               : FAIL_MEMORY(err);
}

remit_status decide_part(const struct request_context *context, enum kind kind, const char *target,
                         json_t *parts, remit_error *err)
{
    SCOPED(buffer) named = {0};
    TRY(decide_target(context, kind, target, &named, err));
    return parts_add(parts, kind, named.data, err);
}

struct tool_check {
    const struct request_context *context;
    json_t *parts;
    size_t checks;
};

/* The tool may trim and normalise a path before the kernel sees it, so both forms are checked. */
static remit_status decide_argument(const struct tool_check *call, enum kind kind,
                                    const char *target, remit_error *err)
{
    TRY(decide_part(call->context, kind, target, call->parts, err));
    const size_t len = text_trim(span_of(target)).len;
    if (kind == KIND_NET || (strstr(target, "/..") == NULL && len == strlen(target)))
        return REMIT_OK;
    SCOPED(buffer) trimmed = {0};
    SCOPED(buffer) tidied = {0};
    buffer_add(&trimmed, target, len);
    TRY(buffer_check(&trimmed, err));
    path_normalize(trimmed.data, &tidied);
    TRY(buffer_check(&tidied, err));
    return decide_part(call->context, kind, tidied.data, call->parts, err);
}

static remit_status check_argument(void *data, enum kind kind, const char *target, remit_error *err)
{
    struct tool_check *call = data;
    if (++call->checks > NESTED_CHECKS_MAX)
        return FAIL(err, REMIT_DENIED, "it needs more than %d path and URL checks",
                    NESTED_CHECKS_MAX);
    return note_no_memory(decide_argument(call, kind, target, err));
}

static json_t *to_recorded(json_t *scalar, void *context)
{
    (void)context;
    if (!json_is_string(scalar) || document_verbatim_text(scalar) != NULL)
        return json_incref(scalar);
    return document_safe_string(json_string_value(scalar), RECORDED_STRING_MAX);
}

/* A URL may hold a password or a query, so only its host is recorded, as a part of the call. */
static remit_status add_constrained(const struct entry *entry, const json_t *args, json_t *values,
                                    json_t *urls, remit_error *err)
{
    const char *argument = NULL;
    json_t *constraint = NULL;
    json_object_foreach(entry->constraints, argument, constraint) {
        json_t *value = argument_find(args, argument, &(bool){false});
        if (constraint_nested_kind(constraint) == KIND_NET) {
            json_object_del(values, argument);
            TRY(document_set(urls, argument, json_true(), err));
        } else if (value != NULL && json_object_size(constraint) > 0 &&
                   json_object_get(values, argument) == NULL &&
                   json_object_get(urls, argument) == NULL) {
            TRY(document_set(values, argument, document_map(value, to_recorded, NULL), err));
        }
    }
    return REMIT_OK;
}

/* The other arguments may be large or secret, and the verdict does not depend on their values. */
static remit_status record_arguments(const struct tool_check *call, const char *name,
                                     const json_t *args, remit_error *err)
{
    const struct rules *rules = token_rules(call->context->token);
    json_auto_t *values = json_object();
    json_auto_t *urls = json_object();
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (entry_names_tool(entry, name))
                TRY(add_constrained(entry, args, values, urls, err));
    if (json_object_size(values) == 0)
        return REMIT_OK;
    SCOPED_STRING text = NULL;
    TRY(document_to_string(values, &text, err));
    return document_set(
        call->parts, PARTS_DETAILS,
        json_pack("{s:o}", "arguments", document_safe_string(text, RECORDED_ARGUMENTS_MAX)), err);
}

static remit_status decide_tool_call(struct tool_check call, const char *name, const json_t *args,
                                     bool by_name, remit_error *err)
{
    TRY_AT(tool_check_name(name, err), err, "tool \"%.200s\"", name);
    TRY(record_arguments(&call, name, args, err));
    const struct host_ops ops = {.check = check_argument, .context = &call};
    const struct action action = {.kind = KIND_TOOL, .name = name, .args = args, .ops = &ops};
    if (by_name)
        return evaluate(call.context, rules_permit_by_name, token_rules(call.context->token),
                        &action, err);
    return decide(call.context, &action, err);
}

remit_status decide_tool(const struct request_context *context, const char *name,
                         const json_t *args, json_t *parts, remit_error *err)
{
    return decide_tool_call((struct tool_check){context, parts}, name, args, false, err);
}

remit_status decide_tool_by_name(const struct request_context *context, const char *name,
                                 const json_t *args, json_t *parts, remit_error *err)
{
    return decide_tool_call((struct tool_check){context, parts}, name, args, true, err);
}
