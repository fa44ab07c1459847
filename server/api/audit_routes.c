/* /v1/audit */
#include "api/handlers.h"

#include "api/paging.h"
#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "domain/log.h"
#include "domain/log_search.h"
#include "domain/log_summary.h"
#include "domain/log_verify.h"
#include "domain/renewal.h"
#include "domain/silent_hosts.h"
#include "issue/signer.h"
#include "scope/path.h"
#include "store/fields.h"

#include <inttypes.h>

enum {
    BUCKETS_MAX = 10000
};

/* A filter, and the text that it points into. */
struct search {
    struct log_filter filter;
    struct paging paging;
    int64_t index; /* from the cursor, or -1 */
    struct time_text since;
    struct time_text until;
    struct buffer path;
};

static void search_clear(struct search *search)
{
    buffer_clear(&search->path);
}

/* A misspelt value would match nothing, and pass for an all-clear. */
static remit_status check_choice(const json_t *query, const char *name, const char *const choices[],
                                 remit_error *err)
{
    if (field_text(query, name) == NULL || string_among(field_text(query, name), choices))
        return REMIT_OK;
    SCOPED(buffer) list = {0};
    for (size_t i = 0; choices[i] != NULL; i++)
        buffer_printf(&list, "%s%s", i == 0 ? "" : ", ", choices[i]);
    return FAIL_INPUT(err, "%s: expected one of %s", name, buffer_text(&list));
}

/* SEQ, or inside a list of changes SEQ.INDEX. */
static bool read_position(const char *text, struct search *out)
{
    struct span rest = span_of(text);
    struct span seq;
    out->index = -1;
    if (span_split(&rest, '.', &seq) && !text_to_number(rest, INT32_MAX, &out->index))
        return false;
    return text_to_number(seq, INT64_MAX, &out->paging.cursor);
}

/* Later pages have both `after` and `cursor`, and go on from the cursor. */
static remit_status read_paging(const json_t *query, struct search *out, remit_error *err)
{
    const char *after = field_text(query, "after");
    const char *cursor = field_text(query, "cursor");
    json_auto_t *rest = json_copy((json_t *)query);
    if (rest == NULL)
        return FAIL_MEMORY(err);
    json_object_del(rest, "cursor");
    TRY(paging_read(rest, &out->paging, err));
    out->index = -1;
    if (after != NULL && !read_position(after, out))
        return FAIL_INPUT(err, "after: expected a record's seq, or 0 for the start of the log");
    if (after != NULL && string_equal(document_text(query, "order"), "desc"))
        return FAIL_INPUT(err, "after: it gives the oldest record first, so leave out order=desc");
    if (cursor != NULL && (!read_position(cursor, out) || out->paging.cursor == 0))
        return FAIL_INPUT(err, "cursor: expected the \"next\" of an earlier page");
    return REMIT_OK;
}

static remit_status read_search(const json_t *query, struct search *out, remit_error *err)
{
    static const char *const types[] = {"grant", "refusal", "approval", "revocation",
                                        "hop",   "receipt", "client",   "key",
                                        "store", "closure", "freeze",   NULL};
    static const char *const actions[] = {"read",       "write", "exec", "net",   "http",
                                          "credential", "tool",  "env",  "shell", "verify",
                                          "exit",       "close", NULL};
    TRY(check_choice(query, "type", types, err));
    TRY(check_choice(query, "action", actions, err));
    TRY(check_choice(query, "verdict", (const char *const[]){"allowed", "denied", NULL}, err));
    TRY(check_choice(query, "order", (const char *const[]){"asc", "desc", NULL}, err));
    const char *grant = field_text(query, "grant");
    if (grant != NULL && !secret_is_id(grant))
        return FAIL_INPUT(err, "grant: expected %d lower-case hex digits", ID_SIZE - 1);
    TRY(read_paging(query, out, err));
    const char *path = field_text(query, "path");
    if (path != NULL && path_is_pattern(path))
        return FAIL_INPUT(err, "path: expected an absolute path");
    if (path != NULL)
        TRY_AT(path_clean(path, &out->path, err), err, "path");
    out->since = time_format(out->paging.since);
    out->until = time_format(out->paging.until);
    out->filter = (struct log_filter){query,
                                      out->path.data,
                                      out->paging.since != 0 ? out->since.text : NULL,
                                      out->paging.until != 0 ? out->until.text : NULL,
                                      string_equal(document_text(query, "order"), "desc"),
                                      out->paging.cursor,
                                      out->paging.limit};
    return line_parse(field_text(query, "line"), &out->filter.line, err);
}

/* Without a filter or an order, the route gives the records as they were hashed, for an export. */
static bool is_search(const json_t *query)
{
    const size_t paging = (size_t)(json_object_get(query, "limit") != NULL) +
                          (size_t)(json_object_get(query, "cursor") != NULL) +
                          (size_t)(json_object_get(query, "after") != NULL);
    return json_object_size(query) > paging || strchr(document_text(query, "after"), '.') != NULL;
}

