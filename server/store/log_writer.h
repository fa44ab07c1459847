/* Adding many receipts to the log table, in few statements. */
#ifndef STORE_LOG_WRITER_H
#define STORE_LOG_WRITER_H

#include "store/sql.h"

/* Adds to `fresh` each record that is neither in the log nor earlier in `records`. */
MUST_CHECK remit_status log_drop_repeats(struct sql *sql, const json_t *records, json_t *fresh,
                                         remit_error *err);

/* It starts zeroed, but for `sql`, and lasts at most one transaction. */
struct log_writer {
    struct sql *sql;
    json_t *values; /* of the rows that wait */
    json_t *source; /* the values of the last row's */
    int64_t source_id;
    json_t *source_ids; /* by their values as JSON */
    struct buffer insert;
    size_t insert_rows; /* how many that statement takes */
};

void log_writer_clear(struct log_writer *writer);

/* If *is_packed is false, nothing waits, and the caller stores the record whole. */
MUST_CHECK remit_status log_writer_add(struct log_writer *writer, const json_t *record,
                                       const char *hash, const char *tag, bool *is_packed,
                                       remit_error *err);

MUST_CHECK remit_status log_writer_flush(struct log_writer *writer, remit_error *err);

#endif
