#include "webhook/queue.h"

#include "api/journal.h"
#include "api/metrics.h"
#include "domain/follow.h"
#include "domain/hosts.h"
#include "store/fields.h"
#include "store/webhook_table.h"
#include "webhook/event.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    EVENT_AGE_MAX = 3 * DAY,
    EVENTS_MAX = 10000,
    /* So many records with no event may be read again at each tick, which saves a write. */
    REREAD_MAX = 200,
    RECONNECT_SECONDS = 30
};

struct maintenance {
    const char *id;
    int64_t dropped;
};

static remit_status maintain(struct sql *sql, void *context, remit_error *err)
{
    struct maintenance *maintenance = context;
    const int64_t now = clock_now();
    int64_t head = 0;
    TRY(webhook_events_trim(sql, maintenance->id, now - EVENT_AGE_MAX, EVENTS_MAX,
                            &maintenance->dropped, err));
    TRY(webhook_rows_remove_unused(sql, now - EVENT_AGE_MAX, err));
    /* Only a clock that was ahead sets such a time. */
    TRY(webhook_rows_end_waits(sql, now + QUEUE_WAIT_MAX + MINUTE, err));
    TRY(follow_head(sql, &head, err));
    return webhook_row_touch(sql, maintenance->id, head, now, err);
}

remit_status queue_maintain(struct receiver *receiver, remit_error *err)
{
    struct maintenance maintenance = {receiver->id};
    TRY(store_write(receiver->service->store, maintain, &maintenance, err));
    metrics_add(METRIC_WEBHOOK_DROPPED, maintenance.dropped);
    if (maintenance.dropped > 0)
        journal_printf("error", "%s: dropped %" PRId64 " events, as too old or too many",
                       receiver->label, maintenance.dropped);
    return REMIT_OK;
}

/* What is new for a receiver. It is made on a reader, so that it holds up no write. */
struct update {
    const struct receiver *receiver;
    bool with_hosts;
    struct webhook row;
    json_t *events;
    bool must_save;
};

static void update_clear(struct update *update)
{
    webhook_clear(&update->row);
    json_decref(update->events);
}

static remit_status read_log(struct sql *sql, struct update *update, remit_error *err)
{
    struct log_range range = {update->row.log_seq};
    SCOPED(log_row_list) approvals = {0};
    SCOPED(log_row_list) freezes = {0};
    TRY(follow_head(sql, &range.through, err));
    TRY(follow_rows(sql, "type", "approval", &range, &approvals, err));
    TRY(follow_rows(sql, "type", "freeze", &range, &freezes, err));
    for (size_t a = 0, f = 0; a < approvals.count || f < freezes.count;) {
        const bool is_approval =
            f == freezes.count ||
            (a < approvals.count && approvals.items[a].seq < freezes.items[f].seq);
        const struct log_row *row = is_approval ? &approvals.items[a++] : &freezes.items[f++];
        if (row->seq <= range.through)
            TRY(event_add_record(update->events, row, update->receiver->public_url, err));
    }
    update->must_save = range.through < range.after || range.through - range.after >= REREAD_MAX;
    update->row.log_seq = range.through;
    return REMIT_OK;
}

static bool is_watched(const json_t *host)
{
    return document_field(host, "removed_at") == NULL && document_field(host, "seen_at") != NULL;
}

/* `known` and `stale` give the last report of each stale host, by name. */
static remit_status find_stale(struct update *update, const json_t *host, const json_t *known,
                               json_t *stale, remit_error *err)
{
    const char *name = document_text(host, "name");
    json_t *seen_at = json_object_get(host, "seen_at");
    const json_t *known_at = json_object_get(known, name);
    bool is_stale = json_is_true(json_object_get(host, "is_stale"));
    if (known_at != NULL) {
        /* Only a report ends it, or replicas with different limits would contradict each other. */
        is_stale |= json_equal(known_at, seen_at) != 0;
    } else {
        /* After an outage of the service every host looks stale, until it has called again. */
        const int64_t watched = (clock_uptime_ms() - update->receiver->watching_since_ms) / 1000;
        is_stale &= watched >= MIN(field_number(host, "stale_after"), RECONNECT_SECONDS);
    }
    if (!is_stale)
        return REMIT_OK;
    TRY(document_set(stale, name, json_incref(seen_at), err));
    return known_at == NULL ? event_add_host(update->events, host, true, err) : REMIT_OK;
}

static remit_status read_hosts(struct sql *sql, struct update *update, remit_error *err)
{
    json_auto_t *hosts = NULL;
    json_auto_t *known = NULL;
    json_auto_t *stale = json_object();
    size_t index = 0;
    json_t *host = NULL;
    /* If it is damaged, the stale hosts are announced again. */
    if (column_parse(update->row.stale_hosts, "stale_hosts", &known, NULL) == REMIT_NO_MEMORY ||
        stale == NULL)
        return FAIL_MEMORY(err);
    TRY(hosts_describe(sql, update->receiver->service, NULL, &hosts, err));
    json_array_foreach(hosts, index, host)
        if (is_watched(host))
            TRY(find_stale(update, host, known, stale, err));
    json_array_foreach(hosts, index, host) {
        const char *name = document_text(host, "name");
        if (is_watched(host) && json_object_get(known, name) != NULL &&
            json_object_get(stale, name) == NULL)
            TRY(event_add_host(update->events, host, false, err));
    }
    SCOPED_STRING text = NULL;
    TRY(document_to_string(stale, &text, err));
    update->must_save |= !json_equal(known, stale);
    return ROW_SET_TEXT(&update->row, stale_hosts, text, err);
}

static remit_status read_update(struct sql *sql, void *context, remit_error *err)
{
    struct update *update = context;
    TRY(webhook_row_find(sql, update->receiver->id, &update->row, err));
    if (!ROW_FOUND(&update->row))
        return REMIT_OK;
    TRY(read_log(sql, update, err));
    return update->with_hosts ? read_hosts(sql, update, err) : REMIT_OK;
}

static remit_status save_update(struct sql *sql, void *context, remit_error *err)
{
    const struct update *update = context;
    bool is_first = false;
    TRY(webhook_row_advance(sql, &update->row, &is_first, err));
    for (size_t i = 0; is_first && i < json_array_size(update->events); i++) {
        const json_t *made = json_array_get(update->events, i);
        const struct webhook_event event = {.webhook = update->row.id,
                                            .id = document_text(made, "id"),
                                            .created_at = field_number(made, "created_at"),
                                            .body = document_text(made, "body")};
        TRY(webhook_event_insert(sql, &event, err));
    }
    return REMIT_OK;
}

static remit_status fill(struct receiver *receiver, bool with_hosts, remit_error *err)
{
    SCOPED(update) update = {receiver, with_hosts, .events = json_array()};
    TRY(store_read(receiver->service->store, read_update, &update, err));
    if (!ROW_FOUND(&update.row))
        return queue_maintain(receiver, err);
    if (!update.must_save && json_array_size(update.events) == 0)
        return REMIT_OK;
    return store_write(receiver->service->store, save_update, &update, err);
}

remit_status queue_fill(struct receiver *receiver, bool with_hosts, remit_error *err)
{
    const remit_status status = fill(receiver, with_hosts, err);
    if (status != REMIT_OK)
        receiver->watching_since_ms = clock_uptime_ms();
    return status;
}
