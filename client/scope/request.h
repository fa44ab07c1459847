/* What is asked for when a token is minted or narrowed. */
#ifndef SCOPE_REQUEST_H
#define SCOPE_REQUEST_H

#include "scope/scope.h"

#define AUDIENCE_DEFAULT "local"

/* The field of a stored request that holds the policy's part. No caller can send it. */
#define REQUEST_IMPOSED "imposed"

enum {
    LABEL_MAX = 256, /* bytes in a user, task or agent */
    USES_MAX = INT32_MAX
};

/* The strings and `pins` belong to the JSON that was parsed. What was not given is NULL or 0. */
struct request {
    const char *user;
    const char *task;
    const char *audience;
    const char *agent;
    int64_t ttl;
    int64_t uses;
    bool has_allow;
    struct scope allow;
    struct scope deny;
    const json_t *pins;
    size_t write_flags; /* for the JSON of its caveats; not 0 only for what release 0.1 stored */
    const json_t *document; /* as it was written */

    /* What policy_apply adds. */
    struct scope policy_deny; /* these are also the last in `deny` */
    struct scope policy_exec; /* the policy's commands, if only its "*" admits a requested name */
};

/* The body of POST /v1/grants. The caller clears `out` even after a failure. */
MUST_CHECK remit_status request_parse_grant(const json_t *object, struct request *out,
                                            remit_error *err);

/* The same without user, task and audience, and with every field optional. */
MUST_CHECK remit_status request_parse_narrowing(const json_t *object, struct request *out,
                                                remit_error *err);

/* What request_encode gave, perhaps in an earlier version: it is not reviewed again. */
MUST_CHECK remit_status request_parse_stored(const json_t *object, struct request *out,
                                             remit_error *err);
void request_clear(struct request *request);

/* Adds the denies of a stored request to `out`, without those that only its policy added. */
MUST_CHECK remit_status request_parse_asked_denies(const json_t *stored, struct scope *out,
                                                   remit_error *err);

/* Canonical JSON that parses back to the same request. NULL if memory ran out. */
json_t *request_encode(const struct request *request);

MUST_CHECK remit_status pin_validate(const json_t *pin, remit_error *err);

/* The name of an audience or a client. */
MUST_CHECK remit_status name_validate(const char *name, remit_error *err);

/* A user, task or agent. */
MUST_CHECK remit_status request_parse_label(const json_t *object, const char *key, bool required,
                                            const char **out, remit_error *err);

#endif
