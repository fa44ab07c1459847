/*
 * The payloads of webhooks. Each function appends to `events` an object with the `id`, `created_at`
 * and `body` of an event.
 */
#ifndef WEBHOOK_EVENT_H
#define WEBHOOK_EVENT_H

#include "store/log_table.h"

/* A record that is no event, or is damaged, adds nothing. `public_url` may be empty. */
MUST_CHECK remit_status event_add_record(json_t *events, const struct log_row *row,
                                         struct span public_url, remit_error *err);

/* `host` is as the API shows it. The event is that it has gone stale, or else recovered. */
MUST_CHECK remit_status event_add_host(json_t *events, const json_t *host, bool is_stale,
                                       remit_error *err);

#endif
