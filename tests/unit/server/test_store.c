#include "fixture.h"

#include "domain/replica.h"
#include "domain/startup.h"
#include "issue/key_cache.h"
#include "store/approval_table.h"
#include "store/client_table.h"
#include "store/connect.h"
#include "store/feed_table.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "store/service_table.h"
#include "store/store.h"
#include "verify/state/feed.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static struct store *store;

/* Where a server's socket is, if the suite is to run on PostgreSQL and not on SQLite. */
static const char *postgres(void)
{
    return getenv("REMIT_TEST_POSTGRES");
}

/* Each test has its own: a file in its directory, or a schema that is named after its process. */
static const char *store_url(void)
{
    static const char *url;
    if (postgres() == NULL || url != NULL)
        return url != NULL ? url : "sqlite:remit.db";
    SCOPED_SQL sql = NULL;
    url = format("postgres://remit@/postgres?host=%s&port=5432&options=-csearch_path%%3Dtest%d",
                 postgres(), getpid());
    OK(postgres_driver.open(url, &sql, &error));
    OK(sql_exec(sql, format("CREATE SCHEMA test%d", getpid()), &error));
    return url;
}

static void open_store(void)
{
    OK(store_open(store_url(), &store, &error));
}

static remit_status run_statement(struct sql *sql, void *statement, remit_error *err)
{
    return sql_exec(sql, statement, err);
}

struct count {
    const char *table;
    int64_t rows;
};

static remit_status read_count(struct sql *sql, void *context, remit_error *err)
{
    struct count *count = context;
    char statement[100] = "SELECT count(*) AS n FROM ";
    strncat(statement, count->table, sizeof statement - strlen(statement) - 1);
    return sql_number(sql, statement, json_array(), &count->rows, err);
}

/* Through a reading connection, which sees only what was committed. */
static int64_t count_rows(const char *table)
{
    struct count count = {table, -1};
    return store_read(store, read_count, &count, NULL) == REMIT_OK ? count.rows : -1;
}

START_TEST(migrations_run_once_and_never_backwards)
{
    open_store();
    int64_t versions = count_rows("migrations");
    ck_assert_int_ge(versions, 1);
    OK(store_write(store, run_statement, "INSERT INTO service VALUES ('a', NULL)", &error));
    store_close(store);

    open_store();
    ck_assert_int_eq(count_rows("migrations"), versions);
    ck_assert_int_eq(count_rows("service"), 1);
    OK(store_write(store, run_statement, "INSERT INTO migrations VALUES (9999, 0)", &error));
    EXPECT(store_write(store, run_statement, "DELETE FROM service", &error), REMIT_UNAVAILABLE,
           "version 9999");
    ck_assert_int_eq(count_rows("service"), 1);
    store_close(store);
    EXPECT(store_open(store_url(), &store, &error), REMIT_SETUP, "version 9999");
}
END_TEST

static const char *const urls_with_passwords[] = {
    "postgresql://u:hunter@/x?host=$W",
    "postgres://u:hunter%zz@/x?host=$W",
    "postgresql://u:a@hunter@/x?host=$W",
    "postgresql://u:hunter/a@/x?host=$W",
    "postgresql://?host=$W&password=a&hunter",
    "postgresql://?password=hunter@&host=$W",
    "postgresql:/u:hunter@/x",
    "password=hunter dbname=x",
    "other://u:hunter@db.test/x",
};

START_TEST(no_error_shows_a_password)
{
    ck_assert_int_ne(store_open(expand(urls_with_passwords[_i]), &store, &error), REMIT_OK);
    ck_assert_msg(strstr(error.message, "hunter") == NULL, "%s", error.message);
    ck_assert_int_eq(error.status, _i == 0 ? REMIT_UNAVAILABLE : REMIT_SETUP);
}
END_TEST

START_TEST(unusable_databases_are_refused)
{
    TREE("this-file-is-not-a-database");
    EXPECT(store_open("sqlite::memory:", &store, &error), REMIT_SETUP, "must be a file");
    EXPECT(store_open("this-file-is-not-a-database", &store, &error), REMIT_UNAVAILABLE,
           "file is not a database");
    EXPECT(store_open("other://db.test/x", &store, &error), REMIT_SETUP, "sqlite:PATH");
}
END_TEST

