/*
 * A link whose name a pattern denies hides its target too, as in a sandbox. A call cannot afford
 * to search the project, so it looks above its path and in its working directory.
 */
#ifndef ADAPTERS_HOOK_HIDDEN_LINKS_H
#define ADAPTERS_HOOK_HIDDEN_LINKS_H

#include "verify/decision.h"

/* If the link hides its target, the object `targets` gets the link under the target's real path. */
MUST_CHECK remit_status hidden_links_add(const struct request_context *context, const char *link,
                                         json_t *targets, remit_error *err);

/* The same for each link near the real path `path`. */
MUST_CHECK remit_status hidden_links_find(const struct request_context *context, const char *path,
                                          json_t *targets, remit_error *err);

/* Denies the real path `path` if it lies in such a target. */
MUST_CHECK remit_status hidden_links_refuse(const struct request_context *context, enum kind kind,
                                            const char *path, remit_error *err);

#endif
