/*
 * Finding the holders of a home: the processes that keep each token's scratch space. Every sandbox
 * stays connected to its token's holder, and ends when the holder says so. That gives revocation a
 * way to the sandboxes that needs neither the service nor space on the disk.
 */
#ifndef SANDBOX_STATE_HOLDERS_H
#define SANDBOX_STATE_HOLDERS_H

#include "verify/verifier.h"

#include <sys/un.h>

/* In the line's directory. The holder keeps the lock for as long as it lives. */
#define HOLDER_SOCKET "holder"
#define HOLDER_LOCK "holder.lock"
#define HOLDER_RECORD "holder.json"

/* Takes the lock, or gives -1. EWOULDBLOCK if somebody has it, or has just removed it. */
MUST_CHECK int holder_lock(int directory);

/*
 * Sockets in such a directory. They are named through its descriptor, since the home's path may be
 * too long for an address. Both give -1 on failure.
 */
MUST_CHECK int directory_listen(int directory, const char *name);
MUST_CHECK int directory_connect(int directory, const char *name);

/*
 * The record has all that a revocation can name its tokens by, and the limits of its space:
 *
 *   of the last token   "grant", "user", "task", "prefixes":[ID], "rules" from sealed_rules()
 *   of all of them      "grants":[ID], "keys":[ID], "hops":[ID], and the latest "expiry"
 *   of the space        "size", "directory"
 */
MUST_CHECK remit_status holder_read_record(int directory, json_t **out, remit_error *err);
bool holder_record_has(const json_t *record, const char *grant);

/* Adds `token` to the record, and replaces its file. Only one process at a time may. */
MUST_CHECK remit_status holder_write_record(int directory, json_t *record,
                                            const struct parsed_token *token, remit_error *err);

#define HOLDER_REPLACED "the token was replaced by one that permits less"

/*
 * Keeps the space for a renewed token too. REMIT_CONFLICT if that permits less than the last. Then
 * *is_earlier says that the space had this token before, so that nothing was taken away.
 */
MUST_CHECK remit_status holder_add_token(int directory, const remit_token *token, bool *is_earlier,
                                         remit_error *err);

/*
 * Ends the sandboxes, and frees the space, of each token that one of `selectors` matches: an array
 * of bodies for POST /v1/revocations or /v1/freezes. Those tokens start no new sandbox on this
 * home. `ended` gets a {"grant":ID,"commands":COUNT} for each. After a failure it has still ended
 * all that it could.
 */
MUST_CHECK remit_status holders_revoke(const char *home, const json_t *selectors, json_t *ended,
                                       remit_error *err);

#endif
