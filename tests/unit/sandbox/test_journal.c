/* The journal, driven as the supervisor drives it, for the cases that a command cannot bring about.
 */
#include "fixture.h"

#include "base/file.h"
#include "base/tree.h"
#include "sandbox/undo/journal.h"
#include "sandbox/undo/undo.h"
#include "scope/path.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/wait.h>

static int notices;

static void count_notice(const char *message)
{
    (void)message;
    notices++;
}

static struct journal *open_journal(void)
{
    struct journal *journal = NULL;
    OK(journal_open(token_of(mint("'allow':{'write':['$W/app']}")), true, count_notice, &journal,
                    &error));
    return journal;
}

static const char *at(const char *name)
{
    return format("%s/%s", expand("$W/app"), name);
}

static void announce(struct journal *journal, enum change_type type, const char *name)
{
    struct change change = {type};
    const char *path = at(name);
    (void)snprintf(change.target.resolved.path, PATH_MAX, "%s", path);
    SCOPED_FD parent = open(format("%.*s", (int)(path_base(path) - path), path), O_PATH);
    change.target.parent = parent;
    if (lstat(path, &change.target.info) != 0)
        change.target.info = (struct stat){0};
    OK(journal_before_change(journal, &change, &error));
}

static void write_file(const char *name, const char *text)
{
    SCOPED_FD file = open(at(name), O_WRONLY | O_CREAT | O_TRUNC, 0644);
    ck_assert(file_write_fd(file, span_of(text)));
}

static void task_writes(struct journal *journal, const char *name, const char *text)
{
    announce(journal, access(at(name), F_OK) == 0 ? CHANGE_WRITE : CHANGE_CREATE, name);
    write_file(name, text);
}

static void task_removes(struct journal *journal, const char *name)
{
    announce(journal, CHANGE_REMOVE, name);
    ck_assert_int_eq(remove(at(name)), 0);
}

static void find_history(struct history *history)
{
    OK(store_find(&history->store, expand("$W/home"), "t", NULL, &error));
}

static bool is_kept(const char *name)
{
    SCOPED(history) history = {STORE_CLOSED};
    find_history(&history);
    OK(history_load(&history, &error));
    OK(history_examine(&history, &error));
    const struct item *item = history_find(&history, span_of(at(name)));
    ck_assert(item != NULL && item->change != NET_NONE);
    return item->is_kept;
}

static void undo_all(void)
{
    SCOPED(history) history = {STORE_CLOSED};
    SCOPED(buffer) saved = {0};
    find_history(&history);
    ck_assert(store_lock(&history.store, 0));
    OK(history_load(&history, &error));
    undo_select(&history, "/");
    OK(undo_run(&history, false, &saved, &error));
}

static size_t count_kept(void)
{
    SCOPED(history) history = {STORE_CLOSED};
    SCOPED(listing) listing = {0};
    size_t count = 0;
    find_history(&history);
    ck_assert(listing_open(&listing, history.store.kept, "."));
    while (listing_next(&listing) != NULL)
        count++;
    return count;
}

START_TEST(a_failed_removal_leaves_no_link)
{
    struct stat info;
    TREE("app/", "app/a");
    struct journal *journal = open_journal();
    announce(journal, CHANGE_REMOVE, "a");
    journal_after_failure(journal);
    ck_assert(stat(at("a"), &info) == 0 && info.st_nlink == 1);
    task_writes(journal, "a", "changed");
    journal_close(journal);
    undo_all();
    ck_assert_str_eq(content_of(at("a")), "app/a");
}
END_TEST

START_TEST(a_removed_file_that_is_written_later_counts_as_not_kept)
{
    TREE("app/", "app/a");
    SCOPED_FD file = open(at("a"), O_WRONLY | O_APPEND);
    struct journal *journal = open_journal();
    task_removes(journal, "a");
    journal_close(journal);
    ck_assert(is_kept("a"));
    ck_assert(file_write_fd(file, span_of("more")));
    ck_assert(!is_kept("a"));
}
END_TEST

START_TEST(a_record_that_was_cut_short_hides_no_later_one)
{
    TREE("app/", "app/a", "app/b");
    struct journal *journal = open_journal();
    SCOPED(history) history = {STORE_CLOSED};
    char start[40];
    task_writes(journal, "a", "changed");
    find_history(&history);
    ck_assert_int_eq(pread(history.store.log, start, sizeof start, 0), sizeof start);
    ck_assert(file_write_fd(history.store.log, (struct span){start, (size_t)(1 + 13 * _i)}));
    task_writes(journal, "b", "changed");
    journal_close(journal);
    undo_all();
    ck_assert_str_eq(content_of(at("a")), "app/a");
    ck_assert_str_eq(content_of(at("b")), "app/b");
}
END_TEST

/* With more files than are looked up by scanning. */
START_TEST(the_tasks_own_files_are_not_copied_by_its_later_sandboxes)
{
    TREE("app/", "app/a");
    for (int round = 0; round < 3; round++) {
        struct journal *journal = open_journal();
        for (int i = 0; i < 50; i++)
            task_writes(journal, format("%d", i), repeat("x", (size_t)round + 1));
        task_writes(journal, "a", repeat("x", (size_t)round));
        journal_close(journal);
    }
    ck_assert_uint_eq(count_kept(), 1);
    undo_all();
    ck_assert_str_eq(content_of(at("a")), "app/a");
    ck_assert_int_ne(access(at("49"), F_OK), 0);
}
END_TEST

