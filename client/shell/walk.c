/* The walk over a parsed line, in the order that bash would run it. */
#include "shell/walk.h"

#include "verify/devices.h"

static remit_status walk_node(struct walk *walk, const struct node *node, cwd_set cwd,
                              struct cwd_outcome *out);

static bool may_change_directory(const struct node *node)
{
    for (size_t i = 0; node->type == NODE_COMMAND && i < node->count; i++) {
        const struct shell_builtin *builtin = builtin_find(&node->words[i]);
        if (builtin != NULL && builtin->check == walk_cd)
            return true;
    }
    for (const struct node *child = node->first; child != NULL; child = child->next)
        if (child->type != NODE_SUBSHELL && may_change_directory(child))
            return true;
    return false;
}

/* /dev/tcp/HOST/PORT is bash's own way to connect. */
static remit_status visit_socket(struct walk *walk, const char *rest)
{
    SCOPED(buffer) endpoint = {0};
    int host_len = (int)strcspn(rest, "/");
    buffer_printf(&endpoint, memchr(rest, ':', (size_t)host_len) != NULL ? "[%.*s]:%s" : "%.*s:%s",
                  host_len, rest, rest + host_len + (rest[host_len] == '/'));
    TRY(buffer_check(&endpoint, walk->err));
    return walk->visit(&(struct step){.kind = KIND_NET, .target = endpoint.data}, walk->data,
                       walk->err);
}

static bool names_unknown_file(const struct walk *walk, const struct word *word, cwd_set cwd)
{
    const bool is_relative = !word->tilde && buffer_text(&word->text)[0] != '/';
    return word->computed ||
           (is_relative && (walk->has_sourced || !walk_knows_directory(walk, cwd)));
}

static remit_status walk_redirect(struct walk *walk, const struct node *node, cwd_set cwd)
{
    static const char *const outputs[] = {"/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2",
                                          NULL};
    static const char *const inputs[] = {"/dev/stdin", "/dev/fd/0", NULL};
    const struct word *word = &node->words[0];
    SCOPED(word) known = {0};
    TRY(walk_expand_tmpdir(walk, &word, &known));
    const char *text = buffer_text(&word->text);
    bool writes = node->type == NODE_WRITE;
    if (word->is_pipe)
        return REMIT_OK;
    if (walk->may_run_anything && !word->is_reread && names_unknown_file(walk, word, cwd))
        return REMIT_OK;
    if (word->computed)
        return FAIL_UNCHECKABLE(walk->err, "the redirect's target %.*s is computed",
                                WORD_SHOWN(word));
    if (string_starts(text, "/dev/tcp/") || string_starts(text, "/dev/udp/"))
        return visit_socket(walk, text + strlen("/dev/tcp/"));
    if (string_among(text, harmless_devices) || (string_among(text, writes ? outputs : inputs) &&
                                                 !(writes && walk->script->swaps_descriptors)))
        return REMIT_OK;
    if (string_among(text, outputs) || string_among(text, inputs) ||
        string_starts(text, "/dev/fd/"))
        return walk_refuse_per_process(walk, word);
    return walk_path(walk, word, cwd, (struct step){.kind = writes ? KIND_WRITE : KIND_READ}, NULL);
}

/* `name` stands for the call's first word, unless it is NULL. */
static remit_status visit_call(struct walk *walk, const struct invocation *call, const char *name,
                               enum command_form form)
{
    const char **argv = (const char **)calloc(call->count + 1, sizeof *argv);
    if (argv == NULL)
        return FAIL_MEMORY(walk->err);
    argv[0] = name != NULL ? name : buffer_text(&call->words->text);
    size_t known = 1;
    for (; known < call->count && !call->words[known].computed && !call->words[known].tilde;
         known++)
        argv[known] = buffer_text(&call->words[known].text);
    const struct step step = {KIND_EXEC, NULL, argv, known < call->count, form};
    remit_status status = REMIT_OK;
    if (call->words->tilde || strchr(argv[0], '/') != NULL)
        status = walk_path(walk, call->words, call->cwd, step, &argv[0]);
    else
        status = walk->visit(&step, walk->data, walk->err);
    free((void *)argv);
    return status;
}

remit_status walk_as_program(struct walk *walk, const struct invocation *call, const char *name)
{
    walk->fs_may_differ = true;
    return visit_call(walk, call, name, COMMAND_PROGRAM);
}

