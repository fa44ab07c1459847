/* remitd's periodic work and signal handling. */
#ifndef DAEMON_BACKGROUND_H
#define DAEMON_BACKGROUND_H

#include "daemon/census.h"
#include "transport/server.h"

/* Blocks the signals that background_run takes. Call it before any thread starts. */
void background_block_signals(void);

/* Returns when SIGTERM or SIGINT has arrived, and the server has drained. */
MUST_CHECK remit_status background_run(struct server *server, struct census *census,
                                       remit_error *err);

#endif
