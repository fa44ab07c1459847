/* From receipts to entries. Where a receipt has too little detail, the granted entry is kept. */
#include "policy/suggest/suggest.h"

#include "base/text.h"
#include "policy/suggest/written.h"
#include "scope/guarded.h"
#include "scope/kind.h"
#include "scope/path.h"
#include "scope/review.h"
#include "shell/steps.h"
#include "verify/receipt.h"

#define KEPT_FOR_FILES "file access inside a sandbox is not observed if its view is fixed"
#define KEPT_FOR_READS "which files a sandboxed command reads is not observed"
#define KEPT_FOR_GUARDED "a guarded file changed, which a narrower tree may not permit"
#define KEPT_FOR_VARIABLES "which variables a sandboxed command reads is not observed"
#define KEPT_FOR_ARGUMENTS "receipts leave out a tool's free arguments"
#define KEPT_FOR_TARGET "a receipt's target is cut short, or cannot be written as an entry"
#define KEPT_FOR_PROGRAM "receipts do not show which file a relative or linked program was"
#define KEPT_FOR_LINE "a shell line ran that could not be judged under a list of commands"
#define KEPT_FOR_ADDRESS "receipts do not show which address a name resolved to"
#define KEPT_FOR_BELOW "receipts do not show what lay below a path that was moved or replaced"

enum {
    DENIED_MAX = 100,
    DENIED_TEXT_MAX = 200
};

void task_usage_clear(struct task_usage *usage)
{
    for (size_t i = 0; i < usage->grant_count; i++) {
        json_decref(usage->grants[i].record);
        scope_clear(&usage->grants[i].allow);
        scope_clear(&usage->grants[i].deny);
    }
    for (size_t i = 0; i < usage->need_count; i++)
        entry_clear(&usage->needs[i].entry);
    free(usage->grants);
    free(usage->needs);
    json_decref(usage->known);
    json_decref(usage->denied);
    json_decref(usage->written);
}

remit_status task_usage_add_grant(struct task_usage *usage, json_t *record, remit_error *err)
{
    struct task_grant *grants = array_grow(usage->grants, usage->grant_count, sizeof *grants);
    if (grants == NULL)
        return FAIL_MEMORY(err);
    usage->grants = grants;
    struct task_grant *grant = &grants[usage->grant_count++];
    *grant = (struct task_grant){json_incref(record)};
    json_decref(usage->written);
    usage->written = json_object();
    TRY(scope_parse(json_object_get(record, "allow"), EFFECT_ALLOW, &grant->allow, err));
    const json_t *deny = document_field(record, "deny");
    return deny == NULL ? REMIT_OK : scope_parse(deny, EFFECT_DENY, &grant->deny, err);
}

static const struct task_grant *current_grant(const struct task_usage *usage)
{
    return &usage->grants[usage->grant_count - 1];
}

static remit_status add_need(struct task_usage *usage, const struct entry *entry,
                             const struct entry *granted_by, const char *why_kept, remit_error *err)
{
    json_auto_t *value = entry_encode(entry);
    SCOPED(buffer) key = {0};
    buffer_printf(&key, "%zu %s %d ", usage->grant_count, kind_name(entry->kind), why_kept != NULL);
    document_write(&key, value);
    TRY(buffer_check(&key, err));
    if (json_object_get(usage->known, key.data) != NULL)
        return REMIT_OK;
    TRY(document_set(usage->known, key.data, json_true(), err));

    struct need *needs = array_grow(usage->needs, usage->need_count, sizeof *needs);
    if (needs == NULL)
        return FAIL_MEMORY(err);
    usage->needs = needs;
    struct need *need = &needs[usage->need_count];
    *need = (struct need){
        .grant = usage->grant_count - 1, .granted_by = granted_by, .why_kept = why_kept};
    TRY(entry_parse(entry->kind, EFFECT_ALLOW, value, &need->entry, err));
    usage->need_count++;
    return REMIT_OK;
}

