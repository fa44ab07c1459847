/*
 * The command's environment: a few variables of the sandbox's own, and what the token lets through.
 */
#ifndef SANDBOX_ENVIRONMENT_H
#define SANDBOX_ENVIRONMENT_H

#include "base/error.h"

struct launch;

/* Sets the launch's `environment`. */
MUST_CHECK remit_status environment_build(struct launch *launch, remit_error *err);
void environment_free(char **environment);

/* Is it one that the sandbox gives a value, whatever the caller's is? */
bool environment_sets(const char *name);

#endif
