/* remit login and remit logout. */
#include "base/clock.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/remote/login_device.h"
#include "cli/task/task_life.h"

static const struct flag flags[] = {
    {"url", "URL", .help = "the service (default REMIT_URL, else the one that this home knows)"},
    {"client", "NAME", .help = "always act as this client, of several that you match"},
    {"issuer", "URL", .help = "the provider (default the one that the service names)"},
    {"client-id", "ID", .help = "the application at the provider (default as for --issuer)"},
    {"client-secret", "TEXT", .help = "its secret, if the provider gives one to public clients"},
    {"scope", "'A B'", .help = "ask for openid and these scopes, and no others"},
    {"ca-file", "FILE", .help = "the service's authorities (default REMIT_CA_FILE)"},
    {"allow-plain-http", .help = "accept a service at an http:// URL beyond loopback"},
    {0},
};

static bool is_allowed_by(const struct options *options, const char *flag, const char *value)
{
    return !options_has(options, flag) || string_equal(options_value(options, flag), value);
}

/* Those that the service names and the flags leave, or the one that the flags describe. */
static remit_status list_providers(const struct options *options, remit_service *service,
                                   json_t *out, remit_error *err)
{
    json_auto_t *answer = NULL;
    TRY(service_get(service, "/v1/login", NULL, &answer, err));
    size_t index = 0;
    json_t *provider = NULL;
    json_array_foreach(json_object_get(answer, "providers"), index, provider)
        if (is_allowed_by(options, "issuer", document_text(provider, "issuer")) &&
            is_allowed_by(options, "client-id", document_text(provider, "client_id")))
            TRY(document_append(out, json_incref(provider), err));
    if (json_array_size(out) > 0)
        return REMIT_OK;
    if (!options_has(options, "issuer") || !options_has(options, "client-id"))
        return FAIL(err, REMIT_SETUP,
                    "the service names no%s provider for people. An admin adds one with remit "
                    "client add --issuer; or give both --issuer and --client-id",
                    index > 0 ? " such" : "");
    provider = json_pack("{s:s,s:s,s:[s]}", "issuer", options_value(options, "issuer"), "client_id",
                         options_value(options, "client-id"), "scopes", "groups");
    if (provider == NULL)
        return FAIL_INPUT(err, "--issuer and --client-id must be UTF-8");
    return document_append(out, provider, err);
}

static remit_status set_flag(struct login *login, const char *field, const char *prefix,
                             const char *value, remit_error *err)
{
    if (value == NULL)
        return REMIT_OK;
    json_t *text = json_sprintf("%s%s", prefix, value);
    if (text == NULL)
        return FAIL_INPUT(err, "the %s must be UTF-8", field);
    return document_set(login->record, field, text, err);
}

static remit_status start_with(const struct options *options, const remit_service *service,
                               const json_t *provider, struct login *login,
                               struct device_flow *flow, remit_error *err)
{
    const char *issuer = document_text(provider, "issuer");
    const char *scope = options_value(options, "scope");
    login_clear(login);
    TRY(service_describe(service, &login->record, err));
    TRY_AT(oauth_check_url(
               issuer, options_has(options, "issuer") || oauth_is_local(login_text(login, "url")),
               err),
           err, "the issuer");
    TRY(set_flag(login, "issuer", "", issuer, err));
    TRY(set_flag(login, "client_id", "", document_text(provider, "client_id"), err));
    TRY(set_flag(login, "client_secret", "", options_value(options, "client-secret"), err));
    TRY(set_flag(login, "client", "", options_value(options, "client"), err));
    TRY(set_flag(login, "scope", scope != NULL && strstr(scope, "openid") != NULL ? "" : "openid ",
                 scope, err));
    return device_flow_start(login, json_object_get(provider, "scopes"), flow, err);
}

/* With the first provider that has a device flow for its client id. */
static remit_status sign_in(const struct options *options, remit_service *service,
                            struct login *login, remit_error *err)
{
    json_auto_t *providers = json_array();
    SCOPED(device_flow) flow = {0};
    TRY(list_providers(options, service, providers, err));
    const size_t count = json_array_size(providers);
    /* A secret must go to no provider but its own. */
    if (count > 1 && options_has(options, "client-secret"))
        return FAIL_INPUT(err, "the service names several applications; give --client-id too");
    size_t next = 0;
    for (remit_status status = REMIT_SETUP; status != REMIT_OK;) {
        status = start_with(options, service, json_array_get(providers, next++), login, &flow, err);
        if (status != REMIT_OK && next >= count)
            return status;
        if (status != REMIT_OK)
            output_warning("%s; trying the next provider", err->message);
    }
    for (; next < count; next++)
        output_note("another provider is %s, for the application %s; --issuer and --client-id "
                    "choose",
                    document_text(json_array_get(providers, next), "issuer"),
                    document_text(json_array_get(providers, next), "client_id"));
    return device_flow_finish(login, &flow, options_has(options, "json"), err);
}

/* Gives who the service takes the user for, or the `clients` that they match. */
static remit_status introduce(remit_service *service, const struct login *login, json_t **out,
                              remit_error *err)
{
    TRY(service_use_token(service, login_text(login, "token"), err));
    const remit_status status = service_get(service, "/v1/whoami", NULL, out, err);
    const json_t *clients = service_matching_clients(service);
    if (status == REMIT_OK || clients == NULL || login_text(login, "client")[0] != '\0')
        return status;
    *out = json_object();
    return document_set(*out, "clients", json_deep_copy(clients), err);
}

