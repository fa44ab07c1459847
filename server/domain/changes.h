/* Receipts that hold a list of the paths that a run changed. */
#ifndef DOMAIN_CHANGES_H
#define DOMAIN_CHANGES_H

#include "store/log_table.h"

#define USE_CHANGED "changed"

/* Gives `record` the list that a host reported, checked and redacted, and its target. */
MUST_CHECK remit_status changes_sanitize(const json_t *changes, json_t *record, bool *is_valid,
                                         remit_error *err);

bool changes_is_list(const struct log_row *row);

/* The record that a search left out of its row. *record is NULL if it was archived since. */
MUST_CHECK remit_status changes_read(struct sql *sql, int64_t seq, json_t **record,
                                     remit_error *err);

#endif
