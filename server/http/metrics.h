/* The process's counters, for Prometheus. Every label comes from a table, never from a caller. */
#ifndef HTTP_METRICS_H
#define HTTP_METRICS_H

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
    METRIC_START_TIME,
    METRIC_COUNT
};

void metrics_add(enum metric metric, int64_t amount);
void metrics_set(enum metric metric, int64_t value);

struct route;

/* `route` is NULL if none matched, and `status` is 0 if no reply was made. */
void metrics_count_request(const struct route *route, unsigned status, int64_t nanoseconds);

#endif
