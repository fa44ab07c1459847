/* Renewal: a mint that names an earlier grant, and joins its line. */
#ifndef DOMAIN_RENEWAL_H
#define DOMAIN_RENEWAL_H

#include "base/clock.h"
#include "domain/service.h"
#include "scope/request.h"
#include "store/grant_table.h"

/* For how long after its expiry a grant can still be renewed. */
enum {
    RENEWAL_GRACE = 7 * DAY
};

/*
 * Gives the request that `body` makes of the grant that `renewal->renews` names: what it leaves out
 * is as in that grant. REMIT_DENIED if the client may not renew it so. `owner` is
 * the only user whose grants the caller may know of, or NULL.
 */
MUST_CHECK remit_status renewal_complete(const struct service *service, const struct grant *renewal,
                                         const char *owner, const json_t *policy, json_t *body,
                                         json_t **out, remit_error *err);

/* REMIT_DENIED if the line of grant `id` was revoked. Call it in the change that relies on it. */
MUST_CHECK remit_status renewal_check_line(struct sql *sql, const char *id, remit_error *err);

/* Keeps the line's revoked hops in the feed, and in hosts' lists, until `renewal` expires. */
MUST_CHECK remit_status renewal_extend_revocations(struct sql *sql, const struct grant *renewal,
                                                   remit_error *err);
MUST_CHECK remit_status renewal_has_revoked_hops(struct sql *sql, const struct grant *renewal,
                                                 bool *out, remit_error *err);

/* Reads a line, or the id of any of its grants. *out points into `text`, and is NULL if that is. */
MUST_CHECK remit_status line_parse(const char *text, const char **out, remit_error *err);

#endif
