/* One change that a command asks of the host's files, before the supervisor makes it. */
#ifndef SANDBOX_STATE_CHANGE_H
#define SANDBOX_STATE_CHANGE_H

#include "verify/resolve.h"

enum change_type {
    CHANGE_CREATE, /* of what is absent: a file, a directory, a symbolic link, a pipe or a socket */
    CHANGE_WRITE,  /* a regular file is opened for writing, or truncated */
    CHANGE_METADATA, /* mode, owner, times or attributes */
    CHANGE_REMOVE,
    CHANGE_RENAME,   /* `source` takes the place of `target`, which may exist */
    CHANGE_EXCHANGE, /* the two swap places */
    CHANGE_LINK      /* `target`, which is absent, becomes a hard link to `source` */
};

struct change_end {
    /* The host's path, which has no link before its last name. `type` is what is there now. */
    struct resolved_path resolved;
    int parent;       /* O_PATH, on the host's side */
    struct stat info; /* by lstat; all zero if nothing is there */
};

struct change {
    enum change_type type;
    struct change_end target;
    struct change_end source; /* only for the last three types */
    mode_t new_type;          /* CHANGE_CREATE: the S_IFMT bits */
    const char *link_text;    /* CHANGE_CREATE of a symbolic link */
    bool truncates;           /* CHANGE_WRITE: to nothing */
    bool may_block_reads;     /* CHANGE_METADATA: by its owner too */
    bool may_block_search;    /* CHANGE_METADATA: the same, for listing or entering a directory */
    /* CHANGE_LINK: the source is from O_TMPFILE, so its path only tells the directory. */
    bool source_is_unnamed;
};

/* Is it a directory that is known not to be empty? */
bool change_end_has_entries(const struct change_end *end);

static inline void change_clear(struct change *change)
{
    resolved_path_clear(&change->target.resolved);
    resolved_path_clear(&change->source.resolved);
    fd_clear(&change->target.parent);
    fd_clear(&change->source.parent);
}

#endif
