#include "domain/local_host.h"

#include "base/clock.h"
#include "domain/hosts.h"
#include "scope/request.h"
#include "verify/state/feed.h"
#include "verify/state/home.h"
#include "verify/state/spool.h"

#include <limits.h>
#include <stdio.h>

enum {
    STALLED_MS = 15000
};

/* How the last collection ended. A process has one home. */
static atomic_bool spool_is_stuck;
static atomic_bool spool_is_complete;
static _Atomic int64_t rejected_count;
static _Atomic int64_t progress_at_ms; /* when one last ended, or sent a batch */

struct report_context {
    struct service *service;
    json_t *report;
};

/* At most one batch is with the store, so that a failure stops all later ones. */
struct collection {
    struct report_context current; /* it owns the report, which is NULL between batches */
    struct awaited_change write;
    bool has_sent;
};

json_t *local_host_name(const struct service *service)
{
    const char *id = service->host_id;
    char machine[HOST_NAME_MAX + 1] = "";
    char name[sizeof machine + ID_SIZE];
    gethostname(machine, sizeof machine - 1);
    /* Replicas may share a machine, or a machine's name. */
    (void)snprintf(name, sizeof name, "%s%s%.8s", machine, id[0] != '\0' ? "/" : "", id);
    return document_safe_string(name, sizeof name);
}

static remit_status record_report(struct sql *sql, void *context, remit_error *err)
{
    const struct report_context *report_context = context;
    json_auto_t *counts = NULL;
    json_auto_t *name = local_host_name(report_context->service);
    const struct host host = {.id = report_context->service->host_id,
                              .name = json_string_value(name),
                              .audience = AUDIENCE_DEFAULT};
    if (name == NULL)
        return FAIL_MEMORY(err);
    TRY(host_record_report(sql, report_context->service, &host, report_context->report, &counts,
                           err));
    rejected_count += json_integer_value(json_object_get(counts, "rejected"));
    return REMIT_OK;
}

/* It consumes `report`. */
static remit_status submit_report(struct service *service, json_t *report, remit_error *err)
{
    json_auto_t *owned = report;
    if (owned == NULL)
        return FAIL_MEMORY(err);
    return store_write(service->store, record_report, &(struct report_context){service, owned},
                       err);
}

static remit_status publish(struct sql *sql, void *context, remit_error *err)
{
    struct service *service = context;
    /* It is all read again if the list has gone, or lost entries to a clock that was ahead. */
    SCOPED(revocation_list) list = {.fd = -1};
    if (revocation_list_open(service->home, &list, NULL) != REMIT_OK ||
        list.mark.seq != service->published_seq || list.mark.time > clock_now())
        service->published_seq = 0;
    for (bool more = true; more;) {
        json_auto_t *feed = NULL;
        struct feed_state mark;
        int64_t seq = 0;
        TRY(host_make_feed(sql, service, AUDIENCE_DEFAULT, service->published_seq, &feed, &seq,
                           err));
        TRY(error_recast(feed_apply(service->home, feed, FEED_LOCAL, &mark, &more, err),
                         REMIT_SYSTEM, err));
        service->published_seq = seq;
    }
    return REMIT_OK;
}

remit_status local_host_refresh(struct service *service, remit_error *err)
{
    pthread_mutex_lock(&service->publishing);
    remit_status status = store_read(service->store, publish, service, err);
    pthread_mutex_unlock(&service->publishing);
    return status;
}

/* A new key waits only for hosts that have reported, so this one does before any request. */
static remit_status report_position(struct service *service, remit_error *err)
{
    const int64_t seq = service->published_seq;
    if (seq == service->reported_seq)
        return REMIT_OK;
    TRY(submit_report(service, json_pack("{s:I}", "feed_seq", (json_int_t)seq), err));
    service->reported_seq = seq;
    return REMIT_OK;
}

remit_status local_host_publish(struct service *service, remit_error *err)
{
    TRY(local_host_refresh(service, err));
    return report_position(service, err);
}

static remit_status finish_batch(void *context, remit_error *err)
{
    struct collection *collection = context;
    json_auto_t *report = collection->current.report;
    const remit_status status =
        report != NULL ? store_await_write(&collection->write, err) : REMIT_OK;
    collection->current.report = NULL;
    return status;
}

static remit_status start_batch(struct collection *collection, json_t *receipts, remit_error *err)
{
    TRY(finish_batch(collection, err));
    collection->has_sent = true;
    progress_at_ms = clock_awake_ms();
    collection->current.report = json_pack("{s:O}", "receipts", receipts);
    if (collection->current.report == NULL)
        return FAIL_MEMORY(err);
    store_start_write(collection->current.service->store, record_report, &collection->current,
                      &collection->write);
    return REMIT_OK;
}

/* Freeing takes time too, so the last batch is kept until the store has the next. */
static remit_status send_receipts(json_t *receipts, void *context, remit_error *err)
{
    struct collection *collection = context;
    json_t *last = json_incref(collection->current.report);
    const remit_status status = start_batch(collection, receipts, err);
    json_decref(last);
    return status;
}

remit_status local_host_collect(struct service *service, bool report, remit_error *err)
{
    const int64_t start = clock_now();
    struct collection collection = {{service}};
    const struct spool_queue queue = {send_receipts, finish_batch, &collection, !report};
    bool complete = false;
    atomic_compare_exchange_strong(&progress_at_ms, &(int64_t){0}, clock_awake_ms());
    const remit_status status = spool_ship_queued(service->home, &queue, &complete, err);
    progress_at_ms = clock_awake_ms();
    spool_is_stuck = status != REMIT_OK;
    spool_is_complete = complete;
    TRY_AT(status, err, "receipts are not reaching the log");
    TRY(report_position(service, err));
    if (!complete || !(report || collection.has_sent) || service->reported_at == start)
        return REMIT_OK;
    TRY(submit_report(service, json_pack("{s:s}", "complete_until", time_format(start).text), err));
    service->reported_at = start;
    return REMIT_OK;
}

remit_status local_host_check_progress(remit_error *err)
{
    const int64_t last = progress_at_ms;
    if (last == 0 || clock_awake_ms() - last <= STALLED_MS)
        return REMIT_OK;
    return FAIL(err, REMIT_SYSTEM,
                "receipts are not reaching the log: the store hangs, or another process keeps "
                "%s locked",
                HOME_RECEIPTS);
}

bool local_host_is_stuck(void)
{
    return spool_is_stuck || local_host_check_progress(NULL) != REMIT_OK;
}

bool local_host_is_complete(void)
{
    return spool_is_complete;
}

int64_t local_host_take_rejected(void)
{
    return atomic_exchange(&rejected_count, 0);
}
