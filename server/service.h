/* The running service's state, and its first start. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "store/store.h"
#include "token/keys.h"

struct service {
    char *home;
    int address_fd; /* holds the home's lock; start it at -1 */
    struct store *store;
    unsigned char master[KEY_SIZE];
};

/*
 * Opens the home, and on a first start creates all of it. `home` and `database_url` may be NULL.
 * The caller clears `out` even after a failure.
 */
MUST_CHECK remit_status service_open(const char *home, const char *database_url,
                                     struct service *out, remit_error *err);
void service_clear(struct service *service);

/* Gives the client "admin" a new key, in the home's key file. */
MUST_CHECK remit_status service_reset_admin(struct service *service, remit_error *err);

/* `generations` is a row with an audience_generation and a seal_generation. */
void service_derive_keys(const struct service *service, const char *audience,
                         const json_t *generations, struct mint_keys *out);

#endif
