#include "domain/changes.h"

#include "domain/log.h"
#include "store/fields.h"
#include "verify/state/change_list.h"

remit_status changes_sanitize(const json_t *changes, json_t *record, bool *is_valid,
                              remit_error *err)
{
    SCOPED(change_reader) reader = {changes};
    SCOPED(change_list) list = {0};
    SCOPED(buffer) storage = {0};
    *is_valid = string_equal(document_text(record, "type"), "receipt") &&
                string_equal(document_text(record, "action"), "write") &&
                string_equal(document_text(record, "verdict"), "allowed") &&
                string_equal(document_text(record, "use"), USE_CHANGED);
    while (*is_valid && change_reader_next(&reader)) {
        struct changed_path change = reader.current;
        change.path = change_path_safe(change.path, &storage);
        TRY(buffer_check(&storage, err));
        *is_valid = change.path[0] == '/' && strlen(change.path) < CHANGE_PATH_MAX;
        TRY(change_list_add(&list, &change, err));
    }
    TRY(buffer_check(&reader.path, err));
    *is_valid &= change_reader_check(&reader, NULL) == REMIT_OK;
    return *is_valid ? change_list_store(&list, record, err) : REMIT_OK;
}

bool changes_is_list(const struct log_row *row)
{
    return string_equal(text_or_empty(row->use_made), USE_CHANGED);
}

remit_status changes_read(struct sql *sql, int64_t seq, json_t **record, remit_error *err)
{
    SCOPED(log_row) row = {0};
    TRY(admin_record_row(sql, seq, &row, err));
    if (!ROW_FOUND(&row))
        return REMIT_OK;
    *record = log_describe(&row);
    return *record == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
