#include "service/oauth.h"

#include "base/text.h"
#include "scope/host.h"
#include "service/call.h"
#include "service/http_call.h"

enum {
    CALL_SECONDS = 25,
    ANSWER_MAX = 256 * 1024,
    URL_MAX = 1024
};

bool oauth_is_local(const char *url)
{
    struct endpoint endpoint;
    return endpoint_parse(url, false, &endpoint, NULL) == REMIT_OK &&
           host_is_loopback(endpoint.host);
}

remit_status oauth_check_url(const char *url, bool may_be_local, remit_error *err)
{
    const bool is_local = oauth_is_local(url);
    struct endpoint endpoint;
    if (!(string_starts(url, "https://") || (is_local && string_starts(url, "http://"))) ||
        strlen(url) > URL_MAX || !text_is_made_of(url, TEXT_ALNUM "-._~%!$&'()*+,;=:/?#[]") ||
        endpoint_parse(url, false, &endpoint, NULL) != REMIT_OK)
        return FAIL(err, REMIT_SETUP, "\"%.300s\": expected https://, or http:// on loopback", url);
    if (is_local && !may_be_local)
        return FAIL(err, REMIT_SETUP, "%.300s is on this machine, but another has named it", url);
    return REMIT_OK;
}

/* A private authority that vouches for the service often does for the provider too. */
static CURLcode perform(struct http_call *call, CURL *curl, const char *ca_certificates)
{
    struct curl_blob blob = {(void *)ca_certificates, strlen(ca_certificates), CURL_BLOB_NOCOPY};
    const CURLcode code = http_call_perform(call, curl);
    if ((code != CURLE_PEER_FAILED_VERIFICATION && code != CURLE_SSL_CACERT_BADFILE) ||
        blob.len == 0 || curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &blob) != CURLE_OK)
        return code;
    return http_call_perform(call, curl);
}

/* A GET if `form` is NULL. */
static remit_status transfer(const struct login *login, const char *url, const char *form,
                             struct oauth_answer *out, long *status, remit_error *err)
{
    SCOPED(http_call)
    call = {url,
            form,
            "remit",
            .skips_proxy = oauth_is_local(url),
            .timeout = CALL_SECONDS,
            .answer_max = ANSWER_MAX};
    TRY(oauth_check_url(url, oauth_is_local(login_text(login, "issuer")), err));
    CURL *curl = curl_easy_init();
    if (curl == NULL)
        return FAIL(err, REMIT_SYSTEM, "cannot start libcurl");
    const CURLcode code = perform(&call, curl, login_text(login, "ca_certificates"));
    curl_easy_cleanup(curl);
    *status = call.status;
    out->retry_after = call.retry_after;
    if (call.answer.failed)
        return FAIL(err, REMIT_UNAVAILABLE, "%.300s answered with over %d bytes", url, ANSWER_MAX);
    if (code != CURLE_OK)
        return FAIL(err, REMIT_UNAVAILABLE, "cannot reach the provider at %.300s: %s%s", url,
                    curl_easy_strerror(code),
                    code == CURLE_PEER_FAILED_VERIFICATION
                        ? " (REMIT_CA_FILE names a private authority)"
                        : "");
    /* A revocation's answer is empty, and a proxy's error is a page. */
    const remit_status parsed = document_parse_object(buffer_span(&call.answer), &out->body, NULL);
    return parsed == REMIT_NO_MEMORY ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status oauth_discover(struct login *login, json_t **metadata, remit_error *err)
{
    static const char *const endpoints[] = {"device_authorization_endpoint", "token_endpoint",
                                            "revocation_endpoint"};
    const char *issuer = login_text(login, "issuer");
    SCOPED(buffer) url = {0};
    SCOPED(oauth_answer) answer = {0};
    long status = 0;
    buffer_printf(&url, "%s%s.well-known/openid-configuration", issuer,
                  string_ends(issuer, "/") ? "" : "/");
    TRY(buffer_check(&url, err));
    TRY(transfer(login, url.data, NULL, &answer, &status, err));
    if (status != 200 || answer.body == NULL)
        return FAIL(err, REMIT_UNAVAILABLE, "%.300s answered %ld, and not as a provider would",
                    url.data, status);
    if (!string_equal(document_text(answer.body, "issuer"), issuer))
        return FAIL(err, REMIT_SETUP, "%.300s calls itself \"%.300s\"; spell it the same", issuer,
                    document_text(answer.body, "issuer"));
    for (size_t i = 0; i < COUNT(endpoints); i++) {
        const char *endpoint = document_text(answer.body, endpoints[i]);
        if (endpoint[0] != '\0')
            TRY_AT(oauth_check_url(endpoint, oauth_is_local(issuer), err), err, "the provider's %s",
                   endpoints[i]);
        TRY(document_set_text(login->record, endpoints[i], endpoint, err));
    }
    *metadata = json_incref(answer.body);
    return REMIT_OK;
}

static void add_field(struct buffer *form, const char *name, const char *value)
{
    if (value[0] == '\0')
        return;
    buffer_printf(form, "%s%s=", form->len > 0 ? "&" : "", name);
    service_escape(form, value);
}

remit_status oauth_post(const struct login *login, const char *endpoint, const char *const form[],
                        struct oauth_answer *out, remit_error *err)
{
    SCOPED(buffer) text = {0};
    long status = 0;
    oauth_answer_clear(out);
    add_field(&text, "client_id", login_text(login, "client_id"));
    add_field(&text, "client_secret", login_text(login, "client_secret"));
    for (; *form != NULL; form += 2)
        add_field(&text, form[0], form[1]);
    TRY(buffer_check(&text, err));
    TRY(transfer(login, login_text(login, endpoint), buffer_text(&text), out, &status, err));
    const char *error = document_text(out->body, "error");
    const char *description = document_text(out->body, "error_description");
    /* The status varies: Google gives 428 and 403 where the standard has 400. */
    if (error[0] != '\0')
        return FAIL(err, status >= 500 || status == 429 ? REMIT_UNAVAILABLE : REMIT_DENIED,
                    "the provider says %.100s%s%.300s", error, description[0] != '\0' ? ": " : "",
                    description);
    if (status != 200 && status != 204)
        return FAIL(err, REMIT_UNAVAILABLE, "the provider answered %ld at %.300s", status,
                    login_text(login, endpoint));
    return REMIT_OK;
}

void oauth_answer_clear(struct oauth_answer *answer)
{
    login_clear(&(struct login){answer->body});
    *answer = (struct oauth_answer){0};
}
