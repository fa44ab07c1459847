#include "domain/staleness.h"

#include "base/clock.h"
#include "scope/request.h"
#include "store/fields.h"
#include "store/key_table.h"

/* No audience has this name. */
#define ANY_AUDIENCE ""

enum {
    LIMIT_DEFAULT = 5 * MINUTE,
    LIMIT_MIN = 2,
    HEARTBEAT_MAX = 10
};

remit_status staleness_add(struct service *service, const char *text, remit_error *err)
{
    const char *equals = strchr(text, '=');
    SCOPED_STRING audience = strndup(text, equals != NULL ? (size_t)(equals - text) : 0);
    int64_t limit = 0;
    if (service->stale_after == NULL)
        service->stale_after = json_object();
    if (audience == NULL)
        return FAIL_MEMORY(err);
    if (equals != NULL)
        TRY_AT(name_validate(audience, err), err, "the audience");
    TRY(duration_parse(equals != NULL ? equals + 1 : text, &limit, err));
    if (limit < LIMIT_MIN)
        return FAIL_INPUT(err, "the least is %ds", LIMIT_MIN);
    if (json_object_get(service->stale_after, audience) != NULL)
        return FAIL_INPUT(err, "the limit for %s is given twice",
                          equals != NULL ? audience : "other audiences");
    return document_set(service->stale_after, audience, json_integer(limit), err);
}

int64_t staleness_limit(const struct service *service, const char *audience)
{
    int64_t limit = field_number(service->stale_after, text_or_empty(audience));
    if (limit == 0)
        limit = field_number(service->stale_after, ANY_AUDIENCE);
    return limit != 0 ? limit : LIMIT_DEFAULT;
}

int64_t staleness_longest(const struct service *service)
{
    int64_t longest = staleness_limit(service, NULL);
    const char *audience = NULL;
    json_t *limit = NULL;
    json_object_foreach(service->stale_after, audience, limit)
        if (json_integer_value(limit) > longest)
            longest = json_integer_value(limit);
    return longest;
}

int64_t staleness_heartbeat(const struct service *service, const char *audience)
{
    const int64_t quarter = (staleness_limit(service, audience) + 3) / 4;
    return quarter < HEARTBEAT_MAX ? quarter : HEARTBEAT_MAX;
}

struct unknown_search {
    json_t *limits;
    json_t *names;
};

static remit_status find_unknown(struct sql *sql, void *context, remit_error *err)
{
    const struct unknown_search *search = context;
    const char *audience = NULL;
    json_t *limit = NULL;
    json_object_foreach(search->limits, audience, limit) {
        struct generations unused;
        const remit_status status = ring_generations(sql, audience, &unused, err);
        if (status != REMIT_NOT_FOUND)
            TRY(status);
        else if (!string_equal(audience, ANY_AUDIENCE))
            TRY(document_append(search->names, json_string(audience), err));
    }
    return REMIT_OK;
}

remit_status staleness_find_unknown(const struct service *service, json_t *names, remit_error *err)
{
    return store_read(service->store, find_unknown,
                      &(struct unknown_search){service->stale_after, names}, err);
}
