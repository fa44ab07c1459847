/* What the two parts that tell git about a view share. */
#ifndef SANDBOX_PLAN_GIT_H
#define SANDBOX_PLAN_GIT_H

#include "sandbox/plan/view.h"

#endif
