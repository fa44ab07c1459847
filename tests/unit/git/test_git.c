/* Git's settings, repositories, index and ignore lists, with git itself to say what is right. */
#include "fixture.h"

#include "base/file.h"
#include "git/ignore.h"
#include "git/index.h"
#include "git/settings.h"

#include <stdio.h>

/* Runs a line in the scratch directory, which is also HOME, and gives its output. */
static const char *shell(const char *line)
{
    SCOPED(buffer) output = {0};
    ck_assert_int_eq(setenv("HOME", expand("$W"), 1), 0);
    ck_assert_int_eq(setenv("GIT_CONFIG_NOSYSTEM", "1", 1), 0);
    FILE *pipe = popen(expand(format("set -e; cd $W; %s", line)), "r"); // NOLINT(cert-env33-c)
    ck_assert_ptr_nonnull(pipe);
    OK(file_read_fd(fileno(pipe), GIT_CONFIG_SIZE_MAX, &output, &error));
    ck_assert_msg(pclose(pipe) == 0, "%s failed", line);
    return format("%s", buffer_text(&output));
}

static void isolate(void)
{
    ck_assert_int_eq(clearenv(), 0);
    ck_assert_int_eq(setenv("PATH", "/usr/local/bin:/usr/bin:/bin", 1), 0);
    shell("printf `[user]\\nname=a\\nemail=a@b\\n[init]\\ndefaultBranch=main\\n` >.gitconfig;"
          "git init -q app; git -C app commit -q --allow-empty -m first");
}

static remit_status list(const struct git_setting *setting, void *context, remit_error *err)
{
    buffer_printf(context, "%s%s%s.%s%s%s\n", setting->section, setting->subsection ? "." : "",
                  setting->subsection ? setting->subsection : "", setting->name,
                  setting->value ? "=" : "", setting->value ? setting->value : "");
    return buffer_check(context, err);
}

START_TEST(what_git_would_misread_is_refused)
{
    static const char nul[] = "[core \"hookspath\0\"]\nx = y\n";
    SCOPED(buffer) out = {0};
    EXPECT(git_config_parse((struct span){nul, sizeof nul - 1}, list, &out, &error),
           REMIT_INVALID_INPUT, "NUL");
    EXPECT(git_config_parse(span_of("[a]\nb = c\rd\n"), list, &out, &error), REMIT_INVALID_INPUT,
           "line 2");
    EXPECT(git_config_parse(span_of(repeat("\n", GIT_CONFIG_SIZE_MAX + 1)), list, &out, &error),
           REMIT_INVALID_INPUT, "limit");
    ck_assert_uint_eq(out.len, 0);
}
END_TEST

/* Each makes something, and names the directory to look from. */
static const char *const layouts[][2] = {
    {"mkdir -p app/a/b", "app/a/b"},
    {"true", "app/.git/refs"},
    {"git clone -q --bare app any", "any"},
    {"git -C app worktree add -q ../task", "task"},
    {"git init -q --separate-git-dir apart new", "new"},
    {"mkdir new; ln -s ../app/.git new/.git", "new"},
    {"mkdir new; printf `gitdir: ../app/.git\\r\\n\\n` >new/.git", "new"},
    {"git -C app config core.worktree ../..", "app"},
    {"git -C app config core.bare yes", "app"},
    {"git -C app worktree add -q ../task; git -C app config core.bare true", "task"},
    {"git init -q app/in; echo spoiled >app/in/.git/HEAD", "app/in"},
    {"cd app; echo x >.git/HEAD; mkdir objects refs; ln -s refs/heads/x HEAD", "app"},
    {"mkdir new; git -C app rev-parse HEAD >new/HEAD; echo ../app/.git >new/commondir", "new"},
};

START_TEST(repositories_are_found_as_git_finds_them)
{
    struct git_repository found;
    isolate();
    shell(layouts[_i][0]);
    ck_assert(git_repository_find(expand(format("$W/%s", layouts[_i][1])), &found));
    ck_assert_str_eq(
        format("%s\n%s\n%s\n", found.git_directory, found.common_directory, found.work_tree),
        shell(format("cd %s; realpath $(git rev-parse --git-dir --git-common-dir);"
                     "git rev-parse --show-toplevel 2>/dev/null || echo",
                     layouts[_i][1])));
}
END_TEST

START_TEST(pipes_do_not_block)
{
    struct git_repository found;
    isolate();
    shell("mkdir -p a b/objects b/refs; mkfifo a/.git b/HEAD; cd app/.git; rm -f config index; "
          "mkfifo "
          "config index");
    ck_assert(!git_repository_at(expand("$W/a"), &found) && !git_is_git_directory(expand("$W/b")));
    ck_assert(git_repository_at(expand("$W/app"), &found));
    EXPECT(git_settings_read(&(struct git_settings_reader){&found}, &error), REMIT_SETUP,
           "not a regular file");
    EXPECT(git_index_search(&found, &(struct git_index_query){"a"}, 1, &error), REMIT_SETUP, NULL);
}
END_TEST

static const char *const conditions[] = {"gitdir:~/app/",
                                         "gitdir:~/app",
                                         "gitdir:~/app/.git",
                                         "gitdir:~/ap/",
                                         "gitdir:app/",
                                         "gitdir:./app/",
                                         "gitdir:~/APP/",
                                         "gitdir/i:~/APP/",
                                         "gitdir:~/*",
                                         "gitdir:~/**/.git",
                                         "gitdir:~/a**",
                                         "gitdir:[a-c]p?/",
                                         "gitdir:",
                                         "gitdir:/",
                                         "gitdir:.git/",
                                         "onbranch:main",
                                         "onbranch:m*",
                                         "onbranch:main/",
                                         "onbranch:**",
                                         "other:x",
                                         "hasconfig:remote.*.url:https://h/**",
                                         "hasconfig:remote.*.url:https://h/*",
                                         "hasconfig:remote.*.url:*://h/*/b"};

