/* The socket that a server's --listen names. */
#ifndef LISTENER_LISTENER_H
#define LISTENER_LISTENER_H

#include "base/buffer.h"

/*
 * `address` is HOST:PORT. `url` has the same added, with the port that it was given. Unless
 * `if_not_loopback` is NULL, an address beyond loopback is refused with that message.
 */
MUST_CHECK remit_status listener_open(const char *address, const char *if_not_loopback, int *fd,
                                      struct buffer *url, remit_error *err);

#endif
