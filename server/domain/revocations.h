/* Revokes grants, hops and keys. */
#ifndef DOMAIN_REVOCATIONS_H
#define DOMAIN_REVOCATIONS_H

#include "domain/service.h"
#include "store/client_table.h"
#include "store/closure_table.h"
#include "store/feed_table.h"
#include "store/grant_table.h"

struct revoke_context {
    struct sql *sql;
    const struct service *service;
    const struct client *client; /* who asks; a harness reaches only its own grants */
    const char *reason;          /* may be NULL */
    json_t *revoked;             /* gets {"grant"} or {"grant","hop"} for each */
    json_t *cancelled;           /* gets the id of each request that waited for approval */
    int64_t closed;              /* gets how many expired lines can no longer be renewed */
};

/* Carries out the body of POST /v1/revocations. */
MUST_CHECK remit_status revoke_requested(struct revoke_context *context, const json_t *request,
                                         remit_error *err);

/* Ends every line and pending request of `user`, or of everyone if that is NULL. */
MUST_CHECK remit_status revoke_all(struct revoke_context *context, const char *user,
                                   remit_error *err);

/* Revokes each active grant that passes the filter. */
MUST_CHECK remit_status revoke_matching(const struct revoke_context *context,
                                        struct grant_filter filter, remit_error *err);

/* The fields that a feed entry or a closure and its log record share. NULL if memory ran out. */
json_t *revocation_record_fields(const struct feed_entry *entry);
json_t *closure_record_fields(const struct closure *closure);

#endif
