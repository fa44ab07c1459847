/* Unlink and rename change what the paths below their targets mean, so those are checked too. */
#include "verify/decision.h"

#include "base/tree.h"
#include "scope/denial.h"
#include "scope/guarded.h"

#include <fcntl.h>

enum {
    MOVED_DEPTH_MAX = 512, /* the walk must fit a small stack */
    MOVED_FILES_MAX = 200000
};

static bool contains_path(const struct resolved_path *end, const char *path)
{
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        if (path_is_within(path, *alias))
            return true;
    return path_is_within(path, end->path);
}

static bool ends_inside_match(const struct resolved_path *end, const char *pattern)
{
    bool partial = pattern_match(pattern, end->path).partial;
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        partial |= pattern_match(pattern, *alias).partial;
    return partial;
}

/*
 * Only a link lets another file stand for a name below it: what a directory holds is judged file by
 * file. But unless changes come one at a time, a link could take a source's place before it moves.
 */
static bool may_be_link(const struct request_context *context, const struct resolved_path *end,
                        bool is_target)
{
    return end->type == S_IFLNK || (is_target && !context->judges_content);
}

struct end {
    const struct resolved_path *resolved;
    bool may_be_link;
};

static remit_status test_deny(const struct request_context *context, struct end tested,
                              const struct entry *deny, bool *is_below, remit_error *err)
{
    const struct resolved_path *end = tested.resolved;
    if (path_is_pattern(deny->name)) {
        *is_below = tested.may_be_link && ends_inside_match(end, deny->name);
        return REMIT_OK;
    }
    const json_t *known = json_object_get(context->deny_targets, deny->name);
    if (known != NULL) {
        *is_below = contains_path(end, deny->name);
        for (size_t i = 0; i < json_array_size(known); i++)
            *is_below |= contains_path(end, json_string_value(json_array_get(known, i)));
        return REMIT_OK;
    }
    SCOPED(resolved_path) denied = {0};
    const remit_status resolved = path_resolve(deny->name, RESOLVE_TO_PROTECT, &denied, NULL);
    *is_below =
        contains_path(end, deny->name) || (resolved == REMIT_OK && contains_path(end, denied.path));
    for (char **alias = denied.aliases; *alias != NULL; alias++)
        *is_below |= contains_path(end, *alias);
    for (size_t i = 0; i < json_array_size(denied.detours); i++)
        *is_below |= contains_path(end, resolved_path_detour(&denied, i));
    return resolved == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
}

/* Once *found is set, it stays. */
static remit_status find_deny_below(const struct request_context *context, struct end end,
                                    const struct scope *denies, const struct entry **found,
                                    remit_error *err)
{
    SCOPE_FOREACH(entry, denies) {
        bool is_below = false;
        if (*found == NULL && kind_is_path(entry->kind))
            TRY(test_deny(context, end, entry, &is_below, err));
        *found = is_below ? entry : *found;
    }
    return REMIT_OK;
}

static bool is_above_guarded(const struct request_context *context, const struct resolved_path *end)
{
    const bool runs_later_too = !context->judges_content;
    bool partial = guarded_path_match(end->path, runs_later_too).partial;
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        partial |= guarded_path_match(*alias, runs_later_too).partial;
    return partial;
}

#define CANNOT_MOVE "%.512s cannot be moved, replaced or removed, or be made a link: "

static remit_status refuse_above_deny(const struct request_context *context, struct end end,
                                      remit_error *err)
{
    const char *path = end.resolved->path;
    const struct entry *deny = NULL;
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        TRY(find_deny_below(context, end, token_reserved(context->token, i), &deny, err));
    if (deny != NULL)
        return FAIL(err, REMIT_DENIED,
                    CANNOT_MOVE "Remit's home, or a token or key file, lies below it", path);

    const struct rules *rules = token_rules(context->token);
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        if (rule->effect == EFFECT_DENY)
            TRY(find_deny_below(context, end, &rule->scope, &deny, err));
        if (deny == NULL)
            continue;
        SCOPED(buffer) author = {0};
        SCOPED(buffer) origin = {0};
        denial_name_author(&author, &rule->origin);
        denial_name_origin(&origin, &rule->origin);
        return FAIL(err, REMIT_DENIED, CANNOT_MOVE "%s has a deny for %s %.512s below it. See %s",
                    path, buffer_text(&author), kind_name(deny->kind), deny->name,
                    buffer_text(&origin));
    }
    return REMIT_OK;
}

