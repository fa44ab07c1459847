#include "sandbox/plan/excepted.h"

#include "base/tree.h"
#include "scope/exception.h"
#include "scope/path.h"

#include <fcntl.h>

enum {
    DEPTH_MAX = 256
};

struct excepted_walk {
    struct view *view;
    excepted_visitor *visit;
    const struct entry *deny;
    const char *denied; /* its pattern or real path */
    struct buffer path;
    remit_error *err;
};

static void excepted_walk_clear(struct excepted_walk *walk)
{
    buffer_clear(&walk->path);
}

/* Otherwise each match is a match of the deny too, and the view's own search asks about it. */
static bool needs_search(const struct entry *deny, const char *exception)
{
    return path_is_pattern(exception) && exception_may_lie_below(deny, exception, "/");
}

static bool is_match(const struct excepted_walk *walk, const char *name)
{
    EXCEPTIONS_FOREACH(exception, walk->deny)
        if (needs_search(walk->deny, *exception) &&
            pattern_name_matches(span_of(path_base(*exception)), span_of(name)) &&
            path_covers(*exception, walk->path.data))
            return true;
    return false;
}

/* What cannot be listed stays as the deny has it. */
static remit_status walk_directory(struct excepted_walk *walk, int parent, const char *name,
                                   size_t depth)
{
    const size_t len = walk->path.len;
    SCOPED(listing) listing = {0};
    if (depth > DEPTH_MAX || len + NAME_MAX + 2 >= PATH_MAX ||
        !listing_open(&listing, parent, name))
        return REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        buffer_truncate(&walk->path, len);
        buffer_printf(&walk->path, "/%s", entry->d_name);
        TRY(buffer_check(&walk->path, walk->err));
        if (is_match(walk, entry->d_name)) {
            if (path_covers(walk->denied, walk->path.data))
                TRY(walk->visit(walk->view, walk->path.data, walk->err));
        } else if (listing_type(&listing, entry) == S_IFDIR &&
                   !string_equal(walk->path.data, "/proc")) {
            TRY(walk_directory(walk, dirfd(listing.stream), entry->d_name, depth + 1));
        }
    }
    return REMIT_OK;
}

/* Searches what the deny and one granted tree have in common. */
static remit_status search_grant(struct excepted_walk *walk, const char *granted)
{
    const char *start = granted;
    if (!path_is_pattern(walk->denied) && !path_is_within(granted, walk->denied))
        start = walk->denied;
    if (!path_is_within(start, granted))
        return REMIT_OK;
    buffer_truncate(&walk->path, 0);
    buffer_add_string(&walk->path, string_equal(start, "/") ? "" : start);
    return walk_directory(walk, AT_FDCWD, start, 0);
}

static remit_status find_in_deny(struct view *view, const struct entry *deny,
                                 excepted_visitor *visit, remit_error *err)
{
    SCOPED(resolved_path) real = {0};
    SCOPED(excepted_walk) walk = {view, visit, deny, deny->name, .err = err};
    if (!path_is_pattern(deny->name) &&
        path_resolve(deny->name, RESOLVE_FOR_RULE, &real, NULL) == REMIT_OK)
        walk.denied = real.path;
    bool searches = false;
    EXCEPTIONS_FOREACH(exception, deny) {
        searches |= needs_search(deny, *exception);
        if (path_is_pattern(*exception))
            continue;
        const bool is_below = walk.denied == real.path && path_is_within(*exception, deny->name);
        buffer_truncate(&walk.path, 0);
        buffer_printf(&walk.path, "%s%s",
                      is_below && !string_equal(real.path, "/") ? real.path : "",
                      is_below ? path_below(*exception, deny->name) : *exception);
        TRY(buffer_check(&walk.path, err));
        if (walk.path.len > 1 && walk.path.len < PATH_MAX)
            TRY(visit(view, walk.path.data, err));
    }
    /* Every allow holds all that the token permits, so the first is enough. */
    const struct rules *rules = token_rules(view->context.token);
    for (size_t i = 0; searches && i < rules->count; i++) {
        if (rules->items[i].effect != EFFECT_ALLOW)
            continue;
        SCOPE_FOREACH(granted, &rules->items[i].scope)
            if (kind_is_path(granted->kind))
                TRY(search_grant(&walk, granted->name));
        break;
    }
    return REMIT_OK;
}

remit_status view_find_excepted(struct view *view, excepted_visitor *visit, remit_error *err)
{
    const struct rules *rules = token_rules(view->context.token);
    for (size_t i = 0; i < rules->count; i++)
        SCOPE_FOREACH(entry, &rules->items[i].scope)
            if (entry->exceptions != NULL)
                TRY(find_in_deny(view, entry, visit, err));
    return REMIT_OK;
}
