/* --subject-token-file, or else REMIT_SUBJECT_TOKEN_FILE: the proof of a shared key's user. */
#ifndef CLI_REQUEST_SUBJECT_TOKEN_H
#define CLI_REQUEST_SUBJECT_TOKEN_H

#include "program/options.h"
#include "service/call.h"

extern const struct flag subject_token_flags[];

/* If a file is named, reads it, and has `service` send the token. `out` may be NULL. */
MUST_CHECK remit_status subject_token_use(const struct options *options, remit_service *service,
                                          char **out, remit_error *err);

/* The same, only if the file can be read again and again. A failure is a warning. */
void subject_token_refresh(const struct options *options, remit_service *service);

#endif
