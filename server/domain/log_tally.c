#include "domain/log_tally.h"

#define STORED_FORM "[I,I,I,O,O,I,O,O]"

enum {
    BUCKETS_MAX = 2000,
    MINUTE_LEN = sizeof "0000-00-00T00:00" - 1,
    UNIT_LEN = sizeof ":00" - 1
};

/* A use is an array, which is quicker to store than an object. The texts tell it from others. */
enum {
    USE_HOP,
    USE_ACTION,
    USE_TARGET,
    USE_MADE,
    USE_VERDICT,
    USE_TEXTS,
    USE_COUNT = USE_TEXTS,
    USE_LAST,
    USE_RUN
};

void log_tally_clear(struct log_tally *tally)
{
    json_decref(tally->uses);
    json_decref(tally->buckets);
    json_decref(tally->earliest);
    json_decref(tally->latest);
    json_decref(tally->index);
    buffer_clear(&tally->key);
    *tally = (struct log_tally){0};
}

static bool is(const char *text, const char *word)
{
    return text != NULL && string_equal(text, word);
}

/* These two say in C what log_table.c says in SQL, for grants that have no summary. */
static bool is_charted(const char *action, const char *use)
{
    return action != NULL && !is(action, "exit") && !is(action, "close") && !is(use, "ran") &&
           !is(use, "changed");
}

static bool is_action(const char *action, const char *use)
{
    return is_charted(action, use) && !is(use, "handed");
}

static enum use_rank rank_of(const char *const texts[USE_TEXTS])
{
    if (is(texts[USE_VERDICT], "denied"))
        return RANK_DENIAL;
    return is_action(texts[USE_ACTION], texts[USE_MADE]) ? RANK_ACTION : RANK_OTHER;
}

static void read_texts(const json_t *use, const char *texts[USE_TEXTS])
{
    for (size_t i = 0; i < USE_TEXTS; i++)
        texts[i] = json_string_value(json_array_get(use, i));
}

static json_int_t number_at(const json_t *array, size_t index)
{
    return json_integer_value(json_array_get(array, index));
}

static void increase(const json_t *array, size_t index, json_int_t by)
{
    json_integer_set(json_array_get(array, index), number_at(array, index) + by);
}

/* The separators are bytes that UTF-8 lacks. */
static remit_status make_key(struct log_tally *tally, const char *const texts[USE_TEXTS],
                             remit_error *err)
{
    buffer_truncate(&tally->key, 0);
    for (size_t i = 0; i < USE_TEXTS; i++) {
        buffer_add_string(&tally->key, texts[i] != NULL ? texts[i] : "\xfe");
        buffer_add_byte(&tally->key, 0xff);
    }
    return buffer_check(&tally->key, err);
}

static remit_status index_use(struct log_tally *tally, json_t *use, remit_error *err)
{
    const char *texts[USE_TEXTS];
    read_texts(use, texts);
    TRY(make_key(tally, texts, err));
    tally->ranked[rank_of(texts)]++;
    return json_object_set_nocheck(tally->index, tally->key.data, use) == 0 ? REMIT_OK
                                                                            : FAIL_MEMORY(err);
}

remit_status log_tally_open(const char *text, int64_t seq, struct log_tally *out, remit_error *err)
{
    json_auto_t *stored = NULL;
    if (text != NULL)
        TRY(document_parse(span_of(text), 0, &stored, err));
    else
        stored = json_pack("[i,i,i,[],{},i,n,n]", 0, 0, 0, MINUTE_LEN);
    out->seq = seq;
    out->index = json_object();
    if (json_unpack(stored, STORED_FORM, &out->receipts, &out->allowed, &out->denied, &out->uses,
                    &out->buckets, &out->time_len, &out->earliest, &out->latest) != 0)
        return FAIL_MEMORY(err);
    for (size_t i = 0; i < json_array_size(out->uses); i++)
        TRY(index_use(out, json_array_get(out->uses, i), err));
    return REMIT_OK;
}

remit_status log_tally_write(const struct log_tally *tally, char **out, remit_error *err)
{
    json_auto_t *stored =
        json_pack(STORED_FORM, tally->receipts, tally->allowed, tally->denied, tally->uses,
                  tally->buckets, tally->time_len, tally->earliest, tally->latest);
    return document_to_string(stored, out, err);
}

/* A use that has no room now will never be among those that are shown. */
static bool has_room(const struct log_tally *tally, enum use_rank rank)
{
    size_t before = 0;
    for (size_t i = 0; i <= rank; i++)
        before += tally->ranked[i];
    return before < TALLY_USES_MAX;
}

static remit_status add_use(struct log_tally *tally, const struct log_use *receipt,
                            remit_error *err)
{
    const char *const texts[] = {receipt->hop, receipt->action, receipt->target, receipt->use_kind,
                                 receipt->verdict};
    TRY(make_key(tally, texts, err));
    json_t *use = json_object_get(tally->index, tally->key.data);
    if (use == NULL && !has_room(tally, rank_of(texts)))
        return REMIT_OK;
    if (use == NULL) {
        use = json_pack("[s?,s?,s?,s?,s?,i,s,i]", texts[0], texts[1], texts[2], texts[3], texts[4],
                        0, receipt->time, LOG_NO_RUN);
        TRY(document_append(tally->uses, use, err));
        TRY(index_use(tally, use, err));
    }
    increase(use, USE_COUNT, 1);
    if (receipt->run_kind > number_at(use, USE_RUN))
        json_integer_set(json_array_get(use, USE_RUN), receipt->run_kind);
    json_t *last = json_array_get(use, USE_LAST);
    if (strcmp(receipt->time, json_string_value(last)) > 0 &&
        json_string_set(last, receipt->time) != 0)
        return FAIL_MEMORY(err);
    return REMIT_OK;
}

