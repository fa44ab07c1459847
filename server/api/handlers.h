/* The handlers that the route table names. The context of each store_work is the exchange. */
#ifndef API_HANDLERS_H
#define API_HANDLERS_H

#include "api/exchange.h"

typedef remit_status route_handler(struct exchange *exchange, remit_error *err);

/* mint_routes.c */
route_handler hash_idempotency_key, prepare_mint;
store_work record_mint, collect_token;

/* grant_routes.c */
store_work list_grants, show_grant;

/* approval_routes.c */
store_work list_approvals, show_approval, decide_approval;

/* client_routes.c */
route_handler show_caller, prepare_client, prepare_policy;
store_work add_client, list_clients, remove_client, replace_policy, rotate_client;

/* audit_routes.c */
store_work list_records, show_activity, verify_records, show_checkpoint;

/* host_routes.c */
store_work show_feed, receive_receipts, list_hosts, add_revocation, list_keys, rotate_key;

/* freeze_routes.c */
store_work add_freeze, list_freezes, remove_freeze;

/* console_routes.c */
route_handler show_console;

#endif