START_TEST(what_the_task_found_is_known_to_all_its_sandboxes)
{
    SCOPED(buffer) original = {0};
    TREE("app/", "app/old");
    struct journal *first = open_journal();
    struct journal *second = open_journal();
    ck_assert(!journal_task_made(second, at("new")) && !journal_task_found(second, at("old")));
    task_removes(first, "old");
    task_writes(first, "new", "1");
    task_writes(second, "old", "2");
    ck_assert(journal_task_made(second, at("new")) && !journal_task_found(second, at("new")));
    ck_assert(!journal_task_made(second, at("old")) && journal_task_found(second, at("old")));
    ck_assert(!journal_read_original(second, at("new"), &original));
    ck_assert(journal_read_original(second, at("old"), &original));
    ck_assert_str_eq(buffer_text(&original), "app/old");
    journal_close(first);
    journal_close(second);

    undo_all();
    struct journal *third = open_journal();
    ck_assert(!journal_task_made(third, at("new")));
    journal_close(third);
}
END_TEST

static const struct {
    const char *rules;
    const char *name;
    bool is_ignored;
} ignore_rows[] = {
    {"*.o", "d/e/f.o", true},          {"*.o\n!f.*", "d/e/f.o", false},
    {"# f.o", "d/e/f.o", false},       {"e/", "d/e/f.o", true},
    {"f.o/", "d/e/f.o", false},        {"/e", "d/e/f.o", false},
    {"/d/e", "d/e/f.o", true},         {"d/*.o", "d/e/f.o", false},
    {"**/e/f.[a-z]", "d/e/f.o", true}, {"d/**", "d/e/f.o", true},
    {"d\n!f.o", "d/e/f.o", true},      {"*.o", "repo/f.o", false},
    {"*", "repo/.git/HEAD", false},
};

/* The budget holds one file, so the first gives way to the second only if it is ignored. */
START_TEST(ignored_files_give_way)
{
    TREE("app/", "app/d/", "app/d/e/", "app/d/e/f.o", "app/repo/", "app/repo/.git/",
         "app/repo/.git/HEAD", "app/repo/f.o", "app/repo/source");
    write_file(".gitignore", ignore_rows[_i].rules);
    setenv("REMIT_UNDO_SIZE", "4K", 1);
    struct journal *journal = open_journal();
    task_removes(journal, ignore_rows[_i].name);
    task_removes(journal, "repo/source");
    journal_close(journal);
    ck_assert(is_kept(ignore_rows[_i].name) != ignore_rows[_i].is_ignored);
    ck_assert(is_kept("repo/source") == ignore_rows[_i].is_ignored);
    ck_assert_int_eq(notices, 1);
}
END_TEST

static bool write_setting(const char *path, const char *text)
{
    SCOPED_FD file = open(path, O_WRONLY);
    return file_write_fd(file, span_of(text));
}

static bool mount_small_disk(const char *path)
{
    const char *users = format("%u %u 1", geteuid(), geteuid());
    const char *groups = format("%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER | CLONE_NEWNS) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", users) &&
           write_setting("/proc/self/gid_map", groups) &&
           mount("none", path, "tmpfs", 0, "size=1m") == 0;
}

START_TEST(a_home_on_a_small_disk_of_its_own_keeps_its_reserve)
{
    TREE("app/", "home/", "home/tokens/");
    write_file("first", repeat("1", 500000));
    write_file("second", repeat("2", 480000));
    ck_assert(mount_small_disk(expand("$W/home/tokens")));
    struct journal *journal = open_journal();
    task_removes(journal, "first");
    task_removes(journal, "second");
    journal_close(journal);
    ck_assert(is_kept("first") && !is_kept("second") && notices == 1);
    undo_all();
    ck_assert(string_equal(content_of(at("first")), repeat("1", 500000)));
    umount2(expand("$W/home/tokens"), MNT_DETACH);
}
END_TEST

START_TEST(a_directory_that_others_can_write_is_refused)
{
    TREE("app/");
    journal_close(open_journal());
    ck_assert_int_eq(chmod(format("%s-%u", expand("$W/home/tokens/.undo"), geteuid()), 0777), 0);
    struct journal *journal = open_journal();
    EXPECT(journal_before_change(journal, &(struct change){CHANGE_CREATE}, &error), REMIT_SETUP,
           "is not this user`s alone");
    journal_close(journal);
}
END_TEST

static bool can_mount(void)
{
    int status = 1;
    const pid_t child = fork();
    if (child == 0)
        _exit(!mount_small_disk("/tmp"));
    return waitpid(child, &status, 0) == child && status == 0;
}

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, a_failed_removal_leaves_no_link);
    tcase_add_test(tests, a_removed_file_that_is_written_later_counts_as_not_kept);
    tcase_add_loop_test(tests, a_record_that_was_cut_short_hides_no_later_one, 0, 4);
    tcase_add_test(tests, the_tasks_own_files_are_not_copied_by_its_later_sandboxes);
    tcase_add_test(tests, what_the_task_found_is_known_to_all_its_sandboxes);
    ADD_ROWS(tests, ignored_files_give_way, ignore_rows);
    if (can_mount())
        tcase_add_test(tests, a_home_on_a_small_disk_of_its_own_keeps_its_reserve);
    tcase_add_test(tests, a_directory_that_others_can_write_is_refused);
    return true;
}
