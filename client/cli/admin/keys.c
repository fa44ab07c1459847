#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/common/request_flags.h"
#include "cli/request/remote.h"
#include "scope/request.h"
#include "service/pages.h"

static const struct flag flags[] = {
    {"audience", "NAME", .help = "rotate: this audience's key (default local)"},
    {"seal", .help = "rotate: the seal key, which all audiences share"},
    {0},
};

static remit_status rotate(const struct options *options, remit_service *service, remit_error *err)
{
    const char *audience = options_value(options, "audience");
    if (options_has(options, "seal"))
        return service_post(service, "/v1/keys", json_pack("{s:b}", "seal", true), NULL, err);
    json_auto_t *request = json_object();
    TRY(request_set_text(request, "audience", audience != NULL ? audience : AUDIENCE_DEFAULT, err));
    return service_post(service, "/v1/keys", json_incref(request), NULL, err);
}

static remit_status keys_main(const struct options *options, remit_error *err)
{
    static const struct column columns[] = {{"ID", "id"},
                                            {"KIND", "kind"},
                                            {"AUDIENCE", "audience"},
                                            {"STATUS", "status"},
                                            {"RETIRES", "retires_at", true},
                                            {0}};
    const char *verb = options->operand_count > 0 ? options->operands[0] : "list";
    const int targets = options_has(options, "audience") + options_has(options, "seal");
    bool rotates = string_equal(verb, "rotate");
    if (rotates ? targets > 1 : (!string_equal(verb, "list") || targets > 0))
        return FAIL_INPUT(
            err, "expected list, or rotate with --audience or --seal; see remit keys --help");

    SCOPED(remote) remote = {0};
    json_auto_t *answer = NULL;
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    if (rotates)
        TRY(rotate(options, remote.service, err));
    TRY(service_get(remote.service, "/v1/keys", NULL, &answer, err));
    return output_list(json_object_get(answer, "keys"), columns, options_has(options, "json"), err);
}

const struct command keys_command = {
    .name = "keys",
    .usage = "[list] | rotate [--audience NAME | --seal]",
    .about = "Lists the keys in use, or rotates one. A new key signs once every host has it, and "
             "the old\n"
             "one retires when its tokens have expired. To withdraw a key at once, use remit "
             "revoke --key.",
    .example = "remit keys rotate --audience local",
    .flags = {flags},
    .operands_max = 1,
    .run = keys_main,
};
