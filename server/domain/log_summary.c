#include "domain/log_summary.h"

#include "base/hash.h"
#include "domain/log.h"
#include "domain/log_check.h"
#include "store/fields.h"
#include "store/summary_table.h"

#include <inttypes.h>
#include <sodium.h>

enum {
    /* A grant gets a summary at so many receipts, which makes its size small beside theirs. */
    FIRST_AT = 2500,
    RENEW_AFTER = 500,
    DUE_PATHS = 1000, /* in one report: long lists of changes take as long to read */
    PAGE = FIRST_AT
};

/* It covers the hash of the last receipt, so it is of no use with another history. */
static remit_status derive_tag(struct sql *sql, const struct service *service,
                               const struct summary_row *row, char tag[HASH_HEX_SIZE],
                               remit_error *err)
{
    SCOPED(log_position) last = {0};
    SCOPED(buffer) statement = {0};
    unsigned char bytes[crypto_generichash_BYTES];
    char hash[2 * sizeof bytes + 1];
    TRY(log_row_last(sql, row->seq, &last, err));
    /* BLAKE2b, because the text is long and is hashed twice for each batch. */
    crypto_generichash(bytes, sizeof bytes, (const unsigned char *)row->summary,
                       strlen(row->summary), NULL, 0);
    sodium_bin2hex(hash, sizeof hash, bytes, sizeof bytes);
    buffer_printf(&statement, "summary %" PRId64 " %s %s %s", row->seq, hash, row->grant_id,
                  last.hash);
    TRY(buffer_check(&statement, err));
    log_tag_derive(service->master, statement.data, tag);
    return REMIT_OK;
}

/* The tally is empty unless the service wrote `row`. */
static remit_status open_row(struct sql *sql, const struct service *service,
                             const struct summary_row *row, struct log_tally *out, remit_error *err)
{
    char tag[HASH_HEX_SIZE];
    if (ROW_FOUND(row))
        TRY(derive_tag(sql, service, row, tag, err));
    if (ROW_FOUND(row) && log_tags_equal(row->tag, tag))
        return log_tally_open(row->summary, row->seq, out, err);
    return log_tally_open(NULL, 0, out, err);
}

static remit_status load(struct sql *sql, const struct service *service, const char *grant,
                         struct log_tally *out, remit_error *err)
{
    SCOPED(summary_row) row = {0};
    TRY(summary_row_find(sql, grant, &row, err));
    return open_row(sql, service, &row, out, err);
}

static remit_status save(struct sql *sql, const struct service *service, const char *grant,
                         const struct log_tally *tally, remit_error *err)
{
    SCOPED_STRING text = NULL;
    char tag[HASH_HEX_SIZE];
    TRY(log_tally_write(tally, &text, err));
    const struct summary_row row = {
        .grant_id = grant, .seq = tally->seq, .tag = tag, .summary = text};
    TRY(derive_tag(sql, service, &row, tag, err));
    return summary_row_save(sql, &row, err);
}

static remit_status add_record(struct log_tally *tally, const json_t *record, remit_error *err)
{
    struct log_use use = {.seq = field_number(record, "seq"),
                          .time = document_text(record, "time"),
                          .hop = field_text(record, "hop"),
                          .action = field_text(record, "action"),
                          .target = field_text(record, "target"),
                          .use_kind = field_text(record, "use"),
                          .verdict = field_text(record, "verdict")};
    if (json_is_true(json_object_get(record, "observed")))
        use.run_kind = LOG_OBSERVED_RUN;
    else if (field_text(record, "run") != NULL)
        use.run_kind = LOG_UNOBSERVED_RUN;
    return log_tally_add(tally, &use, err);
}

static remit_status add_if_genuine(struct sql *sql, const struct service *service,
                                   const struct log_row *row, struct log_tally *tally,
                                   remit_error *err)
{
    json_auto_t *record = NULL;
    TRY(log_read_verified(sql, service, row, &record, err));
    return record == NULL ? REMIT_OK : add_record(tally, record, err);
}

/* Adds a page of the receipts before `end`. It stops at one that does not verify. */
static remit_status add_earlier(struct sql *sql, const struct service *service, const char *grant,
                                int64_t end, struct log_tally *tally, bool *is_done,
                                remit_error *err)
{
    json_auto_t *wanted = json_pack("{s:s,s:s}", "type", "receipt", "grant", grant);
    SCOPED(log_row_list) rows = {0};
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    const struct log_filter filter = {wanted, .cursor = tally->seq, .limit = PAGE, .before = end};
    TRY(log_rows(sql, &filter, &rows, err));
    bool is_sound = true;
    for (size_t i = 0; is_sound && i < rows.count; i++) {
        TRY(add_if_genuine(sql, service, &rows.items[i], tally, err));
        is_sound = tally->seq == rows.items[i].seq;
    }
    *is_done = is_sound && rows.count < PAGE;
    return REMIT_OK;
}

