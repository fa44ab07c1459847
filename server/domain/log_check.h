/* Checks one row of the log against the hash chain and against the table that it records. */
#ifndef DOMAIN_LOG_CHECK_H
#define DOMAIN_LOG_CHECK_H

#include "domain/service.h"
#include "store/log_table.h"

/* Sets *problem, as a string, if the row does not follow `previous` or disagrees with a table. */
MUST_CHECK remit_status log_check_row(struct sql *sql, const struct service *service,
                                      const struct log_position *previous,
                                      const struct log_row *row, json_t **problem,
                                      remit_error *err);

/* *record stays NULL unless the service wrote it. */
MUST_CHECK remit_status log_read_verified(struct sql *sql, const struct service *service,
                                          const struct log_row *row, json_t **record,
                                          remit_error *err);

#endif