/* *exports says whether leading assignments may reach a program, as in `x=1 readonly x; a`. */
static remit_status walk_call(struct walk *walk, struct invocation call, bool *exports)
{
    bool may_be_function = true;
    for (bool may_be_builtin = true, unwrapped = true; unwrapped; may_be_function = false) {
        if (call.words->computed)
            return FAIL_UNCHECKABLE(walk->err, "the command's name %.*s is computed",
                                    WORD_SHOWN(call.words));
        const struct shell_builtin *builtin = may_be_builtin ? builtin_find(call.words) : NULL;
        *exports = builtin == NULL || builtin_declares(builtin);
        if (builtin == NULL) {
            /* A function's body was checked where it was defined. */
            bool is_function =
                may_be_function &&
                json_object_get(walk->functions, buffer_text(&call.words->text)) != NULL;
            walk->fs_may_differ = true;
            return visit_call(walk, &call, NULL, is_function ? COMMAND_HARMLESS : COMMAND_PROGRAM);
        }
        if (builtin->check != NULL)
            TRY(builtin->check(walk, &call));
        TRY(visit_call(walk, &call, NULL, builtin->form));
        may_be_builtin = !word_is(call.words, "exec");
        TRY(builtin_unwrap(walk, &call, &unwrapped));
    }
    return REMIT_OK;
}

/* A later assignment's substitution gets the earlier ones too, even before a builtin. */
static remit_status walk_assignments(struct walk *walk, const struct node *node, bool exported)
{
    for (size_t i = node->assignments; i-- > 0;) {
        const struct word *word = &node->words[i];
        TRY(walk_variable(walk, (struct span){word->text.data, word->name_len},
                          assignment_traits(word) | (exported ? TRAIT_EXPORTED : 0)));
        exported |= node->assignments < node->count && span_holds_any(word->source, "(`");
    }
    return REMIT_OK;
}

/*
 * After an error in an expansion, an assignment or a builtin's arguments, bash drops the rest of
 * the line and goes on with the next. These few common commands cannot cause that.
 */
static bool cannot_abort_line(const struct node *node)
{
    static const char *const names[] = {"cd", "set", "exit", NULL};
    for (size_t i = 0; i < node->count; i++)
        if (node->words[i].computed)
            return false;
    return !node->redirected && node->count > 0 &&
           string_among(buffer_text(&node->words[0].text), names) &&
           (node->count <= 2 || word_is(node->words, "set"));
}

static remit_status walk_command(struct walk *walk, const struct node *node, cwd_set cwd,
                                 struct cwd_outcome *out)
{
    walk->aborted_in |= cannot_abort_line(node) ? 0 : cwd;
    for (const struct node *child = node->first; child != NULL; child = child->next)
        TRY(walk_node(walk, child, cwd, &(struct cwd_outcome){0}));
    bool exports = false;
    if (node->assignments < node->count) {
        const struct invocation call = {node->words + node->assignments,
                                        node->count - node->assignments,
                                        node->redirected || node->assignments > 0, cwd, out};
        TRY(walk_call(walk, call, &exports));
    }
    return walk_assignments(walk, node, exports);
}

static remit_status walk_conditional(struct walk *walk, const struct node *node, cwd_set cwd,
                                     struct cwd_outcome *out)
{
    walk->conditional_depth++;
    TRY(walk_node(walk, node, cwd, out));
    walk->conditional_depth--;
    return REMIT_OK;
}

static remit_status walk_sequence(struct walk *walk, const struct node *node, cwd_set cwd,
                                  struct cwd_outcome *out)
{
    *out = (struct cwd_outcome){cwd, 0};
    for (const struct node *child = node->first; child != NULL; child = child->next) {
        const struct cwd_outcome skipped = {child->connector == CONNECTOR_OR ? out->succeeded : 0,
                                            child->connector == CONNECTOR_AND ? out->failed : 0};
        cwd_set from = (child->connector != CONNECTOR_OR ? out->succeeded : 0) |
                       (child->connector != CONNECTOR_AND ? out->failed : 0);
        if (child->starts_line) {
            from |= walk->aborted_in;
            walk->aborted_in = 0;
            walk->lines_left--;
        }
        /* Code that seems unreachable is still checked, but adds no directories. */
        const cwd_set start = from != 0 ? from : cwd;
        if (child->connector == CONNECTOR_ALWAYS)
            TRY(walk_node(walk, child, start, out));
        else
            TRY(walk_conditional(walk, child, start, out));
        *out = (struct cwd_outcome){(from != 0 ? out->succeeded : 0) | skipped.succeeded,
                                    (from != 0 ? out->failed : 0) | skipped.failed};
    }
    return REMIT_OK;
}

