/* What the parts of the baseline share. */
#ifndef SANDBOX_PLAN_BASELINE_PARTS_H
#define SANDBOX_PLAN_BASELINE_PARTS_H

#include "sandbox/plan/view.h"

#define ETC "/etc"

/* How a name in /etc, and all below it, is shown. The stricter comes later. */
enum etc_rule {
    ETC_SHOWN,   /* if everyone may read it */
    ETC_CHECKED, /* as it was at launch, if no password is found in it */
    ETC_HIDDEN
};

/* etc_rules.c */

/* Fills the object `rules` with the rule for each path that has one, even if it is absent. */
MUST_CHECK remit_status etc_find_rules(json_t *rules, remit_error *err);

/* Is all of the host's `path` in the baseline's /etc? */
bool etc_shows(const char *path);

/* Everyone may read the file, or list and search the directory. */
bool mode_is_public(mode_t mode);

/* The same for `path` and each directory above it. None may be a link, but the last. */
bool path_is_public(const char *path);

/* What may be shown of the checked file `fd`. False if it is nothing. */
bool etc_read_checked(int fd, const char *path, struct buffer *out);

/*
 * etc_layers.c: makes the sandbox's /etc in the directory `copies`. If `whiteouts` is not -1, it
 * makes only two layers to lay over the host's: that one, and `copies` above it.
 */
struct etc_layers {
    int copies;
    int whiteouts;
    json_t *rules;
    struct buffer path; /* the host's */
};
MUST_CHECK remit_status etc_layers_fill(struct etc_layers *layers, remit_error *err);

/* After that, since the tree is read-only by the time that `paths` are mounted in it. */
MUST_CHECK remit_status etc_layers_add_mount_points(struct etc_layers *layers,
                                                    const char *const *paths, remit_error *err);
void etc_layers_clear(struct etc_layers *layers);

/* etc_mount.c: the sandbox's /etc, not yet attached. */
MUST_CHECK remit_status etc_make_tree(const struct view *view, int *out, remit_error *err);

/* etc.c: as in baseline_finish(). */
MUST_CHECK remit_status etc_add(struct view *view, const char *program, int *tree,
                                remit_error *err);

/* users.c: the current user and groups in passwd and group, with the sandbox's home. */
MUST_CHECK remit_status users_add(struct view *view, remit_error *err);

/* links.c */

/* Adds the links by which `path` was reached, unless a deny covers one. */
MUST_CHECK remit_status links_add_to(struct view *view, const struct resolved_path *path,
                                     remit_error *err);

/* Adds the links into the view that the caller is likely to go through. `home` may be "". */
MUST_CHECK remit_status links_add(struct view *view, const char *home, const char *const *words,
                                  remit_error *err);

/* Is the host's `path` granted, in the baseline, or a program that is shown? */
bool is_in_view(const struct view *view, const struct resolved_path *path);

/* home.c: the real home, or "" if there is none. */
void home_find_real(char out[PATH_MAX]);

/* Chooses $HOME, and links the private one to what is granted in the real one. */
MUST_CHECK remit_status home_add(struct view *view, remit_error *err);

/* Links the private home to what is granted behind `name`, a link to `target` in the real one. */
MUST_CHECK remit_status home_add_behind_link(struct view *view, const char *home, const char *name,
                                             const char *target, remit_error *err);

/* search_path.c: keeps PATH from finding another program than it does outside. */
MUST_CHECK remit_status search_path_add(struct view *view, remit_error *err);

#endif
