#include "cli/command.h"
#include "cli/output.h"
#include "cli/remote.h"

static remit_status run(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *answer = NULL;
    TRY(remote_open(options, HOME_ADMIN_KEY, &remote, err));
    TRY(service_call(remote.service, "GET", "/v1/approvals", NULL, &answer, err));
    return output_json(answer, err);
}

const struct command approvals_command = {
    .name = "approvals",
    .usage = "[OPTIONS]",
    .about = "Lists the requests that wait for a person.",
    .example = "remit approvals",
    .run = run,
};
