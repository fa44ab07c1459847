/* Where people sign in, as far as the identity clients show. */
#ifndef API_LOGIN_ROUTES_H
#define API_LOGIN_ROUTES_H

#include "api/exchange.h"

/* Appends {issuer, client_id, scopes} to the array `providers`, once for each issuer and id. */
MUST_CHECK remit_status login_find_providers(struct sql *sql, void *providers, remit_error *err);

/* It needs no key, so it shows no client's name, role or pattern. */
MUST_CHECK remit_status show_login(struct sql *sql, void *context, remit_error *err);

#endif
