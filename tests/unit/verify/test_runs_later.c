/* What a check denies because of what the tree holds, and not only because of a name. */
#include "fixture.h"

#include "base/file.h"
#include "scope/guarded.h"

#include <fcntl.h>
#include <sys/stat.h>

#define REPOSITORY(path) path "/HEAD", path "/objects/", path "/refs/"

static const struct layout {
    const char *tree[8];
    const char *settings; /* of app/.git */
    const char *denied[8];
    const char *allowed[8];
} layouts[] = {
    {{REPOSITORY("app/x")},
     "",
     {"x/config", "x/hooks/a", "x/remotes/o", "x/objects/info/alternates", "x/sequencer/opts",
      "x/worktrees/w/config.worktree", "x/modules/a/b/config"},
     {"x/HEAD", "x/refs/heads/config", "x/logs/hooks/a", "x/config.lock", "y/config"}},
    {{"app/x/objects/", "app/x/refs/"}, "", {NULL}, {"x/config", "x/hooks/a", "x/HEAD"}},
    {{"app/x/objects/", "app/x/refs/", "app/x/config"}, "", {"x/HEAD", "x/worktrees/w/HEAD"}},
    {{"app/x/HEAD", "app/x/refs/", "app/x/hooks/"}, "", {"x/objects/a/b", "x/commondir"}},
    {{NULL},
     "[core]\nhooksPath = a/b\n[includeIf 'onbranch:x']\npath = ../i\n",
     {"a/b", "a/b/c/d", "i", ".git/a/b/pre-receive", ".git/rebase-merge/git-rebase-todo"},
     {"a/c", "a/bc", "src/a/b", ".git/rebase-merge/done"}},
    {{NULL}, "[core]\nhooksPath = $W/app\n", {"pre-push"}, {"README"}},
    {{"app/tools/x*", "app/docs/y"},
     "[alias]\na = !cat docs/y | xargs tools/x && python3 -u z.py origin/main\nb = log a/b\n"
     "[diff 'd']\ntextconv = $PWD/t/conv\n",
     {"tools/x", "z.py", "t/conv"},
     {"docs/y", "origin/main", "a/b"}},
    {{NULL},
     "[alias]\na = !python3 -W ignore s/p.py\nb = !bash -euo pipefail s/a.sh\nc = !sh release x\n"
     "d = !cd s && ./b.sh && cd t && sh c\ne = !timeout 5 nice -n 1 s/t a/b\n",
     {"s/p.py", "s/a.sh", "release", "s/b.sh", "s/t/c", "s/t"},
     {"ignore", "pipefail", "x", "s/q", "a/b"}},
    {{"app/run"},
     "[alias]\na = !sh \\\"a s/x\\\"\nb = !sh \\\"b s\\\"/x\nc = !sh c\\\\ s/x\nd = !perl -w run\n"
     "e = !python3 -m build\nf = !sh -c \\\"cat d/y\\\" && other ./t\n",
     {"a s/x", "b s/x", "c s/x", "run", "t"},
     {"build", "d/y", "cat"}},
    /* Git stops at a mistake. Until it is corrected, what came before it stays guarded. */
    {{NULL}, "[core]\nhooksPath = h\n[", {"h/a"}, {"f"}},
    {{"app/h/", "app/.git/hooks -> ../h", "app/h/pre-push -> ../s/p"}, "", {"h/a", "s/p"}, {"s/q"}},
    {{"app/.vscode -> c", "app/.claude/", "app/.claude/skills -> ../s", "app/.mcp.json -> m"},
     "",
     {"c/tasks.json", "s/a/SKILL.md", "m"},
     {"c/extensions.json", "sa"}},
};

static const remit_token *plant(const char *settings, const char *terms)
{
    TREE(REPOSITORY("app/.git"));
    OK(file_replace("app/.git/config", span_of(expand(settings)), &error));
    return token_of(mint(terms));
}

START_TEST(a_check_denies_what_git_would_run)
{
    const struct layout *row = &layouts[_i];
    const remit_token *token = plant(row->settings, "'allow':{'write':['$W/app']}");
    make_tree(row->tree);
    for (const char *const *path = row->denied; *path != NULL; path++)
        ck_assert_msg(ask(token, format("write app/%s", *path)) == REMIT_DENIED, "%s", *path);
    for (const char *const *path = row->allowed; *path != NULL; path++)
        OK(ask(token, format("write app/%s", *path)));
}
END_TEST

