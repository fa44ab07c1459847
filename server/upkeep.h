/* What remitd does between requests. */
#ifndef SERVER_UPKEEP_H
#define SERVER_UPKEEP_H

#include "http/server.h"

/* Blocks the signals that upkeep_run takes. Call it before any thread starts. */
void upkeep_block_signals(void);

/* Returns when SIGTERM or SIGINT has arrived, and the server has drained. */
MUST_CHECK remit_status upkeep_run(struct server *server, remit_error *err);

#endif