START_TEST(settings_are_read_as_git_reads_them)
{
    struct git_repository found;
    SCOPED(buffer) out = {0};
    isolate();
    shell(format("git config --global `includeIf.%s.path` sub/one; mkdir -p sub .config/git;"
                 "git config -f sub/one include.path two; git config -f sub/two a.b two;"
                 "git config -f .config/git/config a.b xdg; cd app;"
                 "git remote add origin https://h/a/b; git config extensions.worktreeConfig true;"
                 "git config --worktree a.b own",
                 conditions[_i]));
    ck_assert(setenv("GIT_CONFIG_COUNT", "1", 1) == 0 &&
              setenv("GIT_CONFIG_VALUE_0", "v", 1) == 0 &&
              setenv("GIT_CONFIG_KEY_0", "A.B.c.D", 1) == 0);
    ck_assert(git_repository_at(expand("$W/app"), &found));
    struct git_settings_reader reader = {&found, .visit = list, .context = &out};
    OK(git_settings_read(&reader, &error));
    ck_assert_str_eq(out.data, shell("git -C app config --list"));
    buffer_truncate(&out, 0);
    reader.takes_every_include = true;
    OK(git_settings_read(&reader, &error));
    ck_assert_ptr_nonnull(strstr(out.data, "a.b=two"));
}
END_TEST

START_TEST(includes_are_bounded)
{
    const struct git_settings_reader reader = {0};
    isolate();
    shell("git config --global include.path .gitconfig");
    EXPECT(git_settings_read(&reader, &error), REMIT_INVALID_INPUT, "nested");
    shell("for i in 1 2 3 4 5 6; do for j in 1 2 3 4; do echo `[include]path=`$((i + 1)); done >$i;"
          "done; cp 1 .gitconfig");
    EXPECT(git_settings_read(&reader, &error), REMIT_INVALID_INPUT, "exceed");
}
END_TEST

static const char *const indexes[][2] = {
    {"", "true"},
    {"", "touch late; git add -N late"},
    {"", "git update-index --index-version 4"},
    {"", "git update-index --split-index"},
    {"--object-format=sha256", "true"},
    {"--object-format=sha256", "git update-index --index-version 4"}};

START_TEST(the_index_tells_what_is_tracked)
{
    static const char *const tracked[] = {".env", "a.b", "a/", "a/1", "a/999", "z/", "z/last"};
    static const char *const others[] = {".en", ".env/", ".envy", "a", "a/0", "b/", "zz"};
    struct git_index_query queries[COUNT(tracked) + COUNT(others)];
    struct git_repository found;
    isolate();
    shell(format("git init -q %s new; cd new; mkdir a z; touch .env a.b z/last a/%s;"
                 "(cd a; touch $(seq 999)); git add -A; %s",
                 indexes[_i][0], repeat("x", 200), indexes[_i][1]));
    for (size_t i = 0; i < COUNT(tracked); i++) {
        queries[2 * i] = (struct git_index_query){tracked[i], false, &found};
        queries[2 * i + 1] = (struct git_index_query){others[i]};
    }
    ck_assert(git_repository_at(expand("$W/new"), &found));
    OK(git_index_search(&found, queries, COUNT(queries), &error));
    for (size_t i = 0; i < COUNT(queries); i++)
        ck_assert_msg(queries[i].is_tracked == (queries[i].owner != NULL), "%s", queries[i].name);
    shell("cd new/.git; truncate -s 5000 $(ls *index* | tail -n 1)");
    EXPECT(git_index_search(&found, queries, COUNT(queries), &error), REMIT_INVALID_INPUT,
           "damaged");
}
END_TEST

/* The top .gitignore, and the one in a. */
static const char *const lists[][2] = {
    {".env", ""},    {"/.env", ""},  {"a/.env", ""},   {".env/", ""},        {"b/", "!.env"},
    {"*.env  ", ""}, {"#.env", ""},  {".env", "!.e*"}, {"!.env", "/b/.env"}, {"a/**/.env", ""},
    {"a/*", "!b"},   {"**/b/*", ""}, {".env\\r", ""},  {".env\\\\ ", ""},    {"a/*/", ""}};

START_TEST(ignore_lists_are_read_as_git_reads_them)
{
    struct git_repository found;
    isolate();
    const char *untracked =
        shell(format("cd app; mkdir -p a/b; touch a/b/.env; printf `%s\\n` >.gitignore;"
                     "printf `%s\\n` >a/.gitignore; git ls-files -o --exclude-standard a/b",
                     lists[_i][0], lists[_i][1]));
    ck_assert(git_repository_at(expand("$W/app"), &found));
    ck_assert_int_eq(git_ignore_test(&found, "a/b/.env", false) == GIT_IGNORED,
                     untracked[0] == '\0');
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, what_git_would_misread_is_refused);
    ADD_ROWS(tests, repositories_are_found_as_git_finds_them, layouts);
    tcase_add_test(tests, pipes_do_not_block);
    ADD_ROWS(tests, settings_are_read_as_git_reads_them, conditions);
    tcase_add_test(tests, includes_are_bounded);
    ADD_ROWS(tests, the_index_tells_what_is_tracked, indexes);
    ADD_ROWS(tests, ignore_lists_are_read_as_git_reads_them, lists);
    return true;
}
