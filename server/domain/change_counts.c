#include "domain/change_counts.h"

#include "base/clock.h"
#include "base/hash_set.h"
#include "domain/changes.h"
#include "domain/log.h"
#include "scope/path.h"
#include "store/fields.h"
#include "verify/state/change_list.h"

#include <pthread.h>
#include <sodium.h>

enum {
    PAGE = 50,
    LISTED_MAX = 1000,
    COUNTED_MAX = 2000000, /* bounds the time of one request, and the memory of all that is kept */
    KEPT_MIN = 2000,       /* fewer paths are quickly counted again */
    KEPT_GRANTS = 16
};

struct tally {
    json_t *grant_id;
    json_t *trees;     /* that were granted for writing */
    json_t *uses;      /* one for each hop and tree */
    json_t *guarded;   /* the exemption of each path that has one */
    json_t *last_hash; /* of the last list's record, so that another history is noticed */
    int64_t seq;       /* of that record */
    struct hash_set paths;
    struct hash_set use_paths; /* pairs of a use and a path */
    size_t count;              /* with repeats */
    unsigned char key[crypto_shorthash_KEYBYTES];
    bool is_cut;
};

struct change_counts {
    pthread_mutex_t lock;
    struct tally kept[KEPT_GRANTS]; /* the most recently used first; an empty one is zeroed */
};

static void tally_clear(struct tally *tally)
{
    json_decref(tally->grant_id);
    json_decref(tally->trees);
    json_decref(tally->uses);
    json_decref(tally->guarded);
    json_decref(tally->last_hash);
    hash_set_clear(&tally->paths);
    hash_set_clear(&tally->use_paths);
    *tally = (struct tally){0};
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
    uint64_t pair[2] = {0, use};
    uint64_t pair_hash = 0;
    crypto_shorthash((unsigned char *)pair, (const unsigned char *)path, strlen(path), tally->key);
    crypto_shorthash((unsigned char *)&pair_hash, (const unsigned char *)pair, sizeof pair,
                     tally->key);
    const size_t before = tally->use_paths.count;
    if (!hash_set_add(&tally->paths, pair[0], 1) || !hash_set_add(&tally->use_paths, pair_hash, 1))
        return FAIL_MEMORY(err);
    json_t *count = json_object_get(json_array_get(tally->uses, use), "count");
    json_integer_set(count, json_integer_value(count) + (tally->use_paths.count > before));
    tally->count++;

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
    while (tally->count < COUNTED_MAX && change_reader_next(&reader)) {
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

static remit_status count_new_lists(struct sql *sql, struct tally *tally, remit_error *err)
{
    json_auto_t *wanted =
        json_pack("{s:s,s:O,s:s}", "type", "receipt", "grant", tally->grant_id, "use", USE_CHANGED);
    if (wanted == NULL)
        return FAIL_MEMORY(err);
    while (tally->count < COUNTED_MAX) {
        SCOPED(log_row_list) rows = {0};
        TRY(log_rows(sql, &(struct log_filter){wanted, .cursor = tally->seq, .limit = PAGE}, &rows,
                     err));
        for (size_t i = 0; i < rows.count; i++) {
            json_auto_t *record = log_describe(&rows.items[i]);
            if (record == NULL)
                return FAIL_MEMORY(err);
            TRY(count_list(tally, record, err));
            tally->seq = rows.items[i].seq;
            json_decref(tally->last_hash);
            tally->last_hash = json_string(rows.items[i].hash);
        }
        if (rows.count < PAGE && tally->count < COUNTED_MAX)
            return REMIT_OK;
        /* Only an edit numbers a row 0, and that cursor would start again. */
        if (tally->seq == 0)
            break;
    }
    tally->is_cut = true;
    return REMIT_OK;
}

/* A tally is used by one request at a time, so it leaves the list meanwhile. */
static void take(struct change_counts *counts, const json_t *grant_id, struct tally *out)
{
    pthread_mutex_lock(&counts->lock);
    for (size_t i = 0; i < KEPT_GRANTS && out->grant_id == NULL; i++) {
        if (!json_equal(counts->kept[i].grant_id, grant_id))
            continue;
        *out = counts->kept[i];
        memmove(&counts->kept[i], &counts->kept[i + 1], (KEPT_GRANTS - 1 - i) * sizeof *out);
        counts->kept[KEPT_GRANTS - 1] = (struct tally){0};
    }
    pthread_mutex_unlock(&counts->lock);
}

static void keep(struct change_counts *counts, struct tally *tally)
{
    pthread_mutex_lock(&counts->lock);
    tally_clear(&counts->kept[KEPT_GRANTS - 1]);
    memmove(&counts->kept[1], &counts->kept[0], (KEPT_GRANTS - 1) * sizeof *tally);
    counts->kept[0] = *tally;
    *tally = (struct tally){0};
    for (size_t i = 0, total = 0; i < KEPT_GRANTS; i++) {
        total += counts->kept[i].use_paths.count;
        if (total > COUNTED_MAX)
            tally_clear(&counts->kept[i]);
    }
    pthread_mutex_unlock(&counts->lock);
}

/* What is kept shares no JSON with a reply, which another thread may free. */
static remit_status resume(struct change_counts *counts, struct sql *sql, const json_t *grant,
                           struct tally *out, remit_error *err)
{
    SCOPED(log_position) last = {0};
    take(counts, json_object_get(grant, "id"), out);
    if (out->last_hash != NULL) {
        TRY(log_row_last(sql, out->seq, &last, err));
        if (string_equal(text_or_empty(last.hash), json_string_value(out->last_hash)))
            return REMIT_OK;
    }
    const json_t *trees = json_object_get(json_object_get(grant, "allow"), "write");
    tally_clear(out);
    *out = (struct tally){json_string(document_text(grant, "id")), json_deep_copy(trees),
                          json_array(), json_object()};
    crypto_shorthash_keygen(out->key);
    return trees != NULL && out->trees == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status change_counts_describe(struct change_counts *counts, struct sql *sql, json_t *grant,
                                    json_t *used, bool *is_complete, remit_error *err)
{
    SCOPED(tally) tally = {0};
    json_auto_t *guarded = json_array();
    TRY(resume(counts, sql, grant, &tally, err));
    TRY(count_new_lists(sql, &tally, err));
    const char *path = NULL;
    json_t *exemption = NULL;
    json_object_foreach(tally.guarded, path, exemption)
        TRY(document_append(
            guarded, json_pack("{s:s,s:o}", "path", path, "exemption", json_deep_copy(exemption)),
            err));
    for (size_t i = 0; i < json_array_size(tally.uses); i++)
        TRY(document_append(used, json_deep_copy(json_array_get(tally.uses, i)), err));
    *is_complete &= !tally.is_cut;
    TRY(document_set(grant, "changed",
                     json_pack("{s:I,s:O,s:b}", "paths", (json_int_t)tally.paths.count, "guarded",
                               guarded, "is_complete", !tally.is_cut),
                     err));
    if (tally.count >= KEPT_MIN)
        keep(counts, &tally);
    return REMIT_OK;
}

remit_status change_counts_open(struct change_counts **out, remit_error *err)
{
    *out = calloc(1, sizeof **out);
    if (*out == NULL)
        return FAIL_MEMORY(err);
    pthread_mutex_init(&(*out)->lock, NULL);
    return REMIT_OK;
}

void change_counts_close(struct change_counts *counts)
{
    if (counts == NULL)
        return;
    for (size_t i = 0; i < KEPT_GRANTS; i++)
        tally_clear(&counts->kept[i]);
    pthread_mutex_destroy(&counts->lock);
    free(counts);
}
