/* remit: the command line. */
#include "cli/common/command.h"
#include "cli/common/inside.h"
#include "sandbox/inner/session.h"
#include "sandbox/paths.h"

#include <stdio.h>

#define NAME(name, summary) #name,
#define HELP_HEADING(heading) {NULL, heading},
#define HELP_LINE(name, summary) {#name, summary},

static const struct command *const local_commands[] = {
    COMMAND_TABLE(COMMAND_SKIP, COMMAND_ADDRESS, COMMAND_SKIP) NULL};
static const char *const remote_names[] = {COMMAND_TABLE(COMMAND_SKIP, COMMAND_SKIP, NAME) NULL};
static const struct {
    const char *name; /* NULL for a heading */
    const char *text;
} help_lines[] = {COMMAND_TABLE(HELP_HEADING, HELP_LINE, HELP_LINE)};

static bool print_overview(FILE *stream)
{
    SCOPED(buffer) text = {0};
    buffer_add_string(&text, "Usage: remit COMMAND [OPTIONS]\n"
                             "\n"
                             "Gives an agent the authority that one task needs, and no more.\n"
                             "\n");
    for (size_t i = 0; i < COUNT(help_lines); i++) {
        if (help_lines[i].name == NULL)
            buffer_printf(&text, "%s:\n", help_lines[i].text);
        else
            buffer_printf(&text, "  %-11s %s\n", help_lines[i].name, help_lines[i].text);
    }
    buffer_add_string(
        &text, "\n"
               "remit COMMAND --help describes each; remit --version shows the version.\n"
               "Exit status: 0 done or allowed, 1 denied or refused, 2 usage or set-up error.\n"
               "\n"
               "Example:\n"
               "  remit agent --task fix-1 claude\n"
               "  remit changes --task fix-1\n"
               "  remit undo --task fix-1\n");
    return !text.failed && fputs(text.data, stream) >= 0;
}

static remit_status exec_remote(char *argv[], remit_error *err)
{
    SCOPED_STRING helper = NULL;
    TRY(installation_find(COMMAND_REMOTE, &helper, err));
    execv(helper, argv);
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot run %.512s", helper);
}

/* A sandbox may show this program, but has no token or home for it. */
static void pass_to_shim_if_inside(char *argv[])
{
    if (access(BROKER_SHIM, X_OK) != 0)
        return;
    argv[0] = BROKER_OWN_NAME;
    execv(BROKER_SHIM, argv);
}

int main(int argc, char *argv[])
{
    remit_error error;
    installation_set_program(COMMAND_MAIN);
    if (argc > 0)
        pass_to_shim_if_inside(argv);
    if (argc == 2 && string_equal(argv[0], INNER_PROGRAM_NAME) &&
        inner_begin(argv[1], &argv, &error) != REMIT_OK)
        return command_report(&error);
    char **name = argc > 0 ? command_find_name(argv) : NULL;
    if (name == NULL) {
        print_overview(stderr);
        return command_report(&(remit_error){REMIT_INVALID_INPUT, 0, "no command was given"});
    }
    if (string_equal(*name, "--version"))
        return printf("remit %s\n", remit_version()) < 0;
    if (string_equal(*name, "help") && name[1] != NULL) {
        name[0] = name[1];
        name[1] = "--help";
    }
    if (string_among(*name, (const char *const[]){"help", "--help", "-h", NULL}))
        return print_overview(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;

    if (inner_is_active() && inside_check_command(*name, &error) != REMIT_OK)
        return command_report(&error);
    int exit_status = 0;
    if (command_run(local_commands, argv, &exit_status))
        return exit_status;
    if (string_among(*name, remote_names))
        exec_remote(argv, &error);
    else
        error_set(&error, REMIT_INVALID_INPUT, 0, "unknown command \"%.100s\"; see remit --help",
                  *name);
    return command_report(&error);
}
