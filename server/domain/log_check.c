#include "domain/log_check.h"

#include "base/clock.h"
#include "domain/approvals.h"
#include "domain/grants.h"
#include "domain/log.h"
#include "domain/revocations.h"
#include "store/fields.h"
#include "token/claims.h"
#include "token/record.h"

#include <inttypes.h>

/* To a search, an empty column is not an absent one. */
static bool same_text(const char *a, const char *b)
{
    return a == NULL || b == NULL ? a == b : string_equal(a, b);
}

static bool columns_agree(struct log_row found, struct log_row expected)
{
    bool agree = same_text(found.once, expected.once);
    for (const struct log_column *column = log_columns; column->field != NULL; column++)
        agree &= same_text(*log_row_field(&found, column), *log_row_field(&expected, column));
    return agree;
}

/* A renewal moves the expiry of a hop's entry, and of nothing else, to its own. */
static remit_status expect_extension(struct sql *sql, const struct feed_entry *row, json_t *record,
                                     remit_error *err)
{
    int64_t line_expiry = 0;
    if (text_or_empty(row->hop_id)[0] == '\0' || !secret_is_id(row->grant_id))
        return REMIT_OK;
    TRY(line_read_expiry(sql, grant_line(row->grant_id), &line_expiry, err));
    const struct time_text latest = time_format(line_expiry);
    if (strcmp(latest.text, document_text(record, "expires_at")) <= 0)
        return REMIT_OK;
    return document_set_text(record, "expires_at", latest.text, err);
}

static bool has_fields(const json_t *record, json_t *fields)
{
    bool agrees = fields != NULL;
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(fields, key, value)
        agrees &= json_is_null(value) ? document_field(record, key) == NULL
                                      : json_equal(value, json_object_get(record, key)) != 0;
    return agrees;
}

/* The record that the tables give now must equal the one that was logged. */
static remit_status check_tables(struct sql *sql, json_t *record, json_t **problem,
                                 remit_error *err)
{
    const char *type = document_text(record, "type");
    const char *id = document_text(record, "grant");
    bool exists = false;
    json_auto_t *current = NULL;
    if (string_equal(type, "revocation")) {
        SCOPED(feed_entry) row = {0};
        TRY(feed_row_find(sql, id, document_text(record, "hop_id"), &row, err));
        exists = ROW_FOUND(&row);
        current = exists ? revocation_record_fields(&row) : NULL;
        TRY(expect_extension(sql, &row, record, err));
    } else if (string_equal(type, "grant") || string_equal(type, "refusal")) {
        SCOPED(grant) row = {0};
        TRY(grant_row_by_id(sql, id, &row, err));
        exists = ROW_FOUND(&row);
        current = exists ? grant_make_record(&row) : NULL;
        /* An older record has no line, which follows from the id anyway. */
        json_object_del(current, "line");
    } else if (string_equal(type, "approval") &&
               string_equal(document_text(record, "action"), "ask")) {
        SCOPED(approval) row = {0};
        TRY(approval_row_by_id(sql, id, &row, err));
        exists = ROW_FOUND(&row);
        current = exists ? approval_make_record(&row) : NULL;
    } else if (string_equal(type, "closure")) {
        SCOPED(closure) row = {0};
        TRY(closure_row_by_seq(sql, field_number(record, "seq"), &row, err));
        exists = ROW_FOUND(&row);
        current = exists ? closure_record_fields(&row) : NULL;
    } else {
        return REMIT_OK;
    }

    if (!has_fields(record, current))
        *problem = json_sprintf("the %s row%s%s %s", type, id[0] != '\0' ? " of grant " : "", id,
                                exists ? "disagrees with the log" : "is missing");
    return REMIT_OK;
}

remit_status log_check_row(struct sql *sql, const struct service *service,
                           const struct log_position *previous, const struct log_row *row,
                           json_t **problem, remit_error *err)
{
    const int64_t expected = previous->seq + 1;
    const int64_t seq = row->seq;
    char hash[HASH_HEX_SIZE];
    json_auto_t *record = NULL;
    TRY(record_hash(previous->hash, row->record, hash, err));
    bool parses = column_parse(row->record, "record", &record, NULL) == REMIT_OK;

    const struct log_position position = log_row_position(row);
    SCOPED(log_row) indexed = {0};
    TRY(log_index_record(record, &indexed, err));

    if (seq < expected)
        *problem = json_string("it stands among the records that were archived and removed");
    else if (seq != expected)
        *problem = json_sprintf("records %" PRId64 " to %" PRId64 " are missing before it",
                                expected, seq - 1);
    else if (parses && field_number(record, "seq") != seq)
        *problem =
            json_sprintf("it was moved here from place %" PRId64, field_number(record, "seq"));
    else if (!parses || !string_equal(hash, row->hash))
        *problem = json_string("its hash is wrong: it, or the hash before it, was edited");
    else if (!log_has_valid_tag(service, &position))
        *problem =
            json_string("it was rewritten, with a new hash, by something other than the service");
    else if (!columns_agree(*row, indexed))
        *problem = json_string("a column that searches use disagrees with the record");
    else
        return check_tables(sql, record, problem, err);
    return *problem == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status log_read_verified(struct sql *sql, const struct service *service,
                               const struct log_row *row, json_t **record, remit_error *err)
{
    SCOPED(log_position) previous = {0};
    json_auto_t *problem = NULL;
    TRY(log_row_last(sql, row->seq - 1, &previous, err));
    if (!ROW_FOUND(&previous))
        TRY(log_read_mark(sql, service, LOG_REMOVED, &previous, err));
    TRY(log_check_row(sql, service, &previous, row, &problem, err));
    return problem != NULL ? REMIT_OK : column_parse(row->record, "record", record, err);
}