static remit_status walk_subshell(struct walk *walk, const struct node *node, cwd_set cwd)
{
    cwd_set aborted_in = walk->aborted_in;
    walk->conditional_depth++;
    TRY(walk_sequence(walk, node, cwd, &(struct cwd_outcome){0}));
    walk->conditional_depth--;
    walk->aborted_in = aborted_in;
    return REMIT_OK;
}

static remit_status walk_branches(struct walk *walk, const struct node *node, cwd_set cwd,
                                  struct cwd_outcome *out)
{
    walk->aborted_in |= cwd;
    for (const struct node *child = node->first; child != NULL; child = child->next) {
        TRY(walk_conditional(walk, child, cwd, out));
        cwd |= out->succeeded | out->failed;
    }
    *out = (struct cwd_outcome){cwd, cwd};
    return REMIT_OK;
}

static remit_status walk_function(struct walk *walk, const struct node *node, cwd_set cwd)
{
    const struct word *name = &node->words[0];
    if (builtin_find(name) != NULL)
        return FAIL_UNCHECKABLE(walk->err, "a function replaces the builtin %.*s",
                                WORD_SHOWN(name));
    walk->cwd_unknown |= may_change_directory(node);
    /* If the definition may not run, its name is still checked as a program. */
    if (walk->conditional_depth == 0 && !walk->has_unset &&
        (walk->aborted_in == 0 || walk->lines_left == 0) &&
        shell_name_len(buffer_text(&name->text)) == name->text.len)
        TRY(document_set(walk->functions, buffer_text(&name->text), json_true(), walk->err));
    return walk_subshell(walk, node, walk->has_cd ? CWD_OTHER : cwd);
}

static remit_status walk_node(struct walk *walk, const struct node *node, cwd_set cwd,
                              struct cwd_outcome *out)
{
    *out = (struct cwd_outcome){cwd, cwd};
    switch (node->type) {
    case NODE_SEQUENCE:
        return walk_sequence(walk, node, cwd, out);
    case NODE_SUBSHELL:
        return walk_subshell(walk, node, cwd);
    case NODE_BRANCHES:
        return walk_branches(walk, node, cwd, out);
    case NODE_LOOP:
        walk->fs_may_differ = true;
        return walk_branches(walk, node, may_change_directory(node) ? CWD_OTHER : cwd, out);
    case NODE_FUNCTION:
        return walk_function(walk, node, cwd);
    case NODE_COMMAND:
        return walk_command(walk, node, cwd, out);
    case NODE_VARIABLE:
        return walk_variable(walk, buffer_span(&node->words[0].text), node->traits);
    default:
        return walk_redirect(walk, node, cwd);
    }
}

static void walk_clear(struct walk *walk)
{
    for (size_t i = 0; i < walk->directory_count; i++)
        free(walk->directories[i]);
    json_decref(walk->functions);
    json_decref(walk->variables);
}

/* `start` has the first group of fields, but for the script. */
static remit_status walk_line(struct walk start, const char *line)
{
    SCOPED(script) script = {0};
    TRY(script_parse(line, &script, start.err));
    SCOPED(walk) walk = start;
    walk.script = &script;
    walk.functions = json_object();
    walk.variables = json_object();
    for (const struct node *node = script.newest; node != NULL; node = node->allocated_before) {
        walk.lines_left += node->starts_line;
        walk.has_cd |= node->type == NODE_COMMAND && may_change_directory(node);
        for (size_t i = 0; i < node->count; i++)
            walk.has_unset |= word_is(&node->words[i], "unset");
    }

    cwd_set cwd = 0;
    TRY(walk_start(&walk, &cwd));
    TRY(walk_node(&walk, script.root, cwd, &(struct cwd_outcome){0}));
    return walk_check_variables(&walk);
}

remit_status shell_visit_for(const struct request_context *context, const char *line,
                             step_visitor *visit, void *data, remit_error *err)
{
    return walk_line((struct walk){context, NULL, visit, data, err}, line);
}

remit_status shell_visit(const char *line, step_visitor *visit, void *data, remit_error *err)
{
    return shell_visit_for(&(struct request_context){0}, line, visit, data, err);
}

remit_status shell_visit_confined(const struct shell_scratch *scratch, bool may_run_anything,
                                  const char *line, step_visitor *visit, void *data,
                                  remit_error *err)
{
    return walk_line(
        (struct walk){scratch->context, NULL, visit, data, err, scratch, may_run_anything}, line);
}
