#include "oidc/discovery.h"

#include "policy/identity.h"

#include <curl/curl.h>

enum {
    ANSWER_MAX = 256 * 1024
};

remit_status discovery_init(remit_error *err)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK
               ? REMIT_OK
               : FAIL(err, REMIT_SYSTEM, "cannot start libcurl");
}

static size_t on_data(char *data, size_t size, size_t count, void *context)
{
    struct buffer *answer = context;
    answer->failed |= answer->len + size * count > ANSWER_MAX;
    buffer_add(answer, data, size * count);
    return answer->failed ? 0 : size * count;
}

static int should_stop(void *stopping, curl_off_t expected, curl_off_t received, curl_off_t to_send,
                       curl_off_t sent)
{
    (void)expected;
    (void)received;
    (void)to_send;
    (void)sent;
    return *(atomic_bool *)stopping;
}

/* No redirect is followed, so the URL that was checked is the one that answers. */
static remit_status fetch(struct discovery *discovery, const char *url, bool is_loopback,
                          json_t **out, int64_t *retry_after, remit_error *err)
{
    SCOPED(buffer) answer = {0};
    CURL *curl = curl_easy_init();
    if (curl == NULL)
        return FAIL_MEMORY(err);
    if (is_loopback)
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (discovery->ca_file != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, discovery->ca_file);
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "remitd");
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, (long)FETCH_SECONDS);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_data);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, should_stop);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &discovery->stopping);
    const CURLcode code = curl_easy_perform(curl);
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    curl_off_t seconds = 0;
    curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &seconds);
    *retry_after = seconds;
    curl_easy_cleanup(curl);

    if (answer.failed)
        return FAIL_INPUT(err, "its answer is over the limit of %d bytes", ANSWER_MAX);
    if (code != CURLE_OK)
        return FAIL(err, REMIT_UNAVAILABLE, "%s", curl_easy_strerror(code));
    if (status != 200)
        return FAIL(err, REMIT_UNAVAILABLE, "it answered %ld", status);
    return document_parse_object(buffer_span(&answer), out, err);
}

remit_status discovery_fetch_keys(struct discovery *discovery, const char *issuer,
                                  struct fetched *out, remit_error *err)
{
    SCOPED(buffer) url = {0};
    json_auto_t *configuration = NULL;
    bool issuer_is_local = false;
    buffer_printf(&url, "%s%s.well-known/openid-configuration", issuer,
                  string_ends(issuer, "/") ? "" : "/");
    TRY(buffer_check(&url, err));
    TRY(identity_check_url(issuer, &issuer_is_local, err));
    TRY_AT(fetch(discovery, url.data, issuer_is_local, &configuration, &out->retry_after, err), err,
           "%.300s", url.data);
    if (!string_equal(document_text(configuration, "issuer"), issuer))
        return FAIL_INPUT(err, "%.300s calls itself \"%.300s\"; `issuer` must be spelt the same",
                          issuer, document_text(configuration, "issuer"));

    const char *keys_url = document_text(configuration, "jwks_uri");
    json_auto_t *set = NULL;
    bool keys_are_local = false;
    TRY_AT(identity_check_url(keys_url, &keys_are_local, err), err, "jwks_uri");
    if (keys_are_local != issuer_is_local)
        return FAIL_INPUT(err, "jwks_uri: it must be on loopback if the issuer is, and only then");
    TRY_AT(fetch(discovery, keys_url, keys_are_local, &set, &out->retry_after, err), err, "%.300s",
           keys_url);
    json_t *found = json_object_get(set, "keys");
    if (!json_is_array(found) || json_array_size(found) > ISSUER_KEYS_MAX)
        return FAIL_INPUT(err, "%.300s: expected an array of at most %d keys", keys_url,
                          ISSUER_KEYS_MAX);
    out->keys = json_incref(found);
    return REMIT_OK;
}