/*
 * A page that resumes, with where to resume next. The log's end is read before the records and its
 * start after them, so neither a new record nor an archive can leave a gap.
 */
static remit_status search_after(struct sql *sql, const struct service *service,
                                 const struct log_search *search, json_t *warnings, json_t **page,
                                 remit_error *err)
{
    const int64_t after = search->filter.cursor;
    const int64_t first = search->index < 0 && after < INT64_MAX ? after + 1 : after;
    SCOPED(log_position) head = {0};
    SCOPED(log_position) removed = {0};
    TRY(log_row_last(sql, INT64_MAX, &head, err));
    if (after > head.seq)
        return FAIL(err, REMIT_CONFLICT,
                    "after: the log ends at record %" PRId64 ", before %" PRId64
                    ". If the store was restored, remit audit --type store shows where",
                    head.seq, after);
    TRY(log_search(sql, search, warnings, page, err));
    TRY(log_read_mark(sql, service, LOG_REMOVED, &removed, err));
    if (first <= removed.seq)
        return FAIL(err, REMIT_CONFLICT,
                    "after: records %" PRId64 " to %" PRId64
                    " are in archives. Read them there, and resume after %" PRId64,
                    first, removed.seq, removed.seq);
    if (document_field(*page, "next") != NULL)
        return document_set(*page, "resume", json_incref(document_field(*page, "next")), err);
    const json_t *records = json_object_get(*page, "records");
    const int64_t last = field_number(json_array_get(records, json_array_size(records) - 1), "seq");
    return document_set(*page, "resume",
                        json_sprintf("%" PRId64, last > head.seq ? last : head.seq), err);
}

remit_status list_records(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(search) search = {0};
    json_auto_t *warnings = json_array();
    json_auto_t *page = NULL;
    TRY(read_search(exchange->query, &search, err));
    /* First, so that the rows include all that a host has reported as complete. */
    TRY(silent_hosts_warn(sql, exchange->service, &search.filter, warnings, err));
    const struct log_search wanted = {search.filter, search.index, is_search(exchange->query)};
    if (field_text(exchange->query, "after") != NULL)
        TRY(search_after(sql, exchange->service, &wanted, warnings, &page, err));
    else
        TRY(log_search(sql, &wanted, warnings, &page, err));
    if (json_array_size(warnings) > 0)
        TRY(document_set(page, "warnings", json_incref(warnings), err));
    TRY(log_describe_start(sql, exchange->service, page, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(page), err);
}

/* Times in one bucket share a prefix of this length. */
static size_t bucket_prefix_length(const char *bucket)
{
    if (string_equal(bucket, "day"))
        return strlen("0000-00-00");
    if (string_equal(bucket, "minute"))
        return strlen("0000-00-00T00:00");
    return strlen("0000-00-00T00");
}

remit_status show_activity(struct sql *sql, void *context, remit_error *err)
{
    static const char start[] = "0000-00-00T00:00:00Z";
    struct exchange *exchange = context;

    const size_t len = bucket_prefix_length(document_text(exchange->query, "bucket"));
    SCOPED(search) search = {0};
    json_auto_t *rows = NULL;
    TRY(check_choice(exchange->query, "bucket",
                     (const char *const[]){"minute", "hour", "day", NULL}, err));
    TRY(read_search(exchange->query, &search, err));
    search.filter.limit = BUCKETS_MAX + 1;
    TRY(log_summary_activity(sql, exchange->service, &search.filter, (int64_t)len, &rows, err));
    const bool is_truncated = json_array_remove(rows, BUCKETS_MAX) == 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *row = json_array_get(rows, i);
        TRY(document_set(row, "time", json_sprintf("%s%s", document_text(row, "time"), &start[len]),
                         err));
    }
    json_auto_t *answer =
        json_pack("{s:O,s:o*}", "buckets", rows, "truncated", is_truncated ? json_true() : NULL);
    TRY(log_describe_start(sql, exchange->service, answer, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, json_incref(answer), err);
}

remit_status verify_records(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct paging paging;
    json_t *result = NULL;
    TRY(paging_read(exchange->query, &paging, err));
    TRY(log_verify(sql, exchange->service, paging.cursor, &result, err));
    return reply_json(&exchange->reply, MHD_HTTP_OK, result, err);
}

remit_status show_checkpoint(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    SCOPED(log_position) head = {0};
    TRY(log_row_last(sql, INT64_MAX, &head, err));
    if (!log_has_valid_tag(exchange->service, &head))
        return FAIL(err, REMIT_CONFLICT,
                    "the service did not write the log's last record, and will not sign it; run "
                    "remit audit verify");
    return reply_json(&exchange->reply, MHD_HTTP_OK,
                      checkpoint_make(exchange->service->master, head.seq, head.hash, clock_now()),
                      err);
}