static sem_t entered, released, done;

static remit_status hold_writer(struct sql *sql, void *context, remit_error *err)
{
    (void)sql;
    (void)context;
    (void)err;
    sem_post(&entered);
    sem_wait(&released);
    return REMIT_OK;
}

/* A NULL statement is a change that refuses itself. */
struct probe {
    struct change change;
    const char *statement;
    int64_t visible_when_applied;
    int64_t visible_when_done;
};

static remit_status apply_probe(struct sql *sql, void *context, remit_error *err)
{
    struct probe *probe = context;
    probe->visible_when_applied = count_rows("service");
    return probe->statement == NULL ? FAIL(err, REMIT_CONFLICT, "its own failure")
                                    : sql_exec(sql, probe->statement, err);
}

static void finish_probe(struct change *change)
{
    ((struct probe *)change)->visible_when_done = count_rows("service");
    sem_post(&done);
}

static const struct {
    const char *middle;
    remit_status middle_status;
    remit_status others_status;
    int64_t rows;
} batches[] = {
    {"INSERT INTO service VALUES ('b', NULL)", REMIT_OK, REMIT_OK, 3},
    {NULL, REMIT_CONFLICT, REMIT_OK, 2},
    {"INSERT INTO absent VALUES (1)", REMIT_UNAVAILABLE, REMIT_UNAVAILABLE, 0},
};

START_TEST(changes_that_wait_share_a_commit)
{
    open_store();
    sem_init(&entered, 0, 0);
    sem_init(&released, 0, 0);
    sem_init(&done, 0, 0);
    struct probe holder = {{hold_writer, finish_probe}};
    store_submit(store, &holder.change);
    sem_wait(&entered);
    struct probe probes[] = {{.statement = "INSERT INTO service VALUES ('a', NULL)"},
                             {.statement = batches[_i].middle},
                             {.statement = "INSERT INTO service VALUES ('c', NULL)"}};
    for (size_t i = 0; i < COUNT(probes); i++) {
        probes[i].change = (struct change){apply_probe, finish_probe, &probes[i]};
        store_submit(store, &probes[i].change);
    }
    sem_post(&released);
    for (size_t i = 0; i < 1 + COUNT(probes); i++)
        sem_wait(&done);

    for (size_t i = 0; i < COUNT(probes); i++) {
        ck_assert_int_eq(probes[i].change.status,
                         i == 1 ? batches[_i].middle_status : batches[_i].others_status);
        ck_assert_int_eq(probes[i].visible_when_applied, 0);
        ck_assert_int_eq(probes[i].visible_when_done, batches[_i].rows);
    }
    ck_assert_int_eq(store_check_writes(store, NULL), batches[_i].others_status);
    OK(store_write(store, run_statement, "INSERT INTO service VALUES ('d', NULL)", &error));
    OK(store_check_writes(store, &error));
    ck_assert_int_eq(count_rows("service"), batches[_i].rows + 1);
    store_close(store);
}
END_TEST

static remit_status insert_grant(struct sql *sql, void *context, remit_error *err)
{
    struct grant grant = *(const struct grant *)context;
    grant.request = "{}";
    return grant_row_insert(sql, &grant, err);
}

static remit_status insert_client(struct sql *sql, void *client, remit_error *err)
{
    return client_row_insert(sql, client, err);
}

#define HOSTILE "x' OR 1=1; --"

static void fill_store(void)
{
    open_store();
    struct client clients[] = {
        {.id = "h1", .name = "one", .role = "harness", .key_hash = "1", .created_at = 1},
        {.id = "h2", .name = "two", .role = "harness", .key_hash = "2", .created_at = 1},
    };
    struct grant grants[] = {
        {.id = "a", "h1", .user_name = "al", .task = "t", .created_at = 10, .expires_at = 50},
        {.id = "b", "h2", .user_name = "bo", .task = "t", .created_at = 20, .expires_at = 51},
        {.id = "c", "h1", .user_name = "al", .created_at = 30, .refusal = "no"},
        {.id = "d", "h1", .user_name = "al", .task = HOSTILE, .created_at = 30, .expires_at = 99},
    };
    for (size_t i = 0; i < COUNT(clients); i++)
        OK(store_write(store, insert_client, &clients[i], &error));
    for (size_t i = 0; i < COUNT(grants); i++)
        OK(store_write(store, insert_grant, &grants[i], &error));
}

