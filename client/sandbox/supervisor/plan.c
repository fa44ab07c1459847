/* What a sandbox shows: its token's view, and what its callers need beside that. */
#include "sandbox/supervisor/sandbox.h"

#include "sandbox/plan/baseline.h"
#include "sandbox/runtime/graft.h"
#include "sandbox/supervisor/caller.h"

#include <fcntl.h>

static remit_status add_extra(json_t *extras, const char *path, const char *value, bool *is_new,
                              remit_error *err)
{
    const char *known = json_string_value(json_object_get(extras, path));
    if (known != NULL && string_equal(known, value))
        return REMIT_OK;
    *is_new = true;
    if (json_object_set_new_nocheck(extras, path, json_string_nocheck(value)) != 0)
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

/* Before the first view, all of it is lacking. */
static bool lacks(const struct sandbox *sandbox, const char *path)
{
    const struct view *view = sandbox->term->view;
    return view->roots == NULL || view_access(view, path, type_without_links(path)) == ACCESS_NONE;
}

remit_status sandbox_add_extras(struct sandbox *sandbox, const struct sandbox_spec *spec,
                                bool *is_new, remit_error *err)
{
    struct extras *extras = &sandbox->extras;
    for (const char *const *program = spec->programs; program[0] != NULL && program[1] != NULL;
         program += 2) {
        const bool has_link = program[1][0] != '\0';
        if (lacks(sandbox, program[0]) ||
            (has_link && !baseline_holds(program[1]) && lacks(sandbox, program[1])))
            TRY(add_extra(extras->programs, has_link ? program[1] : program[0], program[0], is_new,
                          err));
    }
    if (lacks(sandbox, spec->directory))
        TRY(add_extra(extras->directories, spec->directory, "", is_new, err));
    return REMIT_OK;
}

static void add_if_stale(const struct sandbox *sandbox, int host_root, const char *path,
                         bool is_shown, struct buffer *out)
{
    struct stat info;
    if (graft_is_needed(sandbox->root, host_root, path) && lstat(path, &info) == 0 &&
        (S_ISDIR(info.st_mode) || S_ISREG(info.st_mode)) && (is_shown || !lacks(sandbox, path)))
        buffer_printf(out, "%s %llu ", path, (unsigned long long)info.st_ino);
}

/* What a new view does not show either, such as a pinned file, counts only once. */
bool sandbox_is_stale(struct sandbox *sandbox)
{
    const struct view *view = sandbox->term->view;
    const struct rules *rules = token_rules(view->context.token);
    SCOPED_FD host_root = open("/", O_PATH | O_CLOEXEC);
    SCOPED(buffer) stale = {0};
    for (size_t i = 0; i < view->mounts.count; i++)
        if (mount_shows_host(&view->mounts.items[i]))
            add_if_stale(sandbox, host_root, view->mounts.items[i].path, true, &stale);
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (entry->kind == KIND_READ && rules->items[i].effect == EFFECT_ALLOW &&
                !string_equal(entry->name, "/") &&
                json_object_get(view->roots, entry->name) == NULL)
                add_if_stale(sandbox, host_root, entry->name, false, &stale);
    char hash[HASH_HEX_SIZE];
    hash_hex(buffer_span(&stale), hash);
    const bool has_changed = !string_equal(hash, sandbox->stale);
    memcpy(sandbox->stale, hash, sizeof hash);
    return has_changed && stale.len > 0;
}

static remit_status show_extras(const struct extras *extras, struct view *view, remit_error *err)
{
    const char *name = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(extras->programs, next, name, value)
    {
        const char *path = json_string_value(value);
        mode_t type = 0;
        TRY(type_or_fault(path, &type, err));
        if (type == S_IFREG)
            TRY(view_add_program(view, path, string_equal(name, path) ? "" : name, err));
        else
            json_object_del(extras->programs, name);
    }
    json_object_foreach(extras->directories, name, value)
        if (!string_equal(name, view->context.directory))
            TRY(mounts_add(&view->points, (struct mount){(char *)name, NULL, MOUNT_DIRECTORY},
                           err));
    return REMIT_OK;
}

remit_status sandbox_plan_view(struct sandbox *sandbox, const remit_token *token,
                               const char *const *words, struct view *out, remit_error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    *out = (struct view){.context = {token, spec->directory},
                         .notify = caller_notify,
                         .server_paths = spec->server_paths,
                         .etc_tree = -1,
                         .is_supervised = sandbox->is_supervised,
                         .blanks_dotenv = (spec->flags & REMIT_RUN_BLANK_ENV) != 0,
                         .etc_builder = &sandbox->etc_builder};
    TRY(view_gather(out, err));
    TRY(show_extras(&sandbox->extras, out, err));
    TRY(view_add_pins(out, err));
    TRY(baseline_finish(out, words != NULL && words[0] != NULL ? words : spec->words,
                        &out->etc_tree, err));
    TRY(broker_show_program(spec->shim, out, err));
    TRY(network_show(&sandbox->network, out, err));
    return view_arrange(out, err);
}

struct runtime sandbox_runtime(const struct sandbox *sandbox, struct view *view,
                               const struct broker *broker)
{
    const struct sandbox_spec *spec = sandbox->spec;
    const bool is_kept = (spec->flags & REMIT_RUN_KEEP) != 0;
    return (struct runtime){.view = view,
                            .landlock_version = sandbox->landlock_version,
                            .shared_memory_size = sandbox->scratch.size,
                            .terminal = is_kept ? NULL : spec->terminal,
                            .shares_terminal = spec->shares_terminal,
                            .is_lasting = sandbox_is_lasting(sandbox),
                            .proxy_port = sandbox->network.proxy_port,
                            .tool_names = broker->names,
                            .shim = spec->shim,
                            .broker_listener = broker->listener};
}
