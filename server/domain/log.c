#include "domain/log.h"

#include "base/clock.h"
#include "issue/signer.h"
#include "store/fields.h"
#include "store/log_pack.h"
#include "store/log_writer.h"
#include "token/record.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

remit_status log_index_record(const json_t *record, struct log_row *out, remit_error *err)
{
    json_auto_t *once = log_once(record);
    if (once == NULL)
        return FAIL_MEMORY(err);
    for (const struct log_column *column = log_columns; column->field != NULL; column++)
        *log_row_field(out, column) = field_text(record, column->field);
    return ROW_SET_TEXT(out, once, json_string_value(once), err);
}

/* `previous` is the hash of the record before, and becomes this one's. */
static remit_status append(struct log_writer *writer, const struct service *service, json_t *record,
                           int64_t seq, struct buffer *previous, remit_error *err)
{
    TRY(document_set(record, "seq", json_integer(seq), err));
    if (document_field(record, "time") == NULL)
        TRY(document_set(record, "time", json_string(time_format(clock_now()).text), err));

    SCOPED_STRING text = NULL;
    char hash[HASH_HEX_SIZE];
    char tag[HASH_HEX_SIZE];
    bool is_packed = false;
    TRY(buffer_check(previous, err));
    TRY(record_canonical(record, &text, err));
    TRY(record_hash(buffer_text(previous), text, hash, err));
    buffer_truncate(previous, 0);
    buffer_add_string(previous, hash);
    log_tag_derive(service->master, hash, tag);
    TRY(log_writer_add(writer, record, hash, tag, &is_packed, err));
    if (is_packed)
        return REMIT_OK;
    SCOPED(log_row) row = {.seq = seq, .hash = hash, .tag = tag, .record = text};
    TRY(log_index_record(record, &row, err));
    return log_row_insert(writer->sql, &row, err);
}

remit_status log_append_all(struct sql *sql, const struct service *service, json_t *records,
                            remit_error *err)
{
    SCOPED(log_position) last = {0};
    SCOPED(log_writer) writer = {sql};
    SCOPED(buffer) previous = {0};
    if (json_array_size(records) == 0)
        return REMIT_OK;
    TRY(log_row_last(sql, INT64_MAX, &last, err));
    buffer_add_string(&previous, last.hash);
    for (size_t i = 0; i < json_array_size(records); i++)
        TRY(append(&writer, service, json_array_get(records, i), last.seq + 1 + (int64_t)i,
                   &previous, err));
    return log_writer_flush(&writer, err);
}

remit_status log_append(struct sql *sql, const struct service *service, json_t *record,
                        remit_error *err)
{
    json_auto_t *records = json_pack("[o]", record);
    return records == NULL ? FAIL_MEMORY(err) : log_append_all(sql, service, records, err);
}

json_t *log_describe(const struct log_row *row)
{
    json_auto_t *record = NULL;
    /* One damaged record must not hide the rest from whoever is looking into it. */
    if (column_parse(row->record, "record", &record, NULL) != REMIT_OK)
        record = json_pack("{s:I,s:s}", "seq", (json_int_t)row->seq, "type", "damaged");
    return json_object_set_new(record, "hash", json_string(row->hash)) == 0 ? json_incref(record)
                                                                            : NULL;
}

bool log_tags_equal(const char *stored, const char *derived)
{
    return strlen(stored) == strlen(derived) &&
           sodium_memcmp(derived, stored, strlen(derived)) == 0;
}

bool log_has_valid_tag(const struct service *service, const struct log_position *row)
{
    char tag[HASH_HEX_SIZE];
    log_tag_derive(service->master, row->hash, tag);
    if (strlen(row->tag) == LOG_PACKED_TAG_LEN)
        tag[LOG_PACKED_TAG_LEN] = '\0';
    return log_tags_equal(row->tag, tag);
}

/* A record's hash has no space, so a record's tag cannot be reused as a mark's. */
static void derive_mark_tag(const struct service *service, const char *name,
                            const struct log_position *row, char tag[HASH_HEX_SIZE])
{
    char statement[3 * HASH_HEX_SIZE];
    (void)snprintf(statement, sizeof statement, "%s %" PRId64 " %s", name, row->seq, row->hash);
    log_tag_derive(service->master, statement, tag);
}

remit_status log_set_mark(struct sql *sql, const struct service *service, const char *name,
                          const struct log_position *last, remit_error *err)
{
    char tag[HASH_HEX_SIZE];
    derive_mark_tag(service, name, last, tag);
    const struct log_position mark = {.seq = last->seq, .hash = last->hash, .tag = tag};
    return log_mark_save(sql, name, &mark, err);
}

remit_status log_read_mark(struct sql *sql, const struct service *service, const char *name,
                           struct log_position *mark, remit_error *err)
{
    SCOPED(log_position) stored = {0};
    char tag[HASH_HEX_SIZE];
    TRY(log_mark_find(sql, name, &stored, err));
    derive_mark_tag(service, name, &stored, tag);
    *mark = LOG_START;
    if (log_tags_equal(stored.tag, tag))
        *mark = log_position_retain(&stored);
    return REMIT_OK;
}

remit_status log_describe_start(struct sql *sql, const struct service *service, json_t *answer,
                                remit_error *err)
{
    SCOPED(log_position) mark = {0};
    TRY(log_read_mark(sql, service, LOG_REMOVED, &mark, err));
    if (!ROW_FOUND(&mark))
        return REMIT_OK;
    return document_set(answer, "archived",
                        log_start_make(service->master, mark.seq, mark.hash, clock_now()), err);
}
