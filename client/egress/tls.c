#include "egress/tls.h"

#include "egress/authority.h"

#include <gnutls/x509.h>
#include <pthread.h>

#define PRIORITIES "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"
#define PROTOCOL "http/1.1"

enum {
    RECORD_MAX = 16 * 1024
};

static struct span trusted_bundle;
static gnutls_certificate_credentials_t trusted;

void tls_set_trusted(struct span bundle)
{
    trusted_bundle = bundle;
}

/* It takes longer than a sandbox's launch, so it waits for the first server. */
static void load_trusted(void)
{
    const gnutls_datum_t text = {(unsigned char *)trusted_bundle.data,
                                 (unsigned)trusted_bundle.len};
    if (gnutls_certificate_allocate_credentials(&trusted) == 0)
        gnutls_certificate_set_x509_trust_mem(trusted, &text, GNUTLS_X509_FMT_PEM);
}

/* A timeout must not read as EAGAIN, on which GnuTLS is asked again. */
static ssize_t pull(gnutls_transport_ptr_t below, void *out, size_t size)
{
    if (!stream_fill(below)) {
        errno = EIO;
        return ((struct stream *)below)->is_truncated ? -1 : 0;
    }
    const struct span taken = stream_take(below, size);
    memcpy(out, taken.data, taken.len);
    return (ssize_t)taken.len;
}

static ssize_t push(gnutls_transport_ptr_t below, const void *data, size_t len)
{
    return stream_send(below, (struct span){data, len}) ? (ssize_t)len : -1;
}

static bool begin(struct stream *below, unsigned flags, struct stream *out)
{
    const gnutls_datum_t protocol = {(unsigned char *)PROTOCOL, strlen(PROTOCOL)};
    *out = (struct stream){below->fd, .below = below};
    if (gnutls_init(&out->tls, flags | GNUTLS_NO_TICKETS) != 0)
        return false;
    gnutls_transport_set_ptr(out->tls, below);
    gnutls_transport_set_pull_function(out->tls, pull);
    gnutls_transport_set_push_function(out->tls, push);
    /* The socket has the time limit. */
    gnutls_handshake_set_timeout(out->tls, 0);
    return gnutls_priority_set_direct(out->tls, PRIORITIES, NULL) == 0 &&
           gnutls_alpn_set_protocols(out->tls, &protocol, 1, 0) == 0;
}

static int handshake(struct stream *stream)
{
    int result = 0;
    do
        result = gnutls_handshake(stream->tls);
    while (result < 0 && !gnutls_error_is_fatal(result));
    return result;
}

static remit_status verify_server(struct stream *server, const char *host, remit_error *err)
{
    gnutls_typed_vdata_st wanted[] = {
        {GNUTLS_DT_DNS_HOSTNAME, (unsigned char *)host},
        {GNUTLS_DT_KEY_PURPOSE_OID, (unsigned char *)GNUTLS_KP_TLS_WWW_SERVER}};
    unsigned problems = GNUTLS_CERT_INVALID;
    if (gnutls_certificate_verify_peers(server->tls, wanted, COUNT(wanted), &problems) == 0 &&
        problems == 0)
        return REMIT_OK;
    gnutls_datum_t why = {0};
    gnutls_certificate_verification_status_print(problems | GNUTLS_CERT_INVALID, GNUTLS_CRT_X509,
                                                 &why, 0);
    error_set(err, REMIT_UNAVAILABLE, 0,
              "cannot verify %s: %.*sRemit trusts this host's authorities, or SSL_CERT_FILE", host,
              (int)why.size, why.data != NULL ? (const char *)why.data : "");
    gnutls_free(why.data);
    return REMIT_UNAVAILABLE;
}

