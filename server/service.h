/* The running service's state, and its first start. */
#ifndef SERVER_SERVICE_H
#define SERVER_SERVICE_H

#include "base/secret.h"
#include "store/store.h"
#include "token/keys.h"

#include <pthread.h>
#include <stdatomic.h>

struct service {
    char *home;
    int address_fd; /* holds the home's lock; start it at -1 */
    struct store *store;
    unsigned char master[KEY_SIZE];
    int64_t stale_after;      /* for how many seconds a host may trust its revocation list */
    int64_t approval_timeout; /* for how many seconds a request waits for a person */
    struct key_cache *key_cache;
    struct issuers *issuers;
    struct replica *replica; /* NULL unless the store is shared */

    /* For the service's own home as a tool host. */
    char host_id[ID_SIZE]; /* empty unless the store is shared */
    pthread_mutex_t publishing;
    _Atomic int64_t published_seq;
    _Atomic int64_t reported_seq;
    _Atomic int64_t reported_at;
};

/* How many seconds may pass between two feeds to a host. */
static inline int64_t service_heartbeat(const struct service *service)
{
    return service->stale_after >= 40 ? 10 : (service->stale_after + 3) / 4;
}

/*
 * Opens the home, and on a first start creates all of it. `home` and `database_url` may be NULL.
 * Set the time limits first, and clear `out` even after a failure.
 */
MUST_CHECK remit_status service_open(const char *home, const char *database_url,
                                     struct service *out, remit_error *err);
void service_clear(struct service *service);

/* `given`, or else the URL of the database in the home. */
MUST_CHECK remit_status service_database_url(const char *home, const char *given, char **out,
                                             remit_error *err);

/* Loads the home's master secret, which must be the one that the database was made with. */
MUST_CHECK remit_status service_recognize(struct sql *sql, struct service *service,
                                          remit_error *err);

/* Gives the client "admin" a new key, in the home's key file. */
MUST_CHECK remit_status service_reset_admin(struct service *service, remit_error *err);

#endif
