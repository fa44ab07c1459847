#include "issue/keys.h"

#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>

/* HMAC-SHA256 over the purpose, name and generation, each with its NUL. */
static void derive(const unsigned char secret[KEY_SIZE], const char *purpose, const char *name,
                   int64_t generation, unsigned char out[KEY_SIZE])
{
    char number[sizeof "-9223372036854775808"];
    (void)snprintf(number, sizeof number, "%" PRId64, generation);
    const char *const parts[] = {purpose, name, number};

    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, secret, KEY_SIZE);
    for (size_t i = 0; i < COUNT(parts); i++)
        crypto_auth_hmacsha256_update(&state, (const unsigned char *)parts[i],
                                      strlen(parts[i]) + 1);
    crypto_auth_hmacsha256_final(&state, out);
    sodium_memzero(&state, sizeof state);
}

static void derive_id(const unsigned char key[KEY_SIZE], char out[KEY_ID_LEN + 1])
{
    unsigned char hash[KEY_SIZE];
    derive(key, "remit key id v1", "", 0, hash);
    sodium_bin2hex(out, KEY_ID_LEN + 1, hash, KEY_ID_LEN / 2);
}

void mint_keys_derive(const unsigned char master[KEY_SIZE], const char *audience,
                      int64_t audience_generation, int64_t seal_generation, struct mint_keys *out)
{
    derive(master, "remit audience key v1", audience, audience_generation, out->audience.bytes);
    derive_id(out->audience.bytes, out->audience.id);

    unsigned char seed[KEY_SIZE];
    derive(master, "remit seal key v1", "", seal_generation, seed);
    crypto_sign_seed_keypair(out->seal.bytes, out->seal_secret, seed);
    sodium_memzero(seed, sizeof seed);
    derive_id(out->seal.bytes, out->seal.id);
}

void service_key_derive(const unsigned char master[KEY_SIZE], struct key *public,
                        unsigned char secret[SEAL_SECRET_SIZE])
{
    unsigned char seed[KEY_SIZE];
    derive(master, "remit service key v1", "", 0, seed);
    crypto_sign_seed_keypair(public->bytes, secret, seed);
    sodium_memzero(seed, sizeof seed);
    derive_id(public->bytes, public->id);
}

void log_tag_derive(const unsigned char master[KEY_SIZE], const char *hash,
                    char out[2 * KEY_SIZE + 1])
{
    unsigned char tag[KEY_SIZE];
    derive(master, "remit log tag v1", hash, 0, tag);
    sodium_bin2hex(out, 2 * KEY_SIZE + 1, tag, sizeof tag);
}

void webhook_key_derive(const unsigned char master[KEY_SIZE], unsigned char out[KEY_SIZE])
{
    derive(master, "remit webhook key v1", "", 0, out);
}

void webhook_id_derive(const unsigned char master[KEY_SIZE], const char *url,
                       char out[KEY_ID_LEN + 1])
{
    unsigned char hash[KEY_SIZE];
    derive(master, "remit webhook id v1", url, 0, hash);
    sodium_bin2hex(out, KEY_ID_LEN + 1, hash, KEY_ID_LEN / 2);
}

void mint_keys_clear(struct mint_keys *keys)
{
    sodium_memzero(keys, sizeof *keys);
}

void master_fingerprint(const unsigned char master[KEY_SIZE], char out[KEY_ID_LEN + 1])
{
    derive_id(master, out);
}