static remit_status add_to_bucket(json_t *buckets, const char *time, size_t len, json_int_t allowed,
                                  json_int_t denied, remit_error *err)
{
    char start[MINUTE_LEN + 1] = "";
    memcpy(start, time, strnlen(time, len));
    if (json_object_get(buckets, start) == NULL &&
        json_object_set_new_nocheck(buckets, start, json_pack("[i,i]", 0, 0)) != 0)
        return FAIL_MEMORY(err);
    increase(json_object_get(buckets, start), 0, allowed);
    increase(json_object_get(buckets, start), 1, denied);
    return REMIT_OK;
}

static remit_status merge_buckets(json_t *buckets, size_t len, json_t **out, remit_error *err)
{
    json_auto_t *merged = json_object();
    const char *time = NULL;
    json_t *counts = NULL;
    json_object_foreach(buckets, time, counts)
        TRY(add_to_bucket(merged, time, len, number_at(counts, 0), number_at(counts, 1), err));
    json_decref(*out);
    *out = json_incref(merged);
    return merged == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

static remit_status widen(json_t **bound, const char *time, bool is_latest, remit_error *err)
{
    const int order = strcmp(time, text_or_empty(json_string_value(*bound)));
    if (json_is_string(*bound) && (is_latest ? order <= 0 : order >= 0))
        return REMIT_OK;
    json_decref(*bound);
    *bound = json_string(time);
    return *bound == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status log_tally_add(struct log_tally *tally, const struct log_use *receipt, remit_error *err)
{
    const bool is_allowed = is(receipt->verdict, "allowed");
    const bool is_denied = is(receipt->verdict, "denied");
    tally->seq = receipt->seq;
    tally->receipts++;
    if (is_action(receipt->action, receipt->use_kind)) {
        tally->allowed += is_allowed;
        tally->denied += is_denied;
    }
    if (!is(receipt->use_kind, "changed"))
        TRY(add_use(tally, receipt, err));
    if (!is_charted(receipt->action, receipt->use_kind))
        return REMIT_OK;
    TRY(widen(&tally->earliest, receipt->time, false, err));
    TRY(widen(&tally->latest, receipt->time, true, err));
    TRY(add_to_bucket(tally->buckets, receipt->time, (size_t)tally->time_len, is_allowed, is_denied,
                      err));
    /* Minutes become hours, then days, and so on. */
    while (json_object_size(tally->buckets) > BUCKETS_MAX) {
        tally->time_len -= UNIT_LEN;
        TRY(merge_buckets(tally->buckets, (size_t)tally->time_len, &tally->buckets, err));
    }
    return REMIT_OK;
}

/* Only a run's start says that it was not observed. */
static json_t *describe_use(const json_t *use, const char *const texts[USE_TEXTS])
{
    json_t *observed = NULL;
    if (number_at(use, USE_RUN) == LOG_OBSERVED_RUN)
        observed = json_true();
    else if (number_at(use, USE_RUN) == LOG_UNOBSERVED_RUN && is(texts[USE_MADE], "opened"))
        observed = json_false();
    return json_pack("{s:s*,s:s*,s:s*,s:s*,s:s*,s:O,s:O,s:o*}", "hop", texts[USE_HOP], "action",
                     texts[USE_ACTION], "target", texts[USE_TARGET], "use", texts[USE_MADE],
                     "verdict", texts[USE_VERDICT], "count", json_array_get(use, USE_COUNT), "last",
                     json_array_get(use, USE_LAST), "observed", observed);
}

remit_status log_tally_uses(const struct log_tally *tally, json_t *out, remit_error *err)
{
    size_t room[RANK_COUNT];
    for (size_t rank = 0, left = TALLY_USES_MAX; rank < RANK_COUNT; left -= room[rank++])
        room[rank] = tally->ranked[rank] < left ? tally->ranked[rank] : left;
    for (size_t i = 0; i < json_array_size(tally->uses); i++) {
        const char *texts[USE_TEXTS];
        read_texts(json_array_get(tally->uses, i), texts);
        if (room[rank_of(texts)] == 0)
            continue;
        room[rank_of(texts)]--;
        TRY(document_append(out, describe_use(json_array_get(tally->uses, i), texts), err));
    }
    return REMIT_OK;
}

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

remit_status log_tally_activity(const struct log_tally *tally, const struct log_filter *filter,
                                int64_t time_len, json_t **rows, remit_error *err)
{
    const char *earliest = text_or_empty(json_string_value(tally->earliest));
    const char *latest = text_or_empty(json_string_value(tally->latest));
    if (time_len > tally->time_len ||
        (filter->since != NULL && strcmp(filter->since, earliest) > 0) ||
        (filter->until != NULL && strcmp(filter->until, latest) < 0))
        return REMIT_OK;
    json_auto_t *buckets = NULL;
    const char *times[BUCKETS_MAX];
    size_t count = 0;
    TRY(merge_buckets(tally->buckets, (size_t)time_len, &buckets, err));
    for (void *at = json_object_iter(buckets); at != NULL && count < BUCKETS_MAX;
         at = json_object_iter_next(buckets, at))
        times[count++] = json_object_iter_key(at);
    qsort((void *)times, count, sizeof *times, compare_texts);
    *rows = json_array();
    for (size_t i = 0; i < count; i++) {
        const json_t *counts = json_object_get(buckets, times[i]);
        TRY(document_append(*rows,
                            json_pack("{s:s,s:I,s:I}", "time", times[i], "allowed",
                                      number_at(counts, 0), "denied", number_at(counts, 1)),
                            err));
    }
    return REMIT_OK;
}
