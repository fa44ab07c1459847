/*
 * Gemini CLI takes hooks only from settings files, and only in a folder that it trusts. Trust also
 * loads the project's other hooks, servers and variables, so only the user may give it.
 */
#include "cli/task/task_hold.h"

#include "cli/common/output.h"
#include "scope/path.h"
#include "verify/state/home.h"

#define TRUST_VARIABLE "GEMINI_CLI_TRUST_WORKSPACE"

enum {
    EXIT_NO_LOGIN = 41,
    EXIT_UNTRUSTED = 55
};

/* With no prompt, it runs the start hooks and exits. */
static remit_status try_with(const struct launch *launch, const char *const variables[],
                             struct trial *trial, remit_error *err)
{
    json_auto_t *words = json_pack("[s,s]", "--allowed-mcp-server-names", "none");
    trial_clear(trial);
    *trial = (struct trial){TRIAL_UNSTARTED};
    TRY(trial_start(launch, words, variables, false, trial, err));
    return trial_finish(trial, err);
}

/* A user who has not logged in yet will be asked to, but a trial start cannot be. */
static remit_status try_start(const struct launch *launch, struct trial *trial, remit_error *err)
{
    static const char *const no_login[] = {"GEMINI_CLI_AUTH_OVERRIDE=gemini-api-key",
                                           "GEMINI_API_KEY=none", NULL};
    TRY(try_with(launch, NULL, trial, err));
    if (trial->is_heard || trial->exit_status != EXIT_NO_LOGIN)
        return REMIT_OK;
    return try_with(launch, no_login, trial, err);
}

static bool is_marked_untrusted(const char *project)
{
    SCOPED(buffer) path = {0};
    json_auto_t *folders = NULL;
    if (home_expand_tilde("~/.gemini/trustedFolders.json", &path, NULL) != REMIT_OK ||
        document_read(path.data, &folders, NULL) != REMIT_OK)
        return false;
    const char *folder = NULL;
    json_t *level = NULL;
    json_object_foreach(folders, folder, level)
        if (folder[0] == '/' && path_is_within(project, folder) &&
            string_equal(document_text(folders, folder), "DO_NOT_TRUST"))
            return true;
    return false;
}

/* Its own dialog would go on without the hook after a no. */
static bool user_gives_trust(void)
{
    SCOPED(resolved_path) project = {0};
    char answer[64];
    if (!isatty(STDIN_FILENO) || !isatty(STDERR_FILENO) ||
        path_resolve(".", 0, &project, NULL) != REMIT_OK || is_marked_untrusted(project.path))
        return false;
    output_note("gemini runs the hook only in a trusted folder, where it also loads the project's "
                "own hooks, MCP servers and .env");
    output_note("Do you trust the files in %s, for this task? [Y/n]", project.path);
    return read(STDIN_FILENO, answer, sizeof answer) > 0 && strchr("yY\n", answer[0]) != NULL;
}

static remit_status set_trusted(remit_error *err)
{
    return setenv(TRUST_VARIABLE, "true", 1) == 0 ? REMIT_OK : FAIL_MEMORY(err);
}

remit_status hold_gemini(struct launch *launch, remit_error *err)
{
    SCOPED(trial) trial = {TRIAL_UNSTARTED};
    TRY(settings_add_start_hook(&launch->installation, err));
    /* The flag takes effect only after the project's settings have been skipped. */
    if (words_have_flag(launch->given, "--skip-trust"))
        TRY(set_trusted(err));
    TRY(try_start(launch, &trial, err));
    if (!trial.is_heard && trial.exit_status == EXIT_UNTRUSTED) {
        if (!user_gives_trust())
            return FAIL(err, REMIT_DENIED,
                        "it runs hooks only in a trusted folder, and this one is not. Trust it in "
                        "gemini with /permissions, or for one task with gemini --skip-trust");
        TRY(set_trusted(err));
        TRY(try_start(launch, &trial, err));
    }
    if (!trial.is_heard)
        return trial_refuse(&trial,
                            "a trial start ran no hook. Look for hooksConfig in its settings", err);
    /* It is trusted, and must stay so in a new work tree, or whatever an editor says. */
    return set_trusted(err);
}
