/*
 * A sandbox's recent refusals, for `remit why`. They are kept in memory that the supervisor shares
 * with the processes that serve calls from inside, and that nothing inside can reach.
 */
#ifndef SANDBOX_INNER_REFUSALS_H
#define SANDBOX_INNER_REFUSALS_H

#include "base/document.h"

enum {
    REFUSALS_MAX = 32
};

/* Makes an empty log, and joins it. */
MUST_CHECK remit_status refusals_create(int *fd, remit_error *err);

/* From now on, each refusal for which this process or a fork of it writes a receipt is noted. */
MUST_CHECK remit_status refusals_join(int fd, remit_error *err);

/*
 * {"refusals":[{"time","action","target","reason","count"}],"dropped":N} from the log that was
 * joined, the newest last. `dropped` counts those that newer ones have pushed out.
 */
MUST_CHECK remit_status refusals_read(json_t **out, remit_error *err);

#endif
