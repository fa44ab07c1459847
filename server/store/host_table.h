/* The hosts table: how far each tool host has reported. */
#ifndef STORE_HOST_TABLE_H
#define STORE_HOST_TABLE_H

#include "store/row.h"

/* For a host `h`. The id of a person's host goes on after that of their verifier. */
#define HOST_CLIENT_ID "substr(h.id, 1, 32)"

/* A row of the table. */
struct host {
    json_t *storage;
    const char *id; /* a verifier's or a replica's, or empty for a lone service's home */
    const char *name;
    const char *audience;
    int64_t feed_seq;
    int64_t seen_at;
    int64_t complete_until;
    int64_t retired_at;
};
ROW_TYPE(host);

/* A host or a verifier, as the API lists them. */
struct host_status {
    json_t *storage;
    const char *name;
    const char *audience;
    int64_t feed_seq;
    int64_t seen_at;
    int64_t complete_until;
    int64_t removed_at;
};
ROW_TYPE(host_status);

/* A host that has a mark and no row. */
struct missing_host {
    json_t *storage;
    const char *name; /* or else its id */
};
ROW_TYPE(missing_host);

/* The name of a host's mark in log_marks is this, followed by its id. */
#define HOST_MARK "host:"

/* Its complete_until never goes back. */
MUST_CHECK remit_status host_row_save(struct sql *sql, const struct host *host, remit_error *err);

/* Gives a lone service's home the id that it has as a replica. */
MUST_CHECK remit_status host_row_rename_local(struct sql *sql, const char *id, remit_error *err);

/* Marks a replica's home or a person's host as gone, until it reports again. */
MUST_CHECK remit_status host_row_retire(struct sql *sql, const char *name, int64_t now, bool *found,
                                        remit_error *err);

MUST_CHECK remit_status host_rows(struct sql *sql, const char *audience,
                                  struct host_status_list *out, remit_error *err);

MUST_CHECK remit_status host_rows_stored(struct sql *sql, struct host_list *out, remit_error *err);

MUST_CHECK remit_status host_rows_missing(struct sql *sql, struct missing_host_list *out,
                                          remit_error *err);

#endif
