/* What the files behind runs_later.h share. */
#ifndef VERIFY_RUNS_LATER_PARTS_H
#define VERIFY_RUNS_LATER_PARTS_H

#include "verify/runs_later.h"

/* runs_later_git.c: the layout of a git directory. */

extern const char *const git_hook_names[]; /* NULL-terminated */

/*
 * The role of `below`, a relative path in a git directory. One that `is_expected` is not complete,
 * but lies where git keeps a submodule's.
 */
struct role git_role_inside(const char *below, mode_t type, bool is_expected);

/* runs_later_links.c */

/* Adds `path`, where it leads, and the links on the way. `owner` may be NULL. */
MUST_CHECK remit_status named_paths_add(struct named_paths *names, const char *path,
                                        enum role_type type, const char *owner, remit_error *err);

/* Adds where the links in a directory of hooks lead. */
MUST_CHECK remit_status named_paths_add_hooks(struct named_paths *names, const char *directory,
                                              const char *owner, remit_error *err);

/* Adds where the links among a project's settings for editors and harnesses lead. */
MUST_CHECK remit_status named_paths_add_settings(struct named_paths *names,
                                                 const struct request_context *context,
                                                 const char *project, remit_error *err);

/* Raises `role` to what `names` make of the path. */
void named_paths_match(const struct named_paths *names, const char *path, mode_t type,
                       struct role *role);

/* Keeps the type that counts, and the deepest match. */
void role_raise(struct role *role, struct role other);

/* runs_later_named.c */

/*
 * Fails if the token could have made `path` unreadable, as a command would to hide what it names.
 * `cause` is an errno.
 */
MUST_CHECK remit_status refuse_if_closed(const struct request_context *context, const char *path,
                                         int cause, remit_error *err);

#endif
