/* remit-remote: the subcommands that speak HTTP. `remit` runs it with its own arguments. */
#include "cli/common/command.h"

static const struct command *const commands[] = {
    COMMAND_TABLE(COMMAND_SKIP, COMMAND_SKIP, COMMAND_ADDRESS) NULL};

int main(int argc, char *argv[])
{
    installation_set_program(COMMAND_REMOTE);
    int exit_status = 0;
    if (argc > 0 && command_run(commands, argv, &exit_status))
        return exit_status;
    return command_report(
        &(remit_error){REMIT_INVALID_INPUT, 0, "this is a part of remit; run that instead"});
}
