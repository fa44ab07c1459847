/* The tables, as a list of migrations. */
#ifndef STORE_SCHEMA_H
#define STORE_SCHEMA_H

#include "store/sql.h"

/* Applies those that the database lacks, inside the caller's transaction. */
MUST_CHECK remit_status schema_migrate(struct sql *sql, remit_error *err);

/* Refuses a database that a newer version has migrated. */
MUST_CHECK remit_status schema_check(struct sql *sql, remit_error *err);

#endif
