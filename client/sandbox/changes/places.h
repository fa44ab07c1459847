/* Whose each path of a view is. The host's side has no masks, so the supervisor applies them. */
#ifndef SANDBOX_CHANGES_PLACES_H
#define SANDBOX_CHANGES_PLACES_H

#include "sandbox/plan/view.h"

enum place {
    PLACE_ABSENT, /* the view leaves the host's file out */
    PLACE_HIDDEN, /* it covers the host's file */
    PLACE_HOST,
    PLACE_PRIVATE /* the sandbox's own, where the kernel decides */
};

/* `out` has the place of each mount, by its path. */
MUST_CHECK remit_status places_read(const struct view *view, json_t **out, remit_error *err);
MUST_CHECK remit_status places_hide(json_t *places, const char *path, remit_error *err);

enum place places_find(const json_t *places, const char *path);

/* Is `path` a mount that must be attached anew when its name changes hands? */
bool places_follows(const json_t *places, const char *path);

/* Is `path` hidden, or a link or detour on the way to what is? */
bool places_keeps(const json_t *places, const char *path);

/* Such a path below `directory` that exists on the host, or NULL. */
const char *places_kept_below(json_t *places, const char *directory);

#endif
