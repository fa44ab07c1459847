/* Resolving paths and program names to the real file. */
#ifndef VERIFY_RESOLVE_H
#define VERIFY_RESOLVE_H

#include "verify/context.h"

#include <sys/stat.h>

#define DEFAULT_SEARCH_PATH "/usr/local/bin:/usr/bin:/bin"

enum {
    LINKS_MAX = 40
};

struct resolved_path {
    char path[PATH_MAX]; /* absolute, without links, `.` or `..`; its last names may not exist */
    mode_t type;         /* its S_IFMT bits, or 0 if nothing is there */
    /* It goes through a link in procfs, so it may lead elsewhere for another process. */
    bool is_per_process;
    /* For each link on the way, the path that went through it. NULL-terminated. */
    char *aliases[LINKS_MAX + 1];
    json_t *detours; /* an array of paths, or NULL; see RESOLVE_DETOURS */
};

enum resolve_flags {
    RESOLVE_KEEP_LAST = 1, /* do not follow a link that is the last name */
    RESOLVE_FOR_RULE = 2,  /* take names in another user's closed directory as written */
    /*
     * A detour is the NAME in NAME/.., where a link would lead elsewhere. Follow it even if it is
     * missing, and list its path.
     */
    RESOLVE_DETOURS = 4,
    RESOLVE_TO_PROTECT = RESOLVE_FOR_RULE | RESOLVE_DETOURS
};

#define PER_PROCESS "where it leads depends on the process that opens it"

/*
 * Returns REMIT_INVALID_INPUT or REMIT_DENIED for a path that cannot exist, and REMIT_SYSTEM for
 * one that cannot be followed. The caller clears `out` even after a failure.
 */
MUST_CHECK remit_status path_resolve_for(const struct request_context *context, const char *path,
                                         int flags, struct resolved_path *out, remit_error *err);

/* The same for a path of this process's own. */
MUST_CHECK remit_status path_resolve(const char *path, int flags, struct resolved_path *out,
                                     remit_error *err);

/* With RESOLVE_DETOURS. What cannot be resolved leads to "", of type 0. Only a fault fails. */
MUST_CHECK remit_status path_resolve_if_any(const char *path, struct resolved_path *out,
                                            remit_error *err);
void resolved_path_clear(struct resolved_path *resolved);

static inline const char *const *resolved_path_aliases(const struct resolved_path *resolved)
{
    return (const char *const *)resolved->aliases;
}

/* The path of a detour, or NULL past the last. */
static inline const char *resolved_path_detour(const struct resolved_path *resolved, size_t index)
{
    return json_string_value(json_array_get(resolved->detours, index));
}

/* For a context with a `root`: is the resolved `path` the same file there as on the host? */
bool path_is_shared(const struct request_context *context, const char *path);

/* This process's PATH, or the usual directories if it is unset. */
const char *program_search_path(void);
const char *program_search_path_for(const struct request_context *context);

/* The file that running `name` would run: by its path, or from the absolute entries of PATH. */
MUST_CHECK remit_status program_find_for(const struct request_context *context, const char *name,
                                         struct resolved_path *out, remit_error *err);

/* The same for this process. */
MUST_CHECK remit_status program_find(const char *name, struct resolved_path *out, remit_error *err);

#endif
