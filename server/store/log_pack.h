/*
 * The packed form of a receipt's row, which stores each field once. What a token's receipts share
 * is a row of log_sources, other fields have columns, and `record` holds the rest. The indexed
 * columns grant_id and task hold short keys. The record is rebuilt, byte for byte, when the row is
 * read.
 */
#ifndef STORE_LOG_PACK_H
#define STORE_LOG_PACK_H

#include "store/row.h"

/* In the order of the values that the functions below give. */
#define LOG_SOURCE_COLUMNS                                                                         \
    "source_grant, source_user, source_task, source_agent, source_host, source_hop, "              \
    "source_claimed"
#define LOG_PACKED_COLUMNS                                                                         \
    "time, type, action, target, use_kind, verdict, run, seq, source, hash, tag, once, record,"    \
    " received_at, grant_id, task"

/* A grant's short key, in SQL. */
#define LOG_GRANT_KEY(id) "substr(" id ", 1, 8)"

enum {
    LOG_PACKED_COUNT = 16,
    LOG_PACKED_TAG_LEN = 32 /* hex digits of the tag that a packed row keeps */
};

/* These give NULL if memory ran out. */

/* The unique key of a record that may be logged only once, or JSON's null. */
json_t *log_once(const json_t *record);

/* The same in a packed row. */
json_t *log_packed_once(const json_t *record);

json_t *log_task_key(const char *task);
json_t *log_pack_source(const json_t *record);

/* A list of changes is stored whole: it is packed already, and is found by its grant's full id. */
bool log_can_pack(const json_t *record);

/* Adds the row's values to `values`. `hash` and `tag` are in hex. */
MUST_CHECK remit_status log_pack(const json_t *record, int64_t source, const char *hash,
                                 const char *tag, json_t *values, remit_error *err);

/* Has a row of log_sources the values that log_pack_source gave? */
bool log_source_is(const json_t *row, const json_t *values);

/* If a row is packed, these give it the values of a whole one: only its hash and tag, or all. */
MUST_CHECK remit_status log_unpack_position(json_t *row, remit_error *err);
MUST_CHECK remit_status log_unpack(json_t *row, remit_error *err);

#endif
