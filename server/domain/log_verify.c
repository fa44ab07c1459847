#include "domain/log_verify.h"

#include "domain/log.h"
#include "domain/log_check.h"
#include "domain/log_summary.h"
#include "domain/roster_check.h"

#include <inttypes.h>

enum {
    PAGE = 2000,
    UNRECORDED_MAX = 100,
    ROSTER_PROBLEMS_MAX = 100
};

static remit_status add_unrecorded(struct sql *sql, json_t *problems, remit_error *err)
{
    SCOPED(unrecorded_row_list) rows = {0};
    TRY(log_unrecorded(sql, UNRECORDED_MAX, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const struct unrecorded_row *row = &rows.items[i];
        json_t *text = json_sprintf("the %s of grant %s is not in the log", row->kind, row->id);
        TRY(document_append(problems, json_pack("{s:n,s:o}", "seq", "problem", text), err));
    }
    return REMIT_OK;
}

/* The last page also has the problems with clients, keys and hosts. */
static remit_status add_roster(struct sql *sql, const struct service *service, int64_t start,
                               json_t *page, remit_error *err)
{
    SCOPED(roster) roster = {0};
    json_auto_t *found = json_array();
    json_auto_t *unchecked = json_array();
    TRY(roster_open(sql, service, start, &roster, err));
    TRY(roster_replay_log(sql, &roster, err));
    TRY(roster_check(sql, service, &roster, found, unchecked, err));
    for (size_t i = 0; i < json_array_size(found) && i <= ROSTER_PROBLEMS_MAX; i++) {
        json_t *text = i < ROSTER_PROBLEMS_MAX
                           ? json_incref(json_array_get(found, i))
                           : json_sprintf("%zu more problems with clients, keys or hosts are not "
                                          "listed",
                                          json_array_size(found) - i);
        TRY(document_append(json_object_get(page, "problems"),
                            json_pack("{s:n,s:o}", "seq", "problem", text), err));
    }
    if (json_array_size(unchecked) == 0)
        return REMIT_OK;
    return document_set(page, "unchecked", json_incref(unchecked), err);
}

static remit_status verify_page(struct sql *sql, const struct service *service,
                                const struct log_position *removed, int64_t after, json_t **out,
                                remit_error *err)
{
    SCOPED(log_position) start = {0};
    SCOPED(log_position) head = {0};
    SCOPED(log_row_list) rows = {0};
    json_auto_t *problems = json_array();
    if (after > 0)
        TRY(log_row_last(sql, after, &start, err));

    TRY(log_rows(sql, &(struct log_filter){.cursor = after, .limit = PAGE}, &rows, err));
    TRY(log_row_last(sql, INT64_MAX, &head, err));

    struct log_position previous = ROW_FOUND(&start) ? start : *removed;
    for (size_t i = 0; i < rows.count; i++) {
        const struct log_row *row = &rows.items[i];
        json_t *problem = NULL;
        TRY(log_check_row(sql, service, &previous, row, &problem, err));
        if (problem != NULL)
            TRY(document_append(
                problems, json_pack("{s:I,s:o}", "seq", (json_int_t)row->seq, "problem", problem),
                err));
        previous = log_row_position(row);
    }
    const int64_t checked = previous.seq;
    TRY(log_summary_check(sql, service, after > 0 && after < INT64_MAX ? after + 1 : INT64_MIN,
                          rows.count < PAGE ? INT64_MAX : checked, problems, err));
    if (rows.count < PAGE)
        TRY(add_unrecorded(sql, problems, err));
    *out = json_pack("{s:I,s:I,s:O,s:o}", "checked", (json_int_t)checked, "total",
                     (json_int_t)head.seq, "problems", problems, "next",
                     rows.count < PAGE ? json_null() : json_sprintf("%" PRId64, checked));
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status log_verify_within(struct sql *sql, const struct service *service, int64_t after,
                               json_t **out, remit_error *err)
{
    SCOPED(log_position) removed = {0};
    json_auto_t *page = NULL;
    TRY(log_read_mark(sql, service, LOG_REMOVED, &removed, err));
    TRY(verify_page(sql, service, &removed, after, &page, err));
    if (document_field(page, "next") == NULL)
        TRY(add_roster(sql, service, removed.seq, page, err));
    TRY(log_describe_start(sql, service, page, err));
    *out = json_incref(page);
    return REMIT_OK;
}

/* Uses one snapshot: a change or an archive between two reads would look like tampering. */
remit_status log_verify(struct sql *sql, const struct service *service, int64_t after, json_t **out,
                        remit_error *err)
{
    TRY(sql_exec(sql, sql->driver->begin_read, err));
    const remit_status status = log_verify_within(sql, service, after, out, err);
    sql_rollback(sql);
    return status;
}
