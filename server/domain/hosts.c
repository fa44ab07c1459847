#include "domain/hosts.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/secret.h"
#include "base/text.h"
#include "domain/changes.h"
#include "domain/keyring.h"
#include "domain/log.h"
#include "domain/log_summary.h"
#include "domain/staleness.h"
#include "issue/signer.h"
#include "store/feed_table.h"
#include "store/fields.h"
#include "store/log_writer.h"
#include "token/macaroon.h"
#include "verify/state/change_list.h"
#include "verify/state/feed.h"

#include <stdio.h>

enum {
    FEED_PAGE = 20000,
    FIELD_MAX = 8192,
    RECORDS_AT_ONCE = 128 /* few enough to stay in the CPU's cache from step to step */
};

static remit_status sign_feed(const struct service *service, json_t *payload, json_t **out,
                              remit_error *err)
{
    json_auto_t *owned = payload;
    SCOPED_STRING text = NULL;
    SCOPED(buffer) signature = {0};
    TRY(document_to_string(owned, &text, err));
    signer_sign(service->master, FEED_DOMAIN, span_of(text), &signature);
    *out = signature.failed ? NULL
                            : json_pack("{s:s,s:s}", "payload", text, "signature", signature.data);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status host_make_feed(struct sql *sql, const struct service *service, const char *audience,
                            int64_t after, json_t **out, int64_t *seq, remit_error *err)
{
    /* The time comes first, so that whatever was revoked by then is among the rows. */
    const int64_t now = clock_now();
    SCOPED(feed_entry_list) rows = {0};
    json_auto_t *revoked = json_array();
    TRY(feed_last_seq(sql, seq, err));
    TRY(feed_rows_after(sql, audience, after, now, FEED_PAGE, &rows, err));
    for (size_t i = 0; i < rows.count; i++) {
        const struct feed_entry *row = &rows.items[i];
        TRY(document_append(
            revoked, json_pack("[s,s,I]", row->grant_id, row->hop_id, (json_int_t)row->expires_at),
            err));
    }
    const bool more = rows.count == FEED_PAGE;
    /* A renewal may have moved an entry past *seq meanwhile, and it must not be missed. */
    if (more || (rows.count > 0 && rows.items[rows.count - 1].seq > *seq))
        *seq = rows.items[rows.count - 1].seq;

    SCOPED(key_set) set = {0};
    SCOPED(buffer) keys = {0};
    TRY(keyring_make_set(sql, service, audience, &set, err));
    key_set_write(&set, &keys);
    TRY(buffer_check(&keys, err));
    return sign_feed(service,
                     json_pack("{s:I,s:I,s:b,s:I,s:I,s:s,s:O}", "after", (json_int_t)after, "seq",
                               (json_int_t)*seq, "more", more, "time", (json_int_t)now,
                               "stale_after", (json_int_t)staleness_limit(service, audience),
                               "keys", keys.data, "revoked", revoked),
                     out, err);
}

static json_t *sanitize_strings(const json_t *list)
{
    json_auto_t *clean = json_is_array(list) ? json_array() : NULL;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (json_array_append_new(clean,
                                  document_safe_string(json_string_value(json_array_get(list, i)),
                                                       CAVEAT_LEN_MAX)) != 0)
            return NULL;
    return json_incref(clean);
}

static bool is_id(const json_t *item, const char *key, bool may_be_absent)
{
    const char *id = document_text(item, key);
    return (may_be_absent && json_object_get(item, key) == NULL) || secret_is_id(id);
}

static bool is_well_formed(const json_t *item)
{
    static const char *const verdicts[] = {"allowed", "denied", NULL};
    const char *type = document_text(item, "type");
    const bool is_hop =
        string_equal(type, "hop") && is_id(item, "grant", false) && is_id(item, "target", false);
    const bool is_receipt =
        string_equal(type, "receipt") && string_among(document_text(item, "verdict"), verdicts);
    return (is_hop || is_receipt) && is_id(item, "id", false) && is_id(item, "grant", true) &&
           is_id(item, "hop", true) && is_id(item, "parent", true) && is_id(item, "run", true);
}

/* Most text needs no change, and then no copy. */
static json_t *sanitize_text(json_t *value)
{
    const char *text = json_string_value(value);
    if (text != NULL && strlen(text) == json_string_length(value) && strlen(text) <= FIELD_MAX &&
        text_is_utf8(span_of(text)) && !secret_appears_in(text))
        return json_incref(value);
    return document_safe_string(text, FIELD_MAX);
}

static json_t *sanitize_time(json_t *value)
{
    int64_t time = 0;
    if (!json_is_string(value) || time_parse(json_string_value(value), &time, NULL) != REMIT_OK)
        return NULL;
    const struct time_text text = time_format(time);
    return string_equal(text.text, json_string_value(value)) ? json_incref(value)
                                                             : json_string(text.text);
}

/* JSON's null for a field that is dropped, and NULL for one that is malformed. */
static json_t *sanitize_field(const char *key, json_t *value)
{
    static const char *const checked[] = {"type", "id", "grant", "hop", "parent", "run", NULL};
    static const char *const texts[] = {"action",     "target",    "verdict",   "use",
                                        "agent",      "reason",    "operation", "exemption",
                                        "credential", "arguments", NULL};
    static const char *const numbers[] = {"status", "sent", "received", NULL};
    static const char *const lists[] = {"caveats", "writable", NULL};
    static const char *const flags[] = {"agent_is_claimed", "operator", "observed", "inspected",
                                        NULL};
    if ((json_is_true(value) && string_among(key, flags)) ||
        (json_is_integer(value) && string_among(key, numbers)) || string_among(key, checked))
        return json_incref(value);
    if (string_equal(key, "time"))
        return sanitize_time(value);
    if (string_among(key, texts))
        return sanitize_text(value);
    return string_among(key, lists) ? sanitize_strings(value) : json_null();
}

/* Leaves only known fields, so a host cannot forge those that the service adds. */
static bool sanitize_item(json_t *item)
{
    if (!is_well_formed(item) || json_object_get(item, "time") == NULL)
        return false;
    if (!json_is_true(json_object_get(item, CHANGES_FOLLOW)))
        json_object_del(item, "observed");
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(item, next, key, value)
    {
        json_auto_t *clean = sanitize_field(key, value);
        if (json_is_null(clean))
            json_object_del(item, key);
        else if (clean != value && json_object_set(item, key, clean) != 0)
            return false;
    }
    return true;
}

struct report_batch {
    struct sql *sql;
    const struct host *host;
    struct grant grant; /* the row of the last item, which the next most likely shares */
    json_t *context;    /* the fields that the service adds for that grant */
    json_t *records;    /* acceptable ones that are not yet logged */
    json_t *logged;
    json_int_t acceptable;
};

static void report_batch_clear(struct report_batch *batch)
{
    grant_clear(&batch->grant);
    json_decref(batch->context);
    json_decref(batch->records);
    json_decref(batch->logged);
}

/* `id` may be NULL. */
static remit_status select_grant(struct report_batch *batch, const char *id, remit_error *err)
{
    if (batch->context != NULL && string_equal(text_or_empty(id), text_or_empty(batch->grant.id)))
        return REMIT_OK;
    grant_clear(&batch->grant);
    if (id != NULL)
        TRY(grant_row_by_id(batch->sql, id, &batch->grant, err));
    json_decref(batch->context);
    batch->context =
        json_pack("{s:s,s:s*,s:s*,s:s}", "host", batch->host->name, "user", batch->grant.user_name,
                  "task", batch->grant.task, "received_at", time_format(clock_now()).text);
    return batch->context == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

/* The item becomes the record. */
static remit_status read_item(struct report_batch *batch, json_t *record, remit_error *err)
{
    json_auto_t *changes = json_incref(json_object_get(record, "changes"));
    if (!sanitize_item(record))
        return REMIT_OK;
    const char *id = field_text(record, "grant");
    TRY(select_grant(batch, id, err));
    /* A receipt with no grant can only be for a token that failed verification. */
    bool is_acceptable = string_equal(document_text(record, "verdict"), "denied");
    if (id != NULL)
        is_acceptable = string_equal(text_or_empty(batch->grant.audience),
                                     text_or_empty(batch->host->audience));
    if (is_acceptable && changes != NULL)
        TRY(changes_sanitize(changes, record, &is_acceptable, err));
    if (!is_acceptable)
        return REMIT_OK;
    if (json_object_update(record, batch->context) != 0)
        return FAIL_MEMORY(err);
    return document_append(batch->records, json_incref(record), err);
}

/* Logs the acceptable records that are no repeats. */
static remit_status log_records(struct report_batch *batch, const struct service *service,
                                remit_error *err)
{
    json_auto_t *fresh = json_array();
    TRY(log_drop_repeats(batch->sql, batch->records, fresh, err));
    TRY(log_append_all(batch->sql, service, fresh, err));
    batch->acceptable += (json_int_t)json_array_size(batch->records);
    json_array_clear(batch->records);
    return json_array_extend(batch->logged, fresh) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

static remit_status record_items(struct report_batch *batch, const struct service *service,
                                 const json_t *items, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        TRY(read_item(batch, json_array_get(items, i), err));
        if (json_array_size(batch->records) == RECORDS_AT_ONCE)
            TRY(log_records(batch, service, err));
    }
    TRY(log_records(batch, service, err));
    return log_summary_update(batch->sql, service, batch->logged, err);
}

void host_make_id(const struct client *client, const char *name, char out[HOST_ID_SIZE])
{
    char hash[HASH_HEX_SIZE] = "";
    if (client->identity != NULL)
        hash_hex(span_of(name), hash);
    (void)snprintf(out, HOST_ID_SIZE, "%.32s%s%.16s", client->id, hash[0] != '\0' ? "/" : "", hash);
}

remit_status host_is_marked(struct sql *sql, const struct service *service, const char *id,
                            bool *is_marked, remit_error *err)
{
    SCOPED(buffer) name = {0};
    SCOPED(log_position) mark = {0};
    buffer_printf(&name, HOST_MARK "%s", id);
    TRY(buffer_check(&name, err));
    TRY(log_read_mark(sql, service, name.data, &mark, err));
    *is_marked = ROW_FOUND(&mark) || id[0] == '\0';
    return REMIT_OK;
}

remit_status host_mark(struct sql *sql, const struct service *service, const char *id,
                       remit_error *err)
{
    SCOPED(buffer) name = {0};

    bool is_marked = false;
    TRY(host_is_marked(sql, service, id, &is_marked, err));
    buffer_printf(&name, HOST_MARK "%s", id);
    TRY(buffer_check(&name, err));
    if (is_marked)
        return REMIT_OK;
    return log_set_mark(sql, service, name.data, &LOG_START, err);
}

remit_status host_record_report(struct sql *sql, const struct service *service,
                                const struct host *host, json_t *report, json_t **counts,
                                remit_error *err)
{
    static const char *const fields[] = {"receipts", "feed_seq", "complete_until", NULL};
    const json_t *items = document_field(report, "receipts");
    const char *until_text = NULL;
    const int64_t now = clock_now();
    int64_t until = 0;
    int64_t last_seq = 0;
    TRY(document_check_fields(report, fields, err));
    TRY(document_string(report, "complete_until", &until_text, err));
    if (until_text != NULL)
        TRY_AT(time_parse(until_text, &until, err), err, "complete_until");
    if (items != NULL && !json_is_array(items))
        return FAIL_INPUT(err, "receipts: expected an array");
    TRY(feed_last_seq(sql, &last_seq, err));

    SCOPED(report_batch) batch = {sql, host, .records = json_array(), .logged = json_array()};
    TRY(record_items(&batch, service, items, err));
    const json_int_t accepted = (json_int_t)json_array_size(batch.logged);
    /*
     * Times are clamped to now. A host that is ahead of the feed follows another one, so it lacks
     * our keys.
     */
    const int64_t seq = field_number(report, "feed_seq");
    struct host reported = *host;
    reported.feed_seq = seq <= last_seq ? seq : 0;
    reported.seen_at = now;
    reported.complete_until = until < now ? until : now;
    TRY(host_row_save(sql, &reported, err));
    TRY(host_mark(sql, service, host->id, err));
    if (counts != NULL)
        *counts = json_pack("{s:I,s:I,s:I}", "accepted", accepted, "repeated",
                            batch.acceptable - accepted, "rejected",
                            (json_int_t)json_array_size(items) - batch.acceptable);
    return keyring_activate(sql, service, err);
}

json_t *host_describe(const struct service *service, const struct host_status *host)
{
    const int64_t limit = staleness_limit(service, host->audience);
    const int64_t stale_at = host->seen_at != 0 ? host->seen_at + limit : 0;
    const bool is_stale = stale_at != 0 && stale_at < clock_now() && host->removed_at == 0;
    return json_pack("{s:s,s:s,s:o,s:o,s:o,s:I,s:o,s:b}", "name", host->name, "audience",
                     host->audience, "seen_at", time_or_null(host->seen_at), "complete_until",
                     time_or_null(host->complete_until), "removed_at",
                     time_or_null(host->removed_at), "stale_after", (json_int_t)limit, "stale_at",
                     time_or_null(stale_at), "is_stale", is_stale);
}

remit_status hosts_describe(struct sql *sql, const struct service *service, const char *audience,
                            json_t **out, remit_error *err)
{
    SCOPED(host_status_list) rows = {0};
    json_auto_t *hosts = json_array();
    TRY(host_rows(sql, audience, &rows, err));
    for (size_t i = 0; i < rows.count; i++)
        TRY(document_append(hosts, host_describe(service, &rows.items[i]), err));
    *out = json_incref(hosts);
    return REMIT_OK;
}
