#include "base/hash.h"

#include <sodium.h>

void hash_hex(struct span data, char out[HASH_HEX_SIZE])
{
    unsigned char hash[crypto_hash_sha256_BYTES];
    crypto_hash_sha256(hash, (const unsigned char *)data.data, data.len);
    sodium_bin2hex(out, HASH_HEX_SIZE, hash, sizeof hash);
}