struct listing {
    struct grant_filter filter;
    char ids[8];
};

/* It leaves the filter at the next page. */
static remit_status list(struct sql *sql, void *context, remit_error *err)
{
    struct listing *listing = context;
    SCOPED(grant_list) rows = {0};
    TRY(grant_rows(sql, &listing->filter, &rows, err));
    memset(listing->ids, 0, sizeof listing->ids);
    for (size_t i = 0; i < rows.count; i++) {
        listing->ids[i] = rows.items[i].id[0];
        listing->filter.before_seq = rows.items[i].seq;
    }
    return REMIT_OK;
}

static const struct listing listings[] = {
    {{.status = GRANTS_ISSUED}, "dba"},
    {{.status = GRANTS_ALL}, "dcba"},
    {{.status = GRANTS_REFUSED}, "c"},
    {{.status = GRANTS_ACTIVE, .now = 50}, "db"},
    {{.status = GRANTS_EXPIRED, .now = 50}, "a"},
    {{.id = "b"}, "b"},
    {{.id = "b", .client_id = "h1"}, ""},
    {{.user = "al"}, "da"},
    {{.user = "al", .task = "t"}, "a"},
    {{.user = "%"}, ""},
    {{.task = "x' OR 1=1; --"}, "d"},
    {{.text = "OR 1="}, "d"},
    {{.text = "BO T"}, "b"},
    {{.text = "_"}, ""},
    {{.since = 20}, "db"},
    {{.until = 20}, "ba"},
    {{.alive_since = 50}, "db"},
    {{.status = GRANTS_REVOKED}, ""},
};

START_TEST(filters)
{
    fill_store();
    struct listing listing = {listings[_i].filter};
    listing.filter.limit = 7;
    OK(store_read(store, list, &listing, &error));
    ck_assert_str_eq(listing.ids, listings[_i].ids);
    store_close(store);
}
END_TEST

/* Among so many recent grants, the search takes its other way. */
START_TEST(filters_with_many_grants)
{
    fill_store();
    OK(store_write(store, run_statement,
                   "WITH RECURSIVE n (i) AS (SELECT 5 UNION ALL SELECT i + 1 FROM n WHERE i < 5000)"
                   " INSERT INTO grants (seq, id, client_id, request, created_at, expires_at)"
                   " SELECT i, 'x' || i, 'h1', '{}', 40, 99 FROM n",
                   &error));
    struct listing listing = {
        {.status = GRANTS_ACTIVE, .now = 50, .since = 20, .before_seq = 6, .limit = 7}};
    OK(store_read(store, list, &listing, &error));
    ck_assert_str_eq(listing.ids, "xdb");
    store_close(store);
}
END_TEST

START_TEST(pages_are_not_shifted_by_new_rows)
{
    static const char *const pages[] = {"dcb", "a", ""};
    fill_store();
    struct listing listing = {{.status = GRANTS_ALL, .limit = 3}};
    for (size_t i = 0; i < COUNT(pages); i++) {
        OK(store_read(store, list, &listing, &error));
        ck_assert_str_eq(listing.ids, pages[i]);
        struct grant grant = {.id = format("%zu", i), .client_id = "h1", .created_at = 40};
        OK(store_write(store, insert_grant, &grant, &error));
    }
    store_close(store);
}
END_TEST

static remit_status append_to_feed(struct sql *sql, void *then, remit_error *err)
{
    TRY(feed_row_insert(sql, &(struct feed_entry){0}, err));
    return then != NULL ? sql_exec(sql, then, err) : REMIT_OK;
}

enum {
    WRITERS = 3,
    APPENDS = 20
};

/* Opens a store of its own, as another process would. Every second append is undone. */
static void *append_many(void *url)
{
    struct store *own = NULL;
    bool as_wanted = store_open(url, &own, NULL) == REMIT_OK;
    for (int i = 0; as_wanted && i < APPENDS; i++)
        as_wanted = store_write(own, append_to_feed, NULL, NULL) == REMIT_OK &&
                    store_write(own, append_to_feed, "DELETE FROM absent", NULL) != REMIT_OK;
    store_close(own);
    return as_wanted ? url : NULL;
}

