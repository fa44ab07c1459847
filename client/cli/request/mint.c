#include "cli/request/mint.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/common/token_io.h"
#include "cli/request/remote.h"
#include "cli/request/subject_token.h"
#include "sandbox/run.h"
#include "scope/request.h"
#include "service/login.h"
#include "verify/state/address.h"
#include "verify/state/key_set.h"
#include "verify/verifier.h"

#include <pwd.h>

enum {
    POLL_SECONDS = 10,
    URL_MAX = 1024,
    RETRIES_MAX = 60, /* a second apart, while the service is unavailable */
    HELD_SHOWN_MAX = 10
};

const struct flag mint_flags[] = {
    {"user", "NAME", .help = "on whose behalf (default the proven user, else the current one)"},
    {"agent", "NAME", .help = "the agent that will hold it"},
    {"audience", "NAME",
     .help = "the tool hosts that will accept it (default this host's, else local)"},
    {"ttl", "DURATION",
     .help = "how long it lasts, such as 90s or 1h30m (default 1h; agent renews)"},
    {"reason", "TEXT", .help = "what it is needed for, shown to an approver and recorded"},
    {"subject-token-file", "FILE",
     .help = "the user's OpenID Connect token, if the policy requires proof"},
    {0},
};

static const struct flag flags[] = {
    {"task", "ID", .help = "the task that the token is for (required, unless it renews)"},
    {"renews", "GRANT_ID", .help = "renew this grant; what is not given stays as it was"},
    {"wait", .help = "if it needs approval, wait for the answer"},
    {"collect", "ID", .help = "get the token of an earlier request that needed approval"},
    {0},
};

bool mint_home_is_enrolled(const char *home)
{
    SCOPED_STRING path = NULL;
    return home_path(home, HOME_SYNC_URL, &path, NULL) == REMIT_OK && access(path, F_OK) == 0;
}

static remit_status connect_as_harness(const struct options *options, struct remote *out,
                                       remit_error *err)
{
    SCOPED_STRING home = NULL;
    if (home_setting("REMIT_URL") != NULL ||
        home_find(options_value(options, "home"), &home, NULL) != REMIT_OK ||
        !mint_home_is_enrolled(home))
        return remote_open(options, HOME_HARNESS_KEY, out, err);
    SCOPED_STRING path = NULL;
    SCOPED(buffer) url = {0};
    TRY(home_path(home, HOME_SYNC_URL, &path, err));
    TRY_AT(file_read(path, URL_MAX, &url, err), err, "set REMIT_URL");
    buffer_truncate(&url, strcspn(buffer_text(&url), TEXT_SPACE));
    return service_connect(home, buffer_text(&url), NULL, HOME_HARNESS_KEY, &out->service, err);
}

/* A harness sees only its own grants. `out` stays empty if this one is not the home key's. */
static remit_status connect_past_login(const struct options *options, const char *grant_id,
                                       struct remote *out, remit_error *err)
{
    const char *named_url = home_setting("REMIT_URL");
    SCOPED_STRING home = NULL;
    SCOPED_STRING url = NULL;
    SCOPED_STRING key = NULL;
    if (home_setting("REMIT_KEY_FILE") != NULL ||
        home_find(options_value(options, "home"), &home, NULL) != REMIT_OK || !login_exists(home) ||
        address_find(home, &url, NULL) != REMIT_OK ||
        (named_url != NULL && !string_equal(named_url, url)))
        return REMIT_OK;
    TRY(home_path(home, HOME_HARNESS_KEY, &key, err));
    if (file_is_absent(key))
        return REMIT_OK;
    json_auto_t *grant = NULL;
    TRY(service_connect(home, NULL, key, HOME_HARNESS_KEY, &out->service, err));
    subject_token_refresh(options, out->service);
    const remit_status status = remote_get_grant(out->service, grant_id, &grant, err);
    if (status != REMIT_NOT_FOUND && status != REMIT_DENIED)
        return status;
    remote_clear(out);
    return REMIT_OK;
}

remit_status mint_connect(const struct options *options, const char *grant_id, struct remote *out,
                          remit_error *err)
{
    if (secret_is_id(grant_id))
        TRY(connect_past_login(options, grant_id, out, err));
    if (out->service != NULL)
        return REMIT_OK;
    TRY(connect_as_harness(options, out, err));
    /* Revoking needs it too, where the policy isolates users. */
    subject_token_refresh(options, out->service);
    return REMIT_OK;
}

