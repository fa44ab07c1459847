/* The public calls of libremit-service. */
#include "service/pages.h"

#include "base/clock.h"
#include "base/secret.h"
#include "base/text.h"
#include "service/handle.h"
#include "verify/state/home.h"

#include <inttypes.h>

enum {
    POLL_SECONDS = 10
};

remit_status remit_service_open(const char *home, const char *url, const char *key_file,
                                remit_service **out, remit_error *err)
{
    return service_connect(home, url, key_file, HOME_HARNESS_KEY, out, err);
}

remit_status remit_service_set_subject_token(remit_service *service, const char *token,
                                             remit_error *err)
{
    if (service == NULL)
        return FAIL_NULL(err);
    string_clear(&service->subject_token);
    /* It goes into a header. */
    if (token != NULL && !text_is_made_of(token, TEXT_ALNUM "-_."))
        return FAIL_INPUT(err, "a subject token is three parts of base64url, joined by dots");
    return token != NULL ? string_copy(token, &service->subject_token, err) : REMIT_OK;
}

/* Collecting needs the same user's proof, and one handle may serve many users. */
static remit_status keep_requester(remit_service *service, const char *id, const char *request_json,
                                   remit_error *err)
{
    json_auto_t *request = NULL;
    TRY(document_parse_object(span_of(request_json), &request, err));
    json_t *token = document_field(request, "subject_token");
    if (service->requesters == NULL)
        service->requesters = json_object();
    return token != NULL ? document_set(service->requesters, id, json_incref(token), err)
                         : REMIT_OK;
}

static bool is_pending(const json_t *answer)
{
    return string_equal(document_text(answer, "status"), "pending");
}

/* Moves the token out of an answer, unless that says to wait. */
static remit_status take_token(json_t *answer, char **token, remit_error *err)
{
    if (is_pending(answer))
        return REMIT_OK;
    if (document_text(answer, "token")[0] == '\0')
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no token");
    remit_status status = string_copy(document_text(answer, "token"), token, err);
    document_wipe_string(json_object_get(answer, "token"));
    json_object_del(answer, "token");
    return status;
}

/* Moves a scoped string to a caller who may not want it. */
static void move_string(char **string, char **out)
{
    if (out == NULL)
        return;
    *out = *string;
    *string = NULL;
}

remit_status remit_service_request(remit_service *service, const char *request_json, char **token,
                                   char **id, char **answer_json, remit_error *err)
{
    char **const outs[] = {token, id, answer_json};
    for (size_t i = 0; i < COUNT(outs); i++)
        move_string(&(char *){NULL}, outs[i]);
    if (service == NULL || request_json == NULL || token == NULL)
        return FAIL_NULL(err);
    json_auto_t *answer = NULL;
    SCOPED_STRING new_token = NULL;
    SCOPED_STRING new_id = NULL;
    SCOPED_STRING rest = NULL;
    TRY(service_call(service, "POST", "/v1/grants", request_json, &answer, err));
    TRY(take_token(answer, &new_token, err));
    TRY(string_copy(document_text(answer, "id"), &new_id, err));
    TRY(document_to_string(answer, &rest, err));
    if (new_token == NULL)
        TRY(keep_requester(service, new_id, request_json, err));
    move_string(&new_token, token);
    move_string(&new_id, id);
    move_string(&rest, answer_json);
    return REMIT_OK;
}

remit_status remit_service_mint(remit_service *service, const char *request_json, char **token,
                                char **grant_id, remit_error *err)
{
    SCOPED_STRING id = NULL;
    if (grant_id != NULL)
        *grant_id = NULL;
    TRY(remit_service_request(service, request_json, token, &id, NULL, err));
    if (*token == NULL)
        return FAIL(err, REMIT_DENIED, "request %.100s waits for approval", id);
    move_string(&id, grant_id);
    return REMIT_OK;
}

