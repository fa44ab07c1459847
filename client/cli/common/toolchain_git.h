/* What the two parts of --toolchain git share. */
#ifndef CLI_COMMON_TOOLCHAIN_GIT_H
#define CLI_COMMON_TOOLCHAIN_GIT_H

#include "cli/common/toolchain_parts.h"

#endif
