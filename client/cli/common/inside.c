#include "cli/common/inside.h"

#define OPENS_FILES "it would open a file of the host's on the caller's word"
#define DROPS_RECORDS "a sub-agent's changes are recorded and kept as its parent's are"

static const char *const for_all[] = {"json", "help", NULL};

static const struct served_command {
    const char *name;
    const char *const *flags;
} served_commands[] = {
    {"check", (const char *const[]){"dry-run", NULL}},
    {"inspect", (const char *const[]){NULL}},
    {"why", (const char *const[]){NULL}},
    {"run",
     (const char *const[]){"command",    "agent",     "ttl",        "uses",      "blank-env",
                           "read",       "write",     "exec",       "net",       "http",
                           "tool",       "env",       "credential", "except",    "deny-read",
                           "deny-write", "deny-exec", "deny-net",   "deny-http", "deny-credential",
                           "deny-tool",  "deny-env",  NULL}},
    {"mcp", (const char *const[]){"name", "server-read", "url", "credential", "blank-env", NULL}},
};

/* Only for the message: a flag that is not listed above is refused in any case. */
static const char *const reasons[][2] = {
    {"home", "the sandbox's own home is used"},
    {"token-file", "the sandbox's own token is used"},
    {"no-sandbox", "nothing is run unconfined on the caller's word. The user can register the "
                   "server outside, with remit tool add"},
    {"fixed-view", DROPS_RECORDS},
    {"no-undo", DROPS_RECORDS},
    {"keep", "a sub-agent's sandbox ends with its call"},
    {"cwd-fd", "only the standard streams are passed on"},
    {"command-file", OPENS_FILES ". Give the line with -c"},
    {"scope", OPENS_FILES ". Give the entries as flags"},
    {"pin", OPENS_FILES},
    {"toolchain", OPENS_FILES ". Give its paths with --read; remit inspect lists them"},
};

static const struct served_command *find_served(const char *name)
{
    for (size_t i = 0; i < COUNT(served_commands); i++)
        if (string_equal(served_commands[i].name, name))
            return &served_commands[i];
    return NULL;
}

static const char *find_reason(const char *flag)
{
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (string_equal(reasons[i][0], flag))
            return reasons[i][1];
    return "it could reach beyond the token";
}

remit_status inside_check_command(const char *name, remit_error *err)
{
    if (find_served(name) != NULL)
        return REMIT_OK;
    return FAIL(err, REMIT_DENIED,
                "remit %.100s is refused inside a sandbox: the user must run it outside, in a "
                "terminal of their own. Inside, there are remit check, inspect, why, run and mcp",
                name);
}

remit_status inside_check_options(const char *name, const struct options *options, remit_error *err)
{
    TRY(inside_check_command(name, err));
    const struct served_command *served = find_served(name);
    for (size_t i = 0; served != NULL && i < options->given_count; i++) {
        const char *flag = options->given[i].flag->name;
        if (!string_among(flag, for_all) && !string_among(flag, served->flags))
            return FAIL(err, REMIT_DENIED, "--%s is refused inside a sandbox: %s", flag,
                        find_reason(flag));
    }
    if (string_equal(name, "mcp") && options->operand_count > 0 &&
        string_equal(options->operands[0], "pin"))
        return inside_check_command("mcp pin", err);
    return REMIT_OK;
}
