#include "cli/task/agent_scope.h"

#include "base/text.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/common/toolchain.h"
#include "cli/common/toolchain_parts.h"
#include "git/repository.h"
#include "scope/exception.h"
#include "scope/path.h"
#include "verify/state/home.h"
#include "verify/typed.h"

enum {
    SHOWN_MAX = 4
};

void agent_scope_clear(struct agent_scope *scope)
{
    json_decref(scope->request);
    json_decref(scope->saved);
    scope_clear(&scope->allow);
    scope_clear(&scope->deny);
    profile_clear(&scope->profile);
    free(scope->program);
}

/* No link is resolved, since an agent may have put one where a saved path was. */
static remit_status add_entries(struct agent_scope *scope, const json_t *holder, remit_error *err)
{
    if (document_field(holder, "allow") != NULL)
        TRY(scope_parse(document_field(holder, "allow"), EFFECT_ALLOW, &scope->allow, err));
    if (document_field(holder, "deny") != NULL)
        TRY(scope_parse(document_field(holder, "deny"), EFFECT_DENY, &scope->deny, err));
    return REMIT_OK;
}

static remit_status add_text(struct scope *scope, enum kind kind, enum effect effect,
                             const char *text, remit_error *err)
{
    json_auto_t *value = json_string(text);
    return scope_add(scope, kind, effect, value, err);
}

static bool covers(const struct scope *allow, enum kind kind, const char *path)
{
    SCOPE_FOREACH(entry, allow)
        if (kind_implies(entry->kind, kind) && path_is_within(path, entry->name))
            return true;
    return false;
}

/* One that a flag grants by its own name is meant to be read. */
static remit_status hide_dotenv(struct agent_scope *scope, const char *pattern, remit_error *err)
{
    static const char *const examples[] = {"**/.env.example",  "**/.env.*.example",
                                           "**/.env.sample",   "**/.env.*.sample",
                                           "**/.env.template", "**/.env.*.template"};
    TRY(add_text(&scope->deny, KIND_READ, EFFECT_DENY, pattern, err));
    struct entry *deny = &scope->deny.entries[scope->deny.count - 1];
    for (size_t i = 0; i < COUNT(examples) && string_ends(pattern, "*"); i++)
        TRY(exception_add(deny, examples[i], err));
    SCOPE_FOREACH(entry, &scope->allow)
        if (kind_is_path(entry->kind) && path_covers(pattern, entry->name))
            TRY(exception_add(deny, entry->name, err));
    return REMIT_OK;
}

/* Git's toolchain would add the repository above, which project_find() has decided against. */
static remit_status add_toolchains(struct agent_scope *scope, remit_error *err)
{
    struct scope *allow = &scope->allow;
    struct git_repository above;
    const size_t first = allow->count;
    TRY(toolchain_add("auto", allow, err));
    if (!git_repository_find(scope->project.path, &above) ||
        string_equal(above.work_tree, scope->project.path))
        return REMIT_OK;
    for (size_t i = allow->count; i-- > first;) {
        struct entry *entry = &allow->entries[i];
        if (kind_is_path(entry->kind) && (string_equal(entry->name, above.work_tree) ||
                                          string_equal(entry->name, above.common_directory))) {
            entry_clear(entry);
            memmove(entry, entry + 1, (--allow->count - i) * sizeof *entry);
        }
    }
    return REMIT_OK;
}

