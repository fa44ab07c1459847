#include "service/call.h"

#include "base/clock.h"
#include "base/secret.h"
#include "service/handle.h"
#include "service/http_call.h"
#include "verify/state/home.h"

#include <sys/param.h>
#include <time.h>

enum {
    CONNECT_SECONDS = 5,
    HANDSHAKE_SECONDS = 25, /* libcurl counts TLS, and reading the authorities, as connecting */
    CALL_SECONDS = 30,
    TRIES_MAX = 3,
    SUBJECT_HEADER_MAX = 14 * 1024, /* remitd takes a longer one only in a body */
    WAIT_SECONDS_MAX = 5,           /* within one call */
    PAUSE_SECONDS_MAX = MINUTE, /* between polls, so that one bad answer cannot silence a host */
    ANSWER_MAX = 128 * 1024 * 1024
};

/*
 * Routes that callers poll. Each has its own back-off, as the service rate-limits them separately.
 */
static const struct {
    const char *method;
    const char *prefix;
} polls[POLLED_ROUTE_COUNT] = {
    {"GET", "/v1/feed"}, {"POST", "/v1/receipts"}, {"GET", "/v1/approvals/"}};

void service_escape(struct buffer *out, const char *text)
{
    char *escaped = curl_easy_escape(NULL, text, 0);
    if (escaped == NULL) {
        out->failed = true;
        return;
    }
    buffer_add_string(out, escaped);
    explicit_bzero(escaped, strlen(escaped));
    curl_free(escaped);
}

struct header_list {
    struct curl_slist *list;
};

static void header_list_clear(struct header_list *headers)
{
    for (const struct curl_slist *header = headers->list; header != NULL; header = header->next)
        explicit_bzero(header->data, strlen(header->data));
    curl_slist_free_all(headers->list);
}

static remit_status add_header(struct header_list *headers, const char *start, const char *value,
                               remit_error *err)
{
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "%s%s", start, value);
    struct curl_slist *list = line.failed ? NULL : curl_slist_append(headers->list, line.data);
    if (list == NULL)
        return FAIL_MEMORY(err);
    headers->list = list;
    return REMIT_OK;
}

/*
 * The local remitd is reached by an address that its certificate need not name. So its public key
 * is pinned, from a file beside the API keys, and no CA is trusted. libcurl checks the pin before
 * it sends anything.
 */
static remit_status pin_own_service(const remit_service *service, remit_error *err)
{
    SCOPED(buffer) pin = {0};
    TRY(service_read_setting(service->own_home, HOME_TLS_PIN, &pin, err));
    if (!string_starts(pin.data, "sha256//") ||
        curl_easy_setopt(service->curl, CURLOPT_PINNEDPUBLICKEY, pin.data) != CURLE_OK)
        return FAIL(err, REMIT_SETUP, "%s is damaged; restart remitd", HOME_TLS_PIN);
    curl_easy_setopt(service->curl, CURLOPT_SSL_VERIFYPEER, 0L);
    curl_easy_setopt(service->curl, CURLOPT_SSL_VERIFYHOST, 0L);
    return REMIT_OK;
}

static remit_status configure_tls(const remit_service *service, remit_error *err)
{
    CURL *curl = service->curl;
    if (service->own_home != NULL && string_starts(service->url, "https://"))
        return pin_own_service(service, err);
    struct curl_blob blob = {service->ca_certificates.data, service->ca_certificates.len,
                             CURL_BLOB_NOCOPY};
    /* The system's directory of authorities would be trusted as well, unless it is unset. */
    if (blob.len > 0 && (curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob) != CURLE_OK ||
                         curl_easy_setopt(curl, CURLOPT_CAPATH, NULL) != CURLE_OK))
        return FAIL(err, REMIT_SYSTEM, "this libcurl cannot take a CA file");
    return REMIT_OK;
}

