#include "oidc/discovery.h"

#include "policy/identity.h"
#include "service/http_call.h"

enum {
    ANSWER_MAX = 256 * 1024
};

remit_status discovery_init(remit_error *err)
{
    return curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK
               ? REMIT_OK
               : FAIL(err, REMIT_SYSTEM, "cannot start libcurl");
}

static bool should_stop(void *stopping)
{
    return *(atomic_bool *)stopping;
}

static remit_status fetch(struct discovery *discovery, const char *url, bool is_loopback,
                          json_t **out, int64_t *retry_after, remit_error *err)
{
    SCOPED(http_call)
    call = {url,
            .user_agent = "remitd",
            .ca_file = discovery->ca_file,
            .skips_proxy = is_loopback,
            .timeout = FETCH_SECONDS,
            .answer_max = ANSWER_MAX,
            .should_stop = should_stop,
            .context = &discovery->stopping};
    CURL *curl = curl_easy_init();
    if (curl == NULL)
        return FAIL_MEMORY(err);
    const CURLcode code = http_call_perform(&call, curl);
    curl_easy_cleanup(curl);
    *retry_after = call.retry_after;

    if (call.answer.failed)
        return FAIL_INPUT(err, "its answer is over the limit of %d bytes", ANSWER_MAX);
    if (code != CURLE_OK)
        return FAIL(err, REMIT_UNAVAILABLE, "%s", curl_easy_strerror(code));
    if (call.status != 200)
        return FAIL(err, REMIT_UNAVAILABLE, "it answered %ld", call.status);
    return document_parse_object(buffer_span(&call.answer), out, err);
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
