/*
 * Where a token's absolute denies and pins lead. A decision resolves each of them anew, unless its
 * context has this table, which suits whoever decides thousands of paths in a row.
 */
#ifndef VERIFY_DENY_TARGETS_H
#define VERIFY_DENY_TARGETS_H

#include "verify/resolve.h"

/* An object that has, for each of them, an array of its real path and then the links on the way. */
MUST_CHECK remit_status deny_targets_read(const remit_token *token, json_t **out, remit_error *err);

#endif
