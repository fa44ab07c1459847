/* The exceptions of a `read` or `write` deny: paths and patterns that this one entry leaves out. */
#ifndef SCOPE_EXCEPTION_H
#define SCOPE_EXCEPTION_H

#include "scope/entry.h"

enum {
    EXCEPTIONS_MAX = 256 /* in one entry */
};

/* The keys of a path entry that is an object. NULL-terminated. */
extern const char *const path_fields[];

/* Checks the types in {"path":PATH,"except":[PATH,...]}. */
MUST_CHECK remit_status exceptions_check_form(const json_t *object, enum effect effect,
                                              remit_error *err);

/* Adds an absolute path or a pattern in its one spelling, unless the entry has it. */
MUST_CHECK remit_status exception_add(struct entry *deny, const char *text, remit_error *err);

/* Does an exception leave out this spelling of a path, and so all below it? No link is followed. */
bool exceptions_cover(const struct entry *deny, const char *path);

/* Might this exception leave out something below `tree`, which the deny covers? */
bool exception_may_lie_below(const struct entry *deny, const char *exception, const char *tree);

/* The same for any of them. Whoever hides a denied directory must then look inside it. */
bool exceptions_may_lie_below(const struct entry *deny, const char *tree);

/* Might `deny` leave out some of what `inner` names, and does not leave out itself? */
bool exceptions_reach_into(const struct entry *deny, const struct entry *inner);

#endif
