/*
 * A large grant's tally is stored, so that its page reads only the newest receipts. A summary
 * counts only receipts that verified, and has a tag. One that is missing or wrong costs time, and
 * changes no answer.
 */
#ifndef DOMAIN_LOG_SUMMARY_H
#define DOMAIN_LOG_SUMMARY_H

#include "domain/log_tally.h"
#include "domain/service.h"

/* Takes note of `records`, which this transaction has just logged. */
MUST_CHECK remit_status log_summary_update(struct sql *sql, const struct service *service,
                                           const json_t *records, remit_error *err);

/* The tally of all of a grant's receipts. */
MUST_CHECK remit_status log_summary_read(struct sql *sql, const struct service *service,
                                         const char *grant, struct log_tally *out,
                                         remit_error *err);

/* As log_totals and log_activity, from a summary if the grant has one. */
MUST_CHECK remit_status log_summary_totals(struct sql *sql, const struct service *service,
                                           const char *grant, json_t **totals, remit_error *err);
MUST_CHECK remit_status log_summary_activity(struct sql *sql, const struct service *service,
                                             const struct log_filter *filter, int64_t time_len,
                                             json_t **rows, remit_error *err);

/* Adds a problem for each wrong summary that ends at a record from `first` to `last`. */
MUST_CHECK remit_status log_summary_check(struct sql *sql, const struct service *service,
                                          int64_t first, int64_t last, json_t *problems,
                                          remit_error *err);

#endif