static remit_status transfer(const remit_service *service, struct http_call *call, remit_error *err)
{
    char detail[CURL_ERROR_SIZE] = "";
    CURLcode code = CURLE_SSL_PINNEDPUBKEYNOTMATCH;
    /* The key may have been renewed since its pin was read. */
    for (int tries = 0; tries < 2 && code == CURLE_SSL_PINNEDPUBKEYNOTMATCH; tries++) {
        TRY(configure_tls(service, err));
        curl_easy_setopt(service->curl, CURLOPT_ERRORBUFFER, detail);
        code = http_call_perform(call, service->curl);
        curl_easy_setopt(service->curl, CURLOPT_ERRORBUFFER, NULL);
    }
    if (code == CURLE_SSL_CACERT_BADFILE && service->ca_certificates.len > 0)
        return FAIL(err, REMIT_SETUP, "the CA file is damaged: expected certificates in PEM form");
    if (code == CURLE_PEER_FAILED_VERIFICATION)
        return FAIL(err, REMIT_UNAVAILABLE,
                    "cannot verify the service at %.300s: %s (REMIT_CA_FILE or remit enroll "
                    "--ca-file names a private authority)",
                    service->url, detail);
    if (code != CURLE_OK)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot reach the service at %.300s: %s", service->url,
                    curl_easy_strerror(code));
    return REMIT_OK;
}

static remit_status perform(const remit_service *service, const char *method, const char *target,
                            struct http_call *call, remit_error *err)
{
    SCOPED(header_list) headers = {0};
    const char *client = bearer_choose_client(service, target);
    if (service->key != NULL)
        TRY(add_header(&headers, "Authorization: Bearer ", service->key, err));
    if (client != NULL)
        TRY(add_header(&headers, "Remit-Client: ", client, err));
    if (service->subject_token != NULL && !service_proves_user(service) &&
        strlen(service->subject_token) <= SUBJECT_HEADER_MAX)
        TRY(add_header(&headers, "Remit-Subject-Token: ", service->subject_token, err));
    CURL *curl = service->curl;
    curl_easy_reset(curl);
    if (call->body != NULL) {
        char idempotency_key[ID_SIZE];
        secret_random_id(idempotency_key);
        TRY(add_header(&headers, "Idempotency-Key: ", idempotency_key, err));
        TRY(add_header(&headers, "Content-Type: ", "application/json", err));
        TRY(add_header(&headers, "Expect:", "", err));
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.list);
    curl_easy_setopt(
        curl, CURLOPT_CONNECTTIMEOUT,
        (long)(string_starts(call->url, "https://") ? HANDSHAKE_SECONDS : CONNECT_SECONDS));
    return transfer(service, call, err);
}

static remit_status status_from_http(long code)
{
    static const struct {
        long code;
        remit_status status;
    } classes[] = {{400, REMIT_INVALID_INPUT}, {401, REMIT_DENIED},   {403, REMIT_DENIED},
                   {404, REMIT_NOT_FOUND},     {409, REMIT_CONFLICT}, {413, REMIT_INVALID_INPUT},
                   {422, REMIT_CONFLICT}};
    for (size_t i = 0; i < COUNT(classes); i++)
        if (classes[i].code == code)
            return classes[i].status;
    return REMIT_UNAVAILABLE;
}

bool service_problem_is(const remit_service *service, const char *type)
{
    return json_is_string(service->problem_type) &&
           string_equal(json_string_value(service->problem_type), type);
}

void service_set_interrupt(remit_service *service, const volatile sig_atomic_t *flag)
{
    service->interrupt = flag;
}

static bool is_interrupted(void *context)
{
    const remit_service *service = context;
    return service->interrupt != NULL && *service->interrupt != 0;
}

struct response_info {
    long code;
    int64_t retry_after; /* in seconds */
};

