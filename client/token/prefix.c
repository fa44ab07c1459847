#include "token/prefix.h"

#include <arpa/inet.h>
#include <sodium.h>

#define PREFIX_DOMAIN "remit prefix v1"

enum {
    LINK_SIZE = crypto_hash_sha256_BYTES
};

static void hash_framed(const struct span fields[], size_t count, unsigned char out[LINK_SIZE])
{
    crypto_hash_sha256_state state;
    crypto_hash_sha256_init(&state);
    for (size_t i = 0; i < count; i++) {
        uint32_t len = htonl((uint32_t)fields[i].len);
        crypto_hash_sha256_update(&state, (const unsigned char *)&len, sizeof len);
        crypto_hash_sha256_update(&state, (const unsigned char *)fields[i].data, fields[i].len);
    }
    crypto_hash_sha256_final(&state, out);
}

void prefix_id(const struct macaroon *token, size_t count, char out[ID_SIZE])
{
    unsigned char link[LINK_SIZE];
    const struct span head[] = {span_of(PREFIX_DOMAIN), buffer_span(&token->identifier)};
    hash_framed(head, COUNT(head), link);
    for (size_t i = 0; i < count; i++) {
        const struct span next[] = {{(const char *)link, sizeof link},
                                    buffer_span(&token->caveats[i].id),
                                    buffer_span(&token->caveats[i].vid)};
        hash_framed(next, COUNT(next), link);
    }
    sodium_bin2hex(out, ID_SIZE, link, ID_BYTES);
}
