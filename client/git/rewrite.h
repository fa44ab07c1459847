/*
 * Copies of settings files that mean the same where HOME is another directory, and where files
 * exist only under their real paths.
 */
#ifndef GIT_REWRITE_H
#define GIT_REWRITE_H

#include "base/buffer.h"

#include <limits.h>

struct git_rewriter {
    /* Gives the real path, or false if the file will not be there. */
    bool (*locate)(void *context, const char *path, char real[PATH_MAX]);
    remit_status (*read)(void *context, const char *real, struct buffer *out, remit_error *err);
    /* Keeps the copy of an included file, and adds its path. NULL to find out only `is_needed`. */
    remit_status (*store)(void *context, struct span text, struct buffer *path, remit_error *err);
    void *context;
    bool moves_home;

    bool is_needed; /* set when an original would be misread */
    size_t depth;
    size_t file_count;
};

/* Adds the settings of `file`, with copies for its includes. Nothing if it will not be there. */
MUST_CHECK remit_status git_rewrite_file(struct git_rewriter *rewriter, const char *file,
                                         struct buffer *out, remit_error *err);

#endif
