/* Finds the denied files inside a readable tree, so that a search can exclude them. */
#ifndef ADAPTERS_HOOK_HIDDEN_H
#define ADAPTERS_HOOK_HIDDEN_H

#include "verify/decision.h"

/* Which directories are not looked into. */
enum skipping {
    SKIP_NOTHING,
    SKIP_USUAL,  /* .git and an ignored node_modules, which the searcher never enters */
    SKIP_IGNORED /* all that ripgrep would ignore; the caller must exclude them, to be sure */
};

struct hidden_search {
    const struct request_context *context;
    bool follows_links; /* the harness does, so links to directories and hidden files count too */
    bool descends;      /* what lies inside a hidden directory is visited as well */
    /* `path` is relative to the tree. */
    remit_status (*visit)(const struct hidden_search *search, const char *path, remit_error *err);
    void *data;
    json_t *readable_names; /* NULL, or gets each deny's name that a readable file has too */
    enum skipping skips;
    const char *wanted; /* NULL, or lines of globs that override the ignore lists */
    json_t *skipped;    /* with SKIP_IGNORED, an array that gets their relative paths */
};

/* Nothing is visited if `tree` is not a directory. */
MUST_CHECK remit_status hidden_find(const struct hidden_search *search, const char *tree,
                                    remit_error *err);

#endif
