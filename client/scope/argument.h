/*
 * The names by which constraints address a tool's arguments. One that starts with a slash is a JSON
 * Pointer (RFC 6901), and any other is a top-level key.
 */
#ifndef SCOPE_ARGUMENT_H
#define SCOPE_ARGUMENT_H

#include "base/document.h"

enum {
    ARGUMENT_DEPTH_MAX = 16
};

static inline bool argument_is_pointer(const char *name)
{
    return name[0] == '/';
}

/* Adds the one spelling of a name, in which "/a" is "a". */
MUST_CHECK remit_status argument_normalize(const char *name, struct buffer *out, remit_error *err);

/*
 * The value, or NULL. Some JSON readers ignore case, and would take "Env" for the "env" that was
 * checked, so `is_ambiguous` says whether a key on the way is also there in another case.
 */
json_t *argument_find(const json_t *args, const char *name, bool *is_ambiguous);

/* Sets the value, and makes the objects that lead to it. False if something else is in the way. */
bool argument_set(json_t *args, const char *name, json_t *value);

/* Does `name` address the top-level `key`, or something inside it? */
bool argument_starts_at(const char *name, const char *key);

/* Is `name` at or below one of the keys of `listed`? */
bool argument_is_listed(const json_t *listed, const char *name);

/* Does `args` hold anything but what the keys of `listed` address, and the way there? */
bool argument_has_unlisted(const json_t *listed, const json_t *args);

#endif
