/* --issuer-keys FILE. The keys are sent, so that every replica has them and the log shows them. */
#ifndef CLI_ADMIN_ISSUER_KEYS_H
#define CLI_ADMIN_ISSUER_KEYS_H

#include "base/document.h"
#include "program/options.h"

/* If the flag is given, sets `field` of `identity` to the file's keys. `identity` may be NULL. */
MUST_CHECK remit_status issuer_keys_add(const struct options *options, json_t *identity,
                                        const char *field, remit_error *err);

#endif
