/* One permitted request and its answer, on connections that may both be kept. */
#ifndef EGRESS_EXCHANGE_H
#define EGRESS_EXCHANGE_H

#include "egress/route.h"

struct exchange {
    struct stream *client;
    const struct server_link *link;
    struct http_request *request;
    struct stream *server;
    struct buffer permit;
    bool upgrades;
    bool reuses_server;
    bool keeps_client; /* set it if that may be */

    bool keeps_server;
    bool is_truncated; /* the client must not take the end of its connection for the answer's */
    struct egress_outcome outcome;

    struct buffer path;        /* these three come from the permit */
    struct buffer credentials; /* header lines */
    struct scrub scrub;
    struct http_copy upload;
    bool has_sender; /* a thread that does the upload */
    bool is_uploaded;
};

void exchange_clear(struct exchange *exchange);

/* Takes the headers that the permit replaces out of the request. It comes before the run. */
MUST_CHECK remit_status exchange_apply_permit(struct exchange *exchange, remit_error *err);

/* It fails only if the client has had no final answer, and should be told why. */
MUST_CHECK remit_status exchange_run(struct exchange *exchange, remit_error *err);

#endif
