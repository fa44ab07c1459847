/* --toolchain git: the files that git's settings name. */
#include "cli/common/toolchain_git.h"
