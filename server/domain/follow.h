/* Reading what is new in the log, of one kind, a page at a time. */
#ifndef DOMAIN_FOLLOW_H
#define DOMAIN_FOLLOW_H

#include "store/log_table.h"

/* The records after `after`, up to and with `through`. */
struct log_range {
    int64_t after;
    int64_t through;
};

/* The seq of the newest record. Writers take turns, so none can still appear before it. */
MUST_CHECK remit_status follow_head(struct sql *sql, int64_t *seq, remit_error *err);

/* The records in `range` whose `field` is `value`. If they fill a page, the range is cut to it. */
MUST_CHECK remit_status follow_rows(struct sql *sql, const char *field, const char *value,
                                    struct log_range *range, struct log_row_list *out,
                                    remit_error *err);

#endif
