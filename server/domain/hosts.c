#include "domain/hosts.h"

#include "base/clock.h"
#include "base/secret.h"
#include "domain/changes.h"
#include "domain/keyring.h"
#include "domain/log.h"
#include "domain/staleness.h"
#include "issue/signer.h"
#include "store/feed_table.h"
#include "store/fields.h"
#include "token/macaroon.h"
#include "verify/state/change_list.h"
#include "verify/state/feed.h"

enum {
    FEED_PAGE = 20000,
    FIELD_MAX = 8192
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

/*
 * Keeps only known fields, so a host cannot forge those that the service adds. NULL if it is
 * malformed.
 */
static json_t *sanitize_item(const json_t *item)
{
    static const char *const texts[] = {
        "type",   "id",        "grant",      "hop",       "parent", "agent",
        "action", "target",    "verdict",    "use",       "reason", "operation",
        "run",    "exemption", "credential", "arguments", NULL};
    static const char *const numbers[] = {"status", "sent", "received", NULL};
    static const char *const lists[] = {"caveats", "writable", NULL};
    static const char *const flags[] = {"agent_is_claimed", "operator", "observed", "inspected",
                                        NULL};
    static const char *const verdicts[] = {"allowed", "denied", NULL};
    const char *type = document_text(item, "type");
    int64_t time = 0;
    const bool is_hop =
        string_equal(type, "hop") && is_id(item, "grant", false) && is_id(item, "target", false);
    const bool is_receipt =
        string_equal(type, "receipt") && string_among(document_text(item, "verdict"), verdicts);
    if (!(is_hop || is_receipt) || !is_id(item, "id", false) || !is_id(item, "grant", true) ||
        !is_id(item, "hop", true) || !is_id(item, "parent", true) || !is_id(item, "run", true) ||
        time_parse(document_text(item, "time"), &time, NULL) != REMIT_OK)
        return NULL;

    json_auto_t *record = json_pack("{s:s}", "time", time_format(time).text);
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)item, key, value) {
        json_t *clean = NULL;
        if (string_among(key, texts))
            clean = document_safe_string(json_string_value(value), FIELD_MAX);
        else if (string_among(key, lists))
            clean = sanitize_strings(value);
        else if ((string_among(key, numbers) && json_is_integer(value)) ||
                 (string_among(key, flags) && json_is_true(value)))
            clean = json_incref(value);
        else
            continue;
        if (json_object_set_new(record, key, clean) != 0)
            return NULL;
    }
    if (!json_is_true(json_object_get(item, CHANGES_FOLLOW)))
        json_object_del(record, "observed");
    return json_incref(record);
}

struct report_batch {
    struct sql *sql;
    const struct service *service;
    const struct host *host;
    struct grant grant; /* the row of the last item, which the next most likely shares */
    json_int_t accepted;
    json_int_t repeated;
    json_int_t rejected;
};

static void report_batch_clear(struct report_batch *batch)
{
    grant_clear(&batch->grant);
}

static remit_status record_item(struct report_batch *batch, const json_t *item, remit_error *err)
{
    json_auto_t *record = sanitize_item(item);
    const char *id = field_text(record, "grant");
    if (id != NULL && !string_equal(id, text_or_empty(batch->grant.id))) {
        grant_clear(&batch->grant);
        TRY(grant_row_by_id(batch->sql, id, &batch->grant, err));
    }
    const struct grant *grant = id != NULL ? &batch->grant : &(const struct grant){0};
    /* A receipt with no grant can only be for a token that failed verification. */
    bool is_acceptable = string_equal(document_text(record, "verdict"), "denied");
    if (id != NULL)
        is_acceptable =
            string_equal(text_or_empty(grant->audience), text_or_empty(batch->host->audience));
    if (is_acceptable && json_object_get(item, "changes") != NULL)
        TRY(changes_sanitize(item, record, &is_acceptable, err));
    if (!is_acceptable) {
        batch->rejected++;
        return REMIT_OK;
    }

    SCOPED(log_row) indexed = {0};
    bool is_logged = false;
    TRY(log_index_record(record, &indexed, err));
    TRY(log_row_by_once(batch->sql, indexed.once, &is_logged, err));
    if (is_logged) {
        batch->repeated++;
        return REMIT_OK;
    }
    batch->accepted++;
    json_t *context =
        json_pack("{s:s,s:s*,s:s*,s:s}", "host", batch->host->name, "user", grant->user_name,
                  "task", grant->task, "received_at", time_format(clock_now()).text);
    if (json_object_update_new(record, context) != 0)
        return FAIL_MEMORY(err);
    return log_append(batch->sql, batch->service, json_incref(record), err);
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
                                const struct host *host, const json_t *report, json_t **counts,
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

    SCOPED(report_batch) batch = {sql, service, host};
    for (size_t i = 0; i < json_array_size(items); i++)
        TRY(record_item(&batch, json_array_get(items, i), err));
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
        *counts = json_pack("{s:I,s:I,s:I}", "accepted", batch.accepted, "repeated", batch.repeated,
                            "rejected", batch.rejected);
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
