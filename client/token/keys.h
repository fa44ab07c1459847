/* The keys that tokens are made and checked with, all derived from the service's master secret. */
#ifndef TOKEN_KEYS_H
#define TOKEN_KEYS_H

#include "base/buffer.h"

enum {
    KEY_SIZE = 32,
    KEY_ID_LEN = 16,
    SEAL_SECRET_SIZE = 64
};

/* An audience key, which is secret, or the public half of a seal key. */
struct key {
    char id[KEY_ID_LEN + 1];
    unsigned char bytes[KEY_SIZE];
};

struct mint_keys {
    struct key audience;
    struct key seal;
    unsigned char seal_secret[SEAL_SECRET_SIZE];
};

static inline struct span key_span(const struct key *key)
{
    return (struct span){(const char *)key->bytes, sizeof key->bytes};
}

/* An id is a hash of its key, so no two keys share one, even under different master secrets. */
void mint_keys_derive(const unsigned char master[KEY_SIZE], const char *audience,
                      int64_t audience_generation, int64_t seal_generation, struct mint_keys *out);
void mint_keys_clear(struct mint_keys *keys);

/* The key pair that signs feeds, checkpoints and the log's start. It never rotates. */
void service_key_derive(const unsigned char master[KEY_SIZE], struct key *public,
                        unsigned char secret[SEAL_SECRET_SIZE]);

/* A tag on one of the log's hashes, which nobody can make with the database alone. */
void log_tag_derive(const unsigned char master[KEY_SIZE], const char *hash,
                    char out[2 * KEY_SIZE + 1]);

/* Tells master secrets apart, and reveals nothing about them. */
void master_fingerprint(const unsigned char master[KEY_SIZE], char out[KEY_ID_LEN + 1]);

#endif
