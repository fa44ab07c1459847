#include "api/metrics.h"

#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>

#define REQUESTS "remit_http_requests_total"
#define DURATION "remit_http_request_duration_seconds"

enum {
    STATUS_END = 600,
    STATM_MAX = 256
};

static const struct {
    const char *name;
    const char *help;
} plain[METRIC_COUNT] = {
    [METRIC_CONNECTIONS] = {"remit_http_connections", "Open connections."},
    [METRIC_TIMED_OUT] = {"remit_http_connections_timed_out_total",
                          "Connections closed for being idle or slow."},
    [METRIC_EVICTED] = {"remit_http_connections_evicted_total",
                        "Connections closed to make room for another."},
    [METRIC_WAITING] = {"remit_http_requests_waiting",
                        "Long polls, and mints that wait for an issuer's keys."},
    [METRIC_BODY_BYTES] = {"remit_http_large_body_bytes", "Memory held for large request bodies."},
    [METRIC_LINES_DROPPED] = {"remit_log_lines_dropped_total",
                              "Lines that standard error did not take."},
    [METRIC_TLS_EXPIRY] = {"remit_tls_certificate_expiry_seconds",
                           "When the certificate in use expires; 0 without TLS."},
    [METRIC_TLS_FAILING] = {"remit_tls_reload_failing",
                            "1 while the certificate and key on disk cannot be used."},
    [METRIC_APPROVALS_WAITING] = {"remit_approvals_waiting", "Requests that wait for a person."},
    [METRIC_HOSTS_STALE] = {"remit_hosts_stale", "Hosts that are silent past their limit."},
    [METRIC_DENIALS] = {"remit_denials_total", "Actions that any host denied."},
    [METRIC_REFUSALS] = {"remit_mint_refusals_total", "Mints that any replica refused."},
    [METRIC_WEBHOOK_QUEUED] = {"remit_webhook_events_waiting", "Events not yet delivered."},
    [METRIC_CENSUS_TIME] = {"remit_store_read_time_seconds",
                            "When the metrics that come from the store were last read."},
    [METRIC_WEBHOOK_DELIVERED] = {"remit_webhook_deliveries_total", "Attempts that succeeded."},
    [METRIC_WEBHOOK_FAILED] = {"remit_webhook_failures_total", "Attempts that failed."},
    [METRIC_WEBHOOK_DROPPED] = {"remit_webhook_events_dropped_total",
                                "Events given up as too old or too many."},
    [METRIC_START_TIME] = {"process_start_time_seconds", "When the service started."},
};

static const double bounds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10, 30};

struct route_stats {
    const char *_Atomic method; /* set, with the path, before the first count */
    const char *_Atomic path;
    _Atomic int64_t statuses[STATUS_END];
    _Atomic int64_t buckets[COUNT(bounds) + 1];
    _Atomic int64_t microseconds;
};

static _Atomic int64_t values[METRIC_COUNT];
static struct route_stats all_stats[METRICS_ROUTES_MAX];

void metrics_add(enum metric metric, int64_t amount)
{
    values[metric] += amount;
}

void metrics_set(enum metric metric, int64_t value)
{
    values[metric] = value;
}

void metrics_count_request(struct route_labels route, unsigned status, int64_t nanoseconds)
{
    struct route_stats *stats = &all_stats[route.index];
    stats->method = route.method != NULL ? route.method : "other";
    stats->path = route.path != NULL ? route.path : "other";
    size_t bucket = 0;
    while (bucket < COUNT(bounds) && (double)nanoseconds > bounds[bucket] * 1e9)
        bucket++;
    stats->buckets[bucket]++;
    stats->microseconds += nanoseconds / 1000;
    stats->statuses[status < STATUS_END ? status : 0]++;
}

static void write_header(struct buffer *out, const char *name, const char *type, const char *help)
{
    buffer_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void write_value(struct buffer *out, const char *name, const char *help, int64_t value)
{
    write_header(out, name, string_ends(name, "_total") ? "counter" : "gauge", help);
    buffer_printf(out, "%s %" PRId64 "\n", name, value);
}

/* The labels are left open, for the caller to add to. */
static void start_sample(struct buffer *out, const char *name, size_t index)
{
    buffer_printf(out, "%s{method=\"%s\",route=\"%s\"", name, all_stats[index].method,
                  all_stats[index].path);
}

static void write_statuses(struct buffer *out, size_t index)
{
    for (unsigned status = 0; status < STATUS_END; status++) {
        const int64_t count = all_stats[index].statuses[status];
        if (count == 0)
            continue;
        start_sample(out, REQUESTS, index);
        buffer_printf(out, ",status=\"%u\"} %" PRId64 "\n", status, count);
    }
}

static void write_durations(struct buffer *out, size_t index)
{
    const struct route_stats *stats = &all_stats[index];
    int64_t count = 0;
    if (stats->microseconds == 0)
        return;
    for (size_t i = 0; i < COUNT(stats->buckets); i++) {
        count += stats->buckets[i];
        start_sample(out, DURATION "_bucket", index);
        if (i < COUNT(bounds))
            buffer_printf(out, ",le=\"%g\"} %" PRId64 "\n", bounds[i], count);
        else
            buffer_printf(out, ",le=\"+Inf\"} %" PRId64 "\n", count);
    }
    start_sample(out, DURATION "_sum", index);
    buffer_printf(out, "} %.6f\n", (double)stats->microseconds / 1e6);
    start_sample(out, DURATION "_count", index);
    buffer_printf(out, "} %" PRId64 "\n", count);
}

static void write_memory(struct buffer *out)
{
    SCOPED(buffer) text = {0};
    if (file_read("/proc/self/statm", STATM_MAX, &text, NULL) != REMIT_OK)
        return;
    struct span rest = buffer_span(&text);
    struct span field;
    int64_t pages = 0;
    span_split(&rest, ' ', &field);
    if (span_split(&rest, ' ', &field) && text_to_number(field, INT32_MAX, &pages))
        write_value(out, "process_resident_memory_bytes", "Resident memory.",
                    pages * sysconf(_SC_PAGESIZE));
}

void metrics_write(struct buffer *out)
{
    write_header(out, REQUESTS, "counter", "Requests that have ended; status 0 got no reply.");
    for (size_t i = 0; i < COUNT(all_stats); i++)
        write_statuses(out, i);
    write_header(out, DURATION, "histogram", "From the request line to the end of the reply.");
    for (size_t i = 0; i < COUNT(all_stats); i++)
        write_durations(out, i);
    for (size_t i = 0; i < METRIC_COUNT; i++)
        write_value(out, plain[i].name, plain[i].help, values[i]);
    write_memory(out);
    write_header(out, "remit_build_info", "gauge", "The version of remitd.");
    buffer_printf(out, "remit_build_info{version=\"%s\"} 1\n", remit_version());
}
