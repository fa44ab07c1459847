/* The log: every grant, refusal, approval, revocation, receipt and admin change, hash-chained. */
#ifndef DOMAIN_LOG_H
#define DOMAIN_LOG_H

#include "domain/service.h"
#include "store/log_table.h"

enum {
    REASON_MAX = 1000 /* bytes of free text in a record */
};

/* The position before the first record. */
#define LOG_START ((struct log_position){.hash = "", .tag = ""})

/* Adds `record`, which it consumes. It gets its `seq`, and the present `time` if it has none. */
MUST_CHECK remit_status log_append(struct sql *sql, const struct service *service, json_t *record,
                                   remit_error *err);

/* The same for each record of an array, which it only borrows. */
MUST_CHECK remit_status log_append_all(struct sql *sql, const struct service *service,
                                       json_t *records, remit_error *err);

/* Fills the search columns from `record`, which must outlive `out`. */
MUST_CHECK remit_status log_index_record(const json_t *record, struct log_row *out,
                                         remit_error *err);

/* A row as the API shows it: its record, with its `hash`. NULL if memory ran out. */
json_t *log_describe(const struct log_row *row);

/* In constant time. */
bool log_tags_equal(const char *stored, const char *derived);

/* Was this row's hash written by the service? */
bool log_has_valid_tag(const struct service *service, const struct log_position *row);

/* The records up to the first mark are in archives, and those up to the second are only there. */
#define LOG_ARCHIVED "archived"
#define LOG_REMOVED "removed"

/* Sets or moves a mark to `last`. Its tag needs the master secret. */
MUST_CHECK remit_status log_set_mark(struct sql *sql, const struct service *service,
                                     const char *name, const struct log_position *last,
                                     remit_error *err);

/* Gives LOG_START if there is no such mark, or if its tag is wrong. */
MUST_CHECK remit_status log_read_mark(struct sql *sql, const struct service *service,
                                      const char *name, struct log_position *mark,
                                      remit_error *err);

/* If records were removed, adds a signed log start to the API's `answer`. */
MUST_CHECK remit_status log_describe_start(struct sql *sql, const struct service *service,
                                           json_t *answer, remit_error *err);

#endif
