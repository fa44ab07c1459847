/* How a subcommand that ran a program in a sandbox exits. */
#ifndef CLI_COMMON_OUTCOME_H
#define CLI_COMMON_OUTCOME_H

#include "program/options.h"

/* Exits as the program did, or with --json as `status` says. It returns only a failure to report.
 */
MUST_CHECK remit_status outcome_exit(const struct options *options, remit_status status,
                                     int wait_status, remit_error *err);

#endif
