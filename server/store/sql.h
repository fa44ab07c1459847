/*
 * What a database must provide. The rest of the store is written once, in SQL that SQLite and
 * PostgreSQL share, with $1, $2, ... for its parameters.
 */
#ifndef STORE_SQL_H
#define STORE_SQL_H

#include "base/document.h"
#include "store/cause.h"

enum {
    SQL_PARAMS_MAX = 1024
};

/* Starts a statement whose best plan depends on its values, so that no plan is kept for it. */
#define SQL_REPLAN "/* replan */ "

/* A connection, used by one thread at a time. A driver's own type starts with one of these. */
struct sql {
    const struct sql_driver *driver;
    struct sql *next_idle;
    int64_t instance; /* tells one run of one database server from any other; 0 if there is none */
};

/* A failure of the database itself is REMIT_UNAVAILABLE, with a cause. */
struct sql_driver {
    const char *begin;      /* starts a write transaction, and locks out other writers */
    const char *begin_read; /* starts a snapshot, and takes no lock */
    const char *serial_key; /* the type of a primary key that counts up */
    const char *text_type;  /* of text that sorts by its bytes */
    bool is_shared;         /* other services may write to it too */
    remit_status (*open)(const char *location, struct sql **out, remit_error *err);
    /* Optional. Applies settings that alter the database, once its schema is known to be ours. */
    remit_status (*tune)(struct sql *sql, remit_error *err);
    bool (*is_usable)(struct sql *sql); /* asked between uses; false if it must be opened again */
    void (*close)(struct sql *sql);
    /* `params` is NULL or an array of strings, integers and nulls. Each row is added as an object
     * with every column. */
    remit_status (*execute)(struct sql *sql, const char *statement, const json_t *params,
                            json_t *rows, remit_error *err);
};

extern const struct sql_driver sqlite_driver, postgres_driver;

/* Closes a connection, if there is one, which undoes what it has not committed. */
void sql_clear(struct sql **sql);
#define SCOPED_SQL __attribute__((cleanup(sql_clear))) struct sql *

MUST_CHECK remit_status sql_begin(struct sql *sql, remit_error *err);

/* Rolls back. If that fails and the transaction stays open, the connection is not usable. */
void sql_rollback(struct sql *sql);

MUST_CHECK remit_status sql_exec(struct sql *sql, const char *statement, remit_error *err);

/* These consume `params`, and take NULL for a failed allocation. `rows` may be NULL. */
MUST_CHECK remit_status sql_query(struct sql *sql, const char *statement, json_t *params,
                                  json_t **rows, remit_error *err);

/* *row is NULL if there is none. */
MUST_CHECK remit_status sql_find(struct sql *sql, const char *statement, json_t *params,
                                 json_t **row, remit_error *err);

/* For a statement that selects one integer. NULL, or no row, gives 0. */
MUST_CHECK remit_status sql_number(struct sql *sql, const char *statement, json_t *params,
                                   int64_t *out, remit_error *err);

#endif
