/* Getting a credential's secret, and making its header. No error here holds any of it. */
#ifndef CREDENTIAL_FETCH_H
#define CREDENTIAL_FETCH_H

#include "verify/state/credentials.h"

enum {
    CREDENTIAL_SHORTEST_HIDDEN = 8 /* a shorter secret is left in responses */
};

/* Adds `typed` without the blanks around it. It refuses what no header could carry. */
MUST_CHECK remit_status credential_clean_secret(struct span typed, struct buffer *out,
                                                remit_error *err);

/* Adds the secret. A command is run for it, in / and for at most 30 seconds. */
MUST_CHECK remit_status credential_fetch(const struct credential *credential, struct buffer *out,
                                         remit_error *err);

/* Adds the value of its header. For Basic that is "Basic " and the encoded user and secret. */
void credential_write_value(const struct credential *credential, struct span secret,
                            struct buffer *out);

/* May it go to this normalised host? Only to its own, and without TLS only to loopback. */
bool credential_may_go_to(const struct credential *credential, const char *host, uint16_t port,
                          bool is_plain);

#endif
