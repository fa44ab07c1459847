/* The stored summaries of large grants' receipts. domain/log_summary.h makes and checks them. */
#ifndef STORE_SUMMARY_TABLE_H
#define STORE_SUMMARY_TABLE_H

#include "store/row.h"

struct summary_row {
    json_t *storage;
    const char *grant_id;
    int64_t seq; /* of the last receipt that it counts */
    const char *tag;
    const char *summary; /* JSON */
};
ROW_TYPE(summary_row);

MUST_CHECK remit_status summary_row_find(struct sql *sql, const char *grant_id,
                                         struct summary_row *out, remit_error *err);

/* Only its `seq`, or 0 if there is none. */
MUST_CHECK remit_status summary_row_seq(struct sql *sql, const char *grant_id, int64_t *seq,
                                        remit_error *err);

/* Those whose `seq` is from `first` to `last`. */
MUST_CHECK remit_status summary_rows(struct sql *sql, int64_t first, int64_t last,
                                     struct summary_row_list *out, remit_error *err);

MUST_CHECK remit_status summary_row_save(struct sql *sql, const struct summary_row *row,
                                         remit_error *err);

#endif