remit_status mint_default_audience(const struct options *options, json_t *body, remit_error *err)
{
    SCOPED_STRING home = NULL;
    SCOPED(key_set) keys = {0};
    if (options_has(options, "audience") ||
        home_find(options_value(options, "home"), &home, NULL) != REMIT_OK ||
        key_set_load(home, &keys, NULL) != REMIT_OK ||
        string_equal(keys.audience, AUDIENCE_DEFAULT))
        return REMIT_OK;
    return document_set(body, "audience", json_string(keys.audience), err);
}

/* Validates locally first, so that a malformed request is not sent and logged. */
static remit_status check_renewal(json_t *body, remit_error *err)
{
    if (!secret_is_id(document_text(body, "renews")))
        return FAIL_INPUT(err, "--renews: expected a grant's id, %d lower-case hex digits",
                          ID_SIZE - 1);
    /* The service fills these in. */
    json_auto_t *trial = json_pack("{s:s,s:s,s:{}}", "user", "same", "task", "same", "allow");
    if (json_object_update(trial, body) != 0)
        return FAIL_MEMORY(err);
    json_object_del(trial, "renews");
    SCOPED(request) request = {0};
    return request_parse_grant(trial, &request, err);
}

/* The same for a first grant, whose user is by default the proven or the current one. */
static remit_status check_first_grant(json_t *body, bool is_proven, remit_error *err)
{
    const bool names_user = document_field(body, "user") != NULL;
    if (!names_user) {
        const struct passwd *user = getpwuid(geteuid());
        if (user == NULL && !is_proven)
            return FAIL_INPUT(err, "the current user has no name; give --user");
        TRY(request_set_text(body, "user", is_proven ? "proven" : user->pw_name, err));
    }
    SCOPED(request) request = {0};
    TRY(request_parse_grant(body, &request, err));
    if (is_proven && !names_user)
        json_object_del(body, "user");
    return REMIT_OK;
}

static remit_status complete_body(const struct options *options, remit_service *service,
                                  json_t *given, char **out, remit_error *err)
{
    SCOPED_STRING proof = NULL;
    json_auto_t *body = json_copy(given);
    TRY(subject_token_use(options, service, &proof, err));
    if (document_field(given, "renews") != NULL)
        TRY(check_renewal(body, err));
    else
        TRY(check_first_grant(body, proof != NULL || service_proves_user(service), err));
    TRY(document_set_text(body, "subject_token", proof, err));
    TRY(request_set_text(body, "reason", options_value(options, "reason"), err));
    return document_to_string(body, out, err);
}

static void print_approval_reasons(const json_t *answer)
{
    const json_t *held = json_object_get(answer, "held");
    for (size_t i = 0; i < json_array_size(held) && i < HELD_SHOWN_MAX; i++)
        output_note("%s needs approval: the policy holds %s",
                    document_text(json_array_get(held, i), "asked"),
                    document_text(json_array_get(held, i), "approve"));
    output_note("a person can answer until %s, in the console or with remit approvals",
                document_text(answer, "deadline"));
}

static remit_status fail_pending(const char *id, remit_error *err)
{
    return FAIL(err, REMIT_DENIED,
                "request %s waits for approval; get its token with: remit mint --collect %s --wait",
                id, id);
}

/* The request outlives a restart of the service, so the wait does too. */
remit_status mint_wait(const struct options *options, remit_service *service, const char *id,
                       const volatile sig_atomic_t *interrupt, char **token, remit_error *err)
{
    output_note("waiting for the answer to request %s", id);
    for (int failures = 0; *token == NULL;) {
        /* The wait may outlast a subject token. */
        subject_token_refresh(options, service);
        service_set_interrupt(service, interrupt);
        remit_status status = remit_service_collect(service, id, POLL_SECONDS, token, err);
        service_set_interrupt(service, NULL);
        if (interrupt != NULL && *interrupt != 0)
            return FAIL(err, REMIT_DENIED, "the wait for request %s was interrupted", id);
        failures = status == REMIT_UNAVAILABLE ? failures + 1 : 0;
        if (failures == 0 || failures > RETRIES_MAX)
            TRY(status);
        if (failures == 1)
            output_warning("%s; still waiting", err->message);
        if (failures > 0)
            sleep(1);
    }
    return REMIT_OK;
}

void mint_result_clear(struct mint_result *result)
{
    string_clear(&result->token);
    free(result->id);
    json_decref(result->answer);
}

