/* Counts of one grant's receipts: by what they did, by verdict and by time. Their size is bounded.
 */
#ifndef DOMAIN_LOG_TALLY_H
#define DOMAIN_LOG_TALLY_H

#include "store/log_table.h"

enum {
    TALLY_USES_MAX = 1000
};

/* Denials are the last uses to be cut, and what is no action is the first. */
enum use_rank {
    RANK_DENIAL,
    RANK_ACTION,
    RANK_OTHER,
    RANK_COUNT
};

struct log_tally {
    int64_t seq; /* of the last receipt */
    json_int_t receipts;
    json_int_t allowed; /* of the actions */
    json_int_t denied;
    json_t *uses;    /* in the order of their first receipts */
    json_t *buckets; /* [allowed, denied], by the first `time_len` characters of a time */
    json_int_t time_len;
    json_t *earliest; /* of the times in the buckets */
    json_t *latest;

    /* These follow from `uses`. */
    json_t *index;
    size_t ranked[RANK_COUNT];
    struct buffer key;
};

void log_tally_clear(struct log_tally *tally);

/* `text` is what log_tally_write gave, or NULL for no receipts. `out` starts zeroed. */
MUST_CHECK remit_status log_tally_open(const char *text, int64_t seq, struct log_tally *out,
                                       remit_error *err);
MUST_CHECK remit_status log_tally_write(const struct log_tally *tally, char **out,
                                        remit_error *err);

/* Receipts are added in the log's order. */
MUST_CHECK remit_status log_tally_add(struct log_tally *tally, const struct log_use *receipt,
                                      remit_error *err);

/* Adds at most TALLY_USES_MAX uses to `out`, as the API shows them. Changes are left out. */
MUST_CHECK remit_status log_tally_uses(const struct log_tally *tally, json_t *out,
                                       remit_error *err);

/* As log_activity. *rows stays NULL if the tally is too coarse for `time_len` or the period. */
MUST_CHECK remit_status log_tally_activity(const struct log_tally *tally,
                                           const struct log_filter *filter, int64_t time_len,
                                           json_t **rows, remit_error *err);

#endif
