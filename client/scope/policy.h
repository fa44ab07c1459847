/* A harness's policy: the ceiling on what it may mint. */
#ifndef SCOPE_POLICY_H
#define SCOPE_POLICY_H

#include "scope/request.h"

/* The local harness's: any request, for up to a day. */
#define POLICY_UNRESTRICTED                                                                        \
    "{\"users\":[\"*\"],\"audiences\":[\"*\"],\"max_ttl\":86400,\"allow\":\"*\"}"

MUST_CHECK remit_status policy_validate(const json_t *document, remit_error *err);

/*
 * Gives REMIT_DENIED, naming the entry, if the request is beyond the policy. Otherwise it completes
 * the request with the default lifetime and the policy's denies. Each entry that a person must
 * approve is added to the array `held` as {"asked","approve"}, or is refused if that is NULL.
 */
MUST_CHECK remit_status policy_apply(const json_t *document, struct request *request, json_t *held,
                                     remit_error *err);

#endif
