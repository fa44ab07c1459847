/*
 * The path of an HTTP request or rule, in the one form that is judged. Servers read some paths in
 * different ways. Such a path is refused, or is judged under each way of reading it.
 */
#ifndef SCOPE_URL_PATH_H
#define SCOPE_URL_PATH_H

#include "base/buffer.h"

enum {
    URL_PATH_MAX = 8192
};

/*
 * Adds the judged form of `typed`, which is empty or starts with a slash, and has no query. In it
 * only "/ % ? # *", blanks and bytes beyond ASCII are escaped. A rule's form has "*" for any one
 * segment, and no final slash.
 */
MUST_CHECK remit_status url_path_normalize(struct span typed, bool in_rule, struct buffer *out,
                                           remit_error *err);

/* Adds a permitted request's path as it is sent: with no escape of a letter, digit or "-._~". */
void url_path_write(struct span typed, struct buffer *out);

/* These take judged forms. Is `path` at or below `rule`, however a server reads it? */
bool url_path_is_within(const char *path, const char *rule);

/* Might some server read it so? For a `path` that is itself a rule: all that lies within it. */
bool url_path_may_be_within(const char *path, const char *rule, bool is_rule);

/* Might some path lie within both rules? */
bool url_paths_overlap(const char *a, const char *b);

/*
 * Adds the rule for what lies within both, to an empty buffer. False if nothing does. With an
 * escaped separator there may be no such rule, and then it is `a`.
 */
bool url_paths_intersect(const char *a, const char *b, struct buffer *out);

/* Takes a segment off two rules: the first's, or the second's where the first has "*" or has ended.
 */
struct span url_path_merge_next(struct span *first, struct span *second);

/* Does it escape a '/', '?' or '#'? */
bool url_path_has_separator_escape(const char *path);

#endif
