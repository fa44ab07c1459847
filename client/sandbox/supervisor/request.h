/* The decision on one inspected request, its credentials, and its receipt. */
#ifndef SANDBOX_SUPERVISOR_REQUEST_H
#define SANDBOX_SUPERVISOR_REQUEST_H

#include "verify/decision.h"

struct asked_request {
    const struct endpoint *target;
    bool is_plain;
    struct buffer *line;      /* "METHOD PATH", which is cut up */
    const remit_error *fault; /* remit-egress's own refusal, or NULL */
};

struct permitted_request {
    bool is_plain;
    struct buffer named;       /* as in the receipt */
    struct buffer credentials; /* their names, with commas between them */
    remit_error refusal;       /* of its connection, if that was refused afterwards */
};

void permitted_request_clear(struct permitted_request *request);

/* Records a refusal. Otherwise it adds the permit that program/egress_protocol.h describes. */
MUST_CHECK remit_status request_decide(const struct request_context *context,
                                       const struct asked_request *asked,
                                       struct permitted_request *out, struct buffer *permit,
                                       remit_error *err);

/* When it has ended. `details` has its status and sizes, and is added to. */
MUST_CHECK remit_status request_record(const struct request_context *context,
                                       const struct permitted_request *request, json_t *details);

#endif
