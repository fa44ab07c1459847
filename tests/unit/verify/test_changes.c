/* A run's changes, from receipt_write_change() through the spool to lists. */
#include "fixture.h"

#include "base/file.h"
#include "verify/receipt.h"
#include "verify/state/change_list.h"
#include "verify/state/home.h"
#include "verify/state/spool.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#define RUN "11111111111111111111111111111111"
#define OTHER_RUN "22222222222222222222222222222222"
#define LINES "home/" HOME_RECEIPTS "/" GRANT_ID "/lines"

static const remit_token *plain_token(void)
{
    return token_of(mint("'allow':{'write':['/w']}"));
}

static remit_status record(const remit_token *token, const char *run, const char *path)
{
    return receipt_write_change(&(struct request_context){token}, run, path, false, NULL, &error);
}

/* The paths in `receipts`, in order, each tree with a final slash. */
static json_t *paths_of(const json_t *receipts)
{
    json_t *paths = parse("[]");
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        SCOPED(change_reader) reader = {json_object_get(json_array_get(receipts, i), "changes")};
        while (change_reader_next(&reader))
            json_array_append_new(paths, json_sprintf("%s%s", reader.current.path,
                                                      reader.current.is_tree ? "/" : ""));
        if (reader.entries != NULL)
            OK(change_reader_check(&reader, &error));
    }
    return paths;
}

#define EXPECT_JSON(value, text) ck_assert(json_equal(value, parse(text)))

START_TEST(changes_share_a_receipt_for_each_run_and_exemption)
{
    const remit_token *token = token_of(narrow(mint("'allow':{'write':['/w']}"), "'agent':'sub'"));
    const struct request_context context = {token};
    OK(record(token, RUN, "/w/src/a.c"));
    OK(record(token, OTHER_RUN, "/w/other"));
    OK(receipt_write_change(&context, RUN, "/w/.git/config", false, "it is inert", &error));
    OK(receipt_write_change(&context, RUN, "/w/src/a", true, NULL, &error));
    json_auto_t *details = json_pack("{s:s}", "run", RUN);
    OK(receipt_write(&context, &(struct audit_event){"exit", .target = "x", .details = details},
                     NULL, &error));

    const json_t *sent = empty_spool();
    EXPECT_JSON(paths_of(sent), "['/w/src/a.c','/w/src/a/','/w/.git/config','/w/other']");
    ck_assert_str_eq(document_text(json_array_get(sent, 0), "type"), "hop");
    ck_assert_str_eq(document_text(json_array_get(sent, 1), "target"), "/w/src");
    ck_assert_str_eq(document_text(json_array_get(sent, 1), "agent"), "sub");
    ck_assert_str_eq(document_text(json_array_get(sent, 2), "exemption"), "it is inert");
    ck_assert_str_eq(document_text(json_array_get(sent, 3), "action"), "exit");
    ck_assert_str_eq(document_text(json_array_get(sent, 4), "run"), OTHER_RUN);
}
END_TEST

START_TEST(a_path_may_hold_any_bytes)
{
    const remit_token *token = plain_token();
    const char *const paths[][2] = {
        {"/w/a\n+b\"\\ c", "/w/a\n+b\"\\ c"},
        {"/w/\n/caf\xe9", "/w/\n/caf\\xe9"},
        {format("/w/%s\xc3\xa9", repeat("n", 40)), format("/w/%s\xc3\xa9", repeat("n", 40))},
        {format("/w/%s\xc3\xa8", repeat("n", 40)), format("/w/%s\xc3\xa8", repeat("n", 40))},
        {format("/%s", repeat("\xff", PATH_MAX - 1)), format("/%s", repeat("\\xff", PATH_MAX - 1))},
    };
    for (size_t i = 0; i < COUNT(paths); i++)
        OK(record(token, RUN, paths[i][0]));
    const json_t *found = paths_of(empty_spool());
    ck_assert_uint_eq(json_array_size(found), COUNT(paths));
    for (size_t i = 0; i < COUNT(paths); i++)
        ck_assert(string_equal(json_string_value(json_array_get(found, i)), paths[i][1]));
    EXPECT(record(token, RUN, "relative"), REMIT_INVALID_INPUT, "absolute");
}
END_TEST

