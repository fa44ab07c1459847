/* One page of a search of the log. */
#ifndef DOMAIN_LOG_SEARCH_H
#define DOMAIN_LOG_SEARCH_H

#include "store/log_table.h"

struct log_search {
    struct log_filter filter; /* its limit is that of the page */
    int64_t index; /* if the page before ended inside the cursor's record, at which change; or -1 */
    bool expands;  /* a list of changes becomes one receipt for each path that matches */
};

/* *out is {"records","next"}. It may add to `warnings`. */
MUST_CHECK remit_status log_search(struct sql *sql, const struct log_search *search,
                                   json_t *warnings, json_t **out, remit_error *err);

#endif
