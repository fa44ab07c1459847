/*
 * Every query that the service makes. A row is a JSON object by column name, without its NULLs; the
 * caller frees it. A look-up that finds nothing succeeds, with a NULL row.
 */
#ifndef STORE_TABLES_H
#define STORE_TABLES_H

#include "store/sql.h"

MUST_CHECK remit_status service_row_find(struct sql *sql, json_t **row, remit_error *err);
MUST_CHECK remit_status service_row_insert(struct sql *sql, const char *master_fingerprint,
                                           remit_error *err);

MUST_CHECK remit_status audience_row_ensure(struct sql *sql, const char *name, remit_error *err);

/* Its row holds the current audience_generation and seal_generation. */
MUST_CHECK remit_status audience_row_find(struct sql *sql, const char *name, json_t **row,
                                          remit_error *err);

/* A removed client keeps its row, for its grants' sake, but none of these finds it. */
MUST_CHECK remit_status client_row_insert(struct sql *sql, const json_t *row, remit_error *err);
MUST_CHECK remit_status client_row_by_key(struct sql *sql, const char *key_hash, json_t **row,
                                          remit_error *err);
MUST_CHECK remit_status client_row_by_name(struct sql *sql, const char *name, json_t **row,
                                           remit_error *err);
MUST_CHECK remit_status client_rows(struct sql *sql, json_t **rows, remit_error *err);
MUST_CHECK remit_status client_row_remove(struct sql *sql, const char *id, int64_t now,
                                          remit_error *err);

enum grant_status {
    GRANTS_ISSUED, /* active or expired */
    GRANTS_ACTIVE,
    GRANTS_EXPIRED,
    GRANTS_REFUSED,
    GRANTS_ALL
};

/* What is NULL or 0 does not filter. */
struct grant_filter {
    const char *id;
    const char *client_id;
    const char *user;
    const char *task;
    enum grant_status status;
    int64_t now;
    int64_t since;
    int64_t until;
    int64_t before_seq;
    int64_t limit;
};

MUST_CHECK remit_status grant_row_insert(struct sql *sql, const json_t *row, remit_error *err);
MUST_CHECK remit_status grant_row_by_idempotency(struct sql *sql, const char *client_id,
                                                 const char *hash, json_t **row, remit_error *err);

/* Newest first, each with the name of its `client`. */
MUST_CHECK remit_status grant_rows(struct sql *sql, const struct grant_filter *filter,
                                   json_t **rows, remit_error *err);

#endif
