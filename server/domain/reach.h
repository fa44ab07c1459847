/*
 * A run's receipt names a whole tree. Whether the command could reach a path inside that tree
 * depends on its token's denies, which the log has in the grant and its hops.
 */
#ifndef DOMAIN_REACH_H
#define DOMAIN_REACH_H

#include "scope/rules.h"
#include "store/sql.h"

/* The state of one search. Set `sql` and `path`, and zero the rest. */
struct reach {
    struct sql *sql;
    const char *path;
    json_t *token;      /* the grant, hop and caveats of the last receipt */
    struct rules rules; /* of that token; none if its grant is not in the store */
};

void reach_clear(struct reach *reach);

/*
 * Sets *is_excluded if `record` is a run's tree above the path, and the run was denied `kind` on
 * the path.
 */
MUST_CHECK remit_status reach_excludes(struct reach *reach, const json_t *record, enum kind kind,
                                       bool *is_excluded, remit_error *err);

/* Is the action denied, with no exception anywhere below its path? */
bool reach_is_wholly_denied(const struct scope *deny, const struct action *action);

/*
 * If a grant allows the path `wanted` itself but denies something inside it, sets `except` in its
 * description to those paths and patterns.
 */
MUST_CHECK remit_status reach_describe_exceptions(json_t *grant, const struct entry *wanted,
                                                  remit_error *err);

/* Adds a write deny for each file in a grant's `pin`, since a pinned file cannot be written. */
MUST_CHECK remit_status reach_deny_pinned(const json_t *pins, struct scope *deny, remit_error *err);

#endif
