/* Who may go on with a request. Each refusal here sets the reply, or is a failure that becomes one.
 */
#ifndef API_ACCESS_H
#define API_ACCESS_H

#include "api/exchange.h"

/* With the head: finds the caller, and checks its role. It may postpone the request. */
bool access_authorize(struct exchange *exchange);

/* With the body: proves the user of a shared key, if its policy asks for that. It may postpone. */
MUST_CHECK remit_status access_prove_user(struct exchange *exchange, remit_error *err);

/*
 * Looks the caller up again, since a long poll or a body that is held back outlasts the first
 * check. REMIT_DENIED if it would now be refused.
 */
MUST_CHECK remit_status access_recheck(struct sql *sql, struct exchange *exchange,
                                       remit_error *err);

void access_reply_unauthorized(struct reply *reply, const char *why);

#endif
