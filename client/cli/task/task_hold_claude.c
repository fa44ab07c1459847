/* Claude Code takes the hook from --settings, which outranks the user's and the project's files. */
#include "cli/task/task_hold.h"

#include "adapters/hook/session.h"
#include "base/text.h"

static remit_status set_settings(struct launch *launch, const json_t *settings, remit_error *err)
{
    SCOPED_STRING text = NULL;
    TRY(document_to_string(settings, &text, err));
    json_array_clear(launch->added);
    TRY(document_append(launch->added, json_string("--settings"), err));
    return document_append(launch->added, json_string(text), err);
}

/*
 * With --init-only it runs the start hooks and exits. The project's settings are left out, since it
 * would run their hooks without asking whether the project is trusted; so is making a work tree.
 */
static remit_status make_trial_words(const json_t *given, json_t *words, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(given); i++) {
        const char *word = word_at(given, i);
        if (string_equal(word, "--worktree") || string_equal(word, "-w"))
            i += word_at(given, i + 1)[0] != '-';
        else if (!word_is_flag(word, "--worktree") && !word_is_flag(word, "-w") &&
                 !word_is_flag(word, "--tmux"))
            TRY(document_append(words, json_incref(json_array_get(given, i)), err));
    }
    return REMIT_OK;
}

remit_status hold_claude(struct launch *launch, remit_error *err)
{
    SCOPED(trial) trial = {TRIAL_UNSTARTED};
    json_auto_t *settings = NULL;
    json_auto_t *words = json_pack("[s,s,s]", "--init-only", "--setting-sources", "user");
    TRY(settings_for_claude_session(&launch->installation, &settings, err));
    /* No hook sees the commands that a skill runs as it loads. */
    TRY(document_set(settings, "disableSkillShellExecution", json_true(), err));
    /* It would move a session into a shared daemon, which has another task's token. */
    TRY(document_set(settings, "disableAgentView", json_true(), err));
    TRY(set_settings(launch, settings, err));
    TRY(make_trial_words(launch->given, words, err));
    TRY(trial_start(launch, words, NULL, false, &trial, err));
    TRY(trial_finish(&trial, err));
    if (!trial.is_heard)
        return trial_refuse(
            &trial,
            "a trial start ran no hook. A flag, a variable such as "
            "CLAUDE_CODE_SIMPLE or CLAUDE_CODE_SAFE_MODE, or disableAllHooks in your "
            "own or managed settings switches hooks off",
            err);
    /* A function's name cannot be quoted. */
    if (text_is_made_of(launch->remit, TEXT_ALNUM "/._-+") &&
        setenv(SHELL_FUNCTION_VARIABLE, "1", 1) != 0)
        return FAIL_MEMORY(err);
    /* Only now, or it would also switch on hooks that the user has switched off. */
    TRY(document_set(settings, "disableAllHooks", json_false(), err));
    return set_settings(launch, settings, err);
}
