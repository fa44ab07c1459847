#include "service/login.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "service/oauth.h"
#include "verify/state/api_key.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>

enum {
    REFRESH_MARGIN = MINUTE
};

void login_clear(struct login *login)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(login->record, name, value)
        if (string_ends(name, "token") || string_equal(name, "device_code"))
            document_wipe_string(value);
    json_decref(login->record);
    login->record = NULL;
}

bool login_exists(const char *home)
{
    SCOPED_STRING path = NULL;
    if (home_path(home, HOME_LOGIN_FILE, &path, NULL) != REMIT_OK)
        return true; /* so that reading it fails, and no other key takes its place */
    return access(path, F_OK) == 0;
}

remit_status login_load(const char *home, struct login *out, remit_error *err)
{
    SCOPED_STRING path = NULL;
    login_clear(out);
    if (!login_exists(home))
        return REMIT_OK;
    TRY(home_path(home, HOME_LOGIN_FILE, &path, err));
    remit_status status = document_read(path, &out->record, err);
    if (status == REMIT_OK && !api_key_is_jwt(login_text(out, "token")))
        status = FAIL_INPUT(err, "%.512s holds no token", path);
    TRY_AT(error_recast(status, REMIT_SETUP, err), err,
           "the login is damaged; run remit login or remit logout");
    return REMIT_OK;
}

int login_lock(const char *home)
{
    SCOPED_FD top = open(home, O_PATH | O_CLOEXEC);
    SCOPED_FD directory = openat(top, HOME_LOGIN, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory >= 0 && lock_exclusive(directory) ? fd_take(&directory) : -1;
}

static remit_status fail_to_lock(const char *home, remit_error *err)
{
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot lock %.512s/" HOME_LOGIN, home);
}

static remit_status write_login(const char *home, const struct login *login, remit_error *err)
{
    SCOPED_STRING text = NULL;
    TRY(document_to_string(login->record, &text, err));
    return home_save_line(home, HOME_LOGIN_FILE, text, err);
}

remit_status login_replace(const char *home, const struct login *login, struct login *earlier,
                           remit_error *err)
{
    SCOPED_STRING directory = NULL;
    TRY(home_path(home, HOME_LOGIN, &directory, err));
    TRY(file_make_directories(directory, err));
    SCOPED_FD lock = login_lock(home);
    if (lock < 0)
        return fail_to_lock(home, err);
    if (login_load(home, earlier, NULL) != REMIT_OK)
        login_clear(earlier);
    return write_login(home, login, err);
}

remit_status login_remove(const char *home, struct login *out, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_LOGIN_FILE, &path, err));
    SCOPED_FD lock = login_lock(home);
    if (lock < 0)
        return fail_to_lock(home, err);
    if (login_load(home, out, NULL) != REMIT_OK)
        login_clear(out);
    if (unlink(path) != 0 && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot remove %.512s", path);
    return REMIT_OK;
}

/*
 * The seconds that a JWT for the login's client id lasts, else 0. The service checks the rest. It
 * is not measured by this machine's clock, which may be wrong, unless the token has no `iat`.
 */
static int64_t lifetime_of(const struct login *login, const char *token)
{
    SCOPED(buffer) text = {0};
    json_auto_t *claims = NULL;
    if (!api_key_is_jwt(token))
        return 0;
    const char *payload = strchr(token, '.') + 1;
    if (base64_decode((struct span){payload, strcspn(payload, ".")}, &text, NULL) != REMIT_OK ||
        document_parse_object(buffer_span(&text), &claims, NULL) != REMIT_OK)
        return 0;
    const char *client_id = login_text(login, "client_id");
    if (!string_equal(document_text(claims, "aud"), client_id) &&
        !document_has_text(json_object_get(claims, "aud"), client_id))
        return 0;
    const json_t *issued = json_object_get(claims, "iat");
    const double start = json_is_number(issued) ? json_number_value(issued) : (double)clock_now();
    const double seconds = json_number_value(json_object_get(claims, "exp")) - start;
    return (int64_t)MAX(0, MIN(seconds, DURATION_MAX));
}

