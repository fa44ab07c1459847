#include "cli/command.h"
#include "cli/remote.h"
#include "cli/terms.h"
#include "cli/token_io.h"
#include "scope/request.h"

#include <pwd.h>

static const struct flag flags[] = {
    {"task", "ID", .help = "the task that the token is for (required)"},
    {"user", "NAME", .help = "on whose behalf (default the current user)"},
    {"agent", "NAME", .help = "the agent that will hold it"},
    {"audience", "NAME", .help = "the tool hosts that will accept it (default local)"},
    {"ttl", "DURATION", .help = "how long it lasts, such as 90s or 1h30m (default 1h)"},
    {0},
};

static remit_status make_body(const struct options *options, char **out, remit_error *err)
{
    if (!options_has(options, "task"))
        return FAIL_INPUT(err, "--task is required; see remit mint --help");
    json_auto_t *body = NULL;
    TRY(terms_read(options, &body, err));
    if (document_field(body, "allow") == NULL)
        return FAIL_INPUT(err,
                          "nothing would be allowed: give --read, --write, --exec, --net, --tool, "
                          "--env or --scope");
    if (!options_has(options, "user")) {
        const struct passwd *user = getpwuid(geteuid());
        if (user == NULL)
            return FAIL_INPUT(err, "the current user has no name; give --user");
        TRY(terms_set_text(body, "user", user->pw_name, err));
    }
    /* A mistake that shows here need not be sent, and recorded, to be found. */
    SCOPED(request) request = {0};
    TRY(request_parse_grant(body, &request, err));
    return document_to_string(body, out, err);
}

static remit_status run(const struct options *options, remit_error *err)
{
    SCOPED_STRING body = NULL;
    SCOPED_STRING token = NULL;
    SCOPED(remote) remote = {0};
    TRY(make_body(options, &body, err));
    TRY(token_check_destination(options, err));
    TRY(remote_open(options, HOME_HARNESS_KEY, &remote, err));
    TRY(remit_service_mint(remote.service, body, &token, NULL, err));
    return token_deliver(options, token, err);
}

const struct command mint_command = {
    .name = "mint",
    .usage = "--task ID [OPTIONS]",
    .about =
        "Gets a token for one task from the service. Nothing is allowed until a flag grants it.\n"
        "Paths may be relative, and the flags of the scope may be repeated.",
    .example = "remit mint --task fix-1234 --read . --write src --deny-read '**/.env' \\\n"
               "      --exec make --exec 'git status' --ttl 30m -o ~/task.token",
    .flags = {flags, token_output_flags, scope_flags},
    .run = run,
};