START_TEST(a_denial_says_why_and_its_flag_grants_it)
{
    const char *settings = "[core]\nhooksPath = h\n";
    const remit_token *token = plant(settings, "'allow':{'write':['$W/app']}");
    EXPECT(ask(token, "write app/h/a"), REMIT_DENIED,
           "write $W/app/h/a is denied: git would run it");
    EXPECT(ask(token, "write app/h/a"), REMIT_DENIED, "--write $W/app/h/a");
    OK(ask(token_of(mint("'allow':{'write':['$W/app/h']}")), "write app/h/a"));
}
END_TEST

START_TEST(one_root_may_name_a_file_in_another)
{
    const remit_token *token =
        plant("[core]\nhooksPath = ../b/h\n", "'allow':{'write':['$W/app/src','$W/b']}");
    EXPECT(ask(token, "write b/h/a"), REMIT_DENIED, "as a hook");
}
END_TEST

START_TEST(no_move_leads_git_to_a_writable_file)
{
    const remit_token *token = plant("[core]\nhooksPath = a/b\n", "'allow':{'write':['$W/app']}");
    TREE("app/link -> d", "app/d/b/pre-commit", "app/e/x", "app/e/.vscode -> x");
    EXPECT(remit_rename(token, "app/link", "app/a", &error), REMIT_DENIED, "follow a link");
    EXPECT(remit_rename(token, "app/d", "app/a", &error), REMIT_DENIED, "as a hook");
    EXPECT(remit_rename(token, "app/link", "app/.git/ORIG_HEAD", &error), REMIT_DENIED, NULL);
    EXPECT(remit_rename(token, "app/e", "app/f", &error), REMIT_DENIED, "a link there");
    OK(remit_rename(token, "app/d", "app/c", &error));
}
END_TEST

START_TEST(a_repository_cannot_be_unmade_to_free_its_settings)
{
    const remit_token *token = plant("", "'allow':{'write':['$W/app']}");
    TREE(REPOSITORY("app/x"), "app/y/HEAD");
    EXPECT(remit_unlink(token, "app/x/HEAD", 0, &error), REMIT_DENIED, "for a repository");
    EXPECT(remit_rename(token, "app/x/refs", "app/r", &error), REMIT_DENIED, "for a repository");
    OK(remit_rename(token, "app/y/HEAD", "app/x/HEAD", &error));
}
END_TEST

START_TEST(an_empty_directory_on_the_way_to_a_pattern_can_be_removed)
{
    const remit_token *token =
        plant("", "'allow':{'write':['$W/app']},'deny':{'write':['**/a/b']}");
    TREE("app/a/", "app/.github/", "app/link -> .");
    OK(remit_unlink(token, "app/a", AT_REMOVEDIR, &error));
    OK(remit_unlink(token, "app/.github", AT_REMOVEDIR, &error));
    EXPECT(remit_rename(token, "app/link", "app/a", &error), REMIT_DENIED, "**/a/b");
}
END_TEST

static const struct {
    const char *path;
    size_t tail; /* SIZE_MAX if it is not guarded */
    bool partial;
} names[] = {
    {"/a/.vscode", SIZE_MAX, true},
    {"/a/.vscodex/tasks.json", SIZE_MAX, false},
    {"/a/.vscode/tasks.json5", SIZE_MAX, false},
    {"/.vscode/.vscode/tasks.json", 0, false},
    {"/a/.idea/b/c", 2, false},
    {"/a/.idea/b/.ssh/c", 1, false},
    {"/a/.opencode/plugins/x.ts", 1, false},
    {"/a/.devcontainer/b/devcontainer.json", 0, false},
    {"/a/opencode.json.d/opencode.jsonc", 0, false},
    {"/a/my-opencode.json", SIZE_MAX, false},
    {"/a.code-workspace.old/b.code-workspace", 0, false},
    {"/home/a", SIZE_MAX, true},
    {"/home/a/.npmrc", 0, false},
    {"/etc/shadow-", 0, false},
};

START_TEST(names_match_whole)
{
    const struct match match = guarded_path_match(names[_i].path, true);
    ck_assert(match.found == (names[_i].tail != SIZE_MAX));
    ck_assert_uint_eq(match.tail, names[_i].tail);
    ck_assert(match.partial == names[_i].partial);
}
END_TEST

bool add_tests(TCase *tests)
{
    ADD_ROWS(tests, a_check_denies_what_git_would_run, layouts);
    tcase_add_test(tests, a_denial_says_why_and_its_flag_grants_it);
    tcase_add_test(tests, one_root_may_name_a_file_in_another);
    tcase_add_test(tests, no_move_leads_git_to_a_writable_file);
    tcase_add_test(tests, an_empty_directory_on_the_way_to_a_pattern_can_be_removed);
    tcase_add_test(tests, a_repository_cannot_be_unmade_to_free_its_settings);
    ADD_ROWS(tests, names_match_whole, names);
    return true;
}
