/* The HTTP server: libmicrohttpd on epoll, with one thread a core. */
#ifndef HTTP_SERVER_H
#define HTTP_SERVER_H

#include "service.h"

#include <pthread.h>

struct server {
    const struct service *service;
    struct MHD_Daemon *daemon;

    pthread_mutex_t lock; /* over the fields below */
    pthread_cond_t idle;
    size_t changing; /* requests whose change is submitted and whose reply is not yet sent */
    bool stopping;
};

/* It takes over `listener`. */
MUST_CHECK remit_status server_start(struct server *server, const struct service *service,
                                     int listener, remit_error *err);

/* Takes no new change, and answers those under way first. */
void server_stop(struct server *server);

#endif
