/* The freezes table: the users for whom nothing is minted. */
#ifndef STORE_FREEZE_TABLE_H
#define STORE_FREEZE_TABLE_H

#include "store/row.h"

#define FREEZE_ALL ""

struct freeze {
    json_t *storage;
    const char *user_name; /* or FREEZE_ALL */
    int64_t frozen_at;
    const char *frozen_by;
    const char *reason; /* may be NULL */
    int64_t feed_seq;   /* a host that has come this far has heard of it */
};
ROW_TYPE(freeze);

MUST_CHECK remit_status freeze_row_insert(struct sql *sql, const struct freeze *freeze,
                                          remit_error *err);
MUST_CHECK remit_status freeze_row_delete(struct sql *sql, const char *user_name, remit_error *err);
MUST_CHECK remit_status freeze_row_find(struct sql *sql, const char *user_name, struct freeze *out,
                                        remit_error *err);

/* The freeze of everyone, or else that of this user. */
MUST_CHECK remit_status freeze_row_covering(struct sql *sql, const char *user_name,
                                            struct freeze *out, remit_error *err);

MUST_CHECK remit_status freeze_rows(struct sql *sql, struct freeze_list *out, remit_error *err);

#endif