remit_status remit_service_renew(remit_service *service, const char *grant_id, unsigned ttl_seconds,
                                 char **token, char **new_grant_id, remit_error *err)
{
    move_string(&(char *){NULL}, token);
    move_string(&(char *){NULL}, new_grant_id);
    if (service == NULL || grant_id == NULL || token == NULL)
        return FAIL_NULL(err);
    if (!secret_is_id(grant_id))
        return FAIL_INPUT(err, "a grant's id is %d hex digits", ID_SIZE - 1);
    SCOPED(buffer) request = {0};
    buffer_printf(&request, "{\"renews\":\"%s\"", grant_id);
    if (ttl_seconds > 0)
        buffer_printf(&request, ",\"ttl\":%u", ttl_seconds);
    buffer_add_byte(&request, '}');
    TRY(buffer_check(&request, err));
    return remit_service_mint(service, request.data, token, new_grant_id, err);
}

/* Waiting is separate from collecting, so that a broken connection cannot lose a token. */
static remit_status wait_for_decision(remit_service *service, const char *id, int64_t until,
                                      bool *is_answered, remit_error *err)
{
    do {
        const int64_t left = until > clock_now() ? until - clock_now() : 0;
        SCOPED(buffer) target = {0};
        json_auto_t *approval = NULL;
        buffer_printf(&target, "/v1/approvals/%s?wait=%" PRId64, id,
                      left < POLL_SECONDS ? left : POLL_SECONDS);
        TRY(buffer_check(&target, err));
        TRY(service_call(service, "GET", target.data, NULL, &approval, err));
        *is_answered = !is_pending(approval);
    } while (!*is_answered && clock_now() < until);
    return REMIT_OK;
}

static remit_status collect(remit_service *service, const char *id, unsigned wait_seconds,
                            char **token, remit_error *err)
{
    bool is_answered = false;
    TRY(wait_for_decision(service, id, clock_now() + wait_seconds, &is_answered, err));
    if (!is_answered)
        return REMIT_OK;

    SCOPED(buffer) target = {0};
    SCOPED(buffer) body = {0};
    json_auto_t *answer = NULL;
    buffer_printf(&target, "/v1/approvals/%s/token", id);
    if (service->subject_token != NULL)
        buffer_printf(&body, "{\"subject_token\":\"%s\"}", service->subject_token);
    TRY(buffer_check(&target, err));
    TRY(buffer_check(&body, err));
    TRY(service_call(service, "POST", target.data, buffer_text(&body), &answer, err));
    return take_token(answer, token, err);
}

remit_status remit_service_collect(remit_service *service, const char *id, unsigned wait_seconds,
                                   char **token, remit_error *err)
{
    if (token != NULL)
        *token = NULL;
    if (service == NULL || id == NULL || token == NULL)
        return FAIL_NULL(err);
    if (!secret_is_id(id))
        return FAIL_INPUT(err, "a request's id is %d hex digits", ID_SIZE - 1);
    json_t *kept = json_object_get(service->requesters, id);
    const bool uses_kept = kept != NULL && service->subject_token == NULL;
    if (uses_kept)
        TRY(remit_service_set_subject_token(service, json_string_value(kept), err));
    const remit_status status = collect(service, id, wait_seconds, token, err);
    if (uses_kept)
        string_clear(&service->subject_token);
    if (*token != NULL || status == REMIT_DENIED) {
        document_wipe_string(kept);
        json_object_del(service->requesters, id);
    }
    return status;
}

struct grant_callback {
    remit_grant_visitor *visit;
    void *context;
};

static remit_status call_grant_callback(json_t *grant, void *context, bool *stop, remit_error *err)
{
    const struct grant_callback *callback = context;
    SCOPED_STRING text = NULL;
    TRY(document_to_string(grant, &text, err));
    *stop = callback->visit(text, callback->context) != 0;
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
    return service_each(service, "/v1/grants", "grants", filter, call_grant_callback,
                        &(struct grant_callback){visit, context}, err);
}

remit_status remit_service_revoke(remit_service *service, const char *grant_id, remit_error *err)
{
    if (service == NULL || grant_id == NULL)
        return FAIL_NULL(err);
    return service_post(service, "/v1/revocations",
                        json_pack("{s:o}", "grant", document_safe_string(grant_id, DOCUMENT_MAX)),
                        NULL, err);
}
