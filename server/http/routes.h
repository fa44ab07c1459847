/* The routes, and who may use each. A test compares them with docs/openapi.json. */
#ifndef HTTP_ROUTES_H
#define HTTP_ROUTES_H

#include "http/exchange.h"

/*
 * Each step may be NULL. The last that is not sets the reply; a failure replaces it. After a change
 * that sets none, all the steps run again.
 */
struct route {
    const char *method;
    const char *path; /* it may hold one {parameter} */
    unsigned roles;   /* 0: anyone, with no key */
    const char *const *query;
    remit_status (*prepare)(struct exchange *exchange, remit_error *err);
    store_work *read;   /* its context is the exchange */
    store_work *change; /* the same; the reply waits until the change is durable */
    bool moves_feed; /* then long polls look again, and the own home is updated before the reply */
};

enum {
    ROUTES_MAX = 64
};

/* It ends with a NULL method. */
extern const struct route routes[];

/* Finds the route and the caller, or sets the reply that refuses the request. */
void route_request(struct exchange *exchange, const char *method, const char *path,
                   const char *authorization);

/* Does it take authority back, or carry the news of that? */
bool route_is_urgent(const struct route *route);

/* Runs the route's change, for the caller as it stands in that transaction. */
store_work route_change;

MUST_CHECK remit_status hash_idempotency_key(struct exchange *exchange, remit_error *err);
MUST_CHECK remit_status prepare_mint(struct exchange *exchange, remit_error *err);
store_work record_mint, list_grants, show_grant;
MUST_CHECK remit_status answer_granted(struct exchange *exchange, const json_t *grant,
                                       const char *token, json_t *warnings, remit_error *err);

store_work list_approvals, show_approval, decide_approval, collect_token;

/* Tells the harness that asked to go on waiting, gives it the token, or says why there is none. */
MUST_CHECK remit_status answer_held(struct sql *sql, struct exchange *exchange, json_t *row,
                                    remit_error *err);

MUST_CHECK remit_status prepare_client(struct exchange *exchange, remit_error *err);
MUST_CHECK remit_status prepare_policy(struct exchange *exchange, remit_error *err);
store_work add_client, list_clients, remove_client, replace_policy;

store_work list_records, show_activity, verify_records, show_checkpoint;
store_work show_feed, take_receipts, list_hosts, add_revocation, list_keys, rotate_key;
MUST_CHECK remit_status show_console(struct exchange *exchange, remit_error *err);
MUST_CHECK remit_status show_metrics(struct exchange *exchange, remit_error *err);

#endif
