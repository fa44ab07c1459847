/* Parsing the fields that a grant request and a narrowing have in common. */
#ifndef SCOPE_REQUEST_FIELDS_H
#define SCOPE_REQUEST_FIELDS_H

#include "scope/request.h"

/* The field "allow" or "deny", if it is there. */
MUST_CHECK remit_status request_parse_scope(const json_t *object, enum effect effect,
                                            struct scope *out, remit_error *err);

/* agent, ttl, uses, allow, deny and pin. */
MUST_CHECK remit_status request_parse_common(const json_t *object, struct request *out,
                                             remit_error *err);

/* Refuses invisible characters in the entries and the pins. */
MUST_CHECK remit_status request_review(const json_t *object, remit_error *err);

#endif
