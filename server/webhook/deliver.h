/* Empties a receiver's queue. A lease in the store lets one replica send at a time. */
#ifndef WEBHOOK_DELIVER_H
#define WEBHOOK_DELIVER_H

#include "webhook/receiver.h"

/* Makes one attempt, if one is due. It fails only if the store does: a failed attempt is logged. */
MUST_CHECK remit_status deliver_next(struct receiver *receiver, const atomic_bool *stopping,
                                     bool *has_tried, remit_error *err);

#endif
