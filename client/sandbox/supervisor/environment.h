/* A command's environment: a few variables of the sandbox's own, and what the token lets through.
 */
#ifndef SANDBOX_SUPERVISOR_ENVIRONMENT_H
#define SANDBOX_SUPERVISOR_ENVIRONMENT_H

#include "sandbox/supervisor/sandbox.h"

struct environment {
    char **variables; /* NULL-terminated */
    size_t count;
};

/* The caller clears `out` even after a failure. */
MUST_CHECK remit_status environment_build(const struct sandbox *sandbox, const struct view *view,
                                          const struct command_spec *command,
                                          struct environment *out, remit_error *err);
void environment_clear(struct environment *environment);

#endif
