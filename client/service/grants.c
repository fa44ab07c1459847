/* The public calls of libremit-service. */
#include "service/pages.h"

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

struct listing {
    remit_grant_visitor *visit;
    void *context;
};

static remit_status pass_on(json_t *grant, void *context, bool *stop, remit_error *err)
{
    const struct listing *listing = context;
    SCOPED_STRING text = NULL;
    TRY(document_to_string(grant, &text, err));
    *stop = listing->visit(text, listing->context) != 0;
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
    return service_each(service, "/v1/grants", "grants", filter, pass_on,
                        &(struct listing){visit, context}, err);
}

remit_status remit_service_revoke(remit_service *service, const char *grant_id, remit_error *err)
{
    if (service == NULL || grant_id == NULL)
        return FAIL_NULL(err);
    return service_post(service, "/v1/revocations",
                        json_pack("{s:o}", "grant", document_safe_string(grant_id, DOCUMENT_MAX)),
                        NULL, err);
}