static remit_status add_defaults(struct agent_scope *scope, remit_error *err)
{
    const struct project *project = &scope->project;
    if (project->holds_home)
        return FAIL(err, REMIT_SETUP,
                    "%.512s is your home or lies above it, and so is no project; start in a "
                    "project's directory, or give --no-defaults and a scope",
                    project->path);
    if (project->doubted[0] != '\0' && !covers(&scope->allow, KIND_WRITE, project->doubted))
        output_warning("the repository in %.300s is left out, because an agent could have made it; "
                       "to work in it, start there or add --write %.300s",
                       project->doubted, project->doubted);
    TRY_AT(add_text(&scope->allow, KIND_WRITE, EFFECT_ALLOW, project->path, err), err,
           "the project");
    TRY(hide_dotenv(scope, "**/.env", err));
    TRY(hide_dotenv(scope, "**/.env.*", err));
    TRY(add_text(&scope->allow, KIND_EXEC, EFFECT_ALLOW, ENTRY_ANY, err));
    TRY(add_toolchains(scope, err));
    const struct toolchain_output to = {&scope->allow, err};
    return toolchain_add_variables(&to, NAMES("SHELL", "EDITOR", "VISUAL", "TERM_PROGRAM"));
}

static remit_status load_profile(const struct agent_scope *scope, const char *home,
                                 const char *const argv[], struct profile *out, remit_error *err)
{
    out->host = (struct profile_host){home,          scope->project.path, scope->project.directory,
                                      &scope->allow, &scope->deny,        project_has_planted_link,
                                      output_notice};
    out->argv = argv;
    return profile_load(out, path_base(argv[0]), err);
}

static bool is_granted_by_name(const struct scope *allow, const char *path)
{
    SCOPE_FOREACH(entry, allow)
        if (entry->kind == KIND_WRITE && path_is_within(entry->name, path))
            return true;
    return false;
}

static remit_status protect_settings_of(const char *home, const char *harness,
                                        const struct scope *allow, struct scope *deny,
                                        remit_error *err)
{
    SCOPED(profile) profile = {{home, "/", "/"}, NAMES(harness)};
    json_auto_t *paths = json_array();
    TRY(profile_load(&profile, harness, err));
    TRY(profile_list_settings(&profile, paths, err));
    for (size_t i = 0; i < json_array_size(paths); i++) {
        SCOPED(resolved_path) file = {0};
        if (path_resolve(json_string_value(json_array_get(paths, i)), 0, &file, NULL) == REMIT_OK &&
            covers(allow, KIND_WRITE, file.path) && !is_granted_by_name(allow, file.path))
            TRY(add_text(deny, KIND_WRITE, EFFECT_DENY, file.path, err));
    }
    return REMIT_OK;
}

remit_status agent_protect_settings(const char *home, const struct scope *allow, struct scope *deny,
                                    remit_error *err)
{
    json_auto_t *names = NULL;
    TRY(profile_list_names(home, &names, err));
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(protect_settings_of(home, json_string_value(json_array_get(names, i)), allow, deny,
                                err));
    return REMIT_OK;
}

/* A package needs the packages beside it, and the Node that its first line finds. */
static remit_status add_harness_files(struct agent_scope *scope,
                                      const struct resolved_path *program, remit_error *err)
{
    const struct toolchain_output to = {&scope->allow, err};
    json_auto_t *paths = json_array();
    TRY(profile_list(&scope->profile, "files", paths, err));
    for (size_t i = 0; i < json_array_size(paths); i++)
        TRY(toolchain_add_path(&to, KIND_READ, json_string_value(json_array_get(paths, i)), "."));
    const char *packages = strstr(program->path, "/node_modules/");
    if (packages == NULL || covers(&scope->allow, KIND_READ, program->path))
        return REMIT_OK;
    SCOPED_STRING parent = strndup(program->path, (size_t)(packages - program->path));
    SCOPED(resolved_path) node = {0};
    if (parent == NULL)
        return FAIL_MEMORY(err);
    TRY(toolchain_add_path(&to, KIND_READ, parent, "node_modules"));
    if (!toolchain_find_program(&to, "node", &node) || covers(&scope->allow, KIND_READ, node.path))
        return REMIT_OK;
    return toolchain_add_path(&to, KIND_READ, "", node.path);
}

