/* The routes, and who may use each. A test compares them with docs/openapi.json. */
#ifndef API_ROUTES_H
#define API_ROUTES_H

#include "api/exchange.h"

/*
 * Each step may be NULL. The last that is not sets the reply; a failure replaces it. After a change
 * that sets none, all the steps run again.
 */
struct route {
    const char *method;
    const char *path;         /* it may hold one {parameter} */
    unsigned roles;           /* 0: anyone, with no key */
    const char *const *query; /* NULL: any, as a provider's redirect may add what it likes */
    remit_status (*prepare)(struct exchange *exchange, remit_error *err);
    store_work *read;   /* its context is the exchange */
    store_work *change; /* the same; the reply waits until the change is durable */
    bool
        moves_feed; /* then long polls look again, and the local home is updated before the reply */
};

/* It ends with a NULL method. */
extern const struct route routes[];

/* Finds the route and the caller, or sets the reply that refuses the request, or postpones it. */
void route_request(struct exchange *exchange, const char *method, const char *path);

/* Once the body is there: runs the steps before the change. */
MUST_CHECK remit_status route_prepare_and_read(struct exchange *exchange, remit_error *err);

/* Does it revoke, or deliver revocations? These have a separate rate limit. */
bool route_is_urgent(const struct route *route);

/* Runs the route's change, after looking the caller up again in that transaction. */
store_work route_change;

/* Its index in `routes`. For NULL, that of the terminating row. */
size_t route_index(const struct route *route);

#endif