/* Keeps every granted entry that could have served for `kind`. */
static remit_status keep_all(struct task_usage *usage, enum kind kind, const char *why_kept,
                             remit_error *err)
{
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        struct entry part = *granted;
        if (kind_is_path(kind))
            part.kind = kind;
        if (kind_implies(granted->kind, kind))
            TRY(add_need(usage, &part, granted, why_kept, err));
    }
    return REMIT_OK;
}

/* Keeps the guarded paths that were granted by name inside a tree. */
static remit_status keep_below(struct task_usage *usage, const struct entry *tree,
                               const char *why_kept, remit_error *err)
{
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        if (!kind_is_path(granted->kind) || !path_is_within(granted->name, tree->name))
            continue;
        struct entry part = *granted;
        part.kind = kind_implies(tree->kind, granted->kind) ? granted->kind : tree->kind;
        TRY(add_need(usage, &part, granted, why_kept, err));
    }
    return REMIT_OK;
}

/* The narrowest granted entry that contains `entry`, of its own kind if there is one. */
static const struct entry *find_granting_entry(const struct task_usage *usage,
                                               const struct entry *entry)
{
    const struct action all = action_of_entry(entry);
    const struct entry *best = NULL;
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        if (!entry_allows(granted, &all, NULL))
            continue;
        const struct action all_of_granted = action_of_entry(granted);
        if (best == NULL || (best->kind == granted->kind ? entry_allows(best, &all_of_granted, NULL)
                                                         : granted->kind == entry->kind))
            best = granted;
    }
    return best;
}

/* A receipt's text is clipped, redacted, and escaped if it is not UTF-8. */
static bool is_verbatim(const char *target)
{
    return strlen(target) < PATH_MAX - sizeof "..." && strstr(target, "[secret]") == NULL &&
           strstr(target, "\\x") == NULL;
}

static bool starts_with(const struct entry *command, const struct entry *granted)
{
    struct action all = action_of_entry(command);
    all.name = granted->name;
    return granted->kind == KIND_EXEC && entry_allows(granted, &all, NULL);
}

/* The check went by the real file, and the receipt has only the name that it was started under. */
static remit_status add_by_other_name(struct task_usage *usage, const struct entry *command,
                                      remit_error *err)
{
    bool is_named = false;
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        const struct entry renamed = {KIND_EXEC, .name = granted->name, .words = command->words};
        if (!starts_with(command, granted) ||
            !string_equal(path_base(granted->name), path_base(command->name)))
            continue;
        is_named = true;
        TRY(add_need(usage, &renamed, granted, NULL, err));
    }
    SCOPE_FOREACH(granted, &current_grant(usage)->allow)
        if (starts_with(command, granted) &&
            (string_equal(granted->name, ENTRY_ANY) || (!is_named && granted->name[0] == '/')))
            TRY(add_need(usage, granted, granted, KEPT_FOR_PROGRAM, err));
    return REMIT_OK;
}

static remit_status add_command(struct task_usage *usage, const char *const argv[],
                                bool is_path_known, remit_error *err)
{
    struct entry command = {KIND_EXEC, .name = (char *)argv[0], .words = (char **)argv + 1};
    json_auto_t *value = entry_encode(&command);
    SCOPED(scope) parsed = {0};
    const bool is_entry = is_path_known && strchr(argv[0], '*') == NULL &&
                          scope_add(&parsed, KIND_EXEC, EFFECT_ALLOW, value, NULL) == REMIT_OK &&
                          review_entry(KIND_EXEC, value, NULL) == REMIT_OK;
    const struct entry *granted_by = is_entry ? find_granting_entry(usage, parsed.entries) : NULL;
    if (granted_by == NULL)
        return add_by_other_name(usage, &command, err);
    /* If this is a link to a file of another name, an entry with words would not match it. */
    command.name = parsed.entries->name;
    if (command.name[0] == '/' && !exec_is_system_path(command.name) &&
        string_equal(granted_by->name, ENTRY_ANY))
        command.words = granted_by->words;
    return add_need(usage, &command, granted_by, NULL, err);
}

