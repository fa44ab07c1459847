#include "shell/scratch.h"

#include "scope/path.h"
#include "verify/decision.h"

static remit_status may_use(const struct request_context *context, enum kind kind,
                            const struct resolved_path *directory, bool *out, remit_error *err)
{
    const remit_status status = decide_path(context, kind, directory, NULL);
    *out = status == REMIT_OK;
    return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
}

static remit_status find_home(struct shell_scratch *scratch, remit_error *err)
{
    SCOPED(buffer) typed = {0};
    SCOPED(resolved_path) home = {0};
    remit_status status = context_expand_tilde(scratch->context, "~", &typed, NULL);
    if (status == REMIT_OK)
        status = path_resolve_for(scratch->context, typed.data, 0, &home, NULL);
    if (status != REMIT_OK || string_equal(home.path, "/"))
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    bool is_writable = false;
    if (home.type == S_IFDIR)
        TRY(may_use(scratch->context, KIND_WRITE, &home, &is_writable, err));
    if (!is_writable)
        memcpy(scratch->real_home, home.path, strlen(home.path) + 1);
    return REMIT_OK;
}

remit_status shell_scratch_find(const struct request_context *context, struct shell_scratch *out,
                                remit_error *err)
{
    static const struct resolved_path tmp = {"/tmp", S_IFDIR};
    bool shows_tmp = false;
    TRY(may_use(context, KIND_READ, &tmp, &shows_tmp, err));
    out->context = context;
    out->tmp = shows_tmp ? VIEW_SPARE_TMP : tmp.path;
    out->real_home[0] = '\0';
    TRY(context_directory(context, out->directory, err));
    return find_home(out, err);
}

static const char *find_root(const struct shell_scratch *scratch, const char *path)
{
    if (path_is_within(path, scratch->tmp))
        return scratch->tmp;
    if (path_is_within(path, "/dev/shm"))
        return "/dev/shm";
    return scratch->real_home[0] != '\0' && path_is_within(path, VIEW_HOME) ? VIEW_HOME : NULL;
}

struct grant_search {
    const char *top;
    const char *highest; /* a grant above this does not reach into the private directory */
    bool found;
};

static bool note_grant(const struct entry *entry, void *context)
{
    struct grant_search *search = context;
    search->found =
        kind_is_path(entry->kind) && path_is_within(entry->name, search->highest) &&
        (path_is_within(entry->name, search->top) || path_is_within(search->top, entry->name));
    return !search->found;
}

/* A name in a private directory is the host's if a grant, or the shell's start, lies below it. */
static bool holds_host_files(const struct shell_scratch *scratch, const char *root, const char *top)
{
    const bool is_home = string_equal(root, VIEW_HOME);
    struct grant_search search = {top, is_home ? "/" : root};
    rules_remaining(token_rules(scratch->context->token), note_grant, &search);
    const char *named = context_variable(scratch->context, "PWD");
    /* Whoever writes ~/.bashrc means the real one, and must not be told that it worked. */
    const bool is_setting =
        is_home && path_base(top)[0] == '.' && !string_equal(path_base(top), ".cache");
    return search.found || is_setting || path_is_within(scratch->directory, top) ||
           (named != NULL && path_is_within(named, top));
}

bool path_is_denied_by_name(const remit_token *token, enum kind kind, const char *path)
{
    const struct action action = {kind, .name = path};
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        if (scope_denier(token_reserved(token, i), &action) != NULL)
            return true;
    return rules_refuse_denied(token_rules(token), &action, NULL) != REMIT_OK;
}

/* Starts anew from a path that has no link, `.` or `..`. */
static remit_status locate_plain(const struct shell_scratch *scratch, const char *path,
                                 struct located_path *out, remit_error *err)
{
    const char *root = find_root(scratch, path);
    const char *below = path + (root != NULL ? strlen(root) : 0);
    const bool is_home = root != NULL && string_equal(root, VIEW_HOME);
    buffer_truncate(&out->host, 0);
    buffer_printf(&out->host, "%s%s", is_home ? scratch->real_home : "", is_home ? below : path);
    TRY(buffer_check(&out->host, err));
    out->is_scratch = out->is_root = root != NULL && below[0] == '\0';
    if (root == NULL || out->is_root)
        return REMIT_OK;
    SCOPED(buffer) top = {0};
    buffer_add(&top, out->host.data, out->host.len - strlen(strchrnul(below + 1, '/')));
    TRY(buffer_check(&top, err));
    out->is_scratch = !holds_host_files(scratch, root, top.data);
    return REMIT_OK;
}

/* Follows `path` on the host, where a link may lead into a private directory. */
static remit_status follow(const struct shell_scratch *scratch, const char *path,
                           struct buffer *current, struct located_path *out, remit_error *err)
{
    SCOPED(resolved_path) resolved = {0};
    SCOPED(located_path) target = {0};
    const remit_status status = path_resolve_for(scratch->context, path, 0, &resolved, NULL);
    buffer_truncate(current, 0);
    if (status != REMIT_OK || resolved.is_per_process)
        return status == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
    buffer_add_string(current, resolved.path);
    TRY(buffer_check(current, err));
    TRY(locate_plain(scratch, resolved.path, &target, err));
    return target.is_scratch ? locate_plain(scratch, resolved.path, out, err) : REMIT_OK;
}

/* Goes one name on from `current`, which becomes empty if the host cannot follow the path. */
static remit_status locate_name(const struct shell_scratch *scratch, struct span name,
                                struct buffer *current, struct located_path *out, remit_error *err)
{
    SCOPED(buffer) next = {0};
    SCOPED(buffer) plain = {0};
    buffer_printf(&next, "%s/%.*s", current->data, (int)name.len, name.data);
    TRY(buffer_check(&next, err));
    path_normalize(next.data, &plain);
    TRY(buffer_check(&plain, err));
    const char *root = find_root(scratch, plain.data);
    if (!out->is_scratch && (root == NULL || !string_equal(root, plain.data))) {
        buffer_printf(&out->host, "%s%.*s", string_equal(buffer_text(&out->host), "/") ? "" : "/",
                      (int)name.len, name.data);
        return follow(scratch, next.data, current, out, err);
    }
    TRY(locate_plain(scratch, plain.data, out, err));
    if (!out->is_scratch)
        return follow(scratch, out->host.data, current, out, err);
    buffer_truncate(current, 0);
    buffer_add_string(current, plain.data);
    return buffer_check(current, err);
}

remit_status shell_locate(const struct shell_scratch *scratch, const char *path,
                          struct located_path *out, remit_error *err)
{
    if (scratch == NULL || strlen(path) >= PATH_MAX) {
        buffer_add_string(&out->host, path);
        return buffer_check(&out->host, err);
    }
    SCOPED(buffer) current = {0};
    buffer_add_string(&current, "/");
    buffer_add_string(&out->host, "/");
    TRY(buffer_check(&current, err));
    for (struct span rest = span_of(path), name; path_next(&rest, &name);) {
        if (current.len > 0)
            TRY(locate_name(scratch, name, &current, out, err));
        else
            buffer_printf(&out->host, "/%.*s", (int)name.len, name.data);
    }
    return buffer_check(&out->host, err);
}

bool shell_scratch_permits(const struct shell_scratch *scratch, enum kind kind,
                           const struct located_path *located)
{
    /* By name alone, since the host's links there are not in the sandbox. */
    return located->is_scratch &&
           !path_is_denied_by_name(scratch->context->token, kind, located->host.data);
}

void located_path_clear(struct located_path *located)
{
    buffer_clear(&located->host);
}
