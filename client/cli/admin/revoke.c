#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/local_sandboxes.h"
#include "cli/request/remote.h"
#include "cli/request/subject_token.h"
#include "service/login.h"
#include "service/pages.h"
#include "token/prefix.h"
#include "verify/verifier.h"

static const struct flag flags[] = {
    {"user", "NAME", .help = "every live grant of this user"},
    {"task", "ID", .help = "every live grant of this task; with --user, of both"},
    {"token-file", "FILE",
     .help = "this token and all that derives from it, even if it was never used"},
    {"key", "ID", .help = "an audience or seal key, and every grant made with it"},
    {"reason", "TEXT", .help = "why, for the log"},
    {0},
};

/* Only ids are sent. */
static remit_status name_token(const char *path, json_t *request, remit_error *err)
{
    SCOPED(token_source) source = {0};
    SCOPED(parsed_token) parsed = {0};
    TRY(token_source_read(path, &source, err));
    TRY(parsed_token_read(buffer_span(&source.text), &parsed, err));
    char hop[ID_SIZE];
    prefix_id(&parsed.bundle.macaroons[0], parsed.bundle.macaroons[0].count, hop);
    TRY(request_set_text(request, "grant", parsed.claims.grant_id, err));
    return request_set_text(request, "hop", parsed.claims.hop_count > 1 ? hop : NULL, err);
}

static remit_status make_request(const struct options *options, json_t *request, remit_error *err)
{
    static const char *const passed[] = {"user", "task", "key", "reason"};
    const char *id = options->operands[0];
    bool by_label = options_has(options, "user") || options_has(options, "task");
    if ((id != NULL) + by_label + options_has(options, "token-file") +
            options_has(options, "key") !=
        1)
        return FAIL_INPUT(
            err,
            "give one of an id, --user or --task, --token-file, or --key; see remit revoke --help");
    if (id != NULL && secret_appears_in(id))
        return FAIL_INPUT(err, "that is a token or a key, not an id; use --token-file");
    for (size_t i = 0; i < COUNT(passed); i++)
        TRY(request_set_text(request, passed[i], options_value(options, passed[i]), err));
    if (options_has(options, "token-file"))
        return name_token(options_value(options, "token-file"), request, err);
    return request_set_text(request, "grant", id, err);
}

/* The ids of grants and of hops look alike, so a typed one is tried as each. */
static remit_status list_requests(const struct options *options, json_t *requests, remit_error *err)
{
    json_auto_t *request = json_object();
    TRY(make_request(options, request, err));
    TRY(document_append(requests, json_incref(request), err));
    if (options->operand_count == 0 || strlen(options->operands[0]) != ID_SIZE - 1)
        return REMIT_OK;
    json_auto_t *by_hop = json_object();
    TRY(request_set_text(by_hop, "hop", options->operands[0], err));
    TRY(request_set_text(by_hop, "reason", options_value(options, "reason"), err));
    return document_append(requests, json_incref(by_hop), err);
}

static remit_status send_revocation(const struct options *options, const json_t *requests,
                                    json_t **answer, remit_error *err)
{
    SCOPED(remote) remote = {0};
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(subject_token_use(options, remote.service, NULL, err));
    remit_status status = REMIT_NOT_FOUND;
    for (size_t i = 0; i < json_array_size(requests) && status == REMIT_NOT_FOUND; i++)
        status = service_post(remote.service, "/v1/revocations",
                              json_incref(json_array_get(requests, i)), answer, err);
    return status;
}

static bool is_refusal(remit_status status)
{
    return status == REMIT_DENIED || status == REMIT_INVALID_INPUT || status == REMIT_NOT_FOUND;
}

static remit_status report_unrecorded(const struct options *options, json_t *ended,
                                      remit_status status, remit_error *err)
{
    const remit_error cause = *err;
    if (options_has(options, "json")) {
        json_auto_t *result =
            json_pack("{s:b,s:s,s:O}", "recorded", false, "reason", cause.message, "ended", ended);
        TRY(output_json(result, err));
    }
    for (size_t i = 0; i < json_array_size(ended) && !options_has(options, "json"); i++) {
        const json_t *item = json_array_get(ended, i);
        const json_int_t count = json_integer_value(json_object_get(item, "commands"));
        TRY(output_line(err, "ended a sandbox of grant %s on this host, with %d running command%s",
                        document_text(item, "grant"), (int)count, count == 1 ? "" : "s"));
    }
    return FAIL(
        err, status,
        "the revocation is not recorded: %s. %s Checks, other tokens of the grant and other "
        "hosts know nothing of it, so run this again",
        cause.message,
        json_array_size(ended) > 0
            ? "The sandboxes on this host are ended, and their own tokens start no new one."
            : "No sandbox on this host was ended.");
}

/* A line that has expired is in no list of the answer, but its sandbox may have been frozen. */
static void note_unlisted(const json_t *answer, const json_t *ended)
{
    if (json_array_size(json_object_get(answer, "revoked")) > 0)
        return;
    for (size_t i = 0; i < json_array_size(ended); i++)
        output_note("ended a sandbox of grant %s on this host",
                    document_text(json_array_get(ended, i), "grant"));
}

static remit_status revoke_main(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    json_auto_t *requests = json_array();
    json_auto_t *ended = json_array();
    json_auto_t *answer = NULL;
    TRY(list_requests(options, requests, err));
    TRY(home_find(options_value(options, "home"), &home, err));

    /* The home's admin need not wait for the service, but a person may be refused. Another key may
     * reach only some grants. */
    const bool is_owner = home_setting("REMIT_KEY_FILE") == NULL;
    const bool is_admin = is_owner && !login_exists(home);
    if (is_admin)
        local_sandboxes_end(home, requests, ended);
    const remit_status status = send_revocation(options, requests, &answer, err);
    if (is_refusal(status) && json_array_size(ended) == 0)
        return status;
    if (!is_admin)
        local_sandboxes_end(
            home, status == REMIT_OK && !is_owner ? json_object_get(answer, "revoked") : requests,
            ended);
    if (status != REMIT_OK)
        return report_unrecorded(options, ended, status, err);
    note_unlisted(answer, ended);
    if ((options_has(options, "user") || options_has(options, "task")) &&
        json_array_size(json_object_get(answer, "revoked")) == 0 &&
        document_field(answer, "cancelled") == NULL && document_field(answer, "closed") == NULL)
        output_warning("nothing was revoked. A user or task must match whole, in the same letter "
                       "case; remit grants lists the live ones");
    if (options_has(options, "json"))
        return output_json(answer, err);
    return remote_print_revoked(answer, err);
}

const struct command revoke_command = {
    .name = "revoke",
    .usage = "ID | --user NAME [--task ID] | --token-file FILE | --key ID",
    .about =
        "Takes authority back, from a grant's whole line or from a hop, and all that derives\n"
        "from it. It holds in the service's own home when this returns, and on other hosts once\n"
        "their sync has heard.\n"
        "Even if the service cannot record it, the token's sandboxes on this host are ended.",
    .example = "remit revoke --user alice --task fix-1234 --reason 'task ended'",
    .flags = {flags, subject_token_flags},
    .operands_max = 1,
    .run = revoke_main,
};
