/* The secrets and symmetric signatures of Standard Webhooks 1.0.0. */
#ifndef WEBHOOK_SIGNATURE_H
#define WEBHOOK_SIGNATURE_H

#include "base/buffer.h"

#define WEBHOOK_SECRET_PREFIX "whsec_"

/* Adds the key of each line of `text` to `keys`, framed. Blank lines are skipped. */
MUST_CHECK remit_status signature_parse_secrets(struct span text, struct buffer *keys,
                                                remit_error *err);

/* Adds the value of the webhook-signature header, with one signature for each of those keys. */
void signature_write(struct buffer *out, struct span keys, const char *id, int64_t time,
                     struct span body);

#endif
