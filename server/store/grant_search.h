/* Free-text search of the grants table. */
#ifndef STORE_GRANT_SEARCH_H
#define STORE_GRANT_SEARCH_H

#include "store/query.h"

/*
 * Keeps the rows of `grants` that match every word of `text`. A word matches, in any letter case,
 * part of the id, user, task or request, or of a sub-agent's name. A date, "today" or "yesterday"
 * also matches the grants that were issued for some of that day.
 */
void grant_search_add(struct query *query, const char *text, int64_t now);

#endif
