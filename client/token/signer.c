#include "token/signer.h"

#include "base/base64.h"

#include <sodium.h>

static void frame(const char *domain, struct span message, struct buffer *out)
{
    buffer_add_framed(out, span_of(domain));
    buffer_add_framed(out, message);
}

void signer_sign(const unsigned char master[KEY_SIZE], const char *domain, struct span message,
                 struct buffer *out)
{
    SCOPED(buffer) framed = {0};
    frame(domain, message, &framed);
    out->failed |= framed.failed;
    struct key public;
    unsigned char secret[SEAL_SECRET_SIZE];
    unsigned char signature[crypto_sign_BYTES];
    service_key_derive(master, &public, secret);
    crypto_sign_detached(signature, NULL, (const unsigned char *)buffer_text(&framed), framed.len,
                         secret);
    sodium_memzero(secret, sizeof secret);
    base64_encode(out, signature, sizeof signature);
}

bool signer_verify(const struct key *key, const char *domain, struct span message,
                   const char *signature)
{
    SCOPED(buffer) framed = {0};
    unsigned char bytes[crypto_sign_BYTES];
    frame(domain, message, &framed);
    return !framed.failed && base64_decode_exact(span_of(signature), bytes, sizeof bytes) &&
           crypto_sign_verify_detached(bytes, (const unsigned char *)framed.data, framed.len,
                                       key->bytes) == 0;
}
