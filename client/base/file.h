/* Whole small files: bounded reads, and private writes that are atomic and durable. */
#ifndef BASE_FILE_H
#define BASE_FILE_H

#include "base/buffer.h"

/* Opens for reading, or gives -1. /dev/stdin is duplicated, since it cannot be opened anew when it
 * is a socket or another user's pipe. */
int file_open(const char *path);

/* Appends a file or a pipe. Gives REMIT_INVALID_INPUT as soon as there is more than `limit`. */
MUST_CHECK remit_status file_read(const char *path, size_t limit, struct buffer *out,
                                  remit_error *err);
MUST_CHECK remit_status file_read_fd(int fd, size_t limit, struct buffer *out, remit_error *err);

/* False, with errno set, unless everything was written. */
MUST_CHECK bool file_write_fd(int fd, struct span content);

/* Replaces `path` with a file of mode 0600. A reader sees the old content or the new. */
MUST_CHECK remit_status file_replace(const char *path, struct span content, remit_error *err);

/*
 * The same, but the group may read it if its directory is set-group-id and readable by the group.
 */
MUST_CHECK remit_status file_replace_shared(const char *path, struct span content,
                                            remit_error *err);

/* Calls fsync(2) on the directory of `path`, without which a new name is not durable. */
MUST_CHECK remit_status file_sync_parent(const char *path, remit_error *err);

/* Creates `path` and its missing parents with mode 0700. */
MUST_CHECK remit_status file_make_directories(const char *path, remit_error *err);

/* True only if it is certain that nothing is at `path`. */
bool file_is_absent(const char *path);

/* Are both descriptors open on one file? False if either cannot be examined. */
bool file_is_same(int a, int b);

#endif
