/* Finding what a deny's exceptions leave out, where the view would not look for it. */
#ifndef SANDBOX_PLAN_EXCEPTED_H
#define SANDBOX_PLAN_EXCEPTED_H

#include "sandbox/plan/view.h"

typedef remit_status excepted_visitor(struct view *view, const char *path, remit_error *err);

/*
 * Visits each absolute exception, and each match of a pattern that lies inside a denied directory.
 * The visitor must ask the decision: an exception grants nothing.
 */
MUST_CHECK remit_status view_find_excepted(struct view *view, excepted_visitor *visit,
                                           remit_error *err);

#endif
