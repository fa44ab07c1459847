/* What `remit agent` asks for: the flags, what was saved, the defaults, and the harness's needs. */
#ifndef CLI_TASK_AGENT_SCOPE_H
#define CLI_TASK_AGENT_SCOPE_H

#include "adapters/profile/profile.h"
#include "cli/task/agent_project.h"

struct agent_scope {
    struct project project;
    json_t *request; /* as the flags give it */
    json_t *saved;
    struct scope allow;
    struct scope deny;
    struct ports ports;
    struct profile profile;
    char *program; /* what is run as argv[0] */
};

/* The caller zeroes `out`, and always clears it. */
MUST_CHECK remit_status agent_scope_build(const struct options *options, const char *home,
                                          struct agent_scope *out, remit_error *err);
void agent_scope_clear(struct agent_scope *scope);

/* Refuses a deny of a harness's own tool, for which no hook runs in the sandbox. */
MUST_CHECK remit_status agent_scope_check_denies(const struct agent_scope *scope,
                                                 const struct scope *denies, remit_error *err);

/*
 * Denies writing those of the user's own harness settings that `allow` covers, as in a repository
 * of dotfiles, unless it names them. They say which host gets the next task's key.
 */
MUST_CHECK remit_status agent_protect_settings(const char *home, const struct scope *allow,
                                               struct scope *deny, remit_error *err);

/* Prints a line for each kind of entry. */
void agent_scope_describe(const struct agent_scope *scope);

#endif
