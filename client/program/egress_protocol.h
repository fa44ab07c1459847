/*
 * What the supervisor and remit-egress say to each other. "Data" is as channel_send_data() sends
 * it. The proxy sends MESSAGE_READY once it has confined itself. Then the supervisor sends:
 *
 *   MESSAGE_AUTHORITY  if any request may need inspecting. It carries a file of `number` bytes with
 *                      the authorities to trust, and its text is a time in seconds. The answer is
 *                      MESSAGE_READY with data: the certificate of a new authority, good till then
 *   MESSAGE_NAME       carries a channel and the name server's socket. Over the channel the proxy
 *                      sends MESSAGE_NAME with a name as its text, and `number` 1 if an address is
 *                      wanted. The answer's `number` is an IPv4 address, or 0
 *   MESSAGE_PROXY      carries a channel and a client's socket; the client will speak HTTP
 *   MESSAGE_RELAY      the same, but the client believes itself connected to the host in the text,
 *                      at the port `number`
 *
 * The proxy closes a connection's channel when it is done. Over it the proxy may send:
 *
 *   MESSAGE_DIAL     once. The text is a host, and `number` its port, plus DIAL_TUNNEL for CONNECT.
 *                    The answer is MESSAGE_FAILED; or MESSAGE_READY if each request must be asked
 *                    for; or MESSAGE_SOCKET with the connection. If that leads to an upstream
 *                    proxy, its `number` is 1, and its data the header lines for the upstream
 *   MESSAGE_REQUEST  `number` is 1 without TLS, and the data is "METHOD PATH". An `error` is the
 *                    proxy's own refusal. The answer is MESSAGE_FAILED, or MESSAGE_READY with the
 *                    permit as data. That is framed fields: the path to send, and for each
 *                    credential its header, its value or nothing, and two forms of its secret
 *   MESSAGE_SOCKET   asks for a connection for the permitted request, and is answered like a dial
 *   MESSAGE_DONE     with a struct egress_outcome as data: a permitted request, or a connection
 *                    that was not inspected, has ended
 *   MESSAGE_NOTICE   a failure for the user to read
 */
#ifndef PROGRAM_EGRESS_PROTOCOL_H
#define PROGRAM_EGRESS_PROTOCOL_H

#include <stdint.h>

#define EGRESS_PROGRAM "remit-egress"

enum {
    DIAL_TUNNEL = 1 << 16
};

struct egress_outcome {
    uint64_t sent;
    uint64_t received;
    uint64_t status; /* of the server's answer, or 0 */
};

#endif
