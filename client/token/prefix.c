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

void prefix_start(const struct macaroon *token, struct prefix *out)
{
    const struct span head[] = {span_of(PREFIX_DOMAIN), buffer_span(&token->identifier)};
    hash_framed(head, COUNT(head), out->link);
    sodium_bin2hex(out->id, ID_SIZE, out->link, ID_BYTES);
}

void prefix_extend(struct prefix *prefix, const struct caveat *caveat)
{
    const struct span next[] = {{(const char *)prefix->link, LINK_SIZE},
                                buffer_span(&caveat->id),
                                buffer_span(&caveat->vid)};
    hash_framed(next, COUNT(next), prefix->link);
    sodium_bin2hex(prefix->id, ID_SIZE, prefix->link, ID_BYTES);
}

void prefix_id(const struct macaroon *token, size_t count, char out[ID_SIZE])
{
    struct prefix prefix;
    prefix_start(token, &prefix);
    for (size_t i = 0; i < count; i++)
        prefix_extend(&prefix, &token->caveats[i]);
    memcpy(out, prefix.id, ID_SIZE);
}
