#include "api/paging.h"

#include "base/clock.h"
#include "base/text.h"
#include "domain/staleness.h"
#include "store/fields.h"

#include <inttypes.h>

enum {
    PAGE_DEFAULT = 100,
    PAGE_MAX = 1000,
    WAIT_MAX = 25
};

remit_status paging_read_number(const json_t *query, const char *name, int64_t min, int64_t max,
                                int64_t *out, remit_error *err)
{
    const char *text = field_text(query, name);
    if (text != NULL && (!text_to_number(span_of(text), max, out) || *out < min))
        return FAIL_INPUT(err, "%s: expected a whole number from %" PRId64 " to %" PRId64, name,
                          min, max);
    return REMIT_OK;
}

static remit_status read_time(const json_t *query, const char *name, int64_t *out, remit_error *err)
{
    if (field_text(query, name) == NULL)
        return REMIT_OK;
    TRY_AT(time_parse(field_text(query, name), out, err), err, "%s", name);
    /* To a filter, 0 is no time at all. */
    if (*out == 0)
        *out = -1;
    return REMIT_OK;
}

remit_status paging_read(const json_t *query, struct paging *out, remit_error *err)
{
    *out = (struct paging){.limit = PAGE_DEFAULT};
    TRY(paging_read_number(query, "limit", 1, PAGE_MAX, &out->limit, err));
    if (paging_read_number(query, "cursor", 1, INT64_MAX, &out->cursor, NULL) != REMIT_OK)
        return FAIL_INPUT(err, "cursor: expected the \"next\" of an earlier page");
    TRY(read_time(query, "since", &out->since, err));
    TRY(read_time(query, "until", &out->until, err));
    /* An empty answer to a period that is backwards would pass for an all-clear. */
    if (out->since != 0 && out->until != 0 && out->since > out->until)
        return FAIL_INPUT(err, "since is later than until");
    return REMIT_OK;
}

json_t *paging_cursor(const int64_t *seq)
{
    if (seq == NULL)
        return json_null();
    return json_sprintf("%" PRId64, *seq);
}

remit_status paging_read_wait(struct exchange *exchange, remit_error *err)
{
    int64_t wait = 0;
    TRY(paging_read_number(exchange->query, "wait", 0, WAIT_MAX, &wait, err));
    /* A host must hear from the service several times within its limit. */
    const int64_t longest = staleness_heartbeat(exchange->service, exchange->client.audience);
    if (exchange->wait_until == 0)
        exchange->wait_until = clock_now() + (wait < longest ? wait : longest);
    return REMIT_OK;
}
