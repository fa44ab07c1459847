/*
 * The wording of denials. Each names the action, the caveat and hop that refused it, what is
 * allowed of that kind, and the flag that would grant it. All return REMIT_DENIED.
 */
#ifndef SCOPE_DENIAL_H
#define SCOPE_DENIAL_H

#include "scope/rules.h"

MUST_CHECK remit_status denial_by_allow(const struct rules *rules, const struct rule *rule,
                                        const struct action *action, remit_error *err);
MUST_CHECK remit_status denial_by_deny(const struct rules *rules, const struct rule *rule,
                                       const struct entry *denier, const struct action *action,
                                       remit_error *err);

/* Adds "KIND TARGET", clipped to suit a message. */
void denial_name_action(struct buffer *out, const struct action *action);

/* Adds "caveat 9 (hop 1, ...)". */
void denial_name_origin(struct buffer *out, const struct origin *origin);

#endif
