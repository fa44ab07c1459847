/* Mounting by descriptor inside a new root. No path here is ever followed through a link. */
#ifndef SANDBOX_RUNTIME_ATTACH_H
#define SANDBOX_RUNTIME_ATTACH_H

#include "base/buffer.h"

#include <stdint.h>
#include <sys/mount.h>

/* Those that give a descriptor give -1, and the others false, with errno set. Each takes -1 too. */

/* A new file system, not yet attached. `options` is names and values in turn, NULL-terminated. */
MUST_CHECK int attach_new(const char *type, const char *const options[], unsigned attributes);

/* The same for a tmpfs of `size` bytes, with inodes in proportion. */
MUST_CHECK int attach_new_bounded_tmpfs(int64_t size, const char *mode);

/* A copy of the tree that `source` holds, not yet attached, with `attributes` added throughout. */
MUST_CHECK int attach_copy(int source, uint64_t attributes);

/* Opens the absolute `path` inside `root`. A link as its last name is opened itself. */
MUST_CHECK int attach_find(int root, const char *path);

/* Opens the directory that holds `path`, making what is missing. */
MUST_CHECK int attach_make_parent(int root, const char *path);

/* Attaches `tree` at `path`, making the mount point if it is missing. */
MUST_CHECK bool attach_at(int tree, int root, const char *path);
MUST_CHECK bool attach_on(int tree, int target);

/* Attaches a copy of the tree that `source` holds, and closes `source`. */
MUST_CHECK bool attach_copy_at(int root, const char *path, int source, uint64_t attributes);

/* The first two make missing parents, and accept what is there already. */
MUST_CHECK bool attach_make_link(int root, const char *path, const char *target);
MUST_CHECK bool attach_make_directory(int root, const char *path, mode_t mode);
MUST_CHECK bool attach_make_file(int root, const char *path, mode_t mode, struct span content);

/* Makes one mount read-only, and not those below it. */
MUST_CHECK bool attach_seal(int mount);

#endif
