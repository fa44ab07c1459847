/* The log: every grant, refusal, approval, revocation, receipt and admin change, in one hash chain.
 */
#ifndef SERVER_LOG_H
#define SERVER_LOG_H

#include "service.h"

enum {
    REASON_MAX = 1000 /* bytes of anyone's own words in a record */
};

/* Adds `record`, which it consumes. It gets its `seq`, and the present `time` if it has none. */
MUST_CHECK remit_status log_append(struct sql *sql, const struct service *service, json_t *record,
                                   remit_error *err);

/* The row that holds `record`, without its hash and tag. NULL if memory ran out. */
json_t *log_make_row(const json_t *record);

/* A row as the API shows it: its record, with its `hash`. NULL if memory ran out. */
json_t *log_describe(const json_t *row);

/* Was this row's hash written by the service? */
bool log_has_true_tag(const struct service *service, const json_t *row);

/* Checks the records that follow `after`, a page at a time, and gives the API's answer. */
MUST_CHECK remit_status log_verify(struct sql *sql, const struct service *service, int64_t after,
                                   json_t **out, remit_error *err);

#endif
