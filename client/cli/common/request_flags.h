/* The flags that say what a token may do, and the request that they make. */
#ifndef CLI_COMMON_REQUEST_FLAGS_H
#define CLI_COMMON_REQUEST_FLAGS_H

#include "program/options.h"
#include "scope/scope.h"

extern const struct flag scope_flags[];

/*
 * A request with the resolved scope, and with any of --user, --task, --agent, --audience and --ttl.
 */
MUST_CHECK remit_status request_flags_read(const struct options *options, json_t **out,
                                           remit_error *err);

/* The same, where something must be allowed. */
MUST_CHECK remit_status request_flags_read_grant(const struct options *options, json_t **out,
                                                 remit_error *err);

/* The same for a renewal, which may allow nothing of its own. */
MUST_CHECK remit_status request_flags_read_renewal(const struct options *options, json_t **out,
                                                   remit_error *err);

/* Adds one entry as it is typed after its flag. */
MUST_CHECK remit_status request_flags_add_entry(struct scope *scope, enum kind kind,
                                                enum effect effect, const char *text,
                                                remit_error *err);

/* Sets a field to an argument, which may not be UTF-8. NULL sets nothing. */
MUST_CHECK remit_status request_set_text(json_t *object, const char *key, const char *text,
                                         remit_error *err);

#endif
