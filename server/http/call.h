/* A request's way from its first line to its reply. Most of these are libmicrohttpd's callbacks. */
#ifndef HTTP_CALL_H
#define HTTP_CALL_H

#include "http/server.h"

#include <microhttpd.h>

void *call_open(void *server, const char *target, struct MHD_Connection *wire);
enum MHD_Result call_serve(void *server, struct MHD_Connection *wire, const char *path,
                           const char *method, const char *version, const char *data, size_t *len,
                           void **state);
void call_close(void *server, struct MHD_Connection *wire, void **state,
                enum MHD_RequestTerminationCode reason);

/* Under the server's lock. Each long poll whose time is up by `due` looks at the feed again. */
void calls_wake(struct server *server, int64_t due);

/* Every long poll looks again, after a change here or on a replica. `context` is the server. */
void calls_announce(void *context);

#endif
