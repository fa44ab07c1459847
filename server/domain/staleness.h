/* For how many seconds the hosts of each audience may trust their revocation list. */
#ifndef DOMAIN_STALENESS_H
#define DOMAIN_STALENESS_H

#include "domain/service.h"

/* Takes DURATION, for the audiences that have no limit of their own, or AUDIENCE=DURATION. */
MUST_CHECK remit_status staleness_add(struct service *service, const char *text, remit_error *err);

/* `audience` may be NULL for the default. */
int64_t staleness_limit(const struct service *service, const char *audience);
int64_t staleness_longest(const struct service *service);

/* How many seconds may pass between two feeds to a host. */
int64_t staleness_heartbeat(const struct service *service, const char *audience);

/* Appends each audience that has a limit and does not exist. */
MUST_CHECK remit_status staleness_find_unknown(const struct service *service, json_t *names,
                                               remit_error *err);

#endif
