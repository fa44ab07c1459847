#include "own_host.h"

#include "base/clock.h"
#include "hosts.h"
#include "scope/request.h"
#include "state/feed.h"
#include "state/spool.h"

#include <limits.h>

struct delivery {
    struct service *service;
    json_t *report;
    bool has_sent;
};

static remit_status take_report(struct sql *sql, void *context, remit_error *err)
{
    const struct delivery *delivery = context;
    char name[HOST_NAME_MAX + 1] = "";
    gethostname(name, sizeof name - 1);
    json_auto_t *host =
        json_pack("{s:s,s:o,s:s}", "id", "", "name", document_safe_string(name, sizeof name),
                  "audience", AUDIENCE_DEFAULT);
    return host_take_report(sql, delivery->service, host, delivery->report, NULL, err);
}

/* It consumes `report`. */
static remit_status deliver(struct service *service, json_t *report, remit_error *err)
{
    json_auto_t *owned = report;
    if (owned == NULL)
        return FAIL_MEMORY(err);
    return store_write(service->store, take_report, &(struct delivery){service, owned}, err);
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
        struct feed_mark mark;
        int64_t seq = 0;
        TRY(host_make_feed(sql, service, AUDIENCE_DEFAULT, service->published_seq, &feed, &seq,
                           err));
        TRY(error_recast(feed_apply(service->home, feed, FEED_OWN, &mark, &more, err), REMIT_SYSTEM,
                         err));
        service->published_seq = seq;
    }
    return REMIT_OK;
}

remit_status own_host_publish(struct service *service, remit_error *err)
{
    pthread_mutex_lock(&service->publishing);
    const int64_t before = service->published_seq;
    remit_status status = store_read(service->store, publish, service, err);
    const int64_t seq = service->published_seq;
    pthread_mutex_unlock(&service->publishing);
    TRY(status);
    /* A new key waits only for hosts that have reported, so this one does before any request. */
    return seq == before && service->reported_at != 0
               ? REMIT_OK
               : deliver(service, json_pack("{s:I}", "feed_seq", (json_int_t)seq), err);
}

static remit_status send_receipts(json_t *receipts, void *context, remit_error *err)
{
    struct delivery *delivery = context;
    delivery->has_sent = true;
    return deliver(delivery->service, json_pack("{s:O}", "receipts", receipts), err);
}

remit_status own_host_collect(struct service *service, bool report, remit_error *err)
{
    const int64_t start = clock_now();
    struct delivery delivery = {service};
    bool complete = false;
    TRY(spool_ship(service->home, send_receipts, &delivery, &complete, err));
    if (!complete || !(report || delivery.has_sent) ||
        atomic_exchange(&service->reported_at, start) == start)
        return REMIT_OK;
    return deliver(service, json_pack("{s:s}", "complete_until", time_format(start).text), err);
}
