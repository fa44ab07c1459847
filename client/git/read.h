/* Reading git's files, any of which a command may have replaced with a pipe or a device. */
#ifndef GIT_READ_H
#define GIT_READ_H

#include "base/buffer.h"

#include <limits.h>

/* False if it does not fit. An absolute `name` stands alone. */
MUST_CHECK bool git_path_join(const char *directory, const char *name, char out[PATH_MAX]);

/* Opens a regular file, through links, without blocking. Otherwise -1, with errno set. */
int git_file_open(const char *path);

/* Appends a regular file of at most `limit` bytes. An absent one, or /dev/null, is empty. */
MUST_CHECK remit_status git_file_read(const char *path, size_t limit, struct buffer *out,
                                      remit_error *err);

#endif