START_TEST(concurrent_writers_leave_no_gap)
{
    pthread_t threads[WRITERS];
    /* A SQLite file has one service, so nothing races to create it. */
    if (postgres() == NULL) {
        open_store();
        store_close(store);
    }
    for (size_t i = 0; i < WRITERS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, append_many, (void *)store_url()), 0);
    for (size_t i = 0; i < WRITERS; i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
    open_store();
    ck_assert_int_eq(count_rows("feed"), (int64_t)WRITERS * APPENDS);
    ck_assert_int_eq(count_rows(format("feed WHERE seq > %d", WRITERS * APPENDS)), 0);
    store_close(store);
}
END_TEST

static struct sql *connect_directly(void)
{
    struct store_address address;
    struct sql *sql = NULL;
    OK(store_locate(store_url(), &address, &error));
    OK(store_connect(address, &sql, &error));
    return sql;
}

/* More statements than either driver keeps prepared, and each twice. */
START_TEST(values_come_back_as_they_went)
{
    SCOPED_SQL sql = connect_directly();
    const json_t *wanted = parse("{'n':-9223372036854775807,'t':'caf\\u00e9 \\\\ `$1`','z':null}");
    for (int i = 0; i < 600; i++) {
        json_auto_t *row = NULL;
        OK(sql_find(
            sql, format("SELECT $1 AS n, $2 AS t, CAST($3 AS TEXT) AS z -- %d", i % 300),
            json_pack("[O,O,n]", json_object_get(wanted, "n"), json_object_get(wanted, "t")), &row,
            &error));
        ck_assert(json_equal(row, wanted));
    }
}
END_TEST

START_TEST(a_missing_column_is_an_error)
{
    fill_store();
    store_close(store);
    SCOPED_SQL sql = connect_directly();
    SCOPED(grant) grant = {0};
    OK(sql_exec(sql, "ALTER TABLE grants RENAME COLUMN approved_by TO approver", &error));
    EXPECT(grant_row_by_id(sql, "a", &grant, &error), REMIT_UNAVAILABLE, "approved_by");
}
END_TEST

START_TEST(an_edited_number_does_not_read_as_null)
{
    static const struct row_column columns[] = {COLUMN(client, removed_at, COLUMN_NULLABLE), {0}};
    static const struct {
        const char *stored;
        int64_t decoded;
    } cases[] = {{"null", 0}, {"7", 7}, {"0", DAMAGED_NUMBER}, {"'soon'", DAMAGED_NUMBER}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        struct client client = {.removed_at = 99};
        OK(row_decode(columns, parse(format("{'removed_at':%s}", cases[i].stored)), &client,
                      &error));
        ck_assert_int_eq(client.removed_at, cases[i].decoded);
    }
}
END_TEST

static const struct {
    const char *change;
    bool wakes;
} changes[] = {
    {"INSERT INTO feed (seq) VALUES (1)", true},
    {"UPDATE approvals SET state = 'approved'", true},
    {"UPDATE approvals SET state = 'cancelled'", true},
    {"UPDATE clients SET removed_at = 1", true},
    {"UPDATE grants SET task = 'other'", false},
};

START_TEST(counters_change_when_a_long_poll_should_wake)
{
    fill_store();
    store_close(store);
    SCOPED_SQL sql = connect_directly();
    struct change_counters before;
    struct change_counters after;
    const struct approval approval = {.id = "a",
                                      .client_id = "h1",
                                      .user_name = "u",
                                      .task = "t",
                                      .request = "{}",
                                      .grounds = "{}",
                                      .state = "pending",
                                      .policy_version = 1,
                                      .created_at = 1,
                                      .deadline = 2};
    OK(approval_row_insert(sql, &approval, &error));
    OK(change_counters_read(sql, &before, &error));
    OK(sql_exec(sql, changes[_i].change, &error));
    OK(change_counters_read(sql, &after, &error));
    ck_assert_int_eq(memcmp(&before, &after, sizeof before) != 0, changes[_i].wakes);
}
END_TEST

