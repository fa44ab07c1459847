/* The steps of a sandbox's life, asked of the real supervisor; and what crosses to it. */
#include "fixture.h"

#include "base/file.h"
#include "program/installation.h"
#include "sandbox/job.h"
#include "sandbox/runtime/probe.h"
#include "verify/transfer.h"
#include "verify/verifier.h"

#include <sys/wait.h>

static const remit_run_options no_options;

static void create(const remit_token *token, struct supervisor *supervisor)
{
    SCOPED(buffer) exported = {0};
    token_export(token, &exported);
    const struct sandbox_spec spec = {buffer_span(&exported), .directory = expand("$W")};
    OK(supervisor_create_sandbox(supervisor, &spec, &error));
}

static remit_status run_line(struct supervisor *supervisor, const char *line, int *status)
{
    struct command_spec command = {(const char *const[]){"sh", "-c", line, NULL},
                                   .search_path = "/usr/bin:/bin", .directory = expand("$W"),
                                   .program = keep(realpath("/bin/sh", NULL)),
                                   .stdio = {-1, -1, STDERR_FILENO}};
    SCOPED(job) job = {false, -1, -1, -1, -1};
    TRY(job_start(&job, supervisor, &command, &error));
    TRY(job_wait(&job, supervisor, status, NULL, &error));
    *status = WEXITSTATUS(*status);
    return REMIT_OK;
}

static size_t count_receipts(const json_t *receipts, const char *action)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(receipts); i++)
        count += string_equal(document_text(json_array_get(receipts, i), "action"), action);
    return count;
}

START_TEST(a_sandbox_outlives_its_commands)
{
    const remit_token *token = token_of(mint("'allow':{'exec':['*']}"));
    SCOPED(supervisor) supervisor = {&no_options, .channel = -1};
    int status = -1;
    create(token, &supervisor);
    OK(run_line(&supervisor, "exec 9>/dev/shm/lock; flock 9; sleep 1000 & exit 3", &status));
    ck_assert_int_eq(status, 3);
    OK(run_line(&supervisor, "flock -n -E 7 /dev/shm/lock true", &status));
    ck_assert_int_eq(status, 7);

    supervisor_destroy_sandbox(&supervisor);
    EXPECT(run_line(&supervisor, "true", &status), REMIT_SYSTEM, "was ended");
    const json_t *receipts = empty_spool();
    ck_assert_uint_eq(count_receipts(receipts, "exec"), 2);
    ck_assert_uint_eq(count_receipts(receipts, "exit"), 2);
}
END_TEST

START_TEST(each_command_spends_a_use_and_creating_none)
{
    SCOPED(supervisor) supervisor = {&no_options, .channel = -1};
    int status = -1;
    create(token_of(mint("'allow':{'exec':['*']},'uses':1")), &supervisor);
    OK(run_line(&supervisor, "true", &status));
    EXPECT(run_line(&supervisor, "true", &status), REMIT_DENIED, "none is left");
}
END_TEST

/* 0 if there is none. */
static pid_t first_child(pid_t parent)
{
    char path[sizeof "/proc/-2147483648/task/-2147483648/children"];
    SCOPED(buffer) children = {0};
    (void)snprintf(path, sizeof path, "/proc/%d/task/%d/children", parent, parent);
    OK(file_read(path, PATH_MAX, &children, &error));
    return (pid_t)strtol(buffer_text(&children), NULL, 10);
}

START_TEST(a_command_runs_though_the_process_that_waited_for_it_was_killed)
{
    SCOPED(supervisor) supervisor = {&no_options, .channel = -1};
    int status = -1;
    create(token_of(mint("'allow':{'exec':['*']}")), &supervisor);
    const pid_t init = first_child(supervisor.pid);
    while (first_child(init) == 0)
        usleep(1000);
    ck_assert_int_eq(kill(first_child(init), SIGKILL), 0);
    while (first_child(init) != 0)
        usleep(1000);
    OK(run_line(&supervisor, "exit 3", &status));
    ck_assert_int_eq(status, 3);
}
END_TEST

START_TEST(an_imported_token_decides_as_the_original)
{
    static const char *const actions[] = {"read $W/app/a", "read $W/app/.env", "write $W/app/a",
                                          "read $W/home/verifier/keys", "net a.test"};
    const char *text = mint("'allow':{'write':['$W'],'net':['a.test']}");
    const remit_token *token =
        token_of(narrow(text, "'allow':{'read':['$W']},'deny':{'read':['**/.env']}"));
    SCOPED(buffer) exported = {0};
    remit_token *copy = NULL;
    token_export(token, &exported);
    OK(token_import(buffer_span(&exported), &copy, &error));
    for (size_t i = 0; i < COUNT(actions); i++) {
        ck_assert_int_eq(ask(token, actions[i]), i == 0 ? REMIT_OK : REMIT_DENIED);
        ck_assert_int_eq(ask(copy, actions[i]), i == 0 ? REMIT_OK : REMIT_DENIED);
    }
    /* Without its signature it is no credential. */
    EXPECT(verify(text_of(&token_parsed(copy)->bundle)), REMIT_INVALID_TOKEN, NULL);
    remit_token_free(copy);

    for (size_t len = 0; len < exported.len; len++)
        ck_assert_int_ne(token_import((struct span){exported.data, len}, &copy, NULL), REMIT_OK);
}
END_TEST

START_TEST(a_packet_keeps_bytes_and_order_and_refuses_a_cut)
{
    SCOPED(buffer) fields = {0};
    packet_add_list(&fields, "word", (const char *const[]){"", "\xff", NULL});
    packet_add(&fields, "bytes", "a\0b", 3);
    packet_add_string(&fields, "word", "last");
    SCOPED_FD fd = -1;
    SCOPED(packet) packet = {0};
    OK(packet_to_file(&fields, &fd, &error));
    OK(packet_read(fd, &packet, &error));
    const char *const *words = packet_take_list(&packet, "word");
    ck_assert_ptr_null(packet_take_list(&packet, "absent")[0]);
    ck_assert_str_eq(format("%s|%s|%s", words[0], words[1], words[2]), "|\xff|last");
    ck_assert_ptr_null(words[3]);
    ck_assert(span_equal(packet_get(&packet, "bytes"), (struct span){"a\0b", 3}));

    SCOPED(packet) cut = {0};
    ck_assert(ftruncate(fd, (off_t)fields.len - 1) == 0 && lseek(fd, 0, SEEK_SET) == 0);
    EXPECT(packet_read(fd, &cut, &error), REMIT_INVALID_INPUT, "malformed");
}
END_TEST

bool add_tests(TCase *tests)
{
    installation_set_program("tests/unit/test_supervisor");
    tcase_add_test(tests, a_sandbox_outlives_its_commands);
    tcase_add_test(tests, each_command_spends_a_use_and_creating_none);
    tcase_add_test(tests, a_command_runs_though_the_process_that_waited_for_it_was_killed);
    tcase_add_test(tests, an_imported_token_decides_as_the_original);
    tcase_add_test(tests, a_packet_keeps_bytes_and_order_and_refuses_a_cut);
    return probe_mounts(NULL) == REMIT_OK;
}