static remit_status send_request(remit_service *service, const char *method, const char *target,
                                 const char *body, json_t **answer, struct response_info *response,
                                 remit_error *err)
{
    SCOPED(buffer) url = {0};
    *response = (struct response_info){0};
    buffer_printf(&url, "%s%s", service->url, target);
    TRY(buffer_check(&url, err));
    /* A proxy would see the key, and could not reach a local service anyway. */
    SCOPED(http_call)
    call = {url.data,
            body,
            .skips_proxy = service->is_local || service->own_home != NULL,
            .timeout = CALL_SECONDS,
            .answer_max = ANSWER_MAX,
            .should_stop = is_interrupted,
            .context = service};
    TRY(perform(service, method, target, &call, err));
    *response = (struct response_info){call.status, call.retry_after};
    const long code = response->code;
    if (code == 204)
        return REMIT_OK;

    json_auto_t *document = NULL;
    bool succeeded = code >= 200 && code <= 202;
    if (document_parse_object(buffer_span(&call.answer), &document, NULL) != REMIT_OK ||
        (!succeeded && document_field(document, "detail") == NULL))
        return FAIL(err, REMIT_UNAVAILABLE, "%.300s answered %ld, and not as remitd would",
                    service->url, code);
    json_decref(service->problem_type);
    service->problem_type = succeeded ? NULL : json_incref(json_object_get(document, "type"));
    if (code == 401 || code == 403) {
        json_t *clients = json_object_get(document, "clients");
        json_decref(service->clients);
        service->clients = json_array_size(clients) > 0 ? json_incref(clients) : NULL;
        if (service->clients != NULL)
            return bearer_ask_for_client(service, err);
    }
    if (!succeeded)
        return FAIL(err, status_from_http(code), "the service refused (%ld): %s", code,
                    document_text(document, "detail"));
    if (answer != NULL)
        *answer = json_incref(document);
    return REMIT_OK;
}

/* A request that was not admitted had no effect, so it is sent again with a better proof. */
static remit_status call_once(remit_service *service, const char *method, const char *target,
                              const char *body, json_t **answer, struct response_info *response,
                              remit_error *err)
{
    bool is_new = false;
    json_decref(service->problem_type);
    service->problem_type = NULL;
    *response = (struct response_info){0};
    TRY(bearer_update(service, false, &is_new, err));
    const bool named_client = bearer_choose_client(service, target) != NULL;
    remit_status status = send_request(service, method, target, body, answer, response, err);
    if (response->code == 401 && bearer_update(service, true, &is_new, NULL) == REMIT_OK && is_new)
        status = send_request(service, method, target, body, answer, response, err);
    if (response->code == 403 && !named_client && bearer_choose_client(service, target) != NULL)
        status = send_request(service, method, target, body, answer, response, err);
    return status;
}

/* It never sleeps, because the caller's loop has other work, such as fetching revocations. */
static remit_status poll_once(remit_service *service, struct backoff *backoff, const char *method,
                              const char *target, const char *body, json_t **answer,
                              remit_error *err)
{
    if (clock_uptime_ms() > backoff->until_ms) {
        struct response_info response;
        if (call_once(service, method, target, body, answer, &response, &backoff->answer) ==
            REMIT_OK)
            return REMIT_OK;
        if (response.retry_after > 0)
            backoff->until_ms =
                clock_uptime_ms() + 1000 * MIN(response.retry_after, PAUSE_SECONDS_MAX);
    }
    if (err != NULL)
        *err = backoff->answer;
    return backoff->answer.status;
}

remit_status service_call(remit_service *service, const char *method, const char *target,
                          const char *body, json_t **answer, remit_error *err)
{
    for (size_t i = 0; i < COUNT(polls); i++)
        if (string_equal(method, polls[i].method) && string_starts(target, polls[i].prefix))
            return poll_once(service, &service->backoffs[i], method, target, body, answer, err);
    /* Only a 429 is sure to have had no effect. */
    for (int tries = 1;; tries++) {
        struct response_info response;
        const remit_status status =
            call_once(service, method, target, body, answer, &response, err);
        if (response.code != 429 || response.retry_after > WAIT_SECONDS_MAX || tries == TRIES_MAX)
            return status;
        struct timespec left = {MAX(response.retry_after, 1)};
        while (nanosleep(&left, &left) != 0 && errno == EINTR)
            continue;
    }
}
