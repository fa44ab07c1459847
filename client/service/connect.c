/* Finding the service's URL, the API key and the certificates to trust. */
#include "service/call.h"

#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "scope/guarded.h"
#include "scope/host.h"
#include "service/handle.h"
#include "service/login.h"
#include "verify/state/address.h"
#include "verify/state/home.h"

#include <limits.h>
#include <sys/stat.h>

enum {
    LINE_MAX_BYTES = 1024,
    CA_MAX = 1024 * 1024
};

static remit_status set_url(remit_service *service, const char *url, remit_error *err)
{
    struct endpoint endpoint;
    if ((!string_starts(url, "http://") && !string_starts(url, "https://")) ||
        strpbrk(url, "@?#") != NULL)
        return FAIL(
            err, REMIT_SETUP,
            "the service's URL is http:// or https://, a host, and perhaps a port and path");
    TRY_AT(error_recast(endpoint_parse(url, false, &endpoint, err), REMIT_SETUP, err), err,
           "the service's URL");
    service->is_local = guarded_host(endpoint.host);
    service->is_cleartext = string_starts(url, "http://") && !host_is_loopback(endpoint.host);
    TRY(string_copy(url, &service->url, err));
    for (size_t len = strlen(url); service->url[len - 1] == '/';)
        service->url[--len] = '\0';
    return REMIT_OK;
}

remit_status service_read_setting(const char *home, const char *name, struct buffer *out,
                                  remit_error *err)
{
    SCOPED_STRING path = NULL;
    SCOPED(buffer) text = {0};
    TRY(home_path(home, name, &path, err));
    TRY(file_read(path, LINE_MAX_BYTES, &text, err));
    const struct span line = text_trim(buffer_span(&text));
    buffer_add(out, line.data, line.len);
    return buffer_check(out, err);
}

static bool saved_url_equals(const char *home, const char *name, const char *url)
{
    SCOPED(buffer) saved = {0};
    return home != NULL && service_read_setting(home, name, &saved, NULL) == REMIT_OK &&
           string_equal(saved.data, url);
}

static remit_status read_ca_file(const char *file, struct buffer *out, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(home_expand_tilde(file, &path, err));
    TRY(file_read(path.data, CA_MAX, out, err));
    TRY_AT(text_refuse_utf16(buffer_span(out), err), err, "%.512s", path.data);
    if (strstr(buffer_text(out), "CERTIFICATE-----") == NULL)
        return FAIL_INPUT(err, "%.512s: expected certificates in PEM form", path.data);
    return REMIT_OK;
}

/* What a handle is made from. */
struct source {
    struct service_settings settings;
    const char *home;         /* whose enrolment may supply trust settings, or NULL */
    bool is_own;              /* the URL is that of the remitd that runs on `home` */
    struct login login;       /* which applies only if it is for the same URL */
    const char *login_home;   /* set if the login may stand in for a key file */
    const char *fallback_key; /* if neither applies */
    const char *client;
    const char *role;
    char *found_url;
};

static void source_clear(struct source *source)
{
    login_clear(&source->login);
    free(source->found_url);
}

static bool is_logged_in(const remit_service *service, const struct source *source)
{
    return string_equal(login_text(&source->login, "url"), service->url);
}

static remit_status load_ca_certificates(remit_service *service, const struct source *source,
                                         remit_error *err)
{
    const char *file =
        source->settings.ca_file != NULL ? source->settings.ca_file : home_setting("REMIT_CA_FILE");
    const char *kept = login_text(&source->login, "ca_certificates");
    if (file == NULL && is_logged_in(service, source) && kept[0] != '\0') {
        buffer_add_string(&service->ca_certificates, kept);
        return buffer_check(&service->ca_certificates, err);
    }
    SCOPED_STRING saved = NULL;
    if (file == NULL && saved_url_equals(source->home, HOME_SYNC_URL, service->url)) {
        TRY(home_path(source->home, HOME_SYNC_CA, &saved, err));
        file = file_is_absent(saved) ? NULL : saved;
    }
    if (file != NULL)
        TRY_AT(error_recast(read_ca_file(file, &service->ca_certificates, err), REMIT_SETUP, err),
               err, "the CA file");
    return REMIT_OK;
}

static remit_status refuse_cleartext(const remit_service *service, const struct source *source,
                                     remit_error *err)
{
    const char *setting = home_setting("REMIT_ALLOW_PLAIN_HTTP");
    /* A login to such a URL was allowed when it was made. */
    if (!service->is_cleartext || source->settings.allows_plain_http ||
        (setting != NULL && string_equal(setting, "1")) || is_logged_in(service, source) ||
        saved_url_equals(source->home, HOME_SYNC_PLAIN, service->url))
        return REMIT_OK;
    return FAIL(err, REMIT_SETUP,
                "the API key would go to %.300s in the clear: use https://, or if something else "
                "protects it, REMIT_ALLOW_PLAIN_HTTP=1 or remit enroll --allow-plain-http",
                service->url);
}