/* A grant with many receipts from before summaries catches up by one page at each report. */
static remit_status update_grant(struct sql *sql, const struct service *service, const char *grant,
                                 const json_t *receipts, remit_error *err)
{
    int64_t seq = 0;
    bool is_due = false;
    TRY(summary_row_seq(sql, grant, &seq, err));
    TRY(log_has_receipts(sql, grant, seq, seq == 0 ? FIRST_AT : RENEW_AFTER, &is_due, err));
    size_t paths = 0;
    for (size_t i = 0; i < json_array_size(receipts); i++)
        paths += json_array_size(json_object_get(json_array_get(receipts, i), "changes"));
    if (!is_due && paths < DUE_PATHS)
        return REMIT_OK;
    SCOPED(log_tally) tally = {0};
    bool is_done = false;
    TRY(load(sql, service, grant, &tally, err));
    const int64_t loaded = tally.seq;
    TRY(add_earlier(sql, service, grant, field_number(json_array_get(receipts, 0), "seq"), &tally,
                    &is_done, err));
    for (size_t i = 0; is_done && i < json_array_size(receipts); i++)
        TRY(add_record(&tally, json_array_get(receipts, i), err));
    return tally.seq == loaded ? REMIT_OK : save(sql, service, grant, &tally, err);
}

remit_status log_summary_update(struct sql *sql, const struct service *service,
                                const json_t *records, remit_error *err)
{
    json_auto_t *by_grant = json_object();
    for (size_t i = 0; i < json_array_size(records); i++) {
        json_t *record = json_array_get(records, i);
        const char *id = field_text(record, "grant");
        if (id == NULL || !string_equal(document_text(record, "type"), "receipt"))
            continue;
        if (json_object_get(by_grant, id) == NULL)
            TRY(document_set(by_grant, id, json_array(), err));
        TRY(document_append(json_object_get(by_grant, id), json_incref(record), err));
    }
    const char *grant = NULL;
    json_t *receipts = NULL;
    json_object_foreach(by_grant, grant, receipts)
        TRY(update_grant(sql, service, grant, receipts, err));
    return REMIT_OK;
}

remit_status log_summary_read(struct sql *sql, const struct service *service, const char *grant,
                              struct log_tally *out, remit_error *err)
{
    TRY(load(sql, service, grant, out, err));
    for (bool more = true; more;) {
        SCOPED(log_use_list) rows = {0};
        TRY(log_uses(sql, grant, out->seq, PAGE, &rows, err));
        for (size_t i = 0; i < rows.count; i++)
            TRY(log_tally_add(out, &rows.items[i], err));
        /* Only an edit numbers a row 0, and that cursor would start again. */
        more = rows.count == PAGE && out->seq != 0;
    }
    return REMIT_OK;
}

remit_status log_summary_totals(struct sql *sql, const struct service *service, const char *grant,
                                json_t **totals, remit_error *err)
{
    SCOPED(log_tally) tally = {0};
    int64_t seq = 0;
    TRY(summary_row_seq(sql, grant, &seq, err));
    if (seq == 0)
        return log_totals(sql, grant, totals, err);
    TRY(log_summary_read(sql, service, grant, &tally, err));
    *totals = json_pack("{s:I,s:I}", "allowed", tally.allowed, "denied", tally.denied);
    return *totals == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

/* A summary counts all of a grant's receipts, so it cannot answer a narrower question. */
static bool filters_only_by_grant(const struct log_filter *filter)
{
    for (const struct log_column *column = log_columns; column->field != NULL; column++)
        if (!string_equal(column->field, "grant") &&
            field_text(filter->equal, column->field) != NULL)
            return false;
    return filter->path == NULL && filter->line == NULL;
}

remit_status log_summary_activity(struct sql *sql, const struct service *service,
                                  const struct log_filter *filter, int64_t time_len, json_t **rows,
                                  remit_error *err)
{
    const char *grant = field_text(filter->equal, "grant");
    SCOPED(log_tally) tally = {0};
    int64_t seq = 0;
    if (grant != NULL && filters_only_by_grant(filter))
        TRY(summary_row_seq(sql, grant, &seq, err));
    if (seq != 0) {
        TRY(log_summary_read(sql, service, grant, &tally, err));
        TRY(log_tally_activity(&tally, filter, time_len, rows, err));
    }
    return *rows != NULL ? REMIT_OK : log_activity(sql, filter, time_len, rows, err);
}

/* Each receipt that it counts was genuine, so it is right if it counts as many as there are. */
remit_status log_summary_check(struct sql *sql, const struct service *service, int64_t first,
                               int64_t last, json_t *problems, remit_error *err)
{
    SCOPED(summary_row_list) rows = {0};
    TRY(summary_rows(sql, first, last, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const struct summary_row *row = &rows.items[i];
        SCOPED(log_tally) tally = {0};
        int64_t count = 0;
        TRY(open_row(sql, service, row, &tally, err));
        TRY(log_count_receipts(sql, row->grant_id, row->seq, &count, err));
        if (tally.seq != 0 && tally.receipts == count)
            continue;
        json_t *text =
            json_sprintf("the summary of grant %s disagrees with the log", row->grant_id);
        TRY(document_append(problems, json_pack("{s:n,s:o}", "seq", "problem", text), err));
    }
    return REMIT_OK;
}