START_TEST(a_secret_in_a_name_does_not_reach_the_spool)
{
    const char *text = mint("'allow':{'write':['/w']}");
    OK(record(token_of(text), RUN, format("/w/%s", text)));
    OK(record(token_of(text), RUN, format("/w/" SECRET_API_KEY_PREFIX "%s", repeat("k", 43))));
    ck_assert(!secret_appears_in(content_of(LINES)));
    ck_assert_uint_eq(json_array_size(paths_of(empty_spool())), 2);
}
END_TEST

START_TEST(a_change_outlives_its_writer_and_a_torn_one_is_dropped)
{
    const remit_token *token = plain_token();
    const pid_t child = fork();
    if (child == 0 && record(token, RUN, "/w/a") == REMIT_OK &&
        record(token, RUN, "/w/b") == REMIT_OK && record(token, RUN, "/w/torn") == REMIT_OK)
        (void)raise(SIGKILL);
    if (child == 0)
        _exit(1);
    ck_assert_int_eq(waitpid(child, NULL, 0), child);
    ck_assert_int_eq(truncate(LINES, (off_t)strlen(content_of(LINES)) - 3), 0);
    OK(record(token, OTHER_RUN, "/w/c"));
    EXPECT_JSON(paths_of(empty_spool()), "['/w/a','/w/b','/w/c']");
}
END_TEST

/* Stores receipts as the log does: once for each id. */
static remit_status store(json_t *receipts, void *by_id, remit_error *err)
{
    for (size_t i = 0; i < json_array_size(receipts); i++) {
        json_t *receipt = json_array_get(receipts, i);
        if (json_object_get(by_id, document_text(receipt, "id")) == NULL)
            TRY(document_set(by_id, document_text(receipt, "id"), json_incref(receipt), err));
    }
    return REMIT_OK;
}

static remit_status store_and_fail(json_t *receipts, void *by_id, remit_error *err)
{
    TRY(store(receipts, by_id, err));
    return FAIL(err, REMIT_UNAVAILABLE, "the answer was lost");
}

static json_t *stored_paths(json_t *by_id)
{
    json_t *receipts = parse("[]");
    const char *id = NULL;
    json_t *receipt = NULL;
    json_object_foreach(by_id, id, receipt)
        json_array_append(receipts, receipt);
    return paths_of(receipts);
}

/* A writer that was stopped between its check and its write adds to a file that was taken. */
START_TEST(a_late_line_is_stored_once)
{
    const bool was_in_time = _i == 0;
    const remit_token *token = plain_token();
    json_t *stored = parse("{}");
    bool complete = false;
    OK(record(token, RUN, "/w/a"));
    OK(record(token, RUN, "/w/b"));
    char *text = keep(strdup(content_of(LINES)));
    char *last = strrchr(text, '+') - 1;
    SCOPED_FD fd = open(LINES, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (!was_in_time)
        ck_assert_int_eq(ftruncate(fd, last - text), 0);
    EXPECT(spool_ship(expand("$W/home"), store_and_fail, stored, &complete, &error),
           REMIT_UNAVAILABLE, NULL);
    if (!was_in_time)
        ck_assert(file_write_fd(fd, span_of(last)));

    last[1] = '!';
    const char *again = format("%.*s%s", (int)(strchr(text, '}') + 1 - text), text, last);
    OK(spool_append(expand("$W/home"), &(struct spool_entry){GRANT_ID, span_of(again)}, &error));
    OK(spool_ship(expand("$W/home"), store, stored, &complete, &error));
    EXPECT_JSON(stored_paths(stored), "['/w/a','/w/b']");
}
END_TEST

struct shipper {
    const char *home;
    json_t *stored;
    atomic_bool stops;
    atomic_int rounds;
};

static void *ship_until_stopped(void *context)
{
    struct shipper *shipper = context;
    for (bool complete = false; !shipper->stops; shipper->rounds++)
        if (spool_ship(shipper->home, store, shipper->stored, &complete, NULL) != REMIT_OK)
            abort();
    return NULL;
}

START_TEST(a_busy_shipper_loses_and_repeats_nothing)
{
    const remit_token *token = plain_token();
    struct shipper shipper = {expand("$W/home"), parse("{}")};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, ship_until_stopped, &shipper), 0);
    size_t count = 0;
    char path[32];
    for (remit_status status = REMIT_OK; count < 50000; count++) {
        (void)snprintf(path, sizeof path, "/w/%zu", count);
        if (count % 200 == 0)
            usleep(1000);
        if ((status = record(token, RUN, path)) != REMIT_OK)
            OK(status);
    }
    shipper.stops = true;
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    OK(store(empty_spool(), shipper.stored, &error));
    const json_t *paths = stored_paths(shipper.stored);
    ck_assert_int_gt(shipper.rounds, 1);
    ck_assert_uint_eq(json_array_size(paths), count);
    for (size_t i = 0; i < count; i++) {
        (void)snprintf(path, sizeof path, "/w/%zu", i);
        if (!string_equal(json_string_value(json_array_get(paths, i)), path))
            ck_abort_msg("%s is not in its place", path);
    }
}
END_TEST

