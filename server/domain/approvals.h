/*
 * Requests that need approval. Approving one creates a grant with the same id, whose lifetime
 * starts then. The harness that made the request collects the token, which is sealed from the
 * grant's row.
 */
#ifndef DOMAIN_APPROVALS_H
#define DOMAIN_APPROVALS_H

#include "domain/service.h"
#include "store/approval_table.h"
#include "store/client_table.h"
#include "store/grant_table.h"

/* As CAUSE_REVOKED is: an approver refused the request. */
enum {
    CAUSE_DECLINED = ECANCELED
};

/* How many requests may wait at once. */
enum {
    PENDING_PER_HARNESS = 100,
    PENDING_PER_USER = 20 /* of one harness */
};

/* Who changes a request, and why. */
struct approval_actor {
    struct sql *sql;
    const struct service *service;
    const char *by;
    const char *reason; /* may be NULL */
};

/* Stores a request as pending, with a deadline. REMIT_DENIED: too many wait already. */
MUST_CHECK remit_status approval_enqueue(struct sql *sql, const struct service *service,
                                         struct approval *approval, remit_error *err);

/* REMIT_NOT_FOUND unless `caller` may see it. NULL sees all. */
MUST_CHECK remit_status approval_find(struct sql *sql, const struct client *caller, const char *id,
                                      struct approval *out, remit_error *err);

/* REMIT_CONFLICT if it no longer waits, unless this very decision is being repeated. */
MUST_CHECK remit_status approval_decide(const struct approval_actor *actor,
                                        struct approval *approval, bool approves, remit_error *err);

/* Cancels each pending request that matches. Their ids are appended to `ids`, which may be NULL. */
MUST_CHECK remit_status approvals_cancel(const struct approval_actor *actor,
                                         struct approval_filter filter, json_t *ids,
                                         remit_error *err);

/* The same for each renewal whose line has ended. `caller` is as for approval_find. */
MUST_CHECK remit_status approvals_cancel_renewals(const struct approval_actor *actor,
                                                  const struct client *caller, json_t *ids,
                                                  remit_error *err);

/* Closes and logs overdue requests. They cannot be approved even before this runs. */
MUST_CHECK remit_status approvals_expire(struct service *service, remit_error *err);

/*
 * Gives the grant and token of a closed request. REMIT_DENIED says why there is none.
 * REMIT_CONFLICT: the token was already collected, and `key_hash`, which may be NULL, is not the
 * hash of the idempotency key used to request or collect it.
 */
MUST_CHECK remit_status approval_collect(const struct approval_actor *actor,
                                         struct approval *approval, const char *key_hash,
                                         struct grant *grant, char **token, remit_error *err);

bool approval_is_pending(const struct approval *approval);

/* A row as the API shows it. NULL if it is damaged. */
json_t *approval_describe(const struct approval *approval);

/* The log's record of the request, made from the row alone. NULL if the row is damaged. */
json_t *approval_make_record(const struct approval *approval);

#endif