remit_status tls_connect(struct stream *below, const char *host, struct stream *out,
                         remit_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_trusted);
    if (trusted == NULL || !begin(below, GNUTLS_CLIENT, out) ||
        gnutls_credentials_set(out->tls, GNUTLS_CRD_CERTIFICATE, trusted) != 0 ||
        (authority_address_of(host, &(struct in6_addr){0}) == 0 &&
         gnutls_server_name_set(out->tls, GNUTLS_NAME_DNS, host, strlen(host)) != 0))
        return FAIL_MEMORY(err);
    const int result = handshake(out);
    if (result < 0)
        return FAIL(err, REMIT_UNAVAILABLE, "TLS with %s failed: %s", host,
                    gnutls_strerror(result));
    return verify_server(out, host, err);
}

remit_status tls_accept(struct stream *below, const char *host, struct stream *out,
                        remit_error *err)
{
    gnutls_certificate_credentials_t own = NULL;
    if (!begin(below, GNUTLS_SERVER, out) || gnutls_certificate_allocate_credentials(&own) != 0)
        return FAIL_MEMORY(err);
    /* tls_clear() finds them there. */
    gnutls_session_set_ptr(out->tls, own);
    if (!authority_certify(host, own) ||
        gnutls_credentials_set(out->tls, GNUTLS_CRD_CERTIFICATE, own) != 0)
        return FAIL(err, REMIT_SYSTEM, "cannot make a certificate for %s", host);
    const int result = handshake(out);
    /*
     * OpenSSL sends its alert in the clear, where TLS 1.3 expects it encrypted. And it may hang up
     * while the rest of the handshake is still being sent, so that its alert is never read.
     */
    if (result == GNUTLS_E_FATAL_ALERT_RECEIVED || result == GNUTLS_E_DECRYPTION_FAILED ||
        result == GNUTLS_E_PUSH_ERROR || result == GNUTLS_E_PULL_ERROR)
        return FAIL(err, REMIT_DENIED,
                    "a client of %s rejected the sandbox's certificate. Requests to that host are "
                    "checked, so it must trust the file in SSL_CERT_FILE, and pin no certificate",
                    host);
    return result == 0 ? REMIT_OK : FAIL(err, REMIT_UNAVAILABLE, "%s", gnutls_strerror(result));
}

bool tls_agrees_on_host(const struct stream *client, const char *host)
{
    char name[HOST_SIZE];
    char normal[HOST_SIZE];
    size_t len = sizeof name;
    const int result = gnutls_server_name_get(client->tls, name, &len, &(unsigned){0}, 0);
    return result == GNUTLS_E_REQUESTED_DATA_NOT_AVAILABLE ||
           (result == 0 && host_normalize((struct span){name, len}, normal, NULL) == REMIT_OK &&
            string_equal(normal, host));
}

bool tls_send(struct stream *stream, struct span data)
{
    for (struct span sent; data.len > 0;) {
        const ssize_t len = gnutls_record_send(stream->tls, data.data, data.len);
        if (len != GNUTLS_E_AGAIN && (len < 0 || !span_take(&data, (size_t)len, &sent)))
            return false;
    }
    return true;
}

/* It takes all the records that have come, but waits only for the first. */
ssize_t tls_receive(struct stream *stream, char *out, size_t size)
{
    size_t len = 0;
    while (len == 0 || (stream->below->pending.len > 0 && size - len >= RECORD_MAX)) {
        const ssize_t got = gnutls_record_recv(stream->tls, out + len, size - len);
        if (got > 0)
            len += (size_t)got;
        else if (got != GNUTLS_E_AGAIN && got != GNUTLS_E_WARNING_ALERT_RECEIVED)
            return len > 0 ? (ssize_t)len : (got == 0 ? 0 : -1);
    }
    return (ssize_t)len;
}

void tls_finish(struct stream *stream)
{
    gnutls_bye(stream->tls, GNUTLS_SHUT_WR);
}

void tls_clear(struct stream *stream)
{
    if (stream->tls == NULL)
        return;
    gnutls_certificate_credentials_t own = gnutls_session_get_ptr(stream->tls);
    gnutls_deinit(stream->tls);
    if (own != NULL)
        gnutls_certificate_free_credentials(own);
}
