#include "service/call.h"

#include "base/secret.h"
#include "base/text.h"
#include "scope/guarded.h"
#include "scope/host.h"
#include "state/address.h"
#include "state/api_key.h"
#include "state/home.h"

#include <curl/curl.h>

enum {
    CONNECT_SECONDS = 5,
    CALL_SECONDS = 30,
    ANSWER_MAX = 128 * 1024 * 1024
};

struct remit_service {
    CURL *curl;
    char *url; /* without a final slash */
    char *key;
    bool is_local;
};

static remit_status set_url(remit_service *service, const char *url, remit_error *err)
{
    struct endpoint endpoint;
    if ((!string_starts(url, "http://") && !string_starts(url, "https://")) ||
        strpbrk(url, "@?#") != NULL)
        return FAIL(
            err, REMIT_SETUP,
            "the service's URL is http:// or https://, a host, and perhaps a port and path");
    TRY_AT(error_recast(endpoint_parse(url, false, &endpoint, err), REMIT_SETUP, err), err,
           "the service's URL");
    service->is_local = guarded_host(endpoint.host);
    TRY(string_copy(url, &service->url, err));
    for (size_t len = strlen(url); service->url[len - 1] == '/';)
        service->url[--len] = '\0';
    return REMIT_OK;
}

static remit_status configure(remit_service *service, const char *given_home, const char *url,
                              const char *key_file, const char *home_key, remit_error *err)
{
    url = url != NULL ? url : home_setting("REMIT_URL");
    key_file = key_file != NULL ? key_file : home_setting("REMIT_KEY_FILE");
    SCOPED_STRING home = NULL;
    SCOPED_STRING found_url = NULL;
    SCOPED_STRING found_key = NULL;
    if (url == NULL || key_file == NULL)
        TRY(home_find(given_home, &home, err));
    if (url == NULL)
        TRY(address_find(home, &found_url, err));
    if (key_file == NULL)
        TRY(home_path(home, home_key, &found_key, err));
    TRY(set_url(service, url != NULL ? url : found_url, err));

    SCOPED(buffer) path = {0};
    TRY(home_expand_tilde(key_file != NULL ? key_file : found_key, &path, err));
    TRY_AT(api_key_load(path.data, &service->key, err), err,
           "no API key (REMIT_KEY_FILE names one)");
    service->curl = curl_easy_init();
    return service->curl != NULL ? REMIT_OK : FAIL(err, REMIT_SYSTEM, "cannot start libcurl");
}

remit_status service_connect(const char *home, const char *url, const char *key_file,
                             const char *home_key, remit_service **out, remit_error *err)
{
    if (out == NULL)
        return FAIL_NULL(err);
    *out = NULL;
    TRY(secret_init(err));
    remit_service *service = calloc(1, sizeof *service);
    if (service == NULL)
        return FAIL_MEMORY(err);
    remit_status status = configure(service, home, url, key_file, home_key, err);
    if (status == REMIT_OK)
        *out = service;
    else
        remit_service_free(service);
    return status;
}

void remit_service_free(remit_service *service)
{
    if (service == NULL)
        return;
    curl_easy_cleanup(service->curl);
    free(service->url);
    string_clear(&service->key);
    free(service);
}

const char *service_key(const remit_service *service)
{
    return service->key;
}

void service_escape(struct buffer *out, const char *text)
{
    for (; *text != '\0'; text++) {
        if (strchr(TEXT_ALNUM "-._~", *text) != NULL)
            buffer_add(out, text, 1);
        else
            buffer_printf(out, "%%%02X", (unsigned char)*text);
    }
}

struct headers {
    struct curl_slist *list;
};

static void headers_clear(struct headers *headers)
{
    for (const struct curl_slist *header = headers->list; header != NULL; header = header->next)
        explicit_bzero(header->data, strlen(header->data));
    curl_slist_free_all(headers->list);
}

static remit_status add_header(struct headers *headers, const char *start, const char *value,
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

static size_t receive(char *data, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    buffer_add(answer, data, size * count);
    return answer->failed || answer->len > ANSWER_MAX ? 0 : size * count;
}

static remit_status perform(const remit_service *service, const char *method, const char *target,
                            const char *body, struct buffer *answer, remit_error *err)
{
    SCOPED(buffer) url = {0};
    SCOPED(headers) headers = {0};
    buffer_printf(&url, "%s%s", service->url, target);
    TRY(buffer_check(&url, err));
    TRY(add_header(&headers, "Authorization: Bearer ", service->key, err));
    CURL *curl = service->curl;
    curl_easy_reset(curl);
    if (body != NULL) {
        char once[ID_SIZE];
        secret_random_id(once);
        TRY(add_header(&headers, "Idempotency-Key: ", once, err));
        TRY(add_header(&headers, "Content-Type: ", "application/json", err));
        TRY(add_header(&headers, "Expect:", "", err));
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body);
    }
    /* A proxy would see the key, and could not reach a local service anyway. */
    if (service->is_local)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    curl_easy_setopt(curl, CURLOPT_URL, url.data);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.list);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)CALL_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, answer);
    CURLcode code = curl_easy_perform(curl);
    if (code != CURLE_OK)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot reach the service at %.300s: %s", service->url,
                    curl_easy_strerror(code));
    return REMIT_OK;
}

static remit_status classify(long code)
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

remit_status service_call(remit_service *service, const char *method, const char *target,
                          const char *body, json_t **answer, remit_error *err)
{
    SCOPED(buffer) text = {0};
    TRY(perform(service, method, target, body, &text, err));
    long code = 0;
    curl_easy_getinfo(service->curl, CURLINFO_RESPONSE_CODE, &code);
    if (code == 204)
        return REMIT_OK;

    json_auto_t *document = NULL;
    bool succeeded = code >= 200 && code <= 202;
    if (document_parse_object(buffer_span(&text), &document, NULL) != REMIT_OK ||
        (!succeeded && document_field(document, "detail") == NULL))
        return FAIL(err, REMIT_UNAVAILABLE, "%.300s answered %ld, and not as remitd would",
                    service->url, code);
    if (!succeeded)
        return FAIL(err, classify(code), "the service refused (%ld): %s", code,
                    document_text(document, "detail"));
    if (answer != NULL)
        *answer = json_incref(document);
    return REMIT_OK;
}
