/* What is at a path, read without following a link at any of its names. */
#ifndef SANDBOX_UNDO_FILE_STATE_H
#define SANDBOX_UNDO_FILE_STATE_H

#include "base/buffer.h"

#include <limits.h>
#include <sys/stat.h>

/* The log holds it as it is, so it has no padding. All zero if nothing is there. */
struct file_state {
    uint32_t mode, uid, gid, links;
    uint64_t device, inode;
    int64_t size;
    int64_t modified_s, modified_ns;
    uint64_t changed, born; /* in nanoseconds; `born` is 0 if the file system does not tell */
    uint64_t extra_hash;    /* of what file_state_read_extra() gave; 0 if that is unknown */
};

enum {
    EXTRA_MAX = 32 * 1024
};

/* An empty `name` means `directory` itself. False, with errno set, if it cannot be told. */
MUST_CHECK bool file_state_read(int directory, const char *name, struct file_state *out);

/* Replaces `out` with a link's text, or another file's user attributes and access lists. */
void file_state_read_extra(const char *path, struct file_state *state, struct buffer *out);

/* Gives an O_PATH descriptor's file the owner, mode, attributes and time. It sets errno. */
MUST_CHECK bool file_state_apply(int fd, const struct file_state *state, struct span extra);

bool file_state_same_inode(const struct file_state *a, const struct file_state *b);

/* The same inode, size and modification time. */
bool file_state_same_version(const struct file_state *a, const struct file_state *b);

/* The same type, mode and owner, and the same extra if both are known. */
bool file_state_same_metadata(const struct file_state *a, const struct file_state *b);

/* Has nobody touched it between the two? A directory's entries and times do not count. */
bool file_state_is_untouched(const struct file_state *a, const struct file_state *b);

/* Holds the parent of the last path open, since the next path is likely to share it. */
struct cursor {
    int fd; /* start it at -1 */
    int os_error;
    size_t len; /* 0 for none */
    char path[PATH_MAX];
};

/* A borrowed O_PATH descriptor on the parent of an absolute path, or -1 with errno set. */
int cursor_parent(struct cursor *cursor, const char *path);

/* Nothing is at a path that leads through a file or a link. False if it cannot be told. */
MUST_CHECK bool cursor_read_state(struct cursor *cursor, const char *path, struct file_state *out);

/* Also after a directory was made or removed. The cursor can be used again. */
void cursor_clear(struct cursor *cursor);

#endif
