/* A parsed policy and its verdict on one entry, for minting, linting, testing and comparing. */
#ifndef POLICY_EVALUATE_H
#define POLICY_EVALUATE_H

#include "policy/policy.h"

#define USER_VARIABLE "${user}"

/* NULL-terminated. */
extern const char *const policy_fields[];

/* A policy with ${user} expanded for one user. The lists of names belong to its document. */
struct policy {
    const json_t *users;
    const json_t *audiences; /* NULL: only the default one */
    int64_t max_ttl;
    bool unrestricted;
    struct scope allow;
    struct scope approve;
    struct scope deny;
};

/* REMIT_DENIED if `user` is not safe in a path. The caller clears `out` after a failure too. */
MUST_CHECK remit_status policy_parse(const json_t *document, const char *user, struct policy *out,
                                     remit_error *err);
void policy_clear(struct policy *policy);

/* Parts of policy_parse, for a caller that goes on after a failure. */
MUST_CHECK remit_status policy_check_users(const json_t *document, remit_error *err);
MUST_CHECK remit_status policy_check_audiences(const json_t *document, remit_error *err);
MUST_CHECK remit_status policy_add_entry(struct scope *scope, enum kind kind, enum effect effect,
                                         const json_t *value, const char *user, remit_error *err);

/* `list` is a policy's users or audiences. */
bool policy_lists(const json_t *list, const char *name);

/* Does an entry of `allow` or `approve` offer the action? A host without a port offers only 443,
 * and a URL only its scheme's. */
bool policy_covers(const struct entry *entry, const struct action *asked, struct buffer *why);

/* From the least authority to the most. */
enum verdict {
    VERDICT_DENY,
    VERDICT_APPROVE,
    VERDICT_ALLOW,
    VERDICT_COUNT
};

const char *verdict_name(enum verdict verdict);

struct policy_decision {
    enum verdict verdict;
    const struct entry *by; /* from the list that the verdict is named after, or NULL */
};

/* `asked` is all of the requested `entry`, or one action under it. `why` may be NULL. */
struct policy_decision policy_evaluate(const struct policy *policy, const struct entry *entry,
                                       const struct action *asked, struct buffer *why);

#endif
