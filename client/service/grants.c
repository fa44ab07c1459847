/* The public calls of libremit-service. */
#include "service/call.h"

#include "state/home.h"

remit_status remit_service_open(const char *home, const char *url, const char *key_file,
                                remit_service **out, remit_error *err)
{
    return service_connect(home, url, key_file, HOME_HARNESS_KEY, out, err);
}

static remit_status take_grant(const json_t *answer, char **token, char **grant_id,
                               remit_error *err)
{
    if (document_text(answer, "token")[0] == '\0')
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no token");
    SCOPED_STRING id = NULL;
    TRY(string_copy(document_text(answer, "id"), &id, err));
    TRY(string_copy(document_text(answer, "token"), token, err));
    if (grant_id != NULL) {
        *grant_id = id;
        id = NULL;
    }
    return REMIT_OK;
}

remit_status remit_service_mint(remit_service *service, const char *request_json, char **token,
                                char **grant_id, remit_error *err)
{
    if (token != NULL)
        *token = NULL;
    if (grant_id != NULL)
        *grant_id = NULL;
    if (service == NULL || request_json == NULL || token == NULL)
        return FAIL_NULL(err);
    json_auto_t *answer = NULL;
    TRY(service_call(service, "POST", "/v1/grants", request_json, &answer, err));
    remit_status status = take_grant(answer, token, grant_id, err);
    document_wipe_string(json_object_get(answer, "token"));
    return status;
}

static remit_status fetch_page(remit_service *service, json_t *filter, json_t **page,
                               remit_error *err)
{
    SCOPED(buffer) target = {0};
    buffer_add_string(&target, "/v1/grants");
    char separator = '?';
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(filter, name, value) {
        if (!json_is_string(value))
            return FAIL_INPUT(err, "the filter's \"%.100s\" is not a string", name);
        buffer_add(&target, &separator, 1);
        service_escape(&target, name);
        buffer_add_byte(&target, '=');
        service_escape(&target, json_string_value(value));
        separator = '&';
    }
    TRY(buffer_check(&target, err));
    TRY(service_call(service, "GET", target.data, NULL, page, err));
    if (!json_is_array(json_object_get(*page, "grants")))
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no grants");
    return REMIT_OK;
}

remit_status remit_service_list(remit_service *service, const char *filter_json,
                                remit_grant_visitor *visit, void *context, remit_error *err)
{
    if (service == NULL || visit == NULL)
        return FAIL_NULL(err);
    json_auto_t *filter = NULL;
    TRY_AT(document_parse_object(span_of(filter_json != NULL ? filter_json : "{}"), &filter, err),
           err, "the filter");
    for (;;) {
        json_auto_t *page = NULL;
        TRY(fetch_page(service, filter, &page, err));
        const json_t *grants = json_object_get(page, "grants");
        for (size_t i = 0; i < json_array_size(grants); i++) {
            SCOPED_STRING grant = NULL;
            TRY(document_to_string(json_array_get(grants, i), &grant, err));
            if (visit(grant, context) != 0)
                return REMIT_OK;
        }
        json_t *next = document_field(page, "next");
        if (next == NULL)
            return REMIT_OK;
        if (json_equal(next, json_object_get(filter, "cursor")))
            return FAIL(err, REMIT_UNAVAILABLE, "the service's cursor does not move on");
        TRY(document_set(filter, "cursor", json_incref(next), err));
    }
}
