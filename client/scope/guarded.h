/* Guarded paths and hosts: granted only by name, never by a parent directory or a wildcard. */
#ifndef SCOPE_GUARDED_H
#define SCOPE_GUARDED_H

#include "scope/path.h"

/* Matches `path` against the paths that are guarded for a read, or for a write. */
struct match guarded_path_match(const char *path, bool writing);

/*
 * The same for editors' and harnesses' settings alone. `project_len` gets the length of the
 * directory that the outermost match starts in.
 */
struct match guarded_settings_match(const char *path, size_t *project_len);

/* Is `path` guarded because something unconfined will run what is written there? */
bool guarded_runs_later(const char *path);

/* A quick test for searches: is it the first name of a guarded path that may lie anywhere? */
bool guarded_may_start_at(const char *name);

/* `host` is normalised. */
bool guarded_host(const char *host);

#endif
