/* Turns scope entries as a user types them into the canonical form that tokens hold. */
#ifndef VERIFY_TYPED_H
#define VERIFY_TYPED_H

#include "scope/scope.h"
#include "verify/context.h"

/* From now on, what this thread is given was typed by the process that `context` describes. */
void typed_set_context(const struct request_context *context);

/* Adds an entry, with `~`, the working directory and links resolved, and a URL cut to its host. */
MUST_CHECK remit_status typed_add(struct scope *scope, enum kind kind, enum effect effect,
                                  const json_t *value, remit_error *err);

/* The same for a whole {"KIND":[ENTRY,...]}. */
MUST_CHECK remit_status typed_parse(const json_t *object, enum effect effect, struct scope *scope,
                                    remit_error *err);

/* The real path of what was typed. */
MUST_CHECK remit_status typed_resolve_path(const char *text, char **out, remit_error *err);

#endif
