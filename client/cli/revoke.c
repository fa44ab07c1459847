#include "cli/command.h"
#include "cli/output.h"
#include "cli/remote.h"
#include "cli/terms.h"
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
    SCOPED(held) held = {0};
    TRY(token_source_read(path, &source, err));
    TRY(held_read(buffer_span(&source.text), &held, err));
    char hop[ID_SIZE];
    prefix_id(&held.bundle.macaroons[0], held.bundle.macaroons[0].count, hop);
    TRY(terms_set_text(request, "grant", held.claims.grant_id, err));
    return terms_set_text(request, "hop", held.claims.hop_count > 1 ? hop : NULL, err);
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
        TRY(terms_set_text(request, passed[i], options_value(options, passed[i]), err));
    if (options_has(options, "token-file"))
        return name_token(options_value(options, "token-file"), request, err);
    return terms_set_text(request, "grant", id, err);
}

static remit_status run(const struct options *options, remit_error *err)
{
    json_auto_t *request = json_object();
    json_auto_t *answer = NULL;
    SCOPED(remote) remote = {0};
    TRY(make_request(options, request, err));
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    remit_status status =
        service_post(remote.service, "/v1/revocations", json_incref(request), &answer, err);
    /* The ids of grants and of hops look alike. */
    if (status == REMIT_NOT_FOUND && options->operand_count == 1 &&
        strlen(options->operands[0]) == ID_SIZE - 1) {
        json_object_del(request, "grant");
        TRY(terms_set_text(request, "hop", options->operands[0], err));
        status =
            service_post(remote.service, "/v1/revocations", json_incref(request), &answer, err);
    }
    TRY(status);
    return options_has(options, "json") ? output_json(answer, err)
                                        : remote_print_revoked(answer, err);
}

const struct command revoke_command = {
    .name = "revoke",
    .usage = "ID | --user NAME [--task ID] | --token-file FILE | --key ID",
    .about = "Takes authority back, from a grant or a hop and all that derives from it. It holds "
             "in the\n"
             "service's own home when this returns, and on other hosts once their sync has heard.",
    .example = "remit revoke --user alice --task fix-1234 --reason 'task ended'",
    .flags = {flags},
    .operands_max = 1,
    .run = run,
};
