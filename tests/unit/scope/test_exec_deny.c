/* A deny holds for the everyday ways to reword a command, and for no other command. */
#include "fixture.h"

#include "scope/scope.h"

static const struct {
    const char *deny;
    const char *command; /* a last word of ... stands for unknown ones */
    bool is_denied;
} cases[] = {
    {"git push", "git -C . push origin", true},
    {"git push", "git -c a=b --git-dir=x --no-pager -p push", true},
    {"git push", "git -C ...", true},
    {"gh pr merge", "gh -R a/b pr --repo a/b merge", true},
    {"git push --force", "git push -q --force", true},
    {"git push", "env git push", true},
    {"git push", "/usr/bin/env -u A B=c /usr/bin/git -C . push", true},
    {"git push", "timeout -s KILL 5m nice -n 3 git push", true},
    {"git push", "nohup git ...", true},
    {"/usr/bin/rm", "xargs -0 rm", true},

    {"git push", "git stash push", false},
    {"git push", "git -C . stash push", false},
    {"git push", "git --no-pager stash push", false},
    {"git push", "git --git-dir=x stash push", false},
    {"git push", "git commit -m push", false},
    {"git push", "git -C . status ...", false},
    {"git push", "git -C", false},
    {"python -m pip", "python -m pytest pip", false},
    {"git push", "echo git push", false},
    {"git push", "env git status", false},
    {"rm", "timeout 5 grep rm ...", false},
    {"rm", "env", false},
};

START_TEST(a_deny_sees_past_options_and_launchers)
{
    SCOPED(scope) scope = {0};
    OK(scope_add(&scope, KIND_EXEC, EFFECT_DENY, parse(format("'%s'", cases[_i].deny)), &error));
    SCOPED_STRING line = strdup(cases[_i].command);
    ck_assert_ptr_nonnull(line);
    const char *argv[16] = {0};
    size_t count = 0;
    for (char *rest = line; rest != NULL;)
        argv[count++] = strsep(&rest, " ");
    const bool is_open = string_ends(cases[_i].command, " ...");
    argv[count - is_open] = NULL;
    const struct action action = {KIND_EXEC, .name = argv[0], .words = argv + 1,
                                  .open_ended = is_open};
    ck_assert_msg(entry_denies(scope.entries, &action) == cases[_i].is_denied, "%s",
                  cases[_i].command);
}
END_TEST

START_TEST(an_allow_is_not_widened)
{
    SCOPED(scope) scope = {0};
    OK(scope_add(&scope, KIND_EXEC, EFFECT_ALLOW, parse("'git status'"), &error));
    const struct action reworded[] = {
        {KIND_EXEC, .name = "git", .words = (const char *const[]){"-c", "a=b", "status", NULL}},
        {KIND_EXEC, .name = "env", .words = (const char *const[]){"git", "status", NULL}}};
    for (size_t i = 0; i < COUNT(reworded); i++)
        ck_assert(!entry_allows(scope.entries, &reworded[i], NULL));
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, a_deny_sees_past_options_and_launchers, 0, COUNT(cases));
    tcase_add_test(tests, an_allow_is_not_widened);
    return true;
}
