/* What the two parts that tell git about a view share. */
#ifndef SANDBOX_PLAN_GIT_H
#define SANDBOX_PLAN_GIT_H

#include "sandbox/plan/view.h"

#define GIT_PARTS VIEW_PARTS "/git-"

/* As in struct git_rewriter, with the view as the context. */
MUST_CHECK bool git_view_locate(void *context, const char *path, char real[PATH_MAX]);
MUST_CHECK remit_status git_view_read(void *context, const char *real, struct buffer *out,
                                      remit_error *err);
MUST_CHECK remit_status git_view_store(void *context, struct span text, struct buffer *path,
                                       remit_error *err);

/* Sets a string, which like a path need not be UTF-8. */
MUST_CHECK remit_status git_view_set(json_t *object, const char *name, const char *value,
                                     remit_error *err);

/* The caller's variable, if the token passes it. */
const char *git_view_variable(const struct view *view, const char *name);

MUST_CHECK remit_status git_view_copy_settings(struct view *view, remit_error *err);

#endif
