/* Guarded things: paths and hosts that are granted only by name, never by breadth. */
#ifndef SCOPE_GUARDED_H
#define SCOPE_GUARDED_H

#include "scope/path.h"

/* How `path` stands to the guarded paths of a read, or of a write. */
struct match guarded_path_match(const char *path, bool writing);

/* Is `path` guarded because something unconfined will run what is written there? */
bool guarded_runs_later(const char *path);

/* A quick test for searches: is it the first name of a guarded path that may lie anywhere? */
bool guarded_may_start_at(const char *name);

/* `host` is normalised. */
bool guarded_host(const char *host);

#endif
