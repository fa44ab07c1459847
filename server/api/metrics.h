/* The process's counters, for Prometheus. Every label comes from a table, never from a caller. */
#ifndef API_METRICS_H
#define API_METRICS_H

#include "base/buffer.h"

enum metric {
    METRIC_CONNECTIONS,
    METRIC_TIMED_OUT,
    METRIC_EVICTED,
    METRIC_WAITING,
    METRIC_BODY_BYTES,
    METRIC_LINES_DROPPED,
    METRIC_TLS_EXPIRY,
    METRIC_TLS_FAILING,
    METRIC_APPROVALS_WAITING,
    METRIC_HOSTS_STALE,
    METRIC_DENIALS,
    METRIC_REFUSALS,
    METRIC_WEBHOOK_QUEUED,
    METRIC_CENSUS_TIME,
    METRIC_WEBHOOK_DELIVERED,
    METRIC_WEBHOOK_FAILED,
    METRIC_WEBHOOK_DROPPED,
    METRIC_START_TIME,
    METRIC_COUNT
};

void metrics_add(enum metric metric, int64_t amount);
void metrics_set(enum metric metric, int64_t value);

enum {
    METRICS_ROUTES_MAX = 64
};

/* Each index always has the same labels, which are static strings. NULL is shown as "other". */
struct route_labels {
    size_t index;
    const char *method;
    const char *path;
};

/* `status` is 0 if no reply was made. */
void metrics_count_request(struct route_labels route, unsigned status, int64_t nanoseconds);

/* Appends every metric in Prometheus's text format. */
void metrics_write(struct buffer *out);

#endif
