/* The HTTP server: libmicrohttpd, with one thread a core. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include "http/connections.h"
#include "http/door.h"
#include "http/tls.h"
#include "service.h"

struct server {
    struct service *service;
    const struct limits *limits;
    struct tls *tls; /* NULL: plain HTTP */

    struct door door;
    struct connections connections;
    struct quota *quota;
    atomic_bool is_draining;
    atomic_size_t under_way; /* requests that began before the drain, and have not ended */

    pthread_mutex_t lock; /* over the fields below */
    size_t suspended;     /* requests that wait for the store or the feed */
    struct call *waiting; /* long polls */
    /* Counted, so that one between a poll's look and its wait is not missed. */
    _Atomic uint64_t feed_changes;
    bool stopping;
};

/* Set the first three fields, and zero the rest. `listener` stays the caller's. */
MUST_CHECK remit_status server_start(struct server *server, int listener, remit_error *err);

/* Ends the long polls and the connections whose time is up. Call it several times a second. */
void server_tick(struct server *server);

/* Refuses new requests, and waits for those under way until the drain's time is up. */
void server_drain(struct server *server);

/* Waits for the changes that the store has been given, and closes every connection. */
void server_stop(struct server *server);

/* After server_stop, or a start that failed. */
void server_clear(struct server *server);

#endif
