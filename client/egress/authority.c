#include "egress/authority.h"

#include "base/clock.h"

#include <arpa/inet.h>
#include <gnutls/crypto.h>
#include <gnutls/x509.h>
#include <pthread.h>

static struct {
    pthread_mutex_t lock; /* GnuTLS does not promise that these can be shared */
    gnutls_x509_privkey_t key;
    gnutls_x509_crt_t certificate;
    gnutls_x509_privkey_t server_key;
    int64_t start;
    int64_t expiry;
} authority = {PTHREAD_MUTEX_INITIALIZER};

struct key_id {
    unsigned char bytes[32];
    size_t len;
};

static bool find_key_id(gnutls_x509_crt_t certificate, struct key_id *out)
{
    out->len = sizeof out->bytes;
    return gnutls_x509_crt_get_key_id(certificate, 0, out->bytes, &out->len) == 0;
}

static bool make_key(gnutls_x509_privkey_t *out)
{
    return gnutls_x509_privkey_init(out) == 0 &&
           gnutls_x509_privkey_generate(*out, GNUTLS_PK_ECDSA,
                                        GNUTLS_CURVE_TO_BITS(GNUTLS_ECC_CURVE_SECP256R1), 0) == 0;
}

/* Strict verifiers, such as Python's, want the key identifiers and the key's usage. */
static bool sign(gnutls_x509_crt_t made, gnutls_x509_privkey_t key, const char *name)
{
    const bool is_authority = key == authority.key;
    unsigned char serial[16] = {1};
    struct key_id own;
    struct key_id issuer;
    return gnutls_rnd(GNUTLS_RND_NONCE, serial + 1, sizeof serial - 1) == 0 &&
           gnutls_x509_crt_set_version(made, 3) == 0 &&
           gnutls_x509_crt_set_serial(made, serial, sizeof serial) == 0 &&
           gnutls_x509_crt_set_dn(made, name, NULL) == 0 &&
           gnutls_x509_crt_set_activation_time(made, authority.start) == 0 &&
           gnutls_x509_crt_set_expiration_time(made, authority.expiry) == 0 &&
           gnutls_x509_crt_set_key(made, key) == 0 &&
           gnutls_x509_crt_set_basic_constraints(made, is_authority, is_authority ? 0 : -1) == 0 &&
           gnutls_x509_crt_set_key_usage(made, is_authority ? GNUTLS_KEY_KEY_CERT_SIGN
                                                            : GNUTLS_KEY_DIGITAL_SIGNATURE) == 0 &&
           find_key_id(made, &own) && find_key_id(authority.certificate, &issuer) &&
           gnutls_x509_crt_set_subject_key_id(made, own.bytes, own.len) == 0 &&
           gnutls_x509_crt_set_authority_key_id(made, issuer.bytes, issuer.len) == 0 &&
           gnutls_x509_crt_sign2(made, authority.certificate, authority.key, GNUTLS_DIG_SHA256,
                                 0) == 0;
}

remit_status authority_create(int64_t expiry, struct buffer *out, remit_error *err)
{
    authority.start = clock_now() - HOUR;
    authority.expiry = expiry;
    gnutls_datum_t text = {0};
    if (!make_key(&authority.key) || !make_key(&authority.server_key) ||
        gnutls_x509_crt_init(&authority.certificate) != 0 ||
        !sign(authority.certificate, authority.key, "CN=Remit sandbox authority") ||
        gnutls_x509_crt_export2(authority.certificate, GNUTLS_X509_FMT_PEM, &text) != 0)
        return FAIL(err, REMIT_SYSTEM, "cannot make the sandbox's certificate authority");
    buffer_add(out, text.data, text.size);
    gnutls_free(text.data);
    return buffer_check(out, err);
}

unsigned authority_address_of(const char *host, struct in6_addr *out)
{
    if (inet_pton(AF_INET, host, out) == 1)
        return sizeof(struct in_addr);
    return inet_pton(AF_INET6, host, out) == 1 ? sizeof *out : 0;
}

static bool set_host(gnutls_x509_crt_t made, const char *host)
{
    struct in6_addr address;
    const unsigned len = authority_address_of(host, &address);
    if (len > 0)
        return gnutls_x509_crt_set_subject_alt_name(made, GNUTLS_SAN_IPADDRESS, &address, len,
                                                    GNUTLS_FSAN_SET) == 0;
    return gnutls_x509_crt_set_subject_alt_name(made, GNUTLS_SAN_DNSNAME, host,
                                                (unsigned)strlen(host), GNUTLS_FSAN_SET) == 0;
}

bool authority_certify(const char *host, gnutls_certificate_credentials_t out)
{
    gnutls_x509_crt_t made = NULL;
    if (authority.certificate == NULL || gnutls_x509_crt_init(&made) != 0)
        return false;
    pthread_mutex_lock(&authority.lock);
    const bool is_made =
        set_host(made, host) &&
        gnutls_x509_crt_set_key_purpose_oid(made, GNUTLS_KP_TLS_WWW_SERVER, 0) == 0 &&
        sign(made, authority.server_key, "O=Remit sandbox") &&
        gnutls_certificate_set_x509_key(out, &made, 1, authority.server_key) == 0;
    pthread_mutex_unlock(&authority.lock);
    gnutls_x509_crt_deinit(made);
    return is_made;
}
