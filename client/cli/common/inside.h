/* What a caller inside a sandbox may ask of `remit`: only listed commands, with listed flags. */
#ifndef CLI_COMMON_INSIDE_H
#define CLI_COMMON_INSIDE_H

#include "program/options.h"

MUST_CHECK remit_status inside_check_command(const char *name, remit_error *err);

/* After the command's ordinary parse, so that what is checked is what is used. */
MUST_CHECK remit_status inside_check_options(const char *name, const struct options *options,
                                             remit_error *err);

#endif
