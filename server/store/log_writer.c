#include "store/log_writer.h"

#include "base/hash.h"
#include "store/fields.h"
#include "store/log_pack.h"

enum {
    /* A server is worth few round trips. SQLite has none, and is slow to bind many values. */
    SERVER_ROWS = SQL_PARAMS_MAX / LOG_PACKED_COUNT,
    EMBEDDED_LOOKUPS = 8,
    SOURCE_ID_DIGITS = 11
};

/* Adds ($1,$2),($3,$4) for two rows of two columns. */
static void add_places(struct buffer *text, size_t rows, size_t columns)
{
    for (size_t i = 0; i < rows * columns; i++) {
        const char *before = i % columns == 0 ? "),(" : ",";
        buffer_printf(text, "%s$%zu", i == 0 ? "(" : before, i + 1);
    }
    buffer_add_byte(text, ')');
}

/* The last lookup repeats a key, so that one prepared statement serves all. */
static remit_status find_keys(struct sql *sql, const json_t *keys, json_t *found, remit_error *err)
{
    const size_t count = json_array_size(keys);
    const size_t step = 2 * (size_t)(sql->driver->is_shared ? SERVER_ROWS : EMBEDDED_LOOKUPS);
    SCOPED(buffer) select = {0};
    /* With IN, PostgreSQL would keep a plan from when the log was short, and scan all of it. */
    buffer_add_string(&select, "SELECT column1 AS once FROM (VALUES ");
    add_places(&select, step, 1);
    buffer_add_string(&select,
                      ") AS keys WHERE (SELECT seq FROM log WHERE once = column1) IS NOT NULL");
    TRY(buffer_check(&select, err));
    for (size_t start = 0; start < count; start += step) {
        json_auto_t *params = json_array();
        json_auto_t *rows = NULL;
        for (size_t i = start; i < start + step; i++)
            TRY(document_append(params, json_incref(json_array_get(keys, i < count ? i : start)),
                                err));
        TRY(sql_query(sql, select.data, json_incref(params), &rows, err));
        for (size_t i = 0; i < json_array_size(rows); i++)
            TRY(document_set(found, document_text(json_array_get(rows, i), "once"), json_true(),
                             err));
    }
    return REMIT_OK;
}

/* A receipt may be in a packed row or in a whole one, so both keys are tried. */
remit_status log_drop_repeats(struct sql *sql, const json_t *records, json_t *fresh,
                              remit_error *err)
{
    json_auto_t *keys = json_array();
    json_auto_t *seen = json_object();
    for (size_t i = 0; i < json_array_size(records); i++) {
        TRY(document_append(keys, log_packed_once(json_array_get(records, i)), err));
        TRY(document_append(keys, log_once(json_array_get(records, i)), err));
    }
    TRY(find_keys(sql, keys, seen, err));
    for (size_t i = 0; i < json_array_size(records); i++) {
        const char *packed = json_string_value(json_array_get(keys, 2 * i));
        const char *whole = json_string_value(json_array_get(keys, 2 * i + 1));
        if (json_object_get(seen, packed) != NULL || json_object_get(seen, whole) != NULL)
            continue;
        TRY(document_set(seen, packed, json_true(), err));
        TRY(document_append(fresh, json_incref(json_array_get(records, i)), err));
    }
    return REMIT_OK;
}

void log_writer_clear(struct log_writer *writer)
{
    json_decref(writer->values);
    json_decref(writer->source);
    json_decref(writer->source_ids);
    buffer_clear(&writer->insert);
}

/* Its id is a hash of its values. *id is 0 if a row with other values has that id. */
static remit_status store_source(struct sql *sql, json_t *values, const char *text, int64_t *id,
                                 remit_error *err)
{
    char hash[HASH_HEX_SIZE];
    json_auto_t *row = NULL;
    hash_hex(span_of(text), hash);
    hash[SOURCE_ID_DIGITS] = '\0';
    *id = strtoll(hash, NULL, 16) + 1;
    TRY(sql_find(sql, "SELECT * FROM log_sources WHERE source_id = $1",
                 json_pack("[I]", (json_int_t)*id), &row, err));
    if (row != NULL) {
        *id = log_source_is(row, values) ? *id : 0;
        return REMIT_OK;
    }
    json_auto_t *params = json_copy(values);
    TRY(document_append(params, json_integer(*id), err));
    return sql_query(sql,
                     "INSERT INTO log_sources (" LOG_SOURCE_COLUMNS
                     ", source_id) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
                     json_incref(params), NULL, err);
}

/* Most receipts have the source of the one before. */
static remit_status find_source(struct log_writer *writer, const json_t *record, remit_error *err)
{
    json_auto_t *values = log_pack_source(record);
    if (json_equal(values, writer->source))
        return REMIT_OK;
    SCOPED_STRING text = NULL;
    TRY(document_to_string(values, &text, err));
    if (writer->source_ids == NULL)
        writer->source_ids = json_object();
    writer->source_id = field_number(writer->source_ids, text);
    if (writer->source_id == 0)
        TRY(store_source(writer->sql, values, text, &writer->source_id, err));
    json_decref(writer->source);
    writer->source = json_incref(values);
    return document_set(writer->source_ids, text, json_integer(writer->source_id), err);
}

/* Inserts so many of the rows that wait, from `first` on. */
static remit_status insert(struct log_writer *writer, size_t first, size_t rows, remit_error *err)
{
    if (rows != writer->insert_rows) {
        buffer_truncate(&writer->insert, 0);
        buffer_add_string(&writer->insert, "INSERT INTO log (" LOG_PACKED_COLUMNS ") VALUES ");
        add_places(&writer->insert, rows, LOG_PACKED_COUNT);
        TRY(buffer_check(&writer->insert, err));
        writer->insert_rows = rows;
    }
    json_auto_t *params = json_array();
    for (size_t i = first * LOG_PACKED_COUNT; i < (first + rows) * LOG_PACKED_COUNT; i++)
        TRY(document_append(params, json_incref(json_array_get(writer->values, i)), err));
    return writer->sql->driver->execute(writer->sql, writer->insert.data, params, NULL, err);
}

/* In powers of two, so that a connection prepares few statements. */
remit_status log_writer_flush(struct log_writer *writer, remit_error *err)
{
    const size_t count = json_array_size(writer->values) / LOG_PACKED_COUNT;
    for (size_t done = 0, rows = SERVER_ROWS; done < count; done += rows) {
        while (rows > count - done)
            rows /= 2;
        TRY(insert(writer, done, rows, err));
    }
    json_array_clear(writer->values);
    return REMIT_OK;
}

remit_status log_writer_add(struct log_writer *writer, const json_t *record, const char *hash,
                            const char *tag, bool *is_packed, remit_error *err)
{
    const bool can_pack = log_can_pack(record);
    if (can_pack)
        TRY(find_source(writer, record, err));
    *is_packed = can_pack && writer->source_id != 0;
    if (writer->values == NULL)
        writer->values = json_array();
    if (*is_packed)
        TRY(log_pack(record, writer->source_id, hash, tag, writer->values, err));
    const bool waits = *is_packed && writer->sql->driver->is_shared &&
                       json_array_size(writer->values) < SQL_PARAMS_MAX;
    return waits ? REMIT_OK : log_writer_flush(writer, err);
}
