/* What only a SQLite store can do: be copied as a file, and be put out of use. */
#ifndef STORE_SQLITE_H
#define STORE_SQLITE_H

#include "store/sql.h"

/* Serving from a file that is out of use would forget what was revoked since, so none opens. */
enum sqlite_standing {
    SQLITE_IN_USE,
    SQLITE_BACKUP,
    SQLITE_MOVED
};

MUST_CHECK remit_status sqlite_set_standing(struct sql *sql, enum sqlite_standing standing,
                                            remit_error *err);

/* Writes one moment of the store at `from`, which may be in use, to the empty file `to`. */
MUST_CHECK remit_status sqlite_copy(const char *from, const char *to, enum sqlite_standing standing,
                                    remit_error *err);

#endif
