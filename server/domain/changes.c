#include "domain/changes.h"

#include "base/clock.h"
#include "domain/log.h"
#include "scope/path.h"
#include "store/fields.h"
#include "verify/state/change_list.h"

#include <sodium.h>

#define USE_CHANGED "changed"

enum {
    PAGE = 50,
    LISTED_MAX = 1000,
    COUNTED_MAX = 2000000 /* bounds the time and memory of one request */
};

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

/* Several runs may change one path, which counts once. Only its hash is kept. */
struct counted_path {
    uint64_t hash;
    size_t use; /* its index in `uses` */
};

struct tally {
    const json_t *trees; /* that were granted for writing */
    json_t *uses;        /* one for each hop and tree */
    json_t *guarded;     /* the exemption of each path that has one */
    struct counted_path *paths;
    size_t count;
    unsigned char key[crypto_shorthash_KEYBYTES];
    bool is_cut;
};

static void tally_clear(struct tally *tally)
{
    json_decref(tally->uses);
    json_decref(tally->guarded);
    free(tally->paths);
}

static const char *find_tree(const struct tally *tally, const char *path)
{
    const char *deepest = "/";
    for (size_t i = 0; i < json_array_size(tally->trees); i++) {
        const char *tree = json_string_value(json_array_get(tally->trees, i));
        if (tree != NULL && path_is_within(path, tree) && path_is_within(tree, deepest))
            deepest = tree;
    }
    return deepest;
}

/* *index is LISTED_MAX if there is no room for another. */
static remit_status find_use(struct tally *tally, const json_t *record, const char *tree,
                             size_t *index, remit_error *err)
{
    json_t *use = NULL;
    for (*index = 0; (use = json_array_get(tally->uses, *index)) != NULL; ++*index)
        if (string_equal(document_text(use, "target"), tree) &&
            string_equal(document_text(use, "hop"), document_text(record, "hop")))
            return REMIT_OK;
    tally->is_cut |= *index == LISTED_MAX;
    if (*index == LISTED_MAX)
        return REMIT_OK;
    return document_append(tally->uses,
                           json_pack("{s:O*,s:s,s:s,s:s,s:s,s:i,s:s}", "hop",
                                     json_object_get(record, "hop"), "action", "write", "target",
                                     tree, "use", USE_CHANGED, "verdict", "allowed", "count", 0,
                                     "last", ""),
                           err);
}

static remit_status note_time(json_t *use, int64_t time, remit_error *err)
{
    const struct time_text text = time_format(time);
    if (use == NULL || strcmp(text.text, document_text(use, "last")) <= 0)
        return REMIT_OK;
    return document_set_text(use, "last", text.text, err);
}

static remit_status count_path(struct tally *tally, const json_t *record, const char *path,
                               size_t use, remit_error *err)
{
    struct counted_path *paths = array_grow(tally->paths, tally->count, sizeof *paths);
    if (paths == NULL)
        return FAIL_MEMORY(err);
    tally->paths = paths;
    struct counted_path *counted = &paths[tally->count++];
    counted->use = use;
    crypto_shorthash((unsigned char *)&counted->hash, (const unsigned char *)path, strlen(path),
                     tally->key);

    json_t *exemption = json_object_get(record, "exemption");
    if (exemption == NULL || json_object_get(tally->guarded, path) != NULL)
        return REMIT_OK;
    if (json_object_size(tally->guarded) < LISTED_MAX)
        return document_set(tally->guarded, path, json_incref(exemption), err);
    tally->is_cut = true;
    return REMIT_OK;
}

static remit_status count_list(struct tally *tally, const json_t *record, remit_error *err)
{
    SCOPED(change_reader) reader = {json_object_get(record, "changes")};
    const char *last_tree = NULL;
    size_t use = 0;
    int64_t start = 0;
    tally->is_cut |= time_parse(document_text(record, "time"), &start, NULL) != REMIT_OK;
    while (change_reader_next(&reader)) {
        const char *tree = find_tree(tally, reader.current.path);
        if (tree != last_tree)
            TRY(find_use(tally, record, tree, &use, err));
        last_tree = tree;
        TRY(note_time(json_array_get(tally->uses, use), start + reader.current.seconds, err));
        TRY(count_path(tally, record, reader.current.path, use, err));
    }
    tally->is_cut |= change_reader_check(&reader, NULL) != REMIT_OK;
    return REMIT_OK;
}

static remit_status count_grant(struct sql *sql, const char *id, struct tally *tally,
                                remit_error *err)
{
    json_auto_t *wanted =
        json_pack("{s:s,s:s,s:s}", "type", "receipt", "grant", id, "use", USE_CHANGED);
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    for (struct log_filter filter = {wanted, .limit = PAGE}; tally->count < COUNTED_MAX;) {
        SCOPED(log_row_list) rows = {0};
        TRY(log_rows(sql, &filter, &rows, err));
        for (size_t i = 0; i < rows.count; i++) {
            json_auto_t *record = log_describe(&rows.items[i]);
            TRY(count_list(tally, record, err));
            filter.cursor = rows.items[i].seq;
        }
        if (rows.count < PAGE)
            return REMIT_OK;
        /* Only an edit numbers a row 0, and that cursor would start again. */
        if (filter.cursor == 0)
            break;
    }
    tally->is_cut = true;
    return REMIT_OK;
}

static int compare_paths(const void *left, const void *right)
{
    const struct counted_path *a = left;
    const struct counted_path *b = right;
    if (a->hash != b->hash)
        return a->hash < b->hash ? -1 : 1;
    return (a->use > b->use) - (a->use < b->use);
}

/* Sets each use's count, and returns the number of distinct paths. */
static json_int_t count_distinct(struct tally *tally)
{
    json_int_t distinct = 0;
    if (tally->count > 0)
        qsort(tally->paths, tally->count, sizeof *tally->paths, compare_paths);
    for (size_t i = 0; i < tally->count; i++) {
        const struct counted_path *path = &tally->paths[i];
        json_t *count = json_object_get(json_array_get(tally->uses, path->use), "count");
        distinct += i == 0 || path->hash != path[-1].hash;
        if (i == 0 || compare_paths(path, path - 1) != 0)
            json_integer_set(count, json_integer_value(count) + 1);
    }
    return distinct;
}

remit_status changes_describe(struct sql *sql, json_t *grant, json_t *used, bool *is_complete,
                              remit_error *err)
{
    SCOPED(tally)
    tally = {json_object_get(json_object_get(grant, "allow"), "write"), json_array(),
             json_object()};
    json_auto_t *guarded = json_array();
    crypto_shorthash_keygen(tally.key);
    TRY(count_grant(sql, document_text(grant, "id"), &tally, err));
    const json_int_t distinct = count_distinct(&tally);
    const char *path = NULL;
    json_t *exemption = NULL;
    json_object_foreach(tally.guarded, path, exemption)
        TRY(document_append(guarded, json_pack("{s:s,s:O}", "path", path, "exemption", exemption),
                            err));
    if (json_array_extend(used, tally.uses) != 0)
        return FAIL_MEMORY(err);
    *is_complete &= !tally.is_cut;
    return document_set(grant, "changed",
                        json_pack("{s:I,s:O,s:b}", "paths", distinct, "guarded", guarded,
                                  "is_complete", !tally.is_cut),
                        err);
}
