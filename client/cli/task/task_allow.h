/* remit task allow: adding to a running task. */
#ifndef CLI_TASK_TASK_ALLOW_H
#define CLI_TASK_TASK_ALLOW_H

#include "program/options.h"

MUST_CHECK remit_status task_allow(const struct options *options, const char *home,
                                   remit_error *err);

#endif
