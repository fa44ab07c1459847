#include "adapters/hook/hidden.h"

#include "adapters/hook/hidden_links.h"
#include "adapters/hook/ignored.h"
#include "base/tree.h"
#include "git/ignore.h"
#include "scope/guarded.h"
#include "scope/path.h"

#include <fcntl.h>

enum {
    DEPTH_MAX = 256,
    ENTRIES_MAX = 2000000,
    SKIPPED_MAX = 300
};

struct hidden_walk {
    const struct hidden_search *search;
    struct buffer last_names; /* of the denies, each ended by a NUL */
    json_t *link_targets;     /* of the hidden links in and above the tree */
    struct resolved_path resolved;
    size_t tree_len;
    size_t entries;
    const struct ignore_lists *ignored; /* of the directory that is being listed */
};

static void hidden_walk_clear(struct hidden_walk *walk)
{
    buffer_clear(&walk->last_names);
    json_decref(walk->link_targets);
}

static void add_last_name(struct buffer *names, const char *path)
{
    buffer_add(names, path_base(path), strlen(path_base(path)) + 1);
}

static void add_last_names(struct buffer *names, const struct scope *denies)
{
    SCOPE_FOREACH(entry, denies) {
        SCOPED(resolved_path) real = {0};
        if (entry->kind != KIND_READ)
            continue;
        add_last_name(names, entry->name);
        if (path_is_pattern(entry->name))
            continue;
        const remit_status status = path_resolve(entry->name, RESOLVE_TO_PROTECT, &real, NULL);
        names->failed |= status == REMIT_NO_MEMORY;
        if (status == REMIT_OK)
            add_last_name(names, real.path);
    }
}

/* The decision is asked only where its answer may differ from the directory's. */
static bool may_be_denied(const struct hidden_walk *walk, const char *name)
{
    for (size_t at = 0; at < walk->last_names.len; at += strlen(walk->last_names.data + at) + 1)
        if (pattern_name_matches(span_of(walk->last_names.data + at), span_of(name)))
            return true;
    return guarded_may_start_at(name);
}

/* REMIT_OK if the search may read it, and REMIT_NO_MEMORY if that is not known. */
static remit_status check_entry(const struct hidden_walk *walk, const char *name,
                                bool is_near_guarded)
{
    const struct request_context *context = walk->search->context;
    if (walk->resolved.type != S_IFLNK) {
        if (!is_near_guarded && !may_be_denied(walk, name))
            return REMIT_OK;
        TRY(decide_path(context, KIND_READ, &walk->resolved, NULL));
        json_object_set_new(walk->search->readable_names, name, json_true());
        return REMIT_OK;
    }
    if (!walk->search->follows_links)
        return REMIT_OK;
    SCOPED(resolved_path) target = {0};
    TRY(path_resolve(walk->resolved.path, 0, &target, NULL));
    TRY(target.type == S_IFDIR ? REMIT_DENIED : decide_path(context, KIND_READ, &target, NULL));
    return hidden_links_refuse(context, KIND_READ, target.path, NULL);
}

static bool skips_directory(const struct hidden_walk *walk, const char *name)
{
    const struct hidden_search *search = walk->search;
    const char *relative = walk->resolved.path + walk->tree_len + 1;
    if (search->skips == SKIP_NOTHING ||
        (!string_equal(name, ".git") && !ignore_lists_match(walk->ignored, walk->resolved.path)) ||
        (search->wanted != NULL && git_ignore_match(search->wanted, relative, true) == GIT_IGNORED))
        return false;
    if (search->skips == SKIP_USUAL)
        return string_equal(name, ".git") || string_equal(name, "node_modules");
    return json_array_size(search->skipped) < SKIPPED_MAX &&
           json_array_append_new(search->skipped, json_string(relative)) == 0;
}

static remit_status walk_directory(struct hidden_walk *walk, int parent, const char *name,
                                   size_t depth, bool in_hidden, remit_error *err);

