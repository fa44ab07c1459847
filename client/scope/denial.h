/*
 * The wording of denials. Each says what was refused and by whom, what is allowed of that kind, how
 * to get it if that can be done, and last which caveat it was. All return REMIT_DENIED.
 */
#ifndef SCOPE_DENIAL_H
#define SCOPE_DENIAL_H

#include "scope/rules.h"

MUST_CHECK remit_status denial_by_allow(const struct rules *rules, const struct rule *rule,
                                        const struct action *action, remit_error *err);
MUST_CHECK remit_status denial_by_deny(const struct rules *rules, const struct rule *rule,
                                       const struct entry *denier, const struct action *action,
                                       remit_error *err);

/* The `remit task allow` command that a denial names. It is empty if there is none. */
struct span denial_find_command(const char *message);

/* Adds "KIND TARGET", clipped to suit a message. */
void denial_name_action(struct buffer *out, const struct action *action);

/* Adds who imposed a caveat, such as "the task's grant". */
void denial_name_author(struct buffer *out, const struct origin *origin);

/* Adds "caveat 9 (hop 1, ...)", which ends a denial. */
void denial_name_origin(struct buffer *out, const struct origin *origin);

#endif
