/* The ring_keys table. Keys are derived, so it says only which generations exist. */
#ifndef STORE_KEY_TABLE_H
#define STORE_KEY_TABLE_H

#include "store/grant_table.h"
#include "store/row.h"

/* A key that is in use. */
struct ring_key {
    json_t *storage;
    const char *ring;
    int64_t generation;
    int64_t current; /* the ring's generation that new tokens get */
    int64_t needed_until;
};
ROW_TYPE(ring_key);

/* Any key, as `audit verify` sees it. */
struct stored_key {
    json_t *storage;
    const char *ring;
    int64_t generation;
    int64_t is_live;     /* it is not revoked */
    int64_t is_overkept; /* it is kept longer than any grant needs it */
    const char *id;      /* not a column: keyring_all_keys sets it */
};
ROW_TYPE(stored_key);

/* A key belongs to a ring: an audience's, or this one of the seal keys. */
#define SEAL_RING ""

struct generations {
    int64_t audience_generation;
    int64_t seal_generation;
};

/* Gives a ring that has no key its first. */
MUST_CHECK remit_status ring_ensure(struct sql *sql, const char *ring, remit_error *err);

/* The generations that new tokens get. REMIT_NOT_FOUND: there is no such audience. */
MUST_CHECK remit_status ring_generations(struct sql *sql, const char *audience,
                                         struct generations *out, remit_error *err);

/* The keys that are not revoked and are current, pending or needed. `ring` may be NULL for all. */
MUST_CHECK remit_status key_rows(struct sql *sql, const char *ring, int64_t now,
                                 struct ring_key_list *out, remit_error *err);

MUST_CHECK remit_status key_row_add(struct sql *sql, const char *ring, bool is_active, int64_t now,
                                    remit_error *err);

MUST_CHECK remit_status key_row_revoke(struct sql *sql, const char *ring, int64_t generation,
                                       remit_error *err);

/* Every key, in order. */
MUST_CHECK remit_status key_rows_all(struct sql *sql, int64_t now, struct stored_key_list *out,
                                     remit_error *err);

/* Keeps both of a grant's keys from retiring before it expires. */
MUST_CHECK remit_status key_rows_extend(struct sql *sql, const struct grant *grant,
                                        remit_error *err);

/* A ring that has a pending key. */
struct pending_ring {
    json_t *storage;
    const char *ring;
};
ROW_TYPE(pending_ring);

MUST_CHECK remit_status pending_rings(struct sql *sql, struct pending_ring_list *out,
                                      remit_error *err);

/* Activates each pending key of the ring that all its hosts have, or that is older than `overdue`.
 */
MUST_CHECK remit_status key_rows_activate(struct sql *sql, const char *ring, int64_t overdue,
                                          remit_error *err);

#endif
