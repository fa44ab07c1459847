/* A connection to remitd, and one call on it. */
#ifndef SERVICE_CALL_H
#define SERVICE_CALL_H

#include "base/document.h"

#include <remit/service.h>
#include <signal.h>

/*
 * remit_service_open, with the key file `home_key` inside the home as the last resort. For the URL
 * that `home` has logged in to or was enrolled with, the saved CA file and plain-HTTP setting apply
 * unless the environment overrides them.
 */
MUST_CHECK remit_status service_connect(const char *home, const char *url, const char *key_file,
                                        const char *home_key, remit_service **out,
                                        remit_error *err);

struct service_settings {
    const char *url;
    const char *key_file;
    const char *ca_file;    /* NULL: REMIT_CA_FILE */
    bool allows_plain_http; /* false: REMIT_ALLOW_PLAIN_HTTP */
};

/* Uses nothing that an earlier enrolment saved. Without a key file it uses the home's login. */
MUST_CHECK remit_status service_connect_to_enroll(const char *home,
                                                  const struct service_settings *settings,
                                                  remit_service **out, remit_error *err);

/* Sends no key. Without a URL it takes REMIT_URL, else the service that the home knows. */
MUST_CHECK remit_status service_connect_to_log_in(const char *home,
                                                  const struct service_settings *settings,
                                                  remit_service **out, remit_error *err);

/* The URL and the trust settings, as a login keeps them. */
MUST_CHECK remit_status service_describe(const remit_service *service, json_t **out,
                                         remit_error *err);

/* Saves the URL, the key, the name of its `client` and the trust settings in `home`. */
MUST_CHECK remit_status service_save(const remit_service *service, const char *client,
                                     const char *home, remit_error *err);

/* Connects with the URL and the key that service_save kept, whatever the environment names. */
MUST_CHECK remit_status service_connect_enrolled(const char *home, remit_service **out,
                                                 remit_error *err);

MUST_CHECK remit_status service_use_token(remit_service *service, const char *token,
                                          remit_error *err);

/* Which of several matching clients a JWT acts as. NULL or "" names none. */
MUST_CHECK remit_status service_name_client(remit_service *service, const char *name,
                                            remit_error *err);

/* The array of them, after a call that failed for want of a name. Else NULL. */
const json_t *service_matching_clients(const remit_service *service);

/* Does it send a JWT, from which the service learns the user? */
bool service_proves_user(const remit_service *service);

/*
 * `body` and `answer` may be NULL, and an empty answer leaves *answer alone. A problem document
 * becomes an error of the matching class. A POST carries a fresh Idempotency-Key, because libcurl
 * may send it twice.
 *
 * Retry-After is obeyed. A call waits out a short 429 and is sent again. A route that is polled
 * repeats its failure, without sending, until the time is up.
 */
MUST_CHECK remit_status service_call(remit_service *service, const char *method, const char *target,
                                     const char *body, json_t **answer, remit_error *err);

/* Did the last call end in a problem of this type? See problem.h. */
bool service_problem_is(const remit_service *service, const char *type);

/* While *flag is set, calls give up with REMIT_UNAVAILABLE. NULL ends that. */
void service_set_interrupt(remit_service *service, const volatile sig_atomic_t *flag);

/* Adds `text` with all but the unreserved characters of a URL escaped. */
void service_escape(struct buffer *out, const char *text);

#endif
