/* The closures table: revocations of expired grants, which no host needs, but renewal does. */
#ifndef STORE_CLOSURE_TABLE_H
#define STORE_CLOSURE_TABLE_H

#include "store/row.h"

/* One row stands for any number of grants. An empty text matches all. */
struct closure {
    json_t *storage;
    int64_t seq; /* of its record in the log */
    const char *client_id;
    const char *user_name;
    const char *task;
    const char *line;
    int64_t last_grant; /* the seq of the newest grant that there was */
    int64_t closed_at;
};
ROW_TYPE(closure);

/* For a grant `g`. Its seq alone would not do, since one is used again after an archive. */
#define IS_CLOSED                                                                                  \
    "EXISTS (SELECT 1 FROM closures c WHERE c.task IN ('', g.task)"                                \
    " AND c.user_name IN ('', g.user_name) AND c.client_id IN ('', g.client_id)"                   \
    " AND c.line IN ('', substr(g.id, 17)) AND c.last_grant >= g.seq"                              \
    " AND c.closed_at >= g.expires_at)"

/* Sets its `seq` and `last_grant`. Its record must be the next in the log. */
MUST_CHECK remit_status closure_row_insert(struct sql *sql, struct closure *closure,
                                           remit_error *err);
MUST_CHECK remit_status closure_row_by_seq(struct sql *sql, int64_t seq, struct closure *out,
                                           remit_error *err);

#endif
