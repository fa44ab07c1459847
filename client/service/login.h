/* A person's login, as `remit login` keeps it in the home. */
#ifndef SERVICE_LOGIN_H
#define SERVICE_LOGIN_H

#include "base/document.h"

/*
 * The service: `url`, `ca_certificates` and `client`.
 * The provider: `issuer`, `client_id`, `client_secret`, `scope` and its endpoints.
 * The proof: `token`, `refresh_token`, and by this machine's clock `refresh_at` and `expires_at`.
 */
struct login {
    json_t *record; /* NULL if there is none */
};

/* Wipes its strings. */
void login_clear(struct login *login);

/* "" if it has no such field. */
static inline const char *login_text(const struct login *login, const char *field)
{
    return document_text(login->record, field);
}

/* False also for another user's, in a home that a group shares. */
bool login_exists(const char *home);

/* Leaves `out` empty if there is none. */
MUST_CHECK remit_status login_load(const char *home, struct login *out, remit_error *err);

/* Saves `login`, and gives the one before it. `earlier` is empty if that was absent or damaged. */
MUST_CHECK remit_status login_replace(const char *home, const struct login *login,
                                      struct login *earlier, remit_error *err);

/* Removes it, and gives what it held. `out` stays empty if that was damaged. */
MUST_CHECK remit_status login_remove(const char *home, struct login *out, remit_error *err);

/* Waits until no process is refreshing it. Closing the descriptor, or -1, lets them again. */
int login_lock(const char *home);

/* Takes in a token endpoint's answer. A new refresh token is taken even if this fails. */
MUST_CHECK remit_status login_accept(struct login *login, const json_t *answer, remit_error *err);

/*
 * The token for the service at `url`, refreshed if it is about to expire or is `refused`, which may
 * be NULL.
 */
MUST_CHECK remit_status login_get_token(const char *home, const char *url, const char *refused,
                                        char **out, remit_error *err);

#endif
