/*
 * How many paths a grant changed. A path counts once however many runs changed it, which takes a
 * set of them all. So those of the last few large grants stay in memory, and a later request reads
 * only the new lists.
 */
#ifndef DOMAIN_CHANGE_COUNTS_H
#define DOMAIN_CHANGE_COUNTS_H

#include "store/log_table.h"

/* Any thread may use it. */
struct change_counts;

MUST_CHECK remit_status change_counts_open(struct change_counts **out, remit_error *err);
void change_counts_close(struct change_counts *counts);

/*
 * Sets `changed` in a grant's description, and adds to `used` a count of the paths in each granted
 * tree. It clears *is_complete if it had to leave something out.
 */
MUST_CHECK remit_status change_counts_describe(struct change_counts *counts, struct sql *sql,
                                               json_t *grant, json_t *used, bool *is_complete,
                                               remit_error *err);

#endif
