/* Derives every key of the service from its master secret. */
#ifndef ISSUE_KEYS_H
#define ISSUE_KEYS_H

#include "token/keys.h"

enum {
    SEAL_SECRET_SIZE = 64
};

struct mint_keys {
    struct key audience;
    struct key seal;
    unsigned char seal_secret[SEAL_SECRET_SIZE];
};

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

/* The key that signs webhooks, unless the admin supplies one. */
void webhook_key_derive(const unsigned char master[KEY_SIZE], unsigned char out[KEY_SIZE]);

/* Stands for a receiver's URL in the store, and reveals nothing about it. */
void webhook_id_derive(const unsigned char master[KEY_SIZE], const char *url,
                       char out[KEY_ID_LEN + 1]);

/* Tells master secrets apart, and reveals nothing about them. */
void master_fingerprint(const unsigned char master[KEY_SIZE], char out[KEY_ID_LEN + 1]);

#endif