static remit_status report(const struct options *options, const struct login *login, json_t *caller,
                           remit_error *err)
{
    const char *url = login_text(login, "url");
    const json_t *clients = json_object_get(caller, "clients");
    if (login_text(login, "refresh_token")[0] == '\0')
        output_warning(
            "the provider gave no refresh token, so the login ends %s",
            time_relative(json_integer_value(json_object_get(login->record, "expires_at")),
                          clock_now())
                .text);
    if (home_setting("REMIT_KEY_FILE") != NULL)
        output_warning("the login is not used while REMIT_KEY_FILE is set");
    TRY(document_set_text(caller, "url", url, err));
    if (options_has(options, "json"))
        return output_json(caller, err);
    if (clients == NULL)
        return output_line(err, "logged in to %s as %s, with the client %s (%s)", url,
                           document_text(caller, "user"), document_text(caller, "name"),
                           document_text(caller, "role"));
    TRY(output_line(err, "logged in to %s, where you match several clients:", url));
    for (size_t i = 0; i < json_array_size(clients); i++)
        TRY(output_line(err, "  %s (%s)", document_text(json_array_get(clients, i), "name"),
                        document_text(json_array_get(clients, i), "role")));
    return output_line(err, "A command takes the one whose role fits; REMIT_CLIENT names another.");
}

/* False if there was nothing to ask the provider, or it did not agree. */
static bool revoke_refresh_token(const struct login *login)
{
    SCOPED(oauth_answer) answer = {0};
    remit_error error;
    const char *const form[] = {"token", login_text(login, "refresh_token"), "token_type_hint",
                                "refresh_token", NULL};
    if (form[1][0] == '\0' || login_text(login, "revocation_endpoint")[0] == '\0')
        return false;
    if (oauth_post(login, "revocation_endpoint", form, &answer, &error) == REMIT_OK)
        return true;
    output_warning("the refresh token is deleted, but not revoked: %s", error.message);
    return false;
}

static bool have_same(const struct login *a, const struct login *b, const char *field)
{
    return string_equal(login_text(a, field), login_text(b, field));
}

/*
 * A provider may revoke all of a browser session's tokens with any one of them, and only a refresh
 * shows that. False if the saved login, `later`, has gone with `earlier`.
 */
static bool survives_revoking(const char *home, const struct login *earlier,
                              const struct login *later)
{
    SCOPED_STRING token = NULL;
    SCOPED(login) refreshed = {0};
    remit_error error;
    if (have_same(earlier, later, "refresh_token") || !revoke_refresh_token(earlier) ||
        !have_same(earlier, later, "issuer") || login_text(later, "refresh_token")[0] == '\0')
        return true;
    return login_get_token(home, login_text(later, "url"), login_text(later, "token"), &token,
                           &error) != REMIT_OK ||
           login_load(home, &refreshed, &error) != REMIT_OK ||
           login_text(&refreshed, "refresh_token")[0] != '\0';
}

/* The home's earlier login goes to `earlier`, and only once this one has worked. */
static remit_status log_in(const struct options *options, const char *home, struct login *login,
                           struct login *earlier, json_t **caller, remit_error *err)
{
    SCOPED(remote) remote = {0};
    const struct service_settings settings = {
        options_value(options, "url"), .ca_file = options_value(options, "ca-file"),
        .allows_plain_http = options_has(options, "allow-plain-http")};
    json_decref(*caller);
    *caller = NULL;
    TRY(service_connect_to_log_in(home, &settings, &remote.service, err));
    TRY(service_name_client(remote.service, options_value(options, "client"), err));
    TRY(sign_in(options, remote.service, login, err));
    TRY_AT(introduce(remote.service, login, caller, err), err,
           "you signed in, but the login is not kept");
    return login_replace(home, login, earlier, err);
}

static remit_status login_main(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    SCOPED(login) login = {0};
    SCOPED(login) earlier = {0};
    json_auto_t *caller = NULL;
    TRY(home_find(options_value(options, "home"), &home, err));
    TRY(log_in(options, home, &login, &earlier, &caller, err));
    if (!survives_revoking(home, &earlier, &login)) {
        output_note("the provider revoked this login with the one before it; sign in once more");
        TRY(log_in(options, home, &login, &earlier, &caller, err));
    }
    TRY(report(options, &login, caller, err));
    /* An approver, say, runs no tasks. */
    if (string_among(document_text(caller, "role"), (const char *[]){"harness", "", NULL}) &&
        task_check_login(home, err) != REMIT_OK)
        output_note("%s", err->message);
    return REMIT_OK;
}

const struct command login_command = {
    .name = "login",
    .usage = "[OPTIONS]",
    .about = "Signs you in with your team's OpenID Connect provider, in a browser on any device.\n"
             "The login is kept in the home and refreshed. Every command then calls that service\n"
             "as you, unless REMIT_KEY_FILE is set or REMIT_URL names another.",
    .example = "remit login --url https://remit.example.com",
    .flags = {flags},
    .run = login_main,
};

static remit_status logout_main(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    SCOPED(login) login = {0};
    TRY(home_find(options_value(options, "home"), &home, err));
    const bool existed = login_exists(home);
    if (existed)
        TRY(login_remove(home, &login, err));
    revoke_refresh_token(&login);
    return output_field("status", existed ? "logged out" : "not logged in",
                        options_has(options, "json"), err);
}

const struct command logout_command = {
    .name = "logout",
    .usage = "[OPTIONS]",
    .about = "Deletes the login from the home, and asks the provider to revoke it. Tokens that it\n"
             "minted last until they expire; remit revoke ends them.",
    .example = "remit logout",
    .run = logout_main,
};
