/*
 * The one grant that targets decide with, and a second opinion on what it permits. That is written
 * out case by case, and uses none of the code that it judges.
 */
#ifndef FUZZ_GRANT_H
#define FUZZ_GRANT_H

#include "fuzz.h"

/* The one definition of the tool db/pinned that may be used. */
#define PINNED_TOOL "{\"description\":\"reviewed\",\"name\":\"pinned\"}"

/* The first call of either also makes the files that the grant speaks of, below $W/app. */
const char *grant_text(void);
remit_token *grant_token(void);

/* `path` is absolute. One that cannot be followed, and so not opened, is judged by its start. */
bool grant_covers_path(const char *path, bool writes);
bool grant_covers_host(const char *host, unsigned long port);
bool grant_covers_tool(const char *name, const json_t *args);

/*
 * Empties the spool, and requires that the grant covers each path and host that was allowed. Gives
 * how often `action` was allowed, or anything at all if that is NULL.
 */
size_t grant_audit(const char *action);

#endif
