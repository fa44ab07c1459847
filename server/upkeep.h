/* What remitd does between requests. */
#ifndef SERVER_UPKEEP_H
#define SERVER_UPKEEP_H

#include "http/server.h"

#include <signal.h>

/* Returns when one of the blocked `stop_signals` arrives. */
MUST_CHECK remit_status upkeep_run(struct server *server, const sigset_t *stop_signals,
                                   remit_error *err);

#endif
