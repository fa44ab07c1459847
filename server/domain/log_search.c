#include "domain/log_search.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/secret.h"
#include "domain/changes.h"
#include "domain/log.h"
#include "domain/reach.h"
#include "scope/path.h"
#include "store/fields.h"
#include "verify/state/change_list.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    LISTS_MAX = 200 /* that one page reads, however few of their paths match */
};

struct page {
    const struct log_search *search;
    struct reach reach;
    json_t *records;
    /* The last record that was read, and if only in part, its last change that the page has. */
    int64_t seq;
    int64_t index;
    size_t lists;
    bool has_hidden_reader;
};

static void page_clear(struct page *page)
{
    reach_clear(&page->reach);
    json_decref(page->records);
}

static bool is_full(const struct page *page)
{
    return json_array_size(page->records) == (size_t)page->search->filter.limit;
}

static remit_status add_record(struct page *page, json_t *record, remit_error *err)
{
    const char *action = document_text(page->search->filter.equal, "action");
    /* Of an observed command's tree, only what was read is unknown. */
    const bool writes = !string_equal(action, "read") &&
                        string_equal(document_text(record, "action"), "write") &&
                        !json_is_true(json_object_get(record, "observed"));
    bool is_excluded = false;
    TRY(reach_excludes(&page->reach, record, writes ? KIND_WRITE : KIND_READ, &is_excluded, err));
    if (!is_excluded)
        return document_append(page->records, json_incref(record), err);
    if (action[0] == '\0') {
        TRY(reach_excludes(&page->reach, record, KIND_READ, &is_excluded, err));
        page->has_hidden_reader |= !is_excluded;
    }
    return REMIT_OK;
}

static bool matches(const struct log_filter *filter, const struct changed_path *change,
                    int64_t start)
{
    if (filter->path != NULL && !path_is_within(change->path, filter->path) &&
        !(change->is_tree && path_is_within(filter->path, change->path)))
        return false;
    const struct time_text time = time_format(start + change->seconds);
    return (filter->since == NULL || strcmp(time.text, filter->since) >= 0) &&
           (filter->until == NULL || strcmp(time.text, filter->until) <= 0);
}

static bool was_shown(const struct log_search *search, int64_t seq, int64_t index)
{
    if (search->index < 0 || seq != search->filter.cursor)
        return false;
    return search->filter.newest_first ? index >= search->index : index <= search->index;
}

/* Adds the fields in which each matching change differs from its record, in the list's order. */
static remit_status find_changes(const struct log_search *search, int64_t seq, const json_t *record,
                                 json_t *found, remit_error *err)
{
    SCOPED(change_reader) reader = {json_object_get(record, "changes")};
    int64_t start = 0;
    TRY(time_parse(document_text(record, "time"), &start, err));
    while (change_reader_next(&reader)) {
        const struct changed_path *change = &reader.current;
        const json_int_t index = (json_int_t)reader.count - 1;
        if (was_shown(search, seq, index) || !matches(&search->filter, change, start))
            continue;
        TRY(document_append(found,
                            json_pack("{s:I,s:s,s:s,s:s*}", "index", index, "target", change->path,
                                      "time", time_format(start + change->seconds).text,
                                      "operation", change->is_tree ? "rename" : NULL),
                            err));
    }
    return change_reader_check(&reader, err);
}

/* Each receipt has an id of its own, for readers that drop repeats by it. */
static remit_status add_change(struct page *page, json_t *record, json_t *own, remit_error *err)
{
    char name[2 * ID_SIZE];
    char hash[HASH_HEX_SIZE];
    page->index = field_number(own, "index");
    (void)snprintf(name, sizeof name, "%.32s.%" PRId64, document_text(record, "id"), page->index);
    hash_hex(span_of(name), hash);
    json_auto_t *receipt = json_copy(record);
    TRY(document_set(receipt, "id", json_stringn(hash, ID_SIZE - 1), err));
    if (json_object_update(receipt, own) != 0)
        return FAIL_MEMORY(err);
    return document_append(page->records, json_incref(receipt), err);
}

/* Only a run's first change to a path is on record, so it may have changed it until its end. */
static remit_status admit_earlier_changes(struct sql *sql, const json_t *record,
                                          struct log_filter *filter, remit_error *err)
{
    bool has_ended = true;
    if (filter->path != NULL && filter->since != NULL &&
        strcmp(document_text(record, "time"), filter->since) < 0)
        TRY(log_run_ended_before(sql, document_text(record, "grant"), document_text(record, "run"),
                                 filter->since, &has_ended, err));
    if (!has_ended)
        filter->since = NULL;
    return REMIT_OK;
}

static remit_status add_list(struct page *page, remit_error *err)
{
    json_auto_t *record = NULL;
    json_auto_t *found = json_array();
    page->lists++;
    TRY(changes_read(page->reach.sql, page->seq, &record, err));
    if (record == NULL)
        return REMIT_OK;
    struct log_search search = *page->search;
    TRY(admit_earlier_changes(page->reach.sql, record, &search.filter, err));
    const remit_status status = find_changes(&search, page->seq, record, found, NULL);
    if (status == REMIT_NO_MEMORY)
        return FAIL_MEMORY(err);
    /* A list that is damaged may have held the path, so it is shown as it is. */
    if (status != REMIT_OK)
        return add_record(page, record, err);

    json_object_del(record, "changes");
    const size_t count = json_array_size(found);
    for (size_t i = 0; i < count; i++) {
        if (is_full(page))
            return REMIT_OK;
        const size_t at = page->search->filter.newest_first ? count - 1 - i : i;
        TRY(add_change(page, record, json_array_get(found, at), err));
    }
    page->index = -1;
    return REMIT_OK;
}

static remit_status add_row(struct page *page, const struct log_row *row, remit_error *err)
{
    page->seq = row->seq;
    if (page->search->expands && changes_is_list(row))
        return add_list(page, err);
    /* A cursor inside a record that has no parts is past all of it. */
    if (page->search->index >= 0 && row->seq == page->search->filter.cursor)
        return REMIT_OK;
    json_auto_t *record = log_describe(row);
    return add_record(page, record, err);
}

static json_t *make_cursor(const struct page *page, bool has_more_rows)
{
    if (page->index >= 0)
        return json_sprintf("%" PRId64 ".%" PRId64, page->seq, page->index);
    return has_more_rows ? json_sprintf("%" PRId64, page->seq) : json_null();
}

remit_status log_search(struct sql *sql, const struct log_search *search, json_t *warnings,
                        json_t **out, remit_error *err)
{
    struct log_filter filter = search->filter;
    filter.limit++;
    filter.omits_lists = search->expands;
    filter.list_seconds = CHANGE_SECONDS_MAX;
    if (search->expands && search->index >= 0 && filter.cursor < INT64_MAX)
        filter.cursor += filter.newest_first ? 1 : -1;
    SCOPED(log_row_list) rows = {0};
    SCOPED(page) page = {search, {sql, filter.path}, json_array(), .index = -1};
    TRY(log_rows(sql, &filter, &rows, err));
    size_t read = 0;
    while (read < rows.count && read < (size_t)search->filter.limit && !is_full(&page) &&
           page.lists < LISTS_MAX)
        TRY(add_row(&page, &rows.items[read++], err));

    if (page.has_hidden_reader)
        TRY(document_append(warnings,
                            json_string("commands that could read this path and not write it are "
                                        "left out; ask about the action read to find them"),
                            err));
    *out = json_pack("{s:O,s:o}", "records", page.records, "next",
                     make_cursor(&page, read < rows.count));
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}