static remit_status walk_entries(struct hidden_walk *walk, int parent, const char *name,
                                 size_t depth, bool in_hidden, remit_error *err)
{
    char *path = walk->resolved.path;
    const size_t len = string_equal(path, "/") ? 0 : strlen(path);
    const struct match guard = guarded_path_match(path, false);
    SCOPED(listing) listing = {0};
    /* What this user cannot list, the harness cannot search. */
    if (!listing_open(&listing, parent, name))
        return errno == EACCES || errno == ENOENT
                   ? REMIT_OK
                   : FAIL_ERRNO(err, REMIT_DENIED, "cannot list %.512s", path);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        if (depth == DEPTH_MAX || ++walk->entries > ENTRIES_MAX ||
            len + strlen(entry->d_name) + 2 > PATH_MAX)
            return FAIL(err, REMIT_DENIED,
                        "the tree is too large to check for denied files: search a part of it");
        path[len] = '/';
        memcpy(path + len + 1, entry->d_name, strlen(entry->d_name) + 1);
        walk->resolved.type = listing_type(&listing, entry);
        if (walk->resolved.type == S_IFLNK && !in_hidden)
            TRY(hidden_links_add(walk->search->context, path, walk->link_targets, err));
        const remit_status verdict =
            in_hidden ? REMIT_DENIED
                      : check_entry(walk, entry->d_name, guard.partial || guard.found || len == 0);
        if (verdict == REMIT_NO_MEMORY)
            return FAIL_MEMORY(err);
        const bool hides = verdict != REMIT_OK;
        if (hides)
            TRY(walk->search->visit(walk->search, path + walk->tree_len + 1, err));
        if (walk->resolved.type == S_IFDIR && (!hides || walk->search->descends) &&
            (hides || !skips_directory(walk, entry->d_name)))
            TRY(walk_directory(walk, dirfd(listing.stream), entry->d_name, depth + 1, hides, err));
    }
    return errno == 0 ? REMIT_OK
                      : FAIL_ERRNO(err, REMIT_DENIED, "cannot list %.*s", (int)len, path);
}

static remit_status walk_directory(struct hidden_walk *walk, int parent, const char *name,
                                   size_t depth, bool in_hidden, remit_error *err)
{
    SCOPED(ignore_lists) lists = {0};
    const struct ignore_lists *above = walk->ignored;
    const char *path = walk->resolved.path;
    if (walk->search->skips != SKIP_NOTHING)
        ignore_lists_read(above, string_equal(path, "/") ? "" : path, &lists);
    walk->ignored = &lists;
    const remit_status status = walk_entries(walk, parent, name, depth, in_hidden, err);
    walk->ignored = above;
    return status;
}

/* Reads the lists above `tree` from the directory whose path ends at `slash`, and then walks it. */
static remit_status walk_from_above(struct hidden_walk *walk, char *tree, char *slash,
                                    remit_error *err)
{
    if (slash == NULL || slash[1] == '\0' || walk->search->skips == SKIP_NOTHING)
        return walk_directory(walk, AT_FDCWD, tree, 0, false, err);
    SCOPED(ignore_lists) lists = {0};
    *slash = '\0';
    ignore_lists_read(walk->ignored, tree, &lists);
    *slash = '/';
    walk->ignored = &lists;
    const remit_status status = walk_from_above(walk, tree, strchr(slash + 1, '/'), err);
    walk->ignored = NULL;
    return status;
}

/* The walk may pass a target before its link, so these come last. */
static remit_status visit_link_targets(struct hidden_walk *walk, const char *tree, remit_error *err)
{
    const struct hidden_search *search = walk->search;
    const char *target = NULL;
    json_t *link = NULL;
    json_object_foreach(walk->link_targets, target, link) {
        if (!path_is_within(target, tree) || string_equal(target, tree))
            continue;
        SCOPED(resolved_path) real = {0};
        TRY(path_resolve_if_any(target, &real, err));
        if (decide_path(search->context, KIND_READ, &real, NULL) == REMIT_DENIED)
            continue;
        /* No rule denies its name, so readable files may have that too. */
        json_object_set_new(search->readable_names, path_base(target), json_true());
        TRY(search->visit(search, target + walk->tree_len + 1, err));
        memcpy(walk->resolved.path, target, strlen(target) + 1);
        if (real.type == S_IFDIR && search->descends)
            TRY(walk_directory(walk, AT_FDCWD, target, 0, true, err));
    }
    return REMIT_OK;
}

remit_status hidden_find(const struct hidden_search *search, const char *tree, remit_error *err)
{
    SCOPED(hidden_walk) walk = {search, .link_targets = json_object()};
    SCOPED(resolved_path) real = {0};
    TRY(path_resolve_for(search->context, tree, 0, &real, err));
    if (real.type != S_IFDIR)
        return REMIT_OK;
    memcpy(walk.resolved.path, real.path, strlen(real.path) + 1);
    walk.tree_len = string_equal(real.path, "/") ? 0 : strlen(real.path);

    const struct rules *rules = token_rules(search->context->token);
    for (size_t i = 0; i < RESERVED_SCOPES; i++)
        add_last_names(&walk.last_names, token_reserved(search->context->token, i));
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].effect == EFFECT_DENY)
            add_last_names(&walk.last_names, &rules->items[i].scope);
    TRY(buffer_check(&walk.last_names, err));
    TRY(hidden_links_find(search->context, real.path, walk.link_targets, err));
    TRY(walk_from_above(&walk, real.path, real.path, err));
    return visit_link_targets(&walk, real.path, err);
}