static remit_status add_exec(struct task_usage *usage, const char *target, remit_error *err)
{
    json_auto_t *words = NULL;
    if (exec_split(target, &words, NULL) != REMIT_OK || json_array_size(words) == 0)
        return keep_all(usage, KIND_EXEC, KEPT_FOR_TARGET, err);
    const char **argv = (const char **)calloc(json_array_size(words) + 1, sizeof *argv);
    if (argv == NULL)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < json_array_size(words); i++)
        argv[i] = json_string_value(json_array_get(words, i));
    remit_status status = add_command(usage, argv, true, err);
    free((void *)argv);
    return status;
}

struct shell_line {
    struct task_usage *usage;
    const char *text;
    bool was_checked;
};

/*
 * The walk starts in this process's directory, so only paths spelled out in the line are reliable.
 */
static remit_status add_step(const struct step *step, void *context, remit_error *err)
{
    const struct shell_line *line = context;
    if (step->kind == KIND_EXEC)
        return step->form == COMMAND_HARMLESS
                   ? REMIT_OK
                   : add_command(line->usage, step->argv,
                                 strchr(step->argv[0], '/') == NULL ||
                                     strstr(line->text, step->argv[0]) != NULL,
                                 err);
    /* The other steps of a checked line have receipts of their own. */
    if (line->was_checked)
        return REMIT_OK;
    json_auto_t *value = json_string(step->target);
    SCOPED(scope) parsed = {0};
    TRY(review_entry(step->kind, value, err));
    TRY(scope_add(&parsed, step->kind, EFFECT_ALLOW, value, err));
    const struct action all = action_of_entry(parsed.entries);
    if (action_is_harmless(&all))
        return REMIT_OK;
    const struct entry *granted_by = find_granting_entry(line->usage, parsed.entries);
    if (granted_by == NULL || strstr(line->text, step->target) == NULL ||
        scope_denier(&current_grant(line->usage)->deny, &all) != NULL)
        return REMIT_DENIED;
    return add_need(line->usage, parsed.entries, granted_by, NULL, err);
}

/* Under "*" `remit run` does not check a shell line, but under a list of commands it will. */
static remit_status add_line(struct task_usage *usage, const json_t *receipt, remit_error *err)
{
    const struct entry any = {KIND_EXEC, .name = ENTRY_ANY, .words = (char *[]){NULL}};
    struct shell_line line = {usage, document_text(receipt, "target"),
                              document_field(receipt, "run") == NULL ||
                                  find_granting_entry(usage, &any) == NULL};
    remit_status status = shell_visit(line.text, add_step, &line, err);
    if (status == REMIT_OK || status == REMIT_NO_MEMORY)
        return status;
    return keep_all(usage, KIND_EXEC, KEPT_FOR_LINE, err);
}

static remit_status add_tool(struct task_usage *usage, const char *name, remit_error *err)
{
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        const struct entry call = {KIND_TOOL, .name = (char *)name,
                                   .constraints = granted->constraints,
                                   .is_closed = granted->is_closed};
        const struct action all = action_of_entry(&call);
        if (entry_allows(granted, &all, NULL))
            TRY(add_need(usage, &call, granted, KEPT_FOR_ARGUMENTS, err));
    }
    return REMIT_OK;
}

/* A name that leads to a private address works only if that address is granted too. */
static remit_status keep_addresses(struct task_usage *usage, const struct entry *host,
                                   remit_error *err)
{
    if (strchr(host->name, ':') != NULL || text_is_made_of(host->name, TEXT_DIGITS "."))
        return REMIT_OK;
    SCOPE_FOREACH(granted, &current_grant(usage)->allow)
        if (kind_is_network(granted->kind) && granted->port == host->port &&
            granted->name[0] != '*' && guarded_host(granted->name) &&
            !string_equal(granted->name, host->name))
            TRY(add_need(usage, granted, granted, KEPT_FOR_ADDRESS, err));
    return REMIT_OK;
}

