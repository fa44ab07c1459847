#include "shell/line.h"

#include "shell/steps.h"

static const char *const no_words[] = {NULL};
const struct action line_any_command = {
    .kind = KIND_EXEC, .is_entry = true, .name = ENTRY_ANY, .words = no_words};

static bool denies_commands(const struct rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (rules->items[i].effect == EFFECT_DENY && entry->kind == KIND_EXEC)
                return true;
    return false;
}

static bool allows_any_command(const struct rules *rules)
{
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        if (rule->effect == EFFECT_ALLOW && !scope_allows(&rule->scope, &line_any_command, NULL))
            return false;
    return true;
}

struct line_check {
    const struct request_context *context;
    program_visitor *visit;
    void *data;
};

static remit_status check_command_step(const struct line_check *check, const struct step *step,
                                       remit_error *err)
{
    if (step->form != COMMAND_PROGRAM)
        return decide_builtin(check->context, step->argv, step->open_ended,
                              step->form == COMMAND_HARMLESS, err);
    SCOPED(resolved_path) program = {0};
    remit_status status =
        decide_command(check->context, step->argv, step->open_ended, &program, err);
    /* It is granted, and an earlier command may build it; if not, the shell will say so. */
    if (status == REMIT_NOT_FOUND)
        return REMIT_OK;
    if (status != REMIT_OK || check->visit == NULL)
        return status;
    return check->visit(&program, check->data, err);
}

static remit_status check_step(const struct step *step, void *data, remit_error *err)
{
    const struct line_check *check = data;
    if (step->kind == KIND_EXEC)
        return check_command_step(check, step, err);
    const remit_status status = check_target(check->context, step->kind, step->target, true, err);
    if (status != REMIT_OK && step->kind == KIND_NET)
        error_locate(err, "/dev/tcp");
    return status;
}

static remit_status deny_if_malformed(remit_status status, remit_error *err)
{
    return status == REMIT_INVALID_INPUT ? error_recast(status, REMIT_DENIED, err) : status;
}

remit_status decide_confined_line(const struct request_context *context, const char *line,
                                  program_visitor *visit, void *data, remit_error *err)
{
    const struct rules *rules = token_rules(context->token);
    struct line_check check = {context, visit, data};
    const bool may_run_anything = allows_any_command(rules);
    /* With no deny either, any line is as good as `bash -c LINE`. */
    if (may_run_anything && !denies_commands(rules))
        return REMIT_OK;
    struct shell_scratch scratch;
    remit_status status = shell_scratch_find(context, &scratch, err);
    if (status == REMIT_OK)
        status = shell_visit_confined(&scratch, may_run_anything, line, check_step, &check, err);
    return deny_if_malformed(status, err);
}

remit_status check_shell(const struct request_context *context, const char *line, remit_error *err)
{
    if (context->token == NULL || line == NULL)
        return FAIL_NULL(err);
    const remit_status status =
        shell_visit_for(context, line, check_step, &(struct line_check){context}, err);
    return enforce_and_record(context, &(struct audit_event){"shell", USE_CHECKED, line},
                              deny_if_malformed(status, err), err);
}

remit_status remit_check_shell(const remit_token *token, const char *line, remit_error *err)
{
    return check_shell(&(struct request_context){token}, line, ERROR_OR_SPARE(err));
}
