/*
 * Fills a receiver's queue from the log and from the hosts' reports. The queue and the position in
 * the log are in the store and change together, so each event is queued once, by any replica.
 */
#ifndef WEBHOOK_QUEUE_H
#define WEBHOOK_QUEUE_H

#include "base/clock.h"
#include "webhook/receiver.h"

enum {
    QUEUE_WAIT_MAX = 10 * MINUTE /* the longest back-off or pause */
};

/*
 * Starts a new receiver at the end of the log, and drops the events that are too old or too many.
 * Call it before the service takes requests, and then every minute.
 */
MUST_CHECK remit_status queue_maintain(struct receiver *receiver, remit_error *err);

MUST_CHECK remit_status queue_fill(struct receiver *receiver, bool with_hosts, remit_error *err);

#endif
