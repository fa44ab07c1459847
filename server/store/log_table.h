/* The log table, and the marks that say how far it is archived. */
#ifndef STORE_LOG_TABLE_H
#define STORE_LOG_TABLE_H

#include "store/row.h"

/* The columns from `once` on repeat fields of the record. A packed row reads as a whole one. */
struct log_row {
    json_t *storage;
    int64_t seq;
    const char *hash;
    const char *tag;
    const char *record; /* JSON */
    const char *once;   /* unique, for what may be logged only once */
    const char *time;
    const char *type;
    const char *grant_id;
    const char *user_name;
    const char *task;
    const char *agent;
    const char *host;
    const char *hop;
    const char *action;
    const char *target;
    const char *use_made;
    const char *verdict;
};
ROW_TYPE(log_row);

/* A record without its content, or a mark at one. If none was found, it is the start of the log. */
struct log_position {
    json_t *storage;
    int64_t seq;
    const char *hash;
    const char *tag;
};
ROW_TYPE(log_position);

/* Where receipts of several kinds of run are counted together, the greatest is shown. */
enum {
    LOG_NO_RUN,
    LOG_OBSERVED_RUN,
    LOG_UNOBSERVED_RUN
};

/* What is counted of a receipt. */
struct log_use {
    json_t *storage;
    int64_t seq;
    const char *time;
    const char *hop;
    const char *action;
    const char *target;
    const char *use_kind;
    const char *verdict;
    int64_t run_kind;
};
ROW_TYPE(log_use);

/* A grant, approval or revocation that the log has no record of. */
struct unrecorded_row {
    json_t *storage;
    const char *id;
    const char *kind;
};
ROW_TYPE(unrecorded_row);

/* A record about a client, a key or the store. */
struct admin_record {
    json_t *storage;
    int64_t seq;
    const char *action;
};
ROW_TYPE(admin_record);

/* A record's field that has a column of its own, to filter by. A NULL field ends the list. */
extern const struct log_column {
    const char *field;
    const char *column;
    size_t offset;             /* in struct log_row */
    const char *source_column; /* where a packed row has it, if not in its own column */
} log_columns[];

static inline const char **log_row_field(struct log_row *row, const struct log_column *column)
{
    return (const char **)(void *)((char *)row + column->offset);
}

/* It borrows from `row`. */
static inline struct log_position log_row_position(const struct log_row *row)
{
    return (struct log_position){row->storage, row->seq, row->hash, row->tag};
}

/* A subquery: the `grant_id` and `agent` of every hop. */
#define LOG_HOP_AGENTS "SELECT grant_id, agent FROM log WHERE type = 'hop'"

struct log_filter {
    const json_t *equal; /* values by the fields of log_columns; other keys are ignored */
    const char *path;    /* clean and absolute */
    const char *since;   /* in the records' own form */
    const char *until;
    bool newest_first;
    int64_t cursor; /* the seq to go on from */
    int64_t limit;
    int64_t list_seconds; /* how long before `since` a list of changes may have begun */
    bool omits_lists;     /* those are large, so their `record` is "" */
    const char *line;
    int64_t before; /* only records before this seq */
};

MUST_CHECK remit_status log_row_insert(struct sql *sql, const struct log_row *row,
                                       remit_error *err);
MUST_CHECK remit_status log_row_last(struct sql *sql, int64_t at_most, struct log_position *out,
                                     remit_error *err);
MUST_CHECK remit_status log_run_ended_before(struct sql *sql, const char *grant_id, const char *run,
                                             const char *time, bool *has_ended, remit_error *err);
MUST_CHECK remit_status log_rows(struct sql *sql, const struct log_filter *filter,
                                 struct log_row_list *out, remit_error *err);

/* A grant's receipts after the record `after`, in order. */
MUST_CHECK remit_status log_uses(struct sql *sql, const char *grant_id, int64_t after,
                                 int64_t limit, struct log_use_list *out, remit_error *err);

/* Has it `count` receipts after that record? Those of a grant with the same short key count too. */
MUST_CHECK remit_status log_has_receipts(struct sql *sql, const char *grant_id, int64_t after,
                                         int64_t count, bool *has, remit_error *err);

MUST_CHECK remit_status log_count_receipts(struct sql *sql, const char *grant_id, int64_t through,
                                           int64_t *count, remit_error *err);
MUST_CHECK remit_status log_count_hops(struct sql *sql, const char *grant_id, int64_t *count,
                                       remit_error *err);

/* Counts of receipts by the first `time_len` characters of their time. */
MUST_CHECK remit_status log_activity(struct sql *sql, const struct log_filter *filter,
                                     int64_t time_len, json_t **rows, remit_error *err);

MUST_CHECK remit_status log_mark_find(struct sql *sql, const char *name, struct log_position *out,
                                      remit_error *err);
MUST_CHECK remit_status log_mark_save(struct sql *sql, const char *name,
                                      const struct log_position *mark, remit_error *err);

/* Removes the records up to one, with the grants, approvals and revocations that they vouch for. */
MUST_CHECK remit_status log_rows_remove(struct sql *sql, int64_t through, remit_error *err);

MUST_CHECK remit_status log_unrecorded(struct sql *sql, int64_t limit,
                                       struct unrecorded_row_list *out, remit_error *err);

/* How many of a grant's actions were `allowed`, and how many `denied`. */
MUST_CHECK remit_status log_totals(struct sql *sql, const char *grant_id, json_t **row,
                                   remit_error *err);

/* Those after the record `after`, in order. */
MUST_CHECK remit_status admin_record_list(struct sql *sql, int64_t after,
                                          struct admin_record_list *out, remit_error *err);

MUST_CHECK remit_status admin_record_row(struct sql *sql, int64_t seq, struct log_row *out,
                                         remit_error *err);

#endif
