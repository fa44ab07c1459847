/* /v1/grants */
#include "http/routes.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/tables.h"

#include <inttypes.h>

enum {
    PAGE_DEFAULT = 100,
    PAGE_MAX = 1000,
    IDEMPOTENCY_KEY_MAX = 255
};

remit_status prepare_mint(struct exchange *exchange, remit_error *err)
{
    const char *key = exchange->idempotency_key;
    if (key != NULL && (key[0] == '\0' || strlen(key) > IDEMPOTENCY_KEY_MAX))
        return FAIL_INPUT(err, "Idempotency-Key: expected 1 to %d bytes", IDEMPOTENCY_KEY_MAX);
    return mint_prepare(exchange->service, exchange->client, buffer_span(&exchange->body), key,
                        &exchange->mint, err);
}

remit_status record_mint(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    const struct mint *mint = &exchange->mint;
    remit_status status = mint_record(sql, &exchange->mint, err);
    if (status == REMIT_CONFLICT) {
        reply_problem(&exchange->reply, HTTP_UNPROCESSABLE, "%s", err->message);
        return REMIT_OK;
    }
    TRY(status);
    if (mint->verdict != REMIT_OK) {
        reply_error(&exchange->reply, &mint->refusal);
        return REMIT_OK;
    }
    const char *id = row_text(mint->row, "id");
    TRY(reply_json(&exchange->reply, HTTP_CREATED,
                   json_pack("{s:s,s:s,s:s}", "id", id, "token", mint->token, "expires_at",
                             time_format(row_number(mint->row, "expires_at")).text),
                   err));
    reply_header(&exchange->reply, "Location", "/v1/grants/%s", id);
    return REMIT_OK;
}

/* A harness sees only its own grants. */
static struct grant_filter visible_to(const json_t *client)
{
    return (struct grant_filter){
        .client_id = client_role(client) == ROLE_HARNESS ? row_text(client, "id") : NULL,
        .now = clock_now()};
}

static remit_status read_status(const char *text, enum grant_status *out, remit_error *err)
{
    static const char *const names[] = {[GRANTS_ISSUED] = "",
                                        [GRANTS_ACTIVE] = "active",
                                        [GRANTS_EXPIRED] = "expired",
                                        [GRANTS_REFUSED] = "refused",
                                        [GRANTS_ALL] = "all"};
    for (*out = 0; *out < COUNT(names); ++*out)
        if (string_equal(text, names[*out]))
            return REMIT_OK;
    return FAIL_INPUT(err, "status: expected active, expired, refused or all");
}

static remit_status read_time(const json_t *query, const char *name, int64_t *out, remit_error *err)
{
    if (row_text(query, name) == NULL)
        return REMIT_OK;
    TRY_AT(time_parse(row_text(query, name), out, err), err, "%s", name);
    /* To the filter, 0 is no time at all. */
    if (*out == 0)
        *out = -1;
    return REMIT_OK;
}

static remit_status read_filter(const json_t *query, struct grant_filter *filter, remit_error *err)
{
    const char *limit = row_text(query, "limit");
    const char *cursor = row_text(query, "cursor");
    filter->user = row_text(query, "user");
    filter->task = row_text(query, "task");
    filter->limit = PAGE_DEFAULT;
    if (limit != NULL &&
        (!text_to_number(span_of(limit), PAGE_MAX, &filter->limit) || filter->limit == 0))
        return FAIL_INPUT(err, "limit: expected a whole number from 1 to %d", PAGE_MAX);
    if (cursor != NULL && (!text_to_number(span_of(cursor), INT64_MAX, &filter->before_seq) ||
                           filter->before_seq == 0))
        return FAIL_INPUT(err, "cursor: expected the \"next\" of an earlier page");
    TRY(read_time(query, "since", &filter->since, err));
    TRY(read_time(query, "until", &filter->until, err));
    return read_status(document_text(query, "status"), &filter->status, err);
}

remit_status list_grants(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct grant_filter filter = visible_to(exchange->client);
    TRY(read_filter(exchange->query, &filter, err));
    /* One row more tells whether there is a next page. */
    const size_t page = (size_t)filter.limit++;
    json_auto_t *rows = NULL;
    TRY(grant_rows(sql, &filter, &rows, err));

    json_auto_t *grants = json_array();
    for (size_t i = 0; i < page && i < json_array_size(rows); i++) {
        json_t *grant = NULL;
        TRY(grant_describe(json_array_get(rows, i), filter.now, &grant, err));
        TRY(document_append(grants, grant, err));
    }
    json_t *next =
        json_array_size(rows) <= page
            ? json_null()
            : json_sprintf("%" PRId64, row_number(json_array_get(rows, page - 1), "seq"));
    return reply_json(&exchange->reply, HTTP_OK,
                      json_pack("{s:O,s:o}", "grants", grants, "next", next), err);
}

remit_status show_grant(struct sql *sql, void *context, remit_error *err)
{
    struct exchange *exchange = context;
    struct grant_filter filter = visible_to(exchange->client);
    filter.id = exchange->subject;
    filter.status = GRANTS_ALL;
    filter.limit = 1;
    json_auto_t *rows = NULL;
    if (text_is_made_of(filter.id, TEXT_HEX))
        TRY(grant_rows(sql, &filter, &rows, err));
    if (json_array_size(rows) == 0)
        return FAIL(err, REMIT_NOT_FOUND, "there is no grant %.100s", filter.id);
    json_t *grant = NULL;
    TRY(grant_describe(json_array_get(rows, 0), filter.now, &grant, err));
    return reply_json(&exchange->reply, HTTP_OK, grant, err);
}
