#include "base/clock.h"

#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

enum {
    YEAR_MAX = 9999,
    DAYS_TO_1970 = 719624
};

static const struct {
    const char *letters;
    int64_t seconds;
} units[] = {{"dD", DAY}, {"hH", HOUR}, {"mM", MINUTE}, {"sS", 1}};

int64_t clock_now(void)
{
    struct timespec now;
    /* A clock that cannot be read expires everything. */
    return clock_gettime(CLOCK_REALTIME, &now) == 0 ? now.tv_sec : INT64_MAX / 2;
}

static int64_t read_ms(clockid_t clock)
{
    struct timespec now;
    if (clock_gettime(clock, &now) != 0)
        return INT64_MAX / 2;
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int64_t clock_uptime_ms(void)
{
    return read_ms(CLOCK_BOOTTIME);
}

int64_t clock_awake_ms(void)
{
    return read_ms(CLOCK_MONOTONIC);
}

static bool take_number(struct span *text, size_t digits, int max, int *out)
{
    struct span field;
    int64_t number = 0;
    if (!span_take(text, digits, &field) || !text_to_number(field, max, &number))
        return false;
    *out = (int)number;
    return true;
}

/*
 * The calendar is worked out here, because timegm and gmtime take leap seconds from the file that
 * TZ names, so a caller's environment could move an expiry.
 */
static int64_t days_before(int year, int month)
{
    static const int before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    /* Counted from the year -399, so that nothing negative is divided. */
    const int leap_years = year + 399 + (month > 2);
    return (int64_t)year * 365 + before[month - 1] + leap_years / 4 - leap_years / 100 +
           leap_years / 400 - DAYS_TO_1970;
}

static bool take_date(struct span *text, int64_t *midnight)
{
    int year = 0;
    int month = 0;
    int day = 0;
    if (!take_number(text, 4, YEAR_MAX, &year) || !span_skip(text, "-") ||
        !take_number(text, 2, 12, &month) || !span_skip(text, "-") ||
        !take_number(text, 2, 31, &day) || month == 0 || day == 0)
        return false;
    const int64_t days = days_before(year, month) + day - 1;
    *midnight = days * DAY;
    return days < days_before(year, month + 1);
}

static bool take_hours_and_minutes(struct span *text, int64_t *seconds)
{
    int hours = 0;
    int minutes = 0;
    if (!take_number(text, 2, 23, &hours) || !span_skip(text, ":") ||
        !take_number(text, 2, 59, &minutes))
        return false;
    *seconds = (int64_t)hours * HOUR + (int64_t)minutes * MINUTE;
    return true;
}

static bool skip_fraction(struct span *text)
{
    if (!span_skip(text, "."))
        return true;
    struct span digits;
    return span_take(text, strspn(text->data, TEXT_DIGITS), &digits) && digits.len > 0;
}

static bool take_zone(struct span *text, int64_t *offset)
{
    if (span_skip(text, "Z") || span_skip(text, "z"))
        return true;
    bool west = span_skip(text, "-");
    if ((!west && !span_skip(text, "+")) || !take_hours_and_minutes(text, offset))
        return false;
    *offset = west ? -*offset : *offset;
    return true;
}

remit_status time_parse(const char *text, int64_t *out, remit_error *err)
{
    struct span rest = span_of(text);
    int64_t midnight = 0;
    int64_t minute = 0;
    int second = 0;
    int64_t offset = 0;
    if (!take_date(&rest, &midnight) ||
        !(span_skip(&rest, "T") || span_skip(&rest, "t") || span_skip(&rest, " ")) ||
        !take_hours_and_minutes(&rest, &minute) || !span_skip(&rest, ":") ||
        !take_number(&rest, 2, 60, &second) || !skip_fraction(&rest) ||
        !take_zone(&rest, &offset) || rest.len > 0)
        return FAIL_INPUT(
            err, "\"%.64s\" is not an RFC 3339 time with a zone, such as 2030-01-31T12:00:00Z",
            text);
    *out = midnight + minute + second - offset;
    return REMIT_OK;
}

static void put_digits(char *last, int64_t number)
{
    for (; number > 0; number /= 10)
        *last-- = (char)('0' + number % 10);
}

struct time_text time_format(int64_t time)
{
    const int64_t first = days_before(0, 1) * DAY;
    const int64_t last = days_before(YEAR_MAX + 1, 1) * DAY - 1;
    if (time < first)
        time = first;
    if (time > last)
        time = last;
    const int64_t second = (time - first) % DAY;
    const int64_t day = (time - second) / DAY;
    int year = (int)((time - first) / DAY / 366);
    while (days_before(year + 1, 1) <= day)
        year++;
    int month = 1;
    while (days_before(year, month + 1) <= day)
        month++;

    struct time_text out = {"0000-00-00T00:00:00Z"};
    put_digits(out.text + 3, year);
    put_digits(out.text + 6, month);
    put_digits(out.text + 9, day - days_before(year, month) + 1);
    put_digits(out.text + 12, second / HOUR);
    put_digits(out.text + 15, second % HOUR / MINUTE);
    put_digits(out.text + 18, second % MINUTE);
    return out;
}

struct time_text time_relative(int64_t time, int64_t now)
{
    struct time_text out;
    int64_t distance = time > now ? time - now : now - time;
    /* Beyond a few minutes, seconds are noise. */
    if (distance >= (int64_t)5 * MINUTE)
        distance = (distance + MINUTE / 2) / MINUTE * MINUTE;
    (void)snprintf(out.text, sizeof out.text, time > now ? "in %.24s" : "%.24s ago",
                   duration_format(distance).text);
    return out;
}

/* Units come largest first and once each, so `unit` only increases. */
static bool take_term(struct span *text, size_t *unit, int64_t *total)
{
    struct span digits;
    struct span letter;
    int64_t count = 0;
    if (!span_take(text, strspn(text->data, TEXT_DIGITS), &digits) ||
        !text_to_number(digits, DURATION_MAX, &count) || !span_take(text, 1, &letter))
        return false;
    while (*unit < COUNT(units) && strchr(units[*unit].letters, *letter.data) == NULL)
        (*unit)++;
    if (*unit == COUNT(units))
        return false;
    *total += count * units[(*unit)++].seconds;
    span_skip(text, " ");
    return true;
}

remit_status duration_parse(const char *text, int64_t *out, remit_error *err)
{
    int64_t total = 0;
    struct span rest = text_trim(span_of(text));
    if (!text_to_number(rest, INT64_MAX, &total))
        for (size_t unit = 0; rest.len > 0;)
            if (!take_term(&rest, &unit, &total))
                return FAIL_INPUT(err, "\"%.64s\" is not a duration such as 90s, 1h30m or 2d",
                                  text);
    if (total < 1 || total > DURATION_MAX)
        return FAIL_INPUT(err, "the duration \"%.64s\" is not between 1s and %dd", text,
                          DURATION_MAX / DAY);
    *out = total;
    return REMIT_OK;
}

struct time_text duration_format(int64_t seconds)
{
    struct time_text out;
    size_t unit = 0;
    while (unit + 1 < COUNT(units) && seconds < units[unit].seconds)
        unit++;
    int used = snprintf(out.text, sizeof out.text, "%" PRId64 "%c", seconds / units[unit].seconds,
                        units[unit].letters[0]);
    int64_t rest = seconds % units[unit].seconds;
    if (unit + 1 < COUNT(units) && rest >= units[unit + 1].seconds)
        (void)snprintf(out.text + used, sizeof out.text - (size_t)used, "%d%c",
                       (int)(rest / units[unit + 1].seconds), units[unit + 1].letters[0]);
    return out;
}
