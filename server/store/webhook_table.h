/* The webhooks table, with a row for each receiver, and the events that wait to be sent to one. */
#ifndef STORE_WEBHOOK_TABLE_H
#define STORE_WEBHOOK_TABLE_H

#include "store/row.h"

struct webhook {
    json_t *storage;
    const char *id;          /* a keyed hash of its URL */
    int64_t version;         /* counts the changes to the next two fields */
    int64_t log_seq;         /* the events of the log up to here have been queued */
    const char *stale_hosts; /* JSON: the hosts that it knows as stale */
    int64_t busy_until;      /* a lease while a replica sends, and else a pause */
    const char *sender;      /* that replica's host id */
};
ROW_TYPE(webhook);

struct webhook_event {
    json_t *storage;
    int64_t seq;
    const char *webhook;
    const char *id;
    int64_t created_at;
    int64_t attempts;
    int64_t due_at;
    const char *body;
};
ROW_TYPE(webhook_event);

MUST_CHECK remit_status webhook_row_find(struct sql *sql, const char *id, struct webhook *out,
                                         remit_error *err);

/* Notes that a service uses this receiver. A new one starts after `log_seq`. */
MUST_CHECK remit_status webhook_row_touch(struct sql *sql, const char *id, int64_t log_seq,
                                          int64_t now, remit_error *err);

/* Saves its `log_seq` and `stale_hosts`, unless the stored row has another `version` by now. */
MUST_CHECK remit_status webhook_row_advance(struct sql *sql, const struct webhook *webhook,
                                            bool *is_saved, remit_error *err);

/* `sender` is NULL for a pause. */
MUST_CHECK remit_status webhook_row_set_busy(struct sql *sql, const char *id, const char *sender,
                                             int64_t until, remit_error *err);

/* Removes each receiver that no service has used since `time`, with its events. */
MUST_CHECK remit_status webhook_rows_remove_unused(struct sql *sql, int64_t time, remit_error *err);

MUST_CHECK remit_status webhook_event_insert(struct sql *sql, const struct webhook_event *event,
                                             remit_error *err);

/* Of the events that are due, the oldest with the fewest attempts. */
MUST_CHECK remit_status webhook_event_next(struct sql *sql, const char *webhook, int64_t now,
                                           struct webhook_event *out, remit_error *err);

/* Saves its `attempts` and `due_at`. */
MUST_CHECK remit_status webhook_event_update(struct sql *sql, const struct webhook_event *event,
                                             remit_error *err);
MUST_CHECK remit_status webhook_event_remove(struct sql *sql, const struct webhook_event *event,
                                             remit_error *err);

MUST_CHECK remit_status webhook_events_count(struct sql *sql, const char *webhook, int64_t *count,
                                             remit_error *err);

/* Keeps the newest `limit` of the events that were created since `time`. */
MUST_CHECK remit_status webhook_events_trim(struct sql *sql, const char *webhook, int64_t time,
                                            int64_t limit, int64_t *removed, remit_error *err);

/* Ends each lease, pause and back-off that lasts beyond `time`. */
MUST_CHECK remit_status webhook_rows_end_waits(struct sql *sql, int64_t time, remit_error *err);

#endif
