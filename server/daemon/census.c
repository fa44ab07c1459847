#include "daemon/census.h"

#include "api/metrics.h"
#include "base/clock.h"
#include "domain/follow.h"
#include "domain/hosts.h"
#include "store/approval_table.h"
#include "store/webhook_table.h"

enum {
    PAGES_MAX = 100 /* in one turn, so that a flood of denials cannot delay a shutdown */
};

static remit_status count_records(struct sql *sql, const char *field, const char *value,
                                  int64_t *seq, enum metric metric, remit_error *err)
{
    int64_t head = 0;
    TRY(follow_head(sql, &head, err));
    for (int page = 0; page < PAGES_MAX && *seq != head; page++) {
        SCOPED(log_row_list) rows = {0};
        struct log_range range = {*seq, head};
        TRY(follow_rows(sql, field, value, &range, &rows, err));
        metrics_add(metric, (int64_t)rows.count);
        *seq = range.through;
    }
    return REMIT_OK;
}

static remit_status count_stale_hosts(struct sql *sql, const struct service *service,
                                      remit_error *err)
{
    json_auto_t *hosts = NULL;
    int64_t count = 0;
    TRY(hosts_describe(sql, service, NULL, &hosts, err));
    for (size_t i = 0; i < json_array_size(hosts); i++)
        count += json_is_true(json_object_get(json_array_get(hosts, i), "is_stale"));
    metrics_set(METRIC_HOSTS_STALE, count);
    return REMIT_OK;
}

static remit_status count_queued(struct sql *sql, const struct receivers *receivers,
                                 remit_error *err)
{
    int64_t total = 0;
    for (size_t i = 0; i < receivers->count; i++) {
        int64_t count = 0;
        TRY(webhook_events_count(sql, receivers->items[i].id, &count, err));
        total += count;
    }
    metrics_set(METRIC_WEBHOOK_QUEUED, total);
    return REMIT_OK;
}

static remit_status take(struct sql *sql, void *context, remit_error *err)
{
    struct census *census = context;
    const int64_t now = clock_now();
    int64_t waiting = 0;
    TRY(approval_row_count_pending(sql, now, &waiting, err));
    metrics_set(METRIC_APPROVALS_WAITING, waiting);
    TRY(count_stale_hosts(sql, census->service, err));
    TRY(count_queued(sql, census->receivers, err));
    TRY(count_records(sql, "verdict", "denied", &census->denials_seq, METRIC_DENIALS, err));
    TRY(count_records(sql, "type", "refusal", &census->refusals_seq, METRIC_REFUSALS, err));
    metrics_set(METRIC_CENSUS_TIME, now);
    return REMIT_OK;
}

static remit_status start(struct sql *sql, void *context, remit_error *err)
{
    struct census *census = context;
    TRY(follow_head(sql, &census->denials_seq, err));
    census->refusals_seq = census->denials_seq;
    return take(sql, census, err);
}

remit_status census_start(struct census *census, remit_error *err)
{
    return store_read(census->service->store, start, census, err);
}

remit_status census_take(struct census *census, remit_error *err)
{
    return store_read(census->service->store, take, census, err);
}
