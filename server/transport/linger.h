/*
 * Closing a socket with unread data resets it, and a client that is still sending then loses the
 * reply.
 */
#ifndef TRANSPORT_LINGER_H
#define TRANSPORT_LINGER_H

/* Keeps a copy of `fd` open, and discards what arrives for a few seconds. */
void socket_linger(int fd);

#endif
