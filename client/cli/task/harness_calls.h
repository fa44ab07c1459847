/* What the Python and Node packages need of the service, beside `remit mint`. */
#ifndef CLI_TASK_HARNESS_CALLS_H
#define CLI_TASK_HARNESS_CALLS_H

#include "program/options.h"

/* Starts the local service, unless it runs or the home uses another. */
MUST_CHECK remit_status harness_start_service(const struct options *options, remit_error *err);

/* Revokes a line, or withdraws a request, with the key that minted it. */
MUST_CHECK remit_status harness_revoke(const struct options *options, const char *grant_id,
                                       remit_error *err);

#endif