/* A sandbox shows the program that it starts, so a planted link must not choose it. */
static remit_status find_program(struct agent_scope *scope, const char *home, const char *name,
                                 remit_error *err)
{
    const struct toolchain_output to = {&scope->allow, err};
    const bool is_harness = scope->profile.name != NULL;
    SCOPED(resolved_path) program = {0};
    SCOPED(resolved_path) installed = {0};
    const remit_status status = program_find(name, &program, err);
    /* As in a shell, what is there and cannot be run is not "not found". */
    TRY(strchr(name, '/') != NULL && access(name, F_OK) == 0
            ? error_recast(status, REMIT_DENIED, err)
            : status);
    const struct resolved_path *chosen = &program;
    if (is_harness && strchr(name, '/') == NULL && toolchain_find_program(&to, name, &installed) &&
        !string_equal(installed.path, program.path)) {
        chosen = &installed;
        name = installed.aliases[0] != NULL ? installed.aliases[0] : installed.path;
        output_note("%.300s is run, and not %.300s, which an agent could have written", name,
                    program.aliases[0] != NULL ? program.aliases[0] : program.path);
    }
    if (project_has_planted_link(home, chosen) && !path_is_within(chosen->path, "/usr") &&
        !covers(&scope->allow, KIND_READ, chosen->path))
        return FAIL(err, REMIT_DENIED,
                    "%.200s leads to %.300s through a link that an agent could have made; to run "
                    "it, grant that with --read",
                    name, chosen->path);
    TRY(string_copy(name, &scope->program, err));
    return is_harness ? add_harness_files(scope, chosen, err) : REMIT_OK;
}

static remit_status add_model(struct agent_scope *scope, remit_error *err)
{
    const struct toolchain_output to = {&scope->allow, err};
    json_auto_t *variables = json_array();
    size_t index = 0;
    json_t *item = NULL;
    json_array_foreach(scope->profile.rules, index, item)
        TRY_AT(typed_add(&scope->allow, KIND_HTTP, EFFECT_ALLOW, item, err), err,
               "the model service of %s", scope->profile.name);
    TRY(profile_list(&scope->profile, "env", variables, err));
    json_array_foreach(variables, index, item)
        TRY(toolchain_add_variables(&to, NAMES(json_string_value(item))));
    return REMIT_OK;
}

static remit_status hide_key_files(struct agent_scope *scope, remit_error *err)
{
    size_t index = 0;
    json_t *path = NULL;
    json_array_foreach(scope->profile.key_files, index, path)
        TRY(typed_add(&scope->deny, KIND_READ, EFFECT_DENY, path, err));
    return REMIT_OK;
}

remit_status agent_scope_check_denies(const struct agent_scope *scope, const struct scope *denies,
                                      remit_error *err)
{
    json_auto_t *names = NULL;
    TRY(profile_list_names(scope->profile.host.home, &names, err));
    SCOPE_FOREACH(entry, denies) {
        const struct span server = {entry->name, strcspn(entry->name, "/")};
        bool is_own = scope->profile.name != NULL && span_equal(server, span_of(ENTRY_ANY));
        for (size_t i = 0; i < json_array_size(names); i++)
            is_own |= span_equal(server, span_of(json_string_value(json_array_get(names, i))));
        if (entry->kind == KIND_TOOL && is_own)
            return FAIL(err, REMIT_SETUP,
                        "deny tool %.200s (--deny-tool) cannot be enforced: no hook sees a "
                        "harness's own tools under remit agent. Deny the files, hosts or programs "
                        "that the tool would use, or run remit task",
                        entry->name);
    }
    return REMIT_OK;
}

static remit_status note_writable(const struct agent_scope *scope, const char *home,
                                  remit_error *err)
{
    json_auto_t *allow = scope_encode(&scope->allow);
    return allow == NULL ? FAIL_MEMORY(err) : project_note_writable(home, allow, err);
}

