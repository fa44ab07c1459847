/* A harness's policy: the ceiling on what it may mint. */
#ifndef POLICY_POLICY_H
#define POLICY_POLICY_H

#include "scope/request.h"

/* The local harness's: any request, for up to a day. */
#define POLICY_UNRESTRICTED                                                                        \
    "{\"users\":[\"*\"],\"audiences\":[\"*\"],\"max_ttl\":86400,\"allow\":\"*\"}"

/* As CAUSE_REVOKED is, for policy_apply: a shorter lifetime may be granted. */
enum {
    CAUSE_MAX_TTL = ETIME
};

/* Is it well formed, and free of secrets? */
MUST_CHECK remit_status policy_validate(const json_t *document, remit_error *err);

/*
 * For a policy that is about to take effect. Gives REMIT_INVALID_INPUT if it is malformed, has a
 * lint error that is not waived, or fails one of its examples. Lint's warnings are added to the
 * array `warnings` as strings.
 */
MUST_CHECK remit_status policy_accept(const json_t *document, json_t *warnings, remit_error *err);

/*
 * Adds to the array `warnings` the serious findings for a request, as strings, less those that the
 * policy waives. Call it after policy_apply, so that the policy's denies count.
 */
MUST_CHECK remit_status policy_warn(const json_t *document, const struct request *request,
                                    json_t *warnings, remit_error *err);

/*
 * Gives REMIT_DENIED, naming the entry, if the request is beyond the policy. Otherwise it completes
 * the request with the default lifetime and what the policy imposes. Each entry that a person must
 * approve is added to the array `held` as {"asked","approve"}, or is refused if that is NULL.
 */
MUST_CHECK remit_status policy_apply(const json_t *document, struct request *request, json_t *held,
                                     remit_error *err);

/* In seconds, of a policy that is valid. */
int64_t policy_max_ttl(const json_t *document);

#endif
