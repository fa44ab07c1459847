#include "adapters/mcp/http/transfer.h"

#include "adapters/mcp/link.h"
#include "adapters/mcp/remote.h"
#include "base/secret.h"
#include "credential/cache.h"
#include "credential/fetch.h"
#include "verify/state/home.h"

#include <strings.h>

#define EVENT_STREAM "text/event-stream"

enum {
    CONNECT_SECONDS = 30
};

void remote_server_forget_secret(const struct remote_server *server)
{
    if (server->credential != NULL)
        credential_cache_forget(span_of(server->credential));
}

void transfer_clear(struct transfer *transfer)
{
    curl_easy_cleanup(transfer->curl);
    headers_clear(&transfer->headers);
    buffer_clear(&transfer->body);
    for (size_t i = 0; i < COUNT(transfer->hidden); i++)
        buffer_clear(&transfer->hidden[i]);
    *transfer = (struct transfer){0};
}

static remit_status note_hidden(struct buffer *hidden, struct span secret, remit_error *err)
{
    SCOPED(buffer) quoted = {0};
    document_write_string(&quoted, secret);
    TRY(buffer_check(&quoted, err));
    if (secret.len >= CREDENTIAL_SHORTEST_HIDDEN)
        buffer_add(hidden, quoted.data + 1, quoted.len - 2);
    return buffer_check(hidden, err);
}

/* Its file is read for each request, so that replacing or removing it takes effect at once. */
static remit_status add_credential(struct transfer *transfer, struct remote_server *server,
                                   const struct remote_address *address, remit_error *err)
{
    SCOPED(credential) credential = {0};
    SCOPED(buffer) secret = {0};
    SCOPED(buffer) value = {0};
    TRY(remote_load_credential(address, server->home, server->credential, &credential, err));
    TRY_AT(credential_cache_get(server->credential, &credential, NULL, &secret, err), err,
           "the credential %s", server->credential);
    credential_write_value(&credential, buffer_span(&secret), &value);
    TRY(buffer_check(&value, err));
    headers_add(&transfer->headers, credential.header, value.data);
    struct span encoded = buffer_span(&value);
    if (credential.value[0] == '\0' && span_skip(&encoded, "Basic "))
        TRY(note_hidden(&transfer->hidden[1], encoded, err));
    return note_hidden(&transfer->hidden[0], buffer_span(&secret), err);
}

/* libcurl repeats a request whose kept connection died, although the server may have acted on it.
 */
/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl gives the signature. */
static int send_only_once(void *context, char *address, char *own_address, int port, int own_port)
{
    (void)address, (void)own_address, (void)port, (void)own_port;
    struct transfer *transfer = context;
    const bool is_repeat = transfer->is_sent;
    transfer->is_sent = true;
    return is_repeat ? CURL_PREREQFUNC_ABORT : CURL_PREREQFUNC_OK;
}

/* libcurl verifies the server, and follows no redirect, unless it is told otherwise. */
static bool set_options(struct transfer *transfer, const struct remote_address *address)
{
    CURL *curl = transfer->curl;
    const char *authorities = home_setting("SSL_CERT_FILE");
    unsigned failed = curl_easy_setopt(curl, CURLOPT_URL, address->url.data);
    failed |= curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers.list);
    failed |= curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    failed |= curl_easy_setopt(curl, CURLOPT_USERAGENT, "remit");
    failed |= curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    failed |= curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    failed |= curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, (long)CONNECT_SECONDS);
    failed |= curl_easy_setopt(curl, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    failed |= curl_easy_setopt(curl, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (authorities != NULL) {
        failed |= curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
        failed |= curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    /* A proxy would see a credential that goes to loopback without TLS. */
    if (host_is_loopback(address->endpoint.host))
        failed |= curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
    if (transfer->body.len > 0) {
        failed |= curl_easy_setopt(curl, CURLOPT_POSTFIELDS, transfer->body.data);
        failed |= curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, send_only_once);
        failed |= curl_easy_setopt(curl, CURLOPT_PREREQDATA, transfer);
    }
    return failed == 0;
}

remit_status transfer_open(struct transfer *transfer, struct remote_server *server,
                           remit_error *err)
{
    SCOPED(remote_address) address = {0};
    TRY(remote_parse_url(server->url, &address, err));
    TRY(buffer_check(&transfer->body, err));
    if (server->credential != NULL)
        TRY(add_credential(transfer, server, &address, err));
    if (transfer->body.len > 0) {
        headers_add(&transfer->headers, "Accept", "application/json, " EVENT_STREAM);
        headers_add(&transfer->headers, "Content-Type", "application/json");
    } else {
        headers_add(&transfer->headers, "Accept", EVENT_STREAM);
    }
    transfer->curl = curl_easy_init();
    if (transfer->headers.failed || transfer->curl == NULL || !set_options(transfer, &address))
        return FAIL(err, REMIT_SYSTEM, "cannot prepare a request to the server");
    return REMIT_OK;
}

void transfer_hide_secret(const struct transfer *transfer, struct buffer *json)
{
    for (size_t i = COUNT(transfer->hidden); i-- > 0;)
        secret_overwrite(json, buffer_span(&transfer->hidden[i]));
}

long transfer_status(const struct transfer *transfer)
{
    long status = 0;
    curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

const char *transfer_header(const struct transfer *transfer, const char *name)
{
    struct curl_header *header = NULL;
    if (curl_easy_header(transfer->curl, name, 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return NULL;
    return header->value;
}

bool transfer_has_events(const struct transfer *transfer)
{
    const char *type = transfer_header(transfer, "Content-Type");
    return transfer_status(transfer) / 100 == 2 && type != NULL &&
           strncasecmp(type, EVENT_STREAM, strlen(EVENT_STREAM)) == 0;
}

static const char *advice_on(long status)
{
    if (status / 100 == 3)
        return ", and a redirect is not followed; give --url the final address";
    if (status == 401 || status == 403)
        return "; check the --credential of remit mcp";
    if (status == 404 || status == 405)
        return "; check that --url is a Streamable HTTP endpoint";
    return status / 100 == 2 ? ", with no answer that can be read" : "";
}

void transfer_explain(const struct transfer *transfer, CURLcode result, remit_error *out)
{
    const long status = transfer_status(transfer);
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE)
        error_set(
            out, REMIT_UNAVAILABLE, 0,
            "cannot verify the server's certificate; SSL_CERT_FILE names a private authority");
    else if (result == CURLE_OK)
        error_set(out, REMIT_UNAVAILABLE, 0, "the server sent HTTP status %ld%s", status,
                  advice_on(status));
    else if (!transfer->is_sent && status == 0)
        error_set(out, REMIT_UNAVAILABLE, 0, "cannot reach the server: %s",
                  curl_easy_strerror(result));
    else
        error_set(out, REMIT_UNAVAILABLE, 0, ANSWER_LOST ": %s",
                  result == CURLE_WRITE_ERROR          ? "it is longer than the limit of 16 MiB"
                  : result == CURLE_OPERATION_TIMEDOUT ? "it took too long"
                                                       : "the connection ended");
}