START_TEST(a_statement_has_a_time_limit)
{
    SCOPED_SQL sql = connect_directly();
    json_auto_t *row = NULL;
    OK(sql_find(sql, "SHOW statement_timeout", json_array(), &row, &error));
    ck_assert_str_eq(field_text(row, "statement_timeout"), "30s");
    EXPECT(sql_exec(sql, "BEGIN; SET statement_timeout = 10; SELECT pg_sleep(100)", &error),
           REMIT_UNAVAILABLE, "statement timeout");
    /* The server would answer a COMMIT of what it has undone as a success. */
    EXPECT(sql_exec(sql, "COMMIT", &error), REMIT_UNAVAILABLE, "connection was lost");
}
END_TEST

/* The server's own limit is of no help when the server is what hangs. */
START_TEST(a_server_that_hangs_is_given_up)
{
    const char *url = format("%s%%20-cstatement_timeout%%3D200", store_url());
    SCOPED_SQL sql = NULL;
    json_auto_t *row = NULL;
    /* On a busy machine even these may take too long. */
    while (postgres_driver.open(url, &sql, &error) != REMIT_OK ||
           sql_find(sql, "SELECT pg_backend_pid() AS pid", json_array(), &row, &error) != REMIT_OK)
        sql_clear(&sql);
    const pid_t backend = (pid_t)field_number(row, "pid");
    ck_assert(backend > 1 && kill(backend, SIGSTOP) == 0);
    const remit_status status = sql_exec(sql, "SELECT 1", &error);
    kill(backend, SIGCONT);
    EXPECT(status, REMIT_UNAVAILABLE, "did not answer in time");
}
END_TEST

static void on_change(void *context)
{
    sem_post(context);
}

/* Without remitd's heartbeat, only the replica's own watch can bring the news. */
START_TEST(a_replica_hears_what_another_wrote)
{
    SCOPED(service) service = {.address_fd = -1};
    SCOPED_SQL other = connect_directly();
    sem_init(&done, 0, 0);
    OK(service_open(expand("$W/replica"), store_url(), &service, &error));
    replica_listen(&service, on_change, &done);
    for (int64_t seq = 1; seq <= 2; seq++) {
        while (sem_trywait(&done) == 0)
            continue;
        OK(append_to_feed(other, NULL, &error));
        sem_wait(&done);
        while (feed_position(service.home) != seq)
            usleep(1000);
    }
    replica_listen(&service, NULL, NULL);
    ck_assert(secret_is_id(service.host_id));
}
END_TEST

/* Neighbours differ in one part, and there are more of them than the cache holds. */
START_TEST(cached_keys_are_those_derived)
{
    static const unsigned char master[KEY_SIZE] = {1};
    static const char *const audiences[] = {"a", "ab", "b"};
    struct key_cache *cache = NULL;
    OK(key_cache_open(master, &cache, &error));
    for (int i = 0; i < 4 * 27; i++) {
        const int n = i / 2;
        struct mint_keys cached;
        struct mint_keys derived;
        key_cache_get(cache, audiences[n % 3], n / 3 % 3, n / 9 % 3, &cached);
        mint_keys_derive(master, audiences[n % 3], n / 3 % 3, n / 9 % 3, &derived);
        ck_assert_mem_eq(&cached, &derived, sizeof cached);
    }
    key_cache_close(cache);
}
END_TEST

bool add_tests(TCase *tests)
{
    tcase_add_test(tests, cached_keys_are_those_derived);
    tcase_add_test(tests, migrations_run_once_and_never_backwards);
    tcase_add_test(tests, unusable_databases_are_refused);
    ADD_ROWS(tests, changes_that_wait_share_a_commit, batches);
    ADD_ROWS(tests, filters, listings);
    tcase_add_test(tests, filters_with_many_grants);
    tcase_add_test(tests, a_missing_column_is_an_error);
    tcase_add_test(tests, an_edited_number_does_not_read_as_null);
    tcase_add_test(tests, pages_are_not_shifted_by_new_rows);
    ADD_ROWS(tests, no_error_shows_a_password, urls_with_passwords);
    tcase_add_test(tests, concurrent_writers_leave_no_gap);
    tcase_add_test(tests, values_come_back_as_they_went);
    ADD_ROWS(tests, counters_change_when_a_long_poll_should_wake, changes);
    if (postgres() == NULL)
        return true;
    tcase_add_test(tests, a_statement_has_a_time_limit);
    tcase_add_test(tests, a_server_that_hangs_is_given_up);
    tcase_add_test(tests, a_replica_hears_what_another_wrote);
    return true;
}
