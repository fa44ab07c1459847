#include "cli/remote/login_device.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"

#include <sodium.h>
#include <sys/param.h>

enum {
    INTERVAL_DEFAULT = 5,
    SLOW_DOWN_SECONDS = 5,
    LIFETIME_DEFAULT = 15 * MINUTE,
    VERIFIER_BYTES = 32
};

static remit_status choose_scope(struct login *login, const json_t *metadata, const json_t *wanted,
                                 remit_error *err)
{
    static const char *const usual[] = {"email", "profile", "offline_access", NULL};
    const json_t *supported = json_object_get(metadata, "scopes_supported");
    SCOPED(buffer) scope = {0};
    buffer_add_string(&scope, "openid");
    for (const char *const *name = usual; *name != NULL; name++)
        if (supported == NULL || document_has_text(supported, *name))
            buffer_printf(&scope, " %s", *name);
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const char *name = remote_text_at(wanted, i);
        if (document_has_text(supported, name) && !string_among(name, usual))
            buffer_printf(&scope, " %s", name);
    }
    TRY(buffer_check(&scope, err));
    return document_set_text(login->record, "scope", scope.data, err);
}

static remit_status ask_for_codes(const struct login *login, bool uses_pkce,
                                  struct device_flow *flow, remit_error *err)
{
    SCOPED(buffer) challenge = {0};
    if (uses_pkce) {
        unsigned char bytes[VERIFIER_BYTES];
        randombytes_buf(bytes, sizeof bytes);
        base64_encode(&flow->verifier, bytes, sizeof bytes);
        TRY(buffer_check(&flow->verifier, err));
        crypto_hash_sha256(bytes, (const unsigned char *)flow->verifier.data, flow->verifier.len);
        base64_encode(&challenge, bytes, sizeof bytes);
        TRY(buffer_check(&challenge, err));
    }
    const char *const form[] = {"scope",
                                login_text(login, "scope"),
                                "code_challenge",
                                buffer_text(&challenge),
                                "code_challenge_method",
                                uses_pkce ? "S256" : "",
                                NULL};
    return oauth_post(login, "device_authorization_endpoint", form, &flow->codes, err);
}

/* Adds the flag that may help. */
static remit_status explain(remit_status status, const json_t *answer, remit_error *err)
{
    const char *error = document_text(answer, "error");
    if (string_equal(error, "invalid_scope"))
        error_locate(err, "name other scopes with --scope");
    else if (string_equal(error, "invalid_client") || string_equal(error, "unauthorized_client") ||
             strstr(document_text(answer, "error_description"), "client_secret") != NULL)
        error_locate(err, "the client id must allow the device flow, and be public or come with "
                          "--client-secret");
    return status;
}

remit_status device_flow_start(struct login *login, const json_t *scopes, struct device_flow *out,
                               remit_error *err)
{
    json_auto_t *metadata = NULL;
    device_flow_clear(out);
    TRY(oauth_discover(login, &metadata, err));
    if (login_text(login, "device_authorization_endpoint")[0] == '\0')
        return FAIL(err, REMIT_SETUP, "%.300s does not offer the device flow",
                    login_text(login, "issuer"));
    if (login_text(login, "scope")[0] == '\0')
        TRY(choose_scope(login, metadata, scopes, err));
    remit_status status = ask_for_codes(login, false, out, err);
    /* PKCE is no part of this flow, but Keycloak wants it once the client requires it anywhere. */
    if (strstr(document_text(out->codes.body, "error_description"), "code_challenge") != NULL)
        status = ask_for_codes(login, true, out, err);
    return explain(status, out->codes.body, err);
}

static remit_status show_codes(const struct login *login, const json_t *codes, bool as_json,
                               remit_error *err)
{
    const char *code = document_text(codes, "user_code");
    const char *page = document_text(codes, "verification_uri");
    const char *complete = document_text(codes, "verification_uri_complete");
    const bool is_local = oauth_is_local(login_text(login, "issuer"));
    if (page[0] == '\0')
        page = document_text(codes, "verification_url"); /* Google's spelling */
    if (code[0] == '\0' || document_text(codes, "device_code")[0] == '\0')
        return FAIL(err, REMIT_UNAVAILABLE, "the provider's answer lacks a code");
    TRY_AT(oauth_check_url(page, is_local, err), err, "the provider's page");
    if (oauth_check_url(complete, is_local, NULL) == REMIT_OK)
        page = complete;
    if (as_json) {
        json_auto_t *prompt = json_pack("{s:s,s:s}", "verification_uri", page, "user_code", code);
        return output_json(prompt, err);
    }
    output_note("%s asks you to sign in to the application %s", login_text(login, "url"),
                login_text(login, "client_id"));
    output_note("open %s", page);
    output_note("and %s the code %s", page == complete ? "confirm" : "enter", code);
    return REMIT_OK;
}

/* Some providers write a number as a string. */
static int64_t seconds_in(const json_t *codes, const char *field, int64_t fallback)
{
    int64_t seconds = json_integer_value(json_object_get(codes, field));
    if (seconds <= 0 && !text_to_number(span_of(document_text(codes, field)), DAY, &seconds))
        return fallback;
    return MAX(1, MIN(seconds, DAY));
}

remit_status device_flow_finish(struct login *login, const struct device_flow *flow, bool as_json,
                                remit_error *err)
{
    const json_t *codes = flow->codes.body;
    const char *const form[] = {"grant_type",
                                "urn:ietf:params:oauth:grant-type:device_code",
                                "device_code",
                                document_text(codes, "device_code"),
                                "code_verifier",
                                buffer_text(&flow->verifier),
                                NULL};
    const int64_t end =
        clock_uptime_ms() + 1000 * seconds_in(codes, "expires_in", LIFETIME_DEFAULT);
    int64_t interval = seconds_in(codes, "interval", INTERVAL_DEFAULT);
    TRY(show_codes(login, codes, as_json, err));
    for (int64_t pause = interval; clock_uptime_ms() + 1000 * pause <= end;) {
        SCOPED(oauth_answer) answer = {0};
        sleep((unsigned)pause);
        const remit_status status = oauth_post(login, "token_endpoint", form, &answer, err);
        const char *error = document_text(answer.body, "error");
        if (status == REMIT_OK)
            return login_accept(login, answer.body, err);
        if (string_equal(error, "expired_token"))
            break;
        if (string_equal(error, "slow_down")) {
            pause = interval += SLOW_DOWN_SECONDS;
        } else if (string_equal(error, "authorization_pending")) {
            pause = interval;
        } else if (status == REMIT_UNAVAILABLE) {
            output_warning("%s; still waiting", err->message);
            pause = MAX(interval, MIN(2 * pause, MINUTE));
        } else {
            return explain(status, answer.body, err);
        }
        pause = MAX(pause, MIN(answer.retry_after, MINUTE));
    }
    return FAIL(err, REMIT_DENIED, "the code has expired; run remit login again");
}

void device_flow_clear(struct device_flow *flow)
{
    oauth_answer_clear(&flow->codes);
    buffer_clear(&flow->verifier);
}
