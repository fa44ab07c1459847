/* The loopback ports that a home's sandboxes have published. No credential is sent to one. */
#ifndef SANDBOX_STATE_PUBLISHED_H
#define SANDBOX_STATE_PUBLISHED_H

#include "base/error.h"

/* The port counts as published until `out` is closed. */
MUST_CHECK remit_status published_mark(const char *home, uint16_t port, int *out, remit_error *err);

/* Is the peer of this connected socket such a port? True if that cannot be ruled out. */
bool published_is_peer(const char *home, int socket);

#endif
