/* A policy's `identity`: the OpenID Connect issuer whose word it takes for who the user is. */
#ifndef SCOPE_IDENTITY_H
#define SCOPE_IDENTITY_H

#include "base/document.h"

/* NULL-terminated. */
extern const char *const identity_fields[];

MUST_CHECK remit_status identity_validate(const json_t *identity, remit_error *err);

#endif
