/* What a token's claims say, whether or not its signature has been checked. */
#ifndef OIDC_CLAIMS_H
#define OIDC_CLAIMS_H

#include "policy/identity.h"

bool claims_name_issuer(const json_t *claims, const char *issuer);
bool claims_name_audience(const json_t *claims, const char *audience);
bool claims_verify_email(const json_t *claims);

/* Does each pattern of a client's `require` match its claim, or an element of it? */
bool claims_meet(const json_t *claims, const json_t *require);

#endif