static remit_status decide_end(const struct request_context *context,
                               const struct resolved_path *resolved, bool is_target,
                               remit_error *err)
{
    const struct end end = {resolved, may_be_link(context, resolved, is_target)};
    TRY(decide_path(context, KIND_WRITE, resolved, err));
    if (context->judges_content && !end.may_be_link)
        return REMIT_OK;
    TRY(refuse_above_deny(context, end, err));
    if (end.may_be_link && is_above_guarded(context, resolved))
        return FAIL(err, REMIT_DENIED, CANNOT_MOVE "a guarded path lies below it", resolved->path);
    return REMIT_OK;
}

remit_status decide_removal(const struct request_context *context, const struct resolved_path *end,
                            remit_error *err)
{
    TRY(decide_end(context, end, false, err));
    if (!context->judges_content && git_directory_needs(end->path))
        return decide_guarded(context, end, &(struct role){ROLE_REPOSITORY}, NULL, err);
    return REMIT_OK;
}

/* Not inlined, so that its large variable is not in each frame of the recursion. */
__attribute__((noinline)) static remit_status decide_moved(const struct request_context *context,
                                                           const char *root, const char *below,
                                                           mode_t type, remit_error *err)
{
    struct resolved_path resolved = {.type = type};
    size_t root_len = strlen(root);
    if (root_len + strlen(below) >= sizeof resolved.path)
        return FAIL(err, REMIT_DENIED, "a path below it is too long to judge");
    memcpy(resolved.path, root, root_len);
    memcpy(resolved.path + root_len, below, strlen(below) + 1);
    if (type == S_IFLNK)
        return decide_removal(context, &resolved, err);
    return decide_path(context, KIND_WRITE, &resolved, err);
}

struct move {
    const struct request_context *context;
    const char *from;
    const char *to;
    struct buffer below; /* the current entry, relative to either end */
    size_t files;
};

static void move_clear(struct move *move)
{
    buffer_clear(&move->below);
}

#define CANNOT_LIST "not everything below it can be listed"

/* Not fts(3), which crashes when an allocation fails. */
static remit_status decide_tree(struct move *move, int parent, const char *name, size_t depth,
                                remit_error *err)
{
    if (depth > MOVED_DEPTH_MAX)
        return FAIL(err, REMIT_DENIED, "it is too deep to judge");
    const size_t len = move->below.len;
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, parent, name))
        return FAIL_ERRNO(err, REMIT_DENIED, CANNOT_LIST);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        if (++move->files >= MOVED_FILES_MAX)
            return FAIL(err, REMIT_DENIED, "it holds too many files to judge");
        const mode_t type = listing_type(&listing, entry);
        if (type == 0)
            return FAIL_ERRNO(err, REMIT_DENIED, CANNOT_LIST);
        buffer_truncate(&move->below, len);
        buffer_printf(&move->below, "/%s", entry->d_name);
        TRY(buffer_check(&move->below, err));
        TRY(decide_moved(move->context, move->from, move->below.data, type, err));
        TRY(decide_moved(move->context, move->to, move->below.data, type, err));
        if (type == S_IFDIR)
            TRY(decide_tree(move, dirfd(listing.stream), entry->d_name, depth + 1, err));
    }
    return errno == 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_DENIED, CANNOT_LIST);
}

remit_status decide_rename(const struct request_context *context, const struct resolved_path *from,
                           struct resolved_path *to, remit_error *err)
{
    to->type = from->type;
    TRY(decide_removal(context, from, err));
    TRY(decide_end(context, to, true, err));
    if (from->type != S_IFDIR)
        return REMIT_OK;

    /* Reading git's settings once serves the whole tree. */
    SCOPED(role_cache) cache = {context};
    struct request_context walking = *context;
    walking.roles = &cache;
    SCOPED(move) move = {&walking, from->path, to->path};
    TRY_AT(decide_tree(&move, AT_FDCWD, from->path, 0, err), err, "%.512s cannot be moved",
           from->path);
    return REMIT_OK;
}
