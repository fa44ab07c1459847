/* One attempt to send an event. */
#ifndef WEBHOOK_POST_H
#define WEBHOOK_POST_H

#include "store/webhook_table.h"
#include "webhook/receiver.h"

enum {
    POST_SECONDS = 15
};

struct post_reply {
    long status;         /* 0 if there was no answer */
    int64_t retry_after; /* 0 if it named no time */
};

/* It succeeds on a 2xx. It gives up a second or two after `stopping` is set. */
MUST_CHECK remit_status post_event(const struct receiver *receiver,
                                   const struct webhook_event *event, const atomic_bool *stopping,
                                   struct post_reply *reply, remit_error *err);

#endif
