/* Instants and durations, both in whole seconds. The local time zone never matters here. */
#ifndef BASE_CLOCK_H
#define BASE_CLOCK_H

#include "base/buffer.h"
#include "base/error.h"

enum {
    MINUTE = 60,
    HOUR = 60 * MINUTE,
    DAY = 24 * HOUR,
    DURATION_MAX = 3650 * DAY,
    TIME_TEXT_SIZE = 32
};

/* Returned by value, so that a call can be an argument: `time_format(now).text`. */
struct time_text {
    char text[TIME_TEXT_SIZE];
};

int64_t clock_now(void);

/* For timeouts: CLOCK_BOOTTIME, which is monotonic and includes suspend. */
int64_t clock_uptime_ms(void);

/* CLOCK_MONOTONIC, which stops during suspend. */
int64_t clock_awake_ms(void);

/* RFC 3339 with a zone. A fraction of a second is dropped. */
MUST_CHECK remit_status time_parse(const char *text, int64_t *out, remit_error *err);

/* RFC 3339 in UTC, clamped to the years 0 to 9999. */
struct time_text time_format(int64_t time);

/* "in 5m" or "2h ago". */
struct time_text time_relative(int64_t time, int64_t now);

/* "90s", "1h30m", "2d", or bare seconds; from one second to DURATION_MAX. */
MUST_CHECK remit_status duration_parse(const char *text, int64_t *out, remit_error *err);

/* In its largest unit and the next: "1h30m". */
struct time_text duration_format(int64_t seconds);

#endif