static remit_status add_target(struct task_usage *usage, enum kind kind, const json_t *receipt,
                               remit_error *err)
{
    const char *use = document_text(receipt, "use");
    SCOPED(scope) parsed = {0};
    if (scope_add(&parsed, kind, EFFECT_ALLOW, json_object_get(receipt, "target"), NULL) !=
            REMIT_OK ||
        review_entry(kind, json_object_get(receipt, "target"), NULL) != REMIT_OK ||
        (kind_is_path(kind) &&
         !string_equal(parsed.entries->name, document_text(receipt, "target"))))
        return keep_all(usage, kind, KEPT_FOR_TARGET, err);
    const struct entry *entry = parsed.entries;
    /* Such a connection grants nothing: each of its requests has a receipt. */
    if (kind == KIND_NET && json_is_true(json_object_get(receipt, "inspected")))
        return keep_addresses(usage, entry, err);
    const struct entry *granted_by = find_granting_entry(usage, entry);
    const struct action all = action_of_entry(entry);
    if (action_is_harmless(&all))
        return REMIT_OK;
    if (granted_by == NULL)
        return keep_all(usage, kind, KEPT_FOR_TARGET, err);

    const bool ran = string_equal(use, USE_RAN);
    const char *why_kept = kind == KIND_READ ? KEPT_FOR_READS : KEPT_FOR_FILES;
    TRY(add_need(usage, entry, granted_by, ran ? why_kept : NULL, err));
    if (kind_is_network(kind) && string_equal(use, USE_OPENED))
        return keep_addresses(usage, entry, err);
    if (ran || string_starts(document_text(receipt, "operation"), "rename") ||
        (kind == KIND_WRITE && string_equal(path_base(entry->name), ".git")))
        return keep_below(usage, entry, ran ? why_kept : KEPT_FOR_BELOW, err);
    return REMIT_OK;
}

/* The deepest tree that was granted for writing and holds the path, or NULL. */
static const struct entry *find_written_tree(const struct task_usage *usage, const char *path)
{
    const struct entry *deepest = NULL;
    SCOPE_FOREACH(granted, &current_grant(usage)->allow)
        if (granted->kind == KIND_WRITE && path_is_within(path, granted->name) &&
            (deepest == NULL || path_is_within(granted->name, deepest->name)))
            deepest = granted;
    return deepest;
}

static remit_status add_change(struct task_usage *usage, const json_t *receipt, remit_error *err)
{
    const char *path = document_text(receipt, "target");
    const struct entry *tree = find_written_tree(usage, path);
    if (tree == NULL || document_field(receipt, "index") == NULL)
        return keep_all(usage, KIND_WRITE, KEPT_FOR_TARGET, err);
    if (document_field(receipt, "operation") != NULL)
        TRY(keep_below(usage, &(struct entry){KIND_WRITE, .name = (char *)path}, KEPT_FOR_BELOW,
                       err));
    if (document_field(receipt, "exemption") != NULL)
        return add_need(usage, tree, tree, KEPT_FOR_GUARDED, err);

    SCOPED_STRING chosen = NULL;
    TRY(written_add(usage->written, tree->name, path, &chosen, err));
    if (chosen == NULL)
        return REMIT_OK;
    const struct entry entry = {KIND_WRITE, .name = chosen};
    const struct action all = action_of_entry(&entry);
    /* To name a guarded path would grant more than the tree did. */
    if (!entry_allows(tree, &all, NULL))
        return add_need(usage, tree, tree, KEPT_FOR_GUARDED, err);
    const size_t count = usage->need_count;
    TRY(add_need(usage, &entry, tree, NULL, err));
    if (usage->need_count > count)
        usage->needs[count].is_directory = true;
    return REMIT_OK;
}

