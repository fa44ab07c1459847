/* The routes, and who may use each. docs/openapi.json describes the same, and a test compares them.
 */
#ifndef HTTP_ROUTES_H
#define HTTP_ROUTES_H

#include "http/exchange.h"

/* Each step may be NULL. The last that is not sets the reply; a failure replaces it. */
struct route {
    const char *method;
    const char *path; /* it may end in a {parameter} */
    unsigned roles;   /* 0: anyone, with no key */
    const char *const *query;
    remit_status (*prepare)(struct exchange *exchange, remit_error *err);
    store_work *read;   /* its context is the exchange */
    store_work *change; /* the same; the reply waits until the change is durable */
    bool moves_feed;    /* then the own home is brought up to date before the reply, too */
};

/* It ends with a NULL method. */
extern const struct route routes[];

/* Finds the route and the caller, or sets the reply that refuses the request. */
void route_request(struct exchange *exchange, const char *method, const char *path,
                   const char *authorization);

MUST_CHECK remit_status prepare_mint(struct exchange *exchange, remit_error *err);
store_work record_mint, list_grants, show_grant;

MUST_CHECK remit_status prepare_client(struct exchange *exchange, remit_error *err);
store_work add_client, list_clients, remove_client;

store_work list_records, show_activity, verify_records, show_checkpoint;
store_work show_feed, take_receipts, list_hosts, add_revocation, list_keys, rotate_key;
MUST_CHECK remit_status show_console(struct exchange *exchange, remit_error *err);

#endif
