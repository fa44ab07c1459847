/*
 * The metrics that come from the store, and so are the same on every replica. They are read on a
 * timer, so a request for /metrics never reaches the store.
 */
#ifndef DAEMON_CENSUS_H
#define DAEMON_CENSUS_H

#include "webhook/receiver.h"

struct census {
    struct service *service;
    struct receivers *receivers;
    int64_t denials_seq; /* how far the log has been counted */
    int64_t refusals_seq;
};

/* Starts the counters at the end of the log, and reads the gauges. */
MUST_CHECK remit_status census_start(struct census *census, remit_error *err);

MUST_CHECK remit_status census_take(struct census *census, remit_error *err);

#endif