static bool is_observed(const json_t *receipt)
{
    return json_is_true(json_object_get(receipt, "observed"));
}

/* A narrowed token's sandbox held only the trees that have receipts, and not all of the grant's. */
static remit_status add_sandbox(struct task_usage *usage, const json_t *receipt, remit_error *err)
{
    SCOPE_FOREACH(granted, &current_grant(usage)->allow) {
        if (!kind_is_path(granted->kind) || document_field(receipt, "hop") != NULL)
            continue;
        struct entry part = *granted;
        part.kind = is_observed(receipt) ? KIND_READ : granted->kind;
        TRY(add_need(usage, &part, granted,
                     part.kind == KIND_READ ? KEPT_FOR_READS : KEPT_FOR_FILES, err));
    }
    return keep_all(usage, KIND_ENV, KEPT_FOR_VARIABLES, err);
}

/* A receipt lists several with commas between. */
static remit_status add_credentials(struct task_usage *usage, const char *names, remit_error *err)
{
    bool more = true;
    for (struct span rest = span_of(names), name; more;) {
        more = span_split(&rest, ',', &name);
        SCOPE_FOREACH(granted, &current_grant(usage)->allow)
            if (granted->kind == KIND_CREDENTIAL && span_equal(span_of(granted->name), name))
                TRY(add_need(usage, granted, granted, NULL, err));
    }
    return REMIT_OK;
}

static remit_status add_denied(struct task_usage *usage, const json_t *receipt, remit_error *err)
{
    SCOPED(buffer) text = {0};
    const char *target = document_text(receipt, "target");
    buffer_printf(&text, "%s %s", document_text(receipt, "action"),
                  target[0] != '\0' ? target : "(malformed, so not recorded)");
    text_clip(&text, 0, DENIED_TEXT_MAX);
    TRY(buffer_check(&text, err));
    return json_object_size(usage->denied) < DENIED_MAX
               ? document_set(usage->denied, text.data, json_true(), err)
               : REMIT_OK;
}

remit_status task_usage_add_receipt(struct task_usage *usage, const json_t *receipt,
                                    remit_error *err)
{
    /* A dry run did nothing, and a line that a hook handed on has the receipts of its run. */
    static const char *const idle[] = {USE_ASKED, USE_HANDED, NULL};
    const char *action = document_text(receipt, "action");
    const char *target = document_text(receipt, "target");
    const bool is_line = string_equal(action, "shell");
    enum kind kind = KIND_EXEC;
    if ((!is_line && kind_parse(action, &kind, NULL) != REMIT_OK) ||
        string_among(document_text(receipt, "use"), idle))
        return REMIT_OK;
    if (!string_equal(document_text(receipt, "verdict"), "allowed"))
        return add_denied(usage, receipt, err);

    if (kind == KIND_EXEC && document_field(receipt, "run") != NULL)
        TRY(add_sandbox(usage, receipt, err));
    if (json_is_true(json_object_get(receipt, "operator")) && kind == KIND_EXEC)
        return REMIT_OK;
    if (string_equal(document_text(receipt, "use"), USE_CHANGED))
        return add_change(usage, receipt, err);
    /* What an observed command wrote in its tree has receipts of its own. */
    if (kind == KIND_WRITE && is_observed(receipt))
        kind = KIND_READ;
    if (kind == KIND_HTTP)
        TRY(add_credentials(usage, document_text(receipt, "credential"), err));
    if (!is_verbatim(target))
        return keep_all(usage, kind, KEPT_FOR_TARGET, err);
    if (is_line)
        return add_line(usage, receipt, err);
    if (kind == KIND_EXEC)
        return add_exec(usage, target, err);
    if (kind == KIND_TOOL)
        return add_tool(usage, target, err);
    return add_target(usage, kind, receipt, err);
}
