/* The hosts that may hold receipts which a search would have found. */
#ifndef DOMAIN_SILENT_HOSTS_H
#define DOMAIN_SILENT_HOSTS_H

#include "domain/service.h"
#include "store/log_table.h"

/* Adds a string to the array `warnings` for each. */
MUST_CHECK remit_status silent_hosts_warn(struct sql *sql, const struct service *service,
                                          const struct log_filter *filter, json_t *warnings,
                                          remit_error *err);

#endif