START_TEST(a_shipper_that_polls_lets_changes_gather)
{
    const remit_token *token = plain_token();
    json_t *stored = parse("{}");
    bool complete = true;
    OK(record(token, RUN, "/w/a"));
    OK(spool_ship_settled(expand("$W/home"), store, stored, &complete, &error));
    ck_assert(!complete && json_object_size(stored) == 0);
    OK(record(token, RUN, "/w/b"));
    /* Any other receipt, such as a refusal, is not kept waiting. */
    EXPECT(ask(token, "write /elsewhere"), REMIT_DENIED, NULL);
    OK(spool_ship_settled(expand("$W/home"), store, stored, &complete, &error));
    ck_assert(complete && json_object_size(stored) == 2);
    EXPECT_JSON(stored_paths(stored), "['/w/a','/w/b']");
}
END_TEST

START_TEST(a_change_that_cannot_be_recorded_fails)
{
    const remit_token *token = plain_token();
    OK(record(token, RUN, "/w/a"));
    ck_assert_int_eq(truncate(LINES, SPOOL_QUOTA), 0);
    EXPECT(record(token, RUN, "/w/b"), REMIT_SYSTEM, "has not collected");
    EXPECT_JSON(paths_of(empty_spool()), "['/w/a']");
    OK(record(token, RUN, "/w/c"));
    EXPECT_JSON(paths_of(empty_spool()), "['/w/c']");
}
END_TEST

static const char *const malformed[] = {
    "[]",          "[1]",         "['0 0 ']", "['0 0 w']",          "['0 1 /w']",
    "['11 0 /w']", "['-1 0 /w']", "['0 /w']", "['0 0 /w','0 3 x']", "['0 0 /\xc3\xa9','0 2 x']",
};

START_TEST(a_malformed_list_is_refused)
{
    SCOPED(change_reader) reader = {parse(malformed[_i])};
    while (change_reader_next(&reader))
        ck_assert_int_eq(reader.current.path[0], '/');
    EXPECT(change_reader_check(&reader, &error), REMIT_INVALID_INPUT, "malformed");
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, changes_share_a_receipt_for_each_run_and_exemption);
    tcase_add_test(tests, a_path_may_hold_any_bytes);
    tcase_add_test(tests, a_secret_in_a_name_does_not_reach_the_spool);
    tcase_add_test(tests, a_change_outlives_its_writer_and_a_torn_one_is_dropped);
    tcase_add_loop_test(tests, a_late_line_is_stored_once, 0, 2);
    tcase_add_test(tests, a_busy_shipper_loses_and_repeats_nothing);
    tcase_add_test(tests, a_shipper_that_polls_lets_changes_gather);
    tcase_add_test(tests, a_change_that_cannot_be_recorded_fails);
    ADD_ROWS(tests, a_malformed_list_is_refused, malformed);
    return true;
}
