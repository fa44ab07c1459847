/* Paths and path patterns as text. Nothing here looks at a file system. */
#ifndef SCOPE_PATH_H
#define SCOPE_PATH_H

#include "base/buffer.h"

#define PATTERN_PREFIX "**/"

static inline bool path_is_pattern(const char *text)
{
    return string_starts(text, PATTERN_PREFIX);
}

/* Takes the next name off a path, skipping slashes. False at the end. */
bool path_next(struct span *rest, struct span *name);

size_t path_depth(const char *path);

/* The last name of a path. */
const char *path_base(const char *path);

/* Is `path` the same as `tree`, or below it? Both are clean and absolute. */
bool path_is_within(const char *path, const char *tree);

/* What follows `tree` in a path that is within it: nothing, or a slash and names. */
const char *path_below(const char *path, const char *tree);

/* Drops a final "/" "**", which people add to mean the tree that a path means anyway. */
struct span path_drop_tree_suffix(struct span text);

/* Adds the one spelling of an absolute path or a pattern, or refuses what could never match. */
MUST_CHECK remit_status path_clean(const char *text, struct buffer *out, remit_error *err);

/* Adds an absolute path, normalised lexically: ".." drops the name before it, even a symlink. */
void path_normalize(const char *path, struct buffer *out);

/* Does one name of a pattern match `name`? */
bool pattern_name_matches(struct span glob, struct span name);

struct match {
    bool found;   /* the path is a match, or lies below one */
    size_t tail;  /* if found: how many names follow the deepest match */
    size_t head;  /* if found: how many names come before the last one of the shallowest match */
    bool partial; /* the path ends inside a match, so it is a match's ancestor by name */
};

/* In a pattern `*` stands for any part of a name, and a `**` for any number of names. */
struct match pattern_match(const char *pattern, const char *path);

/* Is `path` in this tree, or at or below a match of this pattern? */
bool path_covers(const char *tree_or_pattern, const char *path);

#endif
