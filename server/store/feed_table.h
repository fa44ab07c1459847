/* The feed table: the revocations that hosts follow. */
#ifndef STORE_FEED_TABLE_H
#define STORE_FEED_TABLE_H

#include "store/row.h"

/* An entry with no grant only advances the feed, as for a change of keys. */
struct feed_entry {
    json_t *storage;
    int64_t seq;
    const char *audience;
    const char *grant_id;
    const char *hop_id; /* empty for the whole grant */
    int64_t revoked_at;
    int64_t expires_at;
};
ROW_TYPE(feed_entry);

#define FEED_LAST_SEQ "(SELECT coalesce(max(seq), 0) FROM feed)"

MUST_CHECK remit_status feed_row_insert(struct sql *sql, const struct feed_entry *entry,
                                        remit_error *err);

MUST_CHECK remit_status feed_last_seq(struct sql *sql, int64_t *seq, remit_error *err);

MUST_CHECK remit_status feed_rows_after(struct sql *sql, const char *audience, int64_t after,
                                        int64_t now, int64_t limit, struct feed_entry_list *out,
                                        remit_error *err);

/* `hop_id` is "" for the grant itself. */
MUST_CHECK remit_status feed_row_find(struct sql *sql, const char *grant_id, const char *hop_id,
                                      struct feed_entry *out, remit_error *err);

MUST_CHECK remit_status feed_hops_of_line(struct sql *sql, const char *line,
                                          struct feed_entry_list *out, remit_error *err);

/* If `expires_at` is later than the entry's, it moves to the end, so that hosts get it again. */
MUST_CHECK remit_status feed_row_extend(struct sql *sql, int64_t seq, int64_t expires_at,
                                        remit_error *err);

#endif
