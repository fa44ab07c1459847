/* Unlink and rename change what the paths below an end mean, so those paths are judged too. */
#include "verify/decision.h"

#include "scope/denial.h"
#include "scope/guarded.h"

#include <fts.h>

enum {
    MOVED_FILES_MAX = 200000
};

static bool holds(const struct place *end, const char *path)
{
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        if (path_is_within(path, *alias))
            return true;
    return path_is_within(path, end->path);
}

static bool ends_inside_match(const struct place *end, const char *pattern)
{
    bool partial = pattern_match(pattern, end->path).partial;
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        partial |= pattern_match(pattern, *alias).partial;
    return partial;
}

static bool is_above(const struct place *end, const struct entry *deny)
{
    if (path_is_pattern(deny->name))
        return ends_inside_match(end, deny->name);
    SCOPED(place) denied = {0};
    bool resolved = place_resolve(deny->name, PLACE_OF_RULE, &denied, NULL) == REMIT_OK;
    bool above = holds(end, deny->name) || (resolved && holds(end, denied.path));
    for (char **alias = denied.aliases; *alias != NULL; alias++)
        above |= holds(end, *alias);
    return above;
}

static const struct entry *deny_below(const struct place *end, const struct scope *denies)
{
    SCOPE_FOREACH(entry, denies)
        if (kind_is_path(entry->kind) && is_above(end, entry))
            return entry;
    return NULL;
}

static bool is_above_guarded(const struct place *end)
{
    bool partial = guarded_path_match(end->path, true).partial;
    for (char *const *alias = end->aliases; *alias != NULL; alias++)
        partial |= guarded_path_match(*alias, true).partial;
    return partial;
}

#define CANNOT_MOVE "%.512s cannot be moved, replaced or removed: "

static remit_status decide_end(const remit_token *token, const struct place *end, remit_error *err)
{
    TRY(decide_path(token, KIND_WRITE, end, err));
    if (deny_below(end, &token->verifier->reserved) != NULL ||
        deny_below(end, &token->reserved) != NULL)
        return FAIL(err, REMIT_DENIED,
                    CANNOT_MOVE "Remit's home, or a token or key file, lies below it", end->path);

    const struct rules *rules = &token->held.claims.rules;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        const struct entry *deny =
            rule->effect == EFFECT_DENY ? deny_below(end, &rule->scope) : NULL;
        if (deny == NULL)
            continue;
        SCOPED(buffer) origin = {0};
        denial_name_origin(&origin, &rule->origin);
        return FAIL(err, REMIT_DENIED, CANNOT_MOVE "%s has a deny for %s %.512s below it",
                    end->path, buffer_text(&origin), kind_name(deny->kind), deny->name);
    }
    return REMIT_OK;
}

static remit_status refuse_above_guarded(const struct place *end, remit_error *err)
{
    if (is_above_guarded(end))
        return FAIL(err, REMIT_DENIED, CANNOT_MOVE "a guarded path lies below it", end->path);
    return REMIT_OK;
}

/* Nothing lies below a regular file, whatever its name. */
remit_status decide_removal(const remit_token *token, const struct place *end, remit_error *err)
{
    TRY(decide_end(token, end, err));
    return end->type == S_IFREG ? REMIT_OK : refuse_above_guarded(end, err);
}

static remit_status decide_moved(const remit_token *token, const char *root, const char *below,
                                 mode_t type, remit_error *err)
{
    struct place place = {.type = type};
    size_t root_len = strlen(root);
    if (root_len + strlen(below) >= sizeof place.path)
        return FAIL(err, REMIT_DENIED, "a path below it is too long to judge");
    memcpy(place.path, root, root_len);
    memcpy(place.path + root_len, below, strlen(below) + 1);
    return decide_path(token, KIND_WRITE, &place, err);
}

static remit_status decide_tree(const remit_token *token, FTS *tree, const char *from,
                                const char *to, remit_error *err)
{
    for (size_t seen = 0; seen < MOVED_FILES_MAX; seen++) {
        errno = 0;
        const FTSENT *file = fts_read(tree);
        if (file == NULL && errno == 0)
            return REMIT_OK;
        if (file == NULL || file->fts_errno != 0)
            return FAIL(err, REMIT_DENIED, "not everything below it can be listed");
        if (file->fts_info == FTS_DP)
            continue;
        mode_t type = file->fts_info == FTS_D ? S_IFDIR : S_IFREG;
        TRY(decide_moved(token, from, file->fts_path + strlen(from), type, err));
        TRY(decide_moved(token, to, file->fts_path + strlen(from), type, err));
    }
    return FAIL(err, REMIT_DENIED, "it holds too many files to judge");
}

remit_status decide_rename(const remit_token *token, const struct place *from, struct place *to,
                           remit_error *err)
{
    to->type = from->type;
    TRY(decide_removal(token, from, err));
    TRY(decide_end(token, to, err));
    /* Here even a file is refused: a directory could take its place before it is moved. */
    TRY(refuse_above_guarded(to, err));
    if (from->type != S_IFDIR)
        return REMIT_OK;

    char *const roots[] = {(char *)from->path, NULL};
    FTS *tree = fts_open(roots, FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
    if (tree == NULL)
        return FAIL_MEMORY(err);
    remit_status status = decide_tree(token, tree, from->path, to->path, err);
    fts_close(tree);
    TRY_AT(status, err, "%.512s cannot be moved", from->path);
    return REMIT_OK;
}
