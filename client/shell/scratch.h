/* Which paths of a line that runs in a sandbox are the sandbox's own, and so need no grant. */
#ifndef SHELL_SCRATCH_H
#define SHELL_SCRATCH_H

#include "scope/entry.h"
#include "verify/context.h"

#define VIEW_HOME "/remit-home"
#define VIEW_SPARE_TMP "/remit-tmp" /* the private one, if the token grants the host's */

/* Where the token's sandbox has its private directories. */
struct shell_scratch {
    const struct request_context *context;
    const char *tmp;          /* what TMPDIR names */
    char real_home[PATH_MAX]; /* the user's own if `~` means VIEW_HOME, or else empty */
    char directory[PATH_MAX]; /* where the shell starts */
};

MUST_CHECK remit_status shell_scratch_find(const struct request_context *context,
                                           struct shell_scratch *out, remit_error *err);

/* A path of the shell's, as the host knows it. */
struct located_path {
    struct buffer host;
    bool is_scratch; /* then the host's file of that name is not the one that is meant */
    bool is_root;    /* it is one of the private directories themselves, which always exist */
};

/* `path` is absolute. A NULL `scratch` stands for a shell outside any sandbox. */
MUST_CHECK remit_status shell_locate(const struct shell_scratch *scratch, const char *path,
                                     struct located_path *out, remit_error *err);
void located_path_clear(struct located_path *located);

/* Does a deny, or a reserved path, cover it as it is spelled? */
bool path_is_denied_by_name(const remit_token *token, enum kind kind, const char *path);

/* Is it the sandbox's own, with a name that no deny covers? Any other is judged as the host's. */
bool shell_scratch_permits(const struct shell_scratch *scratch, enum kind kind,
                           const struct located_path *located);

#endif
