#include "cli/task/harness_calls.h"

#include "cli/common/command.h"
#include "cli/request/mint.h"
#include "cli/task/task_launch.h"

remit_status harness_start_service(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    TRY(command_find_home(options, &home, err));
    return launch_service(home, err);
}

remit_status harness_revoke(const struct options *options, const char *grant_id, remit_error *err)
{
    SCOPED(remote) remote = {0};
    TRY(mint_connect(options, grant_id, &remote, err));
    return remit_service_revoke(remote.service, grant_id, err);
}
