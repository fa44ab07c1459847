/* The HTTP server: libmicrohttpd on epoll, with one thread a core. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include "service.h"

#include <pthread.h>

struct server {
    struct service *service;
    struct MHD_Daemon *daemon;

    pthread_mutex_t lock; /* over the fields below */
    pthread_cond_t idle;
    size_t suspended;     /* requests that have waited, and whose reply is not yet sent */
    struct call *waiting; /* long polls */
    _Atomic uint64_t
        feed_changes; /* so that one between a poll's look and its wait is not missed */
    bool stopping;
};

/* It takes over `listener`. */
MUST_CHECK remit_status server_start(struct server *server, struct service *service, int listener,
                                     remit_error *err);

/* Ends the long polls whose time is up. Call it several times a second. */
void server_tick(struct server *server);

/* Takes no new change, and answers those under way first. */
void server_stop(struct server *server);

#endif
