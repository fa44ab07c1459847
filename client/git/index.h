/* Which paths a repository tracks, by its index: versions 2 to 4, with either hash. */
#ifndef GIT_INDEX_H
#define GIT_INDEX_H

#include "git/repository.h"

struct git_index_query {
    const char *name; /* relative to the work tree; with a final slash, anything below it */
    bool is_tracked;
    void *owner; /* the caller's */
};

/*
 * Sorts the queries and answers them, reading no further than the last. An absent index tracks
 * nothing. Of a split index, every shared part counts, even an old one.
 */
MUST_CHECK remit_status git_index_search(const struct git_repository *repository,
                                         struct git_index_query *queries, size_t count,
                                         remit_error *err);

#endif
