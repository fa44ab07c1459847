/*
 * libremit-service: mint, collect, list and revoke grants through remitd. It is apart from libremit
 * so that tools, which only verify, link no HTTP client.
 *
 * Requests and answers are the JSON documents of the HTTP API. Free each returned string with
 * remit_string_free. A handle keeps its connection, and serves one thread at a time.
 */
#ifndef REMIT_SERVICE_H
#define REMIT_SERVICE_H

#include <remit/remit.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct remit_service remit_service;

/*
 * Prepares to call the service; nothing is sent yet.
 *   home      NULL: the default, as for remit_verifier_open
 *   url       NULL: REMIT_URL, else the remitd that runs on `home`
 *   key_file  NULL: REMIT_KEY_FILE, else the local harness's key in `home`
 * An https:// service is verified against REMIT_CA_FILE, else the system's authorities. http://
 * beyond loopback gives REMIT_SETUP, unless REMIT_ALLOW_PLAIN_HTTP is 1.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_open(const char *home, const char *url,
                                                           const char *key_file,
                                                           remit_service **out, remit_error *err);

REMIT_API void remit_service_free(remit_service *service);

/*
 * Mints a token. `request_json` is the body of POST /v1/grants. `grant_id` may be NULL. A request
 * beyond the harness's policy gives REMIT_DENIED. So does one that needs approval, which is left
 * waiting: a harness whose policy has `approve` calls remit_service_request instead.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_mint(remit_service *service,
                                                           const char *request_json, char **token,
                                                           char **grant_id, remit_error *err);

/*
 * Asks for a token that may need approval. *token stays NULL if the request is held for a person.
 * `id`, which may be NULL, names the request and its grant alike. So may `answer_json` be, which is
 * the service's answer without the token: its `warnings`, and of a held request all that an
 * approver sees.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_request(remit_service *service,
                                                              const char *request_json,
                                                              char **token, char **id,
                                                              char **answer_json, remit_error *err);

/*
 * Waits up to `wait_seconds` for the answer to a held request, and collects its token, which is
 * given once. *token stays NULL if there is no answer yet. REMIT_DENIED says that it was refused,
 * cancelled or timed out, and REMIT_CONFLICT that it was collected before.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_collect(remit_service *service,
                                                              const char *id, unsigned wait_seconds,
                                                              char **token, remit_error *err);

/*
 * Revokes a grant, and all that derives from it, or withdraws a request that still waits. A harness
 * does this when its task ends.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_revoke(remit_service *service,
                                                             const char *grant_id,
                                                             remit_error *err);

/* Receives one grant as a JSON object. Returns 0 for more, or anything else to stop. */
typedef int remit_grant_visitor(const char *grant_json, void *context);

/*
 * Visits the matching grants, newest first, through every page. `filter_json` is NULL, or an object
 * of strings named as the parameters of GET /v1/grants, such as {"user":"alice"}.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_list(remit_service *service,
                                                           const char *filter_json,
                                                           remit_grant_visitor *visit,
                                                           void *context, remit_error *err);

#ifdef __cplusplus
}
#endif

#endif
