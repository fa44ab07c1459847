/* Working out from a task's receipts the narrowest scope that it needed, for `remit suggest`. */
#ifndef POLICY_SUGGEST_SUGGEST_H
#define POLICY_SUGGEST_SUGGEST_H

#include "scope/scope.h"

/* One grant of the task. */
struct task_grant {
    json_t *record;
    struct scope allow;
    struct scope deny;
};

struct need {
    struct entry entry;
    size_t grant;
    const struct entry *granted_by; /* the granted entry that it lies within */
    const char *why_kept; /* why it is not narrowed further, or NULL if receipts show it all */
    bool is_directory;    /* it stands for the paths that changed below it */
};

struct task_usage {
    struct task_grant *grants;
    size_t grant_count;
    struct need *needs;
    size_t need_count;
    json_t *known;   /* the needs, as keys */
    json_t *denied;  /* what was tried and denied, as keys */
    json_t *written; /* of the last grant, for written_add() */
};

void task_usage_clear(struct task_usage *usage);
MUST_CHECK remit_status task_usage_add_grant(struct task_usage *usage, json_t *record,
                                             remit_error *err);

/* For a receipt of the grant that was added last. */
MUST_CHECK remit_status task_usage_add_receipt(struct task_usage *usage, const json_t *receipt,
                                               remit_error *err);

/* {"scope","unused","not_narrowed","denied","notes"} */
MUST_CHECK remit_status task_usage_suggest(const struct task_usage *usage, json_t **out,
                                           remit_error *err);

#endif
