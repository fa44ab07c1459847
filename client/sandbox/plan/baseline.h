/* What every sandbox holds, whatever its token. docs/toolchains.md describes it. */
#ifndef SANDBOX_PLAN_BASELINE_H
#define SANDBOX_PLAN_BASELINE_H

#include "sandbox/plan/view.h"

/*
 * Adds what depends on all the other points, so call it last before view_arrange(). `words` is the
 * command or its line, NULL-terminated, or NULL. `etc_tree` gets the descriptor of a mount that one
 * of the points holds, or -1; the caller closes it once init has started.
 */
MUST_CHECK remit_status baseline_finish(struct view *view, const char *const *words, int *etc_tree,
                                        remit_error *err);

/*
 * Starts the part of /etc that is the same in every view, to go on beside other work. If that
 * fails, baseline_finish() tries again. Clear it when there is time to wait for its end.
 */
void etc_builder_start(struct etc_builder *builder);
void etc_builder_clear(struct etc_builder *builder);

/* Finds a public file of the baseline. False if the token denies or pins it, or may write it. */
bool baseline_may_replace(const struct view *view, const char *path, struct resolved_path *out);

#endif
