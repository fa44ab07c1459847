/* The running service's state. startup.h opens and clears it. */
#ifndef DOMAIN_SERVICE_H
#define DOMAIN_SERVICE_H

#include "base/secret.h"
#include "issue/keys.h"
#include "store/store.h"

#include <pthread.h>
#include <stdatomic.h>

struct service {
    char *home;
    int address_fd; /* holds the home's lock; start it at -1 */
    struct store *store;
    unsigned char master[KEY_SIZE];
    json_t *stale_after;      /* see staleness.h */
    int64_t approval_timeout; /* for how many seconds a request waits for a person */
    struct key_cache *key_cache;
    struct change_counts *change_counts;
    struct issuers *issuers;
    struct replica *replica; /* NULL unless the store is shared */

    /* For the service's own home as a tool host. */
    char host_id[ID_SIZE]; /* empty unless the store is shared */
    pthread_mutex_t publishing;
    _Atomic int64_t published_seq;
    _Atomic int64_t reported_seq;
    _Atomic int64_t reported_at;
};

#endif
