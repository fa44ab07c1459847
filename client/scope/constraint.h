/* Constraints on one argument of a tool. All the parts of a constraint must be met. An empty one
 * only lists an optional argument of a closed entry. */
#ifndef SCOPE_CONSTRAINT_H
#define SCOPE_CONSTRAINT_H

#include "scope/entry.h"

/* NULL-terminated. */
extern const char *const constraint_fields[];

MUST_CHECK remit_status constraint_validate(const json_t *constraint, enum effect effect,
                                            remit_error *err);

/* The action that the argument is checked as, or KIND_COUNT. */
enum kind constraint_nested_kind(const json_t *constraint);

/* For an allow: does all of `value` surely satisfy it? If not, `why` (may be NULL) says so. */
bool constraint_is_met(const json_t *constraint, const json_t *value, const struct host_ops *ops,
                       remit_error *why);

/* For a deny: might a tool take any of `value` to satisfy it? NULL is a missing argument. */
bool constraint_may_match(const json_t *constraint, const json_t *value);

/* Does everything that satisfies `inner` satisfy `outer`? `inner` may be NULL. */
bool constraint_contains(const json_t *outer, const json_t *inner);

#endif
