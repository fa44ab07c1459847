#include "service/sync.h"

#include "base/clock.h"
#include "verify/state/spool.h"

#include <inttypes.h>

remit_status sync_feed(remit_service *service, const char *home, enum feed_source source,
                       bool long_poll, remit_error *err)
{
    /* Start from 0 unless polling: a service restored from a backup reuses sequence numbers. */
    const int64_t start = long_poll ? feed_position(home) : 0;
    struct feed_state mark = {start};
    for (bool more = true; more; source = FEED_UPDATE) {
        json_auto_t *query = json_pack("{s:o,s:s}", "after", json_sprintf("%" PRId64, mark.seq),
                                       "wait", long_poll ? "25" : "0");
        json_auto_t *feed = NULL;
        if (query == NULL)
            return FAIL_MEMORY(err);
        TRY(service_get(service, "/v1/feed", query, &feed, err));
        const int64_t after = mark.seq;
        TRY(feed_apply(home, feed, source, &mark, &more, err));
        if (more && mark.seq <= after)
            return FAIL(err, REMIT_DENIED, "the feed repeats a page: it is a replay");
    }
    /*
     * A new key signs nothing until every host has acknowledged it. Only a feed just applied proves
     * that: the number on disk may predate a restore of the service.
     */
    if (long_poll && mark.seq == start)
        return REMIT_OK;
    return service_post(service, "/v1/receipts",
                        json_pack("{s:I}", "feed_seq", (json_int_t)mark.seq), NULL, err);
}

struct batch_sender {
    remit_service *service;
    int64_t rejected;
    bool has_sent;
};

static remit_status send_batch(json_t *receipts, void *context, remit_error *err)
{
    struct batch_sender *sender = context;
    json_auto_t *counts = NULL;
    TRY(service_post(sender->service, "/v1/receipts", json_pack("{s:O}", "receipts", receipts),
                     &counts, err));
    /* The receipts are deleted on this answer, so it must be remitd's. */
    if (!json_is_integer(json_object_get(counts, "accepted")))
        return FAIL(err, REMIT_UNAVAILABLE, "the service did not acknowledge the receipts");
    sender->rejected += json_integer_value(json_object_get(counts, "rejected"));
    sender->has_sent = true;
    return REMIT_OK;
}

remit_status sync_receipts(remit_service *service, const char *home, bool report,
                           struct ship_result *out, remit_error *err)
{
    const int64_t start = clock_now();
    struct batch_sender sender = {service};
    *out = (struct ship_result){0};
    const remit_status status = (report ? spool_ship : spool_ship_settled)(
        home, send_batch, &sender, &out->is_complete, err);
    out->rejected = sender.rejected;
    if (status != REMIT_OK || !out->is_complete || !(report || sender.has_sent))
        return status;
    return service_post(service, "/v1/receipts",
                        json_pack("{s:s}", "complete_until", time_format(start).text), NULL, err);
}
