/* The `identity` of a policy or a client: the OpenID Connect issuer that it trusts to name users.
 */
#ifndef POLICY_IDENTITY_H
#define POLICY_IDENTITY_H

#include "base/document.h"

enum {
    SUBJECT_TOKEN_MAX = 16 * 1024,
    ISSUER_KEYS_MAX = 100
};

/* What it points to belongs to the JSON that was parsed. */
struct identity {
    const char *issuer;
    const char *audience;
    const char *user_claim;
    const json_t *algorithms; /* NULL: the default ones */
    int64_t keys_max_age;
    const json_t *keys;    /* an array of JWKs. NULL: they are fetched from the issuer */
    const json_t *require; /* a client's: by claim, a pattern, or an array that must all match */
};

/* A signature algorithm that Remit can accept: never HMAC, and never "none". */
struct algorithm {
    const char *name;
    const char *curve; /* NULL for RSA */
    bool is_default;
};

/* A policy's. NULL-terminated. */
extern const char *const identity_fields[];

MUST_CHECK remit_status identity_parse(const json_t *document, struct identity *out,
                                       remit_error *err);
MUST_CHECK remit_status identity_validate(const json_t *identity, remit_error *err);
MUST_CHECK remit_status identity_parse_client(const json_t *document, struct identity *out,
                                              remit_error *err);

/* Refuses all but an array of public JWKs. */
MUST_CHECK remit_status identity_check_keys(const json_t *keys, remit_error *err);

/* NULL unless `identity` accepts the algorithm of that name. */
const struct algorithm *identity_algorithm(const struct identity *identity, const char *name);

/* Refuses all but HTTPS, and HTTP to this machine. */
MUST_CHECK remit_status identity_check_url(const char *url, bool *is_loopback, remit_error *err);

#endif