static remit_status take_text(struct login *login, const char *field, const char *text,
                              remit_error *err)
{
    if (text[0] == '\0')
        return REMIT_OK;
    document_wipe_string(json_object_get(login->record, field));
    return document_set_text(login->record, field, text, err);
}

remit_status login_accept(struct login *login, const json_t *answer, remit_error *err)
{
    TRY(take_text(login, "refresh_token", document_text(answer, "refresh_token"), err));
    TRY(take_text(login, "scope", document_text(answer, "scope"), err));
    /* A refresh need not give an ID token. An access token for the same audience proves as much. */
    const char *token = document_text(answer, "id_token");
    if (token[0] == '\0' || string_equal(token, login_text(login, "token")))
        token = document_text(answer, "access_token");
    const int64_t lifetime = lifetime_of(login, token);
    if (lifetime == 0)
        return FAIL(err, REMIT_DENIED, "the provider gave no new ID token for %.200s",
                    login_text(login, "client_id"));
    const int64_t expiry = clock_now() + lifetime;
    TRY(document_set(login->record, "expires_at", json_integer(expiry), err));
    TRY(document_set(login->record, "refresh_at",
                     json_integer(expiry - MIN(lifetime / 2, REFRESH_MARGIN)), err));
    return take_text(login, "token", token, err);
}

static remit_status refresh(const char *home, struct login *login, remit_error *err)
{
    SCOPED(oauth_answer) answer = {0};
    if (login_text(login, "refresh_token")[0] == '\0')
        return FAIL(err, REMIT_DENIED, "it has no refresh token");
    /* Some providers give an ID token only if the scope is named again. */
    const char *const form[] = {"grant_type",
                                "refresh_token",
                                "refresh_token",
                                login_text(login, "refresh_token"),
                                "scope",
                                login_text(login, "scope"),
                                NULL};
    remit_status status = oauth_post(login, "token_endpoint", form, &answer, err);
    if (status == REMIT_OK) {
        status = login_accept(login, answer.body, err);
    } else if (string_equal(document_text(answer.body, "error"), "invalid_grant")) {
        document_wipe_string(json_object_get(login->record, "refresh_token"));
        json_object_del(login->record, "refresh_token");
    } else {
        return status;
    }
    TRY(write_login(home, login, err));
    return status;
}

/* A refresh token may work only once, so no interrupt may come before its successor is saved. */
static remit_status refresh_uninterrupted(const char *home, struct login *login, remit_error *err)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGTSTP};
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&blocked, numbers[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const remit_status status = refresh(home, login, err);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

static remit_status load_for(const char *home, const char *url, struct login *out, remit_error *err)
{
    TRY(login_load(home, out, err));
    if (!string_equal(login_text(out, "url"), url))
        return FAIL(err, REMIT_DENIED, "you are not logged in to %.300s; run remit login", url);
    return REMIT_OK;
}

static bool has_passed(const struct login *login, const char *time)
{
    return clock_now() >= json_integer_value(json_object_get(login->record, time));
}

static bool is_due(const struct login *login, const char *refused)
{
    return has_passed(login, "refresh_at") ||
           (refused != NULL && string_equal(refused, login_text(login, "token")));
}

remit_status login_get_token(const char *home, const char *url, const char *refused, char **out,
                             remit_error *err)
{
    SCOPED(login) login = {0};
    SCOPED_FD lock = -1;
    TRY(load_for(home, url, &login, err));
    if (is_due(&login, refused)) {
        lock = login_lock(home);
        if (lock < 0)
            return fail_to_lock(home, err);
        /* Another process may have refreshed it meanwhile. */
        TRY(load_for(home, url, &login, err));
    }
    if (lock >= 0 && is_due(&login, refused)) {
        const remit_status status = refresh_uninterrupted(home, &login, err);
        if (has_passed(&login, "expires_at"))
            TRY_AT(status, err, "the login has expired, and %s",
                   status == REMIT_DENIED ? "needs remit login again" : "cannot be refreshed now");
    }
    return string_copy(login_text(&login, "token"), out, err);
}