static remit_status choose_key(remit_service *service, const struct source *source,
                               remit_error *err)
{
    const char *file = source->settings.key_file;
    service->roles[0] = source->role;
    TRY_AT(service_name_client(service, source->client, err), err, "REMIT_CLIENT");
    if (file == NULL && source->login_home == NULL)
        return REMIT_OK;
    if (file == NULL && is_logged_in(service, source)) {
        /* The login's own client is the person's choice, and not the host's. */
        if (source->client == NULL &&
            (source->role == NULL || !string_equal(source->role, "verifier")))
            TRY(service_name_client(service, login_text(&source->login, "client"), err));
        return string_copy(source->login_home, &service->login_home, err);
    }
    file = file != NULL ? file : source->fallback_key;
    if (source->login.record != NULL && source->settings.key_file == NULL &&
        (file == NULL || file_is_absent(file)))
        return FAIL(err, REMIT_SETUP,
                    "the login is for %.300s, and is not sent to %.300s: run remit login there, "
                    "or name a key with REMIT_KEY_FILE",
                    login_text(&source->login, "url"), service->url);
    if (file == NULL)
        return FAIL(err, REMIT_SETUP, "you are not logged in; run remit login");
    TRY_AT(bearer_read_file(service, file, err), err,
           "no API key (REMIT_KEY_FILE names one, or run remit login)");
    return REMIT_OK;
}

static remit_status configure(remit_service *service, const struct source *source, remit_error *err)
{
    TRY(set_url(service, source->settings.url, err));
    if (source->is_own)
        TRY(string_copy(source->home, &service->own_home, err));
    else if (string_starts(service->url, "https://"))
        TRY(load_ca_certificates(service, source, err));
    else
        TRY(refuse_cleartext(service, source, err));
    TRY(choose_key(service, source, err));
    service->curl = curl_easy_init();
    return service->curl != NULL ? REMIT_OK : FAIL(err, REMIT_SYSTEM, "cannot start libcurl");
}

static remit_status create(const struct source *source, remit_service **out, remit_error *err)
{
    TRY(secret_init(err));
    remit_service *service = calloc(1, sizeof *service);
    if (service == NULL)
        return FAIL_MEMORY(err);
    remit_status status = configure(service, source, err);
    if (status == REMIT_OK)
        *out = service;
    else
        remit_service_free(service);
    return status;
}

/* Without a URL it takes the login's, else that of the remitd that runs on the home. */
static remit_status default_url(struct source *source, remit_error *err)
{
    if (source->settings.url != NULL)
        return REMIT_OK;
    const remit_status status = address_find(source->home, &source->found_url, err);
    const bool has_login = source->login.record != NULL;
    source->settings.url = has_login ? login_text(&source->login, "url") : source->found_url;
    source->is_own = status == REMIT_OK && string_equal(source->settings.url, source->found_url);
    return has_login ? REMIT_OK : status;
}

remit_status service_connect(const char *home, const char *url, const char *key_file,
                             const char *home_key, remit_service **out, remit_error *err)
{
    if (out == NULL)
        return FAIL_NULL(err);
    *out = NULL;
    url = url != NULL ? url : home_setting("REMIT_URL");
    key_file = key_file != NULL ? key_file : home_setting("REMIT_KEY_FILE");
    SCOPED_STRING found_home = NULL;
    SCOPED_STRING found_key = NULL;
    /* With a URL and a key, a caller needs no home. */
    const remit_status status = home_find(home, &found_home, err);
    if (status == REMIT_NO_MEMORY || url == NULL || key_file == NULL)
        TRY(status);
    SCOPED(source)
    source = {{url, key_file},
              found_home,
              .client = home_setting("REMIT_CLIENT"),
              .role = string_equal(home_key, HOME_HARNESS_KEY) ? "harness" : NULL};
    if (key_file == NULL) {
        TRY(home_path(found_home, home_key, &found_key, err));
        TRY(login_load(found_home, &source.login, err));
        source.login_home = found_home;
        source.fallback_key = found_key;
    }
    TRY(default_url(&source, err));
    return create(&source, out, err);
}

remit_status service_connect_to_enroll(const char *home, const struct service_settings *settings,
                                       remit_service **out, remit_error *err)
{
    SCOPED(source)
    source = {*settings, .login_home = home, .client = home_setting("REMIT_CLIENT"),
              .role = "verifier"};
    /* With a key of its own, it needs the login only for the service's address and authorities. */
    if (login_load(home, &source.login, err) != REMIT_OK &&
        (settings->url == NULL || settings->key_file == NULL))
        return REMIT_SETUP;
    if (settings->url == NULL)
        source.settings.url = login_text(&source.login, "url");
    return create(&source, out, err);
}