remit_status mint_request(const struct options *options, remit_service *service, json_t *body,
                          struct mint_result *out, remit_error *err)
{
    SCOPED_STRING request = NULL;
    SCOPED_STRING text = NULL;
    TRY(complete_body(options, service, body, &request, err));
    TRY(remit_service_request(service, request, &out->token, &out->id, &text, err));
    TRY(document_parse_object(span_of(text), &out->answer, err));
    remote_warn(out->answer);
    if (out->token != NULL)
        return REMIT_OK;
    if (!secret_is_id(out->id))
        return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no request id");
    print_approval_reasons(out->answer);
    return REMIT_OK;
}

static remit_status request_token(const struct options *options, remit_service *service,
                                  json_t *body, char **token, remit_error *err)
{
    SCOPED(mint_result) result = {0};
    TRY(mint_request(options, service, body, &result, err));
    if (result.token != NULL)
        return string_copy(result.token, token, err);
    if (options_has(options, "wait"))
        return mint_wait(options, service, result.id, NULL, token, err);
    if (options_has(options, "json"))
        TRY(output_json(result.answer, err));
    return fail_pending(result.id, err);
}

static remit_status collect(const struct options *options, remit_service *service, char **token,
                            remit_error *err)
{
    const char *id = options_value(options, "collect");
    TRY(subject_token_use(options, service, NULL, err));
    TRY(remit_service_collect(service, id, 0, token, err));
    if (*token != NULL)
        return REMIT_OK;
    if (options_has(options, "wait"))
        return mint_wait(options, service, id, NULL, token, err);
    return fail_pending(id, err);
}

/* An approved request cannot be changed, so any other flag would be silently ignored. */
static remit_status refuse_request_flags(const struct options *options, remit_error *err)
{
    static const char *const allowed[] = {
        "collect", "wait", "output", "home", "json", "subject-token-file", NULL};
    for (size_t i = 0; i < options->given_count; i++)
        if (!string_among(options->given[i].flag->name, allowed))
            return FAIL_INPUT(err,
                              "--collect gives the token as it was asked for, and takes no --%s",
                              options->given[i].flag->name);
    return REMIT_OK;
}

static remit_status read_request(const struct options *options, json_t **body, remit_error *err)
{
    if (options_has(options, "renews")) {
        TRY(request_flags_read_renewal(options, body, err));
        return request_set_text(*body, "renews", options_value(options, "renews"), err);
    }
    if (!options_has(options, "task"))
        return FAIL_INPUT(err, "--task is required; see remit mint --help");
    TRY(request_flags_read_grant(options, body, err));
    return mint_default_audience(options, *body, err);
}

/* A token for another host has no sandbox here, and must leave no receipt of a denial. */
static void update_sandbox(const struct options *options, const char *text)
{
    remit_verifier *verifier = NULL;
    remit_token *token = NULL;
    remit_error error;
    if (remit_verifier_open(options_value(options, "home"), &verifier, NULL) == REMIT_OK &&
        token_authenticate(verifier, span_of(text), NULL, &token, &error) == REMIT_OK &&
        lasting_update(token, text, NULL, &error) != REMIT_OK)
        output_warning("the line's sandbox did not get the new token: %s", error.message);
    remit_token_free(token);
    remit_verifier_free(verifier);
}

static remit_status mint_main(const struct options *options, remit_error *err)
{
    const bool collects = options_has(options, "collect");
    json_auto_t *body = NULL;
    SCOPED_STRING token = NULL;
    SCOPED(remote) remote = {0};
    if (collects)
        TRY(refuse_request_flags(options, err));
    else
        TRY(read_request(options, &body, err));
    TRY(token_check_destination(options, err));
    TRY(mint_connect(options, document_text(body, "renews"), &remote, err));
    if (collects)
        TRY(collect(options, remote.service, &token, err));
    else
        TRY(request_token(options, remote.service, body, &token, err));
    TRY(token_deliver(options, token, err));
    /* A collected request may be a renewal. */
    if (collects || options_has(options, "renews"))
        update_sandbox(options, token);
    return REMIT_OK;
}

const struct command mint_command = {
    .name = "mint",
    .usage = "--task ID [OPTIONS] | --renews GRANT_ID [OPTIONS] | --collect ID [--wait]",
    .about =
        "Gets a token for one task from the service. Nothing is allowed until a flag grants it.\n"
        "Paths may be relative, and the flags of the scope may be repeated.\n"
        "A renewal keeps its grant's scope, unless a flag allows something: then it has only\n"
        "what the flags say.",
    .example = "remit mint --task fix-1234 --read . --write src --deny-read '**/.env' \\\n"
               "      --exec make --exec 'git status' --ttl 30m -o ~/task.token",
    .flags = {flags, mint_flags, token_output_flags, scope_flags},
    .run = mint_main,
};
