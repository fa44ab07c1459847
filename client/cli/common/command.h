/*
 * Subcommands. `remit` hands those that speak HTTP to remit-remote, so that a check never pays for
 * loading an HTTP library.
 */
#ifndef CLI_COMMON_COMMAND_H
#define CLI_COMMON_COMMAND_H

#include "program/installation.h"
#include "program/options.h"

#define COMMAND_MAIN "bin/remit"
#define COMMAND_REMOTE REMIT_HELPER_DIRECTORY "/remit-remote"

enum {
    FLAG_TABLES_MAX = 5
};

struct command {
    const char *name;
    const char *usage; /* what follows "remit NAME" */
    const char *about;
    const char *example;
    const struct flag *flags[FLAG_TABLES_MAX]; /* beside --home, --json and --help */
    size_t operands_max;
    remit_status (*run)(const struct options *options, remit_error *err);
    int (*exit_status)(remit_status failure); /* NULL: 1 for a refusal, and 2 otherwise */
};

/*
 * Every subcommand, in the order of `remit --help`. A row names the struct NAME_command, which is
 * in remit if it is LOCAL and in remit-remote if it is REMOTE. The table is a macro so that each
 * program links only its own rows.
 */
#define COMMAND_TABLE(GROUP, LOCAL, REMOTE)                                                        \
    GROUP("For everyday work")                                                                     \
    REMOTE(agent, "run a coding agent, or any program, in one sandbox for its task")               \
    REMOTE(task, "allow a running task more; list or stop tasks; run a hooked harness")            \
    LOCAL(why, "inside a sandbox: list what was refused, and what would allow it")                 \
    LOCAL(changes, "list the files that a task changed, or show how")                              \
    LOCAL(undo, "put back what a task changed")                                                    \
    LOCAL(doctor, "show what this host supports")                                                  \
    GROUP("For setting up")                                                                        \
    LOCAL(credential, "register a secret that is added to an agent's HTTP requests")               \
    REMOTE(login, "sign in to a team's service with its OpenID Connect provider")                  \
    REMOTE(logout, "delete that login")                                                            \
    LOCAL(hook, "check a harness's own tools; install puts it in a project's settings")            \
    LOCAL(mcp, "guard an MCP server, or pin its tools")                                            \
    GROUP("For harnesses")                                                                         \
    REMOTE(mint, "get a token for a task from the service")                                        \
    LOCAL(attenuate, "narrow a token for a sub-agent, offline")                                    \
    LOCAL(discharge, "open a gate that attenuate put on a token")                                  \
    LOCAL(scope, "print a scope as the JSON that the HTTP API takes")                              \
    GROUP("For tools")                                                                             \
    LOCAL(check, "ask whether the token permits an action")                                        \
    LOCAL(run, "run a command in the token's sandbox")                                             \
    LOCAL(inspect, "show whose a token is, its hops, and what remains")                            \
    GROUP("For admins")                                                                            \
    REMOTE(grants, "list delegations, or show one")                                                \
    REMOTE(approvals, "see, approve and refuse the requests that are held")                        \
    REMOTE(audit, "search and verify the log of what was done")                                    \
    REMOTE(revoke, "take a grant or a delegation back")                                            \
    REMOTE(freeze, "stop a user or everyone: revoke all, and refuse new tokens")                   \
    REMOTE(thaw, "end a freeze")                                                                   \
    REMOTE(keys, "list and rotate the service's keys")                                             \
    REMOTE(client, "add, list and remove the holders of API keys")                                 \
    REMOTE(policy, "lint, test, compare and replace the harnesses' policies")                      \
    REMOTE(suggest, "turn a task's receipts into the narrowest scope for the same work")           \
    GROUP("For tool hosts")                                                                        \
    REMOTE(enroll, "set this host up to verify an audience's tokens")                              \
    REMOTE(sync, "keep it current, and ship its receipts")                                         \
    REMOTE(authorize, "check the HTTP requests that nginx, Caddy or Traefik passes on")            \
    LOCAL(tool, "register a program with credentials of its own, for use from the sandbox")

/* What to make of a row. */
#define COMMAND_SKIP(...)
#define COMMAND_ADDRESS(name, summary) &name##_command,
#define COMMAND_DECLARE(name, summary) extern const struct command name##_command;

COMMAND_TABLE(COMMAND_SKIP, COMMAND_DECLARE, COMMAND_DECLARE)

/* Where the subcommand's name is in `argv`, or NULL. Common options may come before it. */
char **command_find_name(char *argv[]);

/* Reads a command's arguments. With `is_inside` it refuses what a sandbox may not ask for. */
MUST_CHECK remit_status command_parse(const struct command *command, char *const arguments[],
                                      bool is_inside, struct options *out, remit_error *err);

/* Runs the named one of the NULL-terminated `commands`. False if there is none of that name. */
bool command_run(const struct command *const commands[], char *argv[], int *exit_status);

/* The real path of the home, which may not exist yet. */
MUST_CHECK remit_status command_find_home(const struct options *options, char **out,
                                          remit_error *err);

/* How sandboxes are run. `remit task` passes these to what it starts in RUN_FLAGS_VARIABLE. */
extern const struct flag run_flags[];
#define RUN_FLAGS_VARIABLE "REMIT_RUN_FLAGS"

/* The REMIT_RUN_ flags that were given, on the command line or in that variable. */
MUST_CHECK remit_status run_flags_read(const struct options *options, unsigned *out,
                                       remit_error *err);

/* Adds each of them as " --NAME". */
void run_flags_write(unsigned flags, struct buffer *out);

/* Prints an error, and gives its exit status. */
int command_report(const remit_error *error);

#endif