remit_status service_connect_to_log_in(const char *home, const struct service_settings *settings,
                                       remit_service **out, remit_error *err)
{
    SCOPED(source) source = {*settings, home};
    SCOPED(buffer) enrolled = {0};
    /* A damaged one is about to be replaced. */
    if (login_load(home, &source.login, NULL) != REMIT_OK)
        login_clear(&source.login);
    if (source.settings.url == NULL)
        source.settings.url = home_setting("REMIT_URL");
    if (source.settings.url == NULL && source.login.record == NULL &&
        service_read_setting(home, HOME_SYNC_URL, &enrolled, NULL) == REMIT_OK)
        source.settings.url = enrolled.data;
    if (default_url(&source, NULL) != REMIT_OK)
        return FAIL(err, REMIT_SETUP, "name the service with --url or REMIT_URL");
    return create(&source, out, err);
}

remit_status service_describe(const remit_service *service, json_t **out, remit_error *err)
{
    *out = json_pack("{s:s,s:s}", "url", service->url, "ca_certificates",
                     buffer_text(&service->ca_certificates));
    if (*out == NULL)
        return FAIL(err, REMIT_SETUP, "the service's URL and the CA file must be UTF-8");
    return REMIT_OK;
}

/* A NULL `line` removes the file. */
static remit_status save_or_remove(const char *home, const char *name, const char *line,
                                   remit_error *err)
{
    if (line != NULL)
        return home_save_line(home, name, line, err);
    SCOPED_STRING path = NULL;
    TRY(home_path(home, name, &path, err));
    if (unlink(path) != 0 && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot remove %.512s", path);
    return REMIT_OK;
}

/* A copy of a JWT would expire. A login leaves no file here. */
static remit_status save_key(const remit_service *service, const char *home, remit_error *err)
{
    if (service->key_path == NULL)
        return save_or_remove(home, HOME_SYNC_KEY,
                              service->login_home == NULL ? service->key : NULL, err);
    SCOPED_STRING link = NULL;
    struct stat own;
    struct stat named;
    TRY(home_path(home, HOME_SYNC_KEY, &link, err));
    if (lstat(link, &own) == 0 && lstat(service->key_path, &named) == 0 &&
        own.st_dev == named.st_dev && own.st_ino == named.st_ino)
        return REMIT_OK;
    TRY(save_or_remove(home, HOME_SYNC_KEY, NULL, err));
    if (symlink(service->key_path, link) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", link);
    return REMIT_OK;
}

remit_status service_save(const remit_service *service, const char *client, const char *home,
                          remit_error *err)
{
    TRY(save_or_remove(home, HOME_SYNC_CA, service->ca_certificates.data, err));
    TRY(save_or_remove(home, HOME_SYNC_PLAIN, service->is_cleartext ? service->url : NULL, err));
    TRY(save_or_remove(home, HOME_SYNC_CLIENT, service_proves_user(service) ? client : NULL, err));
    TRY(save_key(service, home, err));
    return save_or_remove(home, HOME_SYNC_URL, service->url, err);
}

remit_status service_connect_enrolled(const char *home, remit_service **out, remit_error *err)
{
    SCOPED_STRING url_file = NULL;
    SCOPED_STRING key_file = NULL;
    SCOPED(buffer) url = {0};
    SCOPED(buffer) client = {0};
    TRY(home_path(home, HOME_SYNC_URL, &url_file, err));
    TRY(home_path(home, HOME_SYNC_KEY, &key_file, err));
    if (file_is_absent(url_file))
        return FAIL(err, REMIT_SETUP,
                    "%.512s is not enrolled: run remit enroll. A service's own home needs no sync",
                    home);
    TRY(service_read_setting(home, HOME_SYNC_URL, &url, err));
    SCOPED(source) source = {{buffer_text(&url), key_file}, home, .role = "verifier"};
    if (service_read_setting(home, HOME_SYNC_CLIENT, &client, NULL) == REMIT_OK)
        source.client = client.data;
    /* The link is read once, so that a later enrolment's key is never sent to this URL. */
    char target[PATH_MAX] = "";
    if (readlink(key_file, target, sizeof target - 1) > 0 && target[0] == '/') {
        source.settings.key_file = target;
    } else if (source.client != NULL && file_is_absent(key_file)) {
        source.settings.key_file = NULL;
        source.login_home = home;
        TRY(login_load(home, &source.login, err));
    }
    return create(&source, out, err);
}

void remit_service_free(remit_service *service)
{
    if (service == NULL)
        return;
    curl_easy_cleanup(service->curl);
    free(service->url);
    free(service->own_home);
    free(service->key_path);
    free(service->login_home);
    free(service->client);
    json_decref(service->clients);
    json_decref(service->problem_type);
    buffer_clear(&service->ca_certificates);
    string_clear(&service->key);
    string_clear(&service->subject_token);
    const char *id = NULL;
    json_t *token = NULL;
    json_object_foreach(service->requesters, id, token)
        document_wipe_string(token);
    json_decref(service->requesters);
    free(service);
}