remit_status agent_scope_build(const struct options *options, const char *home,
                               struct agent_scope *out, remit_error *err)
{
    const bool has_defaults = !options_has(options, "no-defaults");
    TRY(request_flags_read(options, &out->request, err));
    if (document_field(out->request, "uses") != NULL)
        return FAIL(err, REMIT_SETUP,
                    "uses (--uses) cannot be enforced: nothing counts an agent's actions under "
                    "remit agent. Set an end with --ttl, or run remit task");
    TRY(ports_read(options, &out->ports, err));
    TRY(project_find(home, &out->project, err));
    TRY(add_entries(out, out->request, err));
    if (has_defaults) {
        TRY(project_read_saved(home, out->project.path, &out->saved, &out->ports, err));
        TRY(add_entries(out, out->saved, err));
        TRY(add_defaults(out, err));
    }
    if (out->allow.count == 0)
        return FAIL_INPUT(err, "nothing would be allowed: with --no-defaults, give a scope");
    TRY(load_profile(out, home, options->operands, &out->profile, err));
    TRY(agent_scope_check_denies(out, &out->deny, err));
    TRY(note_writable(out, home, err));
    TRY(find_program(out, home, options->operands[0], err));
    TRY(profile_open(&out->profile, err));
    if (has_defaults)
        TRY(add_model(out, err));
    TRY(hide_key_files(out, err));
    return agent_protect_settings(home, &out->allow, &out->deny, err);
}

static void describe_kind(const struct scope *scope, enum effect effect, enum kind kind)
{
    SCOPED(buffer) line = {0};
    size_t count = 0;
    SCOPE_FOREACH(entry, scope) {
        if (entry->kind != kind || ++count > SHOWN_MAX)
            continue;
        buffer_add_string(&line, count > 1 ? ", " : "");
        if (entry->exceptions != NULL)
            buffer_printf(&line, "%s (with exceptions)", entry->name);
        else
            entry_describe(&line, entry);
    }
    if (count > SHOWN_MAX)
        buffer_printf(&line, ", and %zu more", count - SHOWN_MAX);
    if (count > 0)
        output_note("  %-5s %-5s %s", effect_name(effect), kind_name(kind), buffer_text(&line));
}

static remit_status add_saved_flag(enum kind kind, const json_t *value, void *context,
                                   remit_error *err)
{
    struct buffer *line = context;
    buffer_printf(line, "%s%s ", line->len > 0 ? ", " : "", kind_name(kind));
    if (json_is_string(value))
        buffer_add_string(line, json_string_value(value));
    else
        document_write(line, value);
    return buffer_check(line, err);
}

static void describe_saved(const json_t *saved, enum effect effect)
{
    SCOPED(buffer) line = {0};
    const json_t *entries = json_object_get(saved, effect_name(effect));
    if (json_object_size(entries) > 0 &&
        scope_walk(entries, effect_name(effect), add_saved_flag, &line, NULL) == REMIT_OK)
        output_note("  saved for this project, until remit task forget: %s %s", effect_name(effect),
                    buffer_text(&line));
}

void agent_scope_describe(const struct agent_scope *scope)
{
    static const enum kind kinds[] = {KIND_WRITE, KIND_READ, KIND_EXEC,      KIND_NET,
                                      KIND_HTTP,  KIND_TOOL, KIND_CREDENTIAL};
    for (size_t i = 0; i < COUNT(kinds); i++)
        describe_kind(&scope->allow, EFFECT_ALLOW, kinds[i]);
    for (size_t i = 0; i < COUNT(kinds); i++)
        describe_kind(&scope->deny, EFFECT_DENY, kinds[i]);
    describe_saved(scope->saved, EFFECT_ALLOW);
    describe_saved(scope->saved, EFFECT_DENY);
    for (size_t i = 0; i < scope->ports.count; i++)
        output_note("  port %u is published on this host's loopback", scope->ports.numbers[i]);
    if (scope->profile.uses_login)
        output_note(
            "no API key was found, so %s uses a log-in in its private home; commands in the "
            "sandbox can read it",
            scope->profile.name);
}
