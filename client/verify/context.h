/*
 * The request context: which token is asked, and on behalf of which process. Code that takes one
 * reads the working directory and the environment only through it, so a supervisor or a binding
 * can ask for another process, from any thread.
 *
 * A zero field means this process: `&(struct request_context){token}` is a plain request of its
 * own.
 */
#ifndef VERIFY_CONTEXT_H
#define VERIFY_CONTEXT_H

#include "base/document.h"

#include <limits.h>

/* It borrows everything that it points to. */
struct request_context {
    const remit_token *token;
    const char *directory;    /* the working directory, as an absolute path */
    char *const *environment; /* NAME=VALUE strings, NULL-terminated */
    /* USE_ASKED or USE_HANDED: no use is spent, and a permit's receipt has this as its `use`. */
    const char *dry_run;
    /*
     * This process itself opens what the paths resolve to. Otherwise a path such as /proc/self/cwd
     * is denied, because it leads elsewhere for the process that will open it.
     */
    bool opens_paths;
    const json_t *deny_targets; /* NULL, or from deny_targets_read() */
    /*
     * Only for the supervisor's guard, which makes one change at a time and itself judges the files
     * that run later. That one guard is waived; denies, pins and the guard on credentials are not.
     */
    bool judges_content;
    struct role_cache *roles; /* NULL, or for many decisions in a row */
    /*
     * 0, or a descriptor of the root of the sandbox that asks. Its paths are resolved in there, so
     * that no answer tells of the host's other files. The token's rules are still the host's.
     */
    int root;
};

/* The value of a variable, or NULL. */
const char *context_variable(const struct request_context *context, const char *name);

/* The same by the rules of home_setting(): an empty value counts as unset. */
const char *context_setting(const struct request_context *context, const char *name);

MUST_CHECK remit_status context_directory(const struct request_context *context, char out[PATH_MAX],
                                          remit_error *err);

/* home_expand_tilde() with the context's HOME. It fails if a given environment has none. */
MUST_CHECK remit_status context_expand_tilde(const struct request_context *context,
                                             const char *path, struct buffer *out,
                                             remit_error *err);

#endif
