/* How a renewed token stands to the one before it. */
#ifndef SANDBOX_STATE_SUCCESSION_H
#define SANDBOX_STATE_SUCCESSION_H

#include "token/claims.h"

/* The sealed caveats that say what is permitted, as an array of strings. NULL without memory. */
json_t *sealed_rules(const struct parsed_token *token);

/* Do these sealed rules permit all that the `earlier` ones did? False if that cannot be shown. */
bool sealed_rules_cover(const json_t *rules, const json_t *earlier);

/* The same for two tokens. What follows their seals is not compared. */
bool token_covers(const struct parsed_token *token, const struct parsed_token *earlier);

/* Are their sealed rules the same, but for the tools, of which a sandbox has nothing? */
bool token_differs_only_in_tools(const struct parsed_token *a, const struct parsed_token *b);

/*
 * The renewal of `original` that `text` makes possible. If `original` was narrowed from the token
 * that `text` renews, it is narrowed in the same way, and keeps the limits of its first grant.
 * `is_narrowed` says whether it was. REMIT_CONFLICT if `text` is narrowed further than `original`.
 */
MUST_CHECK remit_status token_carry_forward(const struct parsed_token *original, struct span text,
                                            char **out, bool *is_narrowed, remit_error *err);

#endif
