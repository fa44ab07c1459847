/*
 * libremit-service: mint, renew, collect, list and revoke grants through remitd.
 *
 * It is a separate library so that tools, which only verify, link no HTTP client. Link libremit
 * with it, for remit_string_free().
 *
 * Requests and responses are the JSON documents of the HTTP API. A handle keeps its connection
 * open, and serves one thread at a time.
 */
#ifndef REMIT_SERVICE_H
#define REMIT_SERVICE_H

#include <remit/remit.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Opaque: a connection to remitd, with its API key. */
typedef struct remit_service remit_service;

/* ---- Calling the service ---- */

/*
 * Creates a handle for calls to remitd. Nothing is sent yet. Free *out with remit_service_free().
 *
 * A NULL `home` means the default, as for remit_verifier_open(). A NULL `key_file` means
 * REMIT_KEY_FILE, else the login that `remit login` made for that URL in `home`, else the local
 * harness's key there. A NULL `url` means REMIT_URL, else the login's service if no key file is
 * named, else the remitd that runs on `home`. An https:// service is verified against
 * REMIT_CA_FILE, else the system's certificate authorities.
 *
 * The key file may hold a JWT, and is then read again for each call. If that matches several
 * clients, REMIT_CLIENT names one. With a JWT or a login, a request may leave out "user".
 *
 * Returns REMIT_SETUP for http:// beyond loopback, unless REMIT_ALLOW_PLAIN_HTTP is 1.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_open(const char *home, const char *url,
                                                           const char *key_file,
                                                           remit_service **out, remit_error *err);

/* Frees a handle and closes its connection. NULL is ignored. */
REMIT_API void remit_service_free(remit_service *service);

/*
 * Mints a token. `request_json` is the body of POST /v1/grants, with paths as remit_scope_resolve()
 * gives them. `grant_id` may be NULL. Free *token and *grant_id with remit_string_free().
 *
 * Returns REMIT_DENIED if the request exceeds the harness's policy. So does a request that needs
 * approval, which is left pending: a harness whose policy has `approve` calls
 * remit_service_request() instead.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_mint(remit_service *service,
                                                           const char *request_json, char **token,
                                                           char **grant_id, remit_error *err);

/*
 * Renews a grant: mints its request again, as a new grant in the same line. `ttl_seconds` is the
 * new lifetime, or 0 for the same as before. `new_grant_id` may be NULL. Free *token and
 * *new_grant_id with remit_string_free().
 *
 * To change the scope, or to prove the user again, call remit_service_mint() with "renews" in the
 * request.
 *
 * Returns REMIT_DENIED if the line was revoked, the grant is not renewable, or today's policy does
 * not allow the request without approval.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_renew(remit_service *service,
                                                            const char *grant_id,
                                                            unsigned ttl_seconds, char **token,
                                                            char **new_grant_id, remit_error *err);

/*
 * Requests a token that may need approval. `request_json` is as for remit_service_mint(). If a
 * person must approve it, the call succeeds and *token is NULL: pass *id to
 * remit_service_collect().
 *
 * *id names both the request and its grant. *answer_json is the service's response without the
 * token: its `warnings` and, for a pending request, all that an approver sees. `id` and
 * `answer_json` may be NULL. Free each string with remit_string_free().
 *
 * Returns REMIT_DENIED if the request exceeds the harness's policy.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_request(remit_service *service,
                                                              const char *request_json,
                                                              char **token, char **id,
                                                              char **answer_json, remit_error *err);

/*
 * Sets the OpenID Connect token that proves the user in later calls, where the policy has an
 * identity. NULL clears it. Without one, remit_service_collect() sends the "subject_token" with
 * which this handle made the request.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_set_subject_token(remit_service *service,
                                                                        const char *token,
                                                                        remit_error *err);

/*
 * Waits for approval and collects the token. `id` comes from remit_service_request(). If the
 * request is still pending after `wait_seconds`, the call succeeds and *token is NULL. A token can
 * be collected only once. Free it with remit_string_free().
 *
 * Returns REMIT_DENIED if the request was refused, cancelled or timed out, and REMIT_CONFLICT if
 * its token was collected before.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_collect(remit_service *service,
                                                              const char *id, unsigned wait_seconds,
                                                              char **token, remit_error *err);

/*
 * Revokes a grant, the rest of its line, and every token derived from them. If `grant_id` names a
 * pending request, that is withdrawn. A harness calls this when its task ends.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_revoke(remit_service *service,
                                                             const char *grant_id,
                                                             remit_error *err);

/* Receives one grant as a JSON object. Returns 0 to continue, or anything else to stop. */
typedef int remit_grant_visitor(const char *grant_json, void *context);

/*
 * Lists grants. It calls `visit` with `context` for each matching grant, newest first, through
 * every page. `filter_json` is NULL, or an object of strings named as the parameters of GET
 * /v1/grants, such as {"user":"alice"}.
 */
REMIT_API REMIT_MUST_CHECK remit_status remit_service_list(remit_service *service,
                                                           const char *filter_json,
                                                           remit_grant_visitor *visit,
                                                           void *context, remit_error *err);

#ifdef __cplusplus
}
#endif

#endif
