/* The approvals table: requests that need a person's decision. */
#ifndef STORE_APPROVAL_TABLE_H
#define STORE_APPROVAL_TABLE_H

#include "store/row.h"

/* Once it is approved, there is a grant with the same id. */
struct approval {
    json_t *storage;
    int64_t seq;
    const char *id;
    const char *client_id;
    const char *client; /* its name */
    const char *user_name;
    const char *task;
    const char *request; /* JSON */
    const char *request_reason;
    const char *grounds; /* JSON: the policy entries that require approval, and the warnings */
    const char *proof;   /* JSON: how the user was proven */
    const char *renews;  /* the id of the grant that it would renew */
    int64_t policy_version;
    int64_t created_at;
    int64_t deadline;
    const char *state; /* pending, approved, collected, refused, cancelled or expired */
    int64_t decided_at;
    const char *decided_by;
    const char *decision_reason;
    int64_t collected_at;
    const char *collection_hash;
    const char *idempotency_hash;
    const char *body_hash;
};
ROW_TYPE(approval);

enum approval_status {
    APPROVALS_PENDING,
    APPROVALS_CLOSED,
    APPROVALS_ALL,
    APPROVALS_OVERDUE /* closed by their deadline, which their rows do not say yet */
};

/* What is NULL or 0 does not filter. */
struct approval_filter {
    const char *id;
    const char *client_id;
    const char *user;
    const char *task;
    enum approval_status status;
    int64_t now;
    int64_t before_seq;
    int64_t limit;
    bool only_renewals;
};

MUST_CHECK remit_status approval_row_insert(struct sql *sql, const struct approval *approval,
                                            remit_error *err);

/* Saves its state, decision and collection. What was asked never changes. */
MUST_CHECK remit_status approval_row_update(struct sql *sql, const struct approval *approval,
                                            remit_error *err);

struct pending_counts {
    int64_t of_client;
    int64_t of_user; /* of that client */
};

MUST_CHECK remit_status approval_row_count(struct sql *sql, const char *client_id, const char *user,
                                           int64_t now, struct pending_counts *out,
                                           remit_error *err);

MUST_CHECK remit_status approval_row_count_pending(struct sql *sql, int64_t now, int64_t *count,
                                                   remit_error *err);

/* Newest first. */
MUST_CHECK remit_status approval_rows(struct sql *sql, const struct approval_filter *filter,
                                      struct approval_list *out, remit_error *err);
MUST_CHECK remit_status approval_row_by_id(struct sql *sql, const char *id, struct approval *out,
                                           remit_error *err);
MUST_CHECK remit_status approval_row_by_idempotency(struct sql *sql, const char *client_id,
                                                    const char *hash, struct approval *out,
                                                    remit_error *err);

#endif
