#include "store/store.h"

#include "base/clock.h"
#include "store/connect.h"
#include "store/schema.h"
#include "store/service_table.h"
#include "store/sqlite.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>

enum {
    PAUSE_FIRST_MS = 50,
    PAUSE_MAX_MS = 2000,
    NO_PRIMARY = -1
};

struct store {
    char *url;
    struct store_address address;
    struct sql *writer;
    pthread_t thread;
    bool thread_runs;
    struct sqlite_files files;
    _Atomic int64_t instance; /* the server that the newest connection reached, or NO_PRIMARY */
    _Atomic int64_t revoking_changes; /* their count at the last commit */

    pthread_mutex_t lock; /* over the fields below */
    pthread_cond_t wake;
    struct sql *idle_readers;
    struct change *queue;
    struct change **queue_end;
    bool closing;
    int64_t pause_ms; /* 0 unless the last attempt to connect failed */
    int64_t retry_at_ms;
    remit_error failure;
    remit_error write_failure; /* REMIT_OK unless the last commit failed */
};

static remit_status fail_as(const remit_error *failure, remit_error *err)
{
    return FAIL_STORE(err, failure->os_error, "%s", failure->message);
}

/* While the database is down, one thread at a time retries it, and the others fail at once. */
static remit_status begin_connect_attempt(struct store *store, remit_error *err)
{
    remit_status status = REMIT_OK;
    pthread_mutex_lock(&store->lock);
    if (store->pause_ms > 0 && clock_uptime_ms() < store->retry_at_ms)
        status = fail_as(&store->failure, err);
    else
        store->retry_at_ms = INT64_MAX;
    pthread_mutex_unlock(&store->lock);
    return status;
}

static void end_connect_attempt(struct store *store, const remit_error *failure)
{
    pthread_mutex_lock(&store->lock);
    if (failure == NULL)
        store->pause_ms = 0;
    else
        store->pause_ms = MIN(MAX(2 * store->pause_ms, PAUSE_FIRST_MS), PAUSE_MAX_MS);
    store->retry_at_ms = clock_uptime_ms() + store->pause_ms;
    if (failure != NULL)
        store->failure = *failure;
    pthread_mutex_unlock(&store->lock);
}

/* A server that lacks revocations made here would bring their tokens back to life. */
static remit_status switch_server(struct store *store, struct sql *sql, remit_error *err)
{
    const int64_t known = store->revoking_changes;
    int64_t found = 0;
    TRY(revoking_changes_count(sql, &found, err));
    if (found < known)
        return FAIL_STORE(err, CAUSE_ROLLED_BACK,
                          "the database lacks revocations or changes of clients that it had "
                          "committed: bring back the server that has them, or stop every replica "
                          "and run remitdb recover");
    store->instance = sql->instance;
    return REMIT_OK;
}

static remit_status reconnect(struct store *store, struct sql **out, remit_error *err)
{
    SCOPED_SQL sql = NULL;
    TRY(store->address.driver->open(store->address.location, &sql, err));
    if (sql->instance != store->instance)
        TRY(switch_server(store, sql, err));
    *out = sql;
    sql = NULL;
    return REMIT_OK;
}

/*
 * Makes *sql a connection that works. Once any connection has reached another server, all follow
 * it, so that no reader stays where the writer has left.
 */
static remit_status ensure_connection(struct store *store, struct sql **sql, remit_error *err)
{
    TRY(sqlite_files_check(&store->files, err));
    if (*sql != NULL && (*sql)->instance == store->instance && (*sql)->driver->is_usable(*sql))
        return REMIT_OK;
    sql_clear(sql);
    TRY(begin_connect_attempt(store, err));
    remit_error failure;
    const bool opened = reconnect(store, sql, &failure) == REMIT_OK;
    end_connect_attempt(store, opened ? NULL : &failure);
    if (!opened && failure.os_error == CAUSE_READ_ONLY && store_is_shared(store))
        store->instance = NO_PRIMARY;
    return opened ? REMIT_OK : fail_as(&failure, err);
}

static remit_status apply_all(struct store *store, struct change *batch, remit_error *err)
{
    TRY(ensure_connection(store, &store->writer, err));
    struct sql *sql = store->writer;
    TRY(sql_begin(sql, err));
    /* A newer replica may have migrated it since this one started. */
    TRY(error_recast(schema_check(sql, err), REMIT_UNAVAILABLE, err));
    for (struct change *change = batch; change != NULL; change = change->next) {
        change->status = change->apply(sql, change->context, &change->error);
        if (change->status == REMIT_UNAVAILABLE || change->status == REMIT_NO_MEMORY) {
            *err = change->error;
            return change->status;
        }
    }
    int64_t revoking_changes = 0;
    TRY(revoking_changes_count(sql, &revoking_changes, err));
    TRY(sql_exec(sql, "COMMIT", err));
    store->revoking_changes = revoking_changes;
    return REMIT_OK;
}

/* Reads fail for these causes too, and notice sooner when they end. */
static bool stops_reads(const struct store *store, int cause)
{
    return cause == CAUSE_DOWN || cause == CAUSE_REFUSED || cause == CAUSE_ROLLED_BACK ||
           cause == CAUSE_REPLACED || (cause == CAUSE_READ_ONLY && store_is_shared(store));
}

/* If every change in a batch failed by itself, nothing was written, and the status is unknown. */
static void record_write_status(struct store *store, const struct change *batch,
                                const remit_error *error)
{
    while (error->status == REMIT_OK && batch != NULL && batch->status != REMIT_OK)
        batch = batch->next;
    if (batch == NULL || stops_reads(store, error->os_error))
        return;
    pthread_mutex_lock(&store->lock);
    store->write_failure = *error;
    pthread_mutex_unlock(&store->lock);
}

static void commit(struct store *store, struct change *batch)
{
    remit_error error = {REMIT_OK};
    remit_status status = apply_all(store, batch, &error);
    if (status != REMIT_OK && store->writer != NULL)
        sql_rollback(store->writer);
    record_write_status(store, batch, &error);
    while (batch != NULL) {
        struct change *change = batch;
        batch = change->next;
        if (status != REMIT_OK) {
            change->status = status;
            change->error = error;
        }
        change->done(change);
    }
}

static struct change *await_batch(struct store *store)
{
    pthread_mutex_lock(&store->lock);
    while (store->queue == NULL && !store->closing)
        pthread_cond_wait(&store->wake, &store->lock);
    struct change *batch = store->queue;
    store->queue = NULL;
    store->queue_end = &store->queue;
    pthread_mutex_unlock(&store->lock);
    return batch;
}

static void *write_batches(void *context)
{
    struct store *store = context;
    for (struct change *batch; (batch = await_batch(store)) != NULL;)
        commit(store, batch);
    return NULL;
}

void store_submit(struct store *store, struct change *change)
{
    change->next = NULL;
    pthread_mutex_lock(&store->lock);
    *store->queue_end = change;
    store->queue_end = &change->next;
    pthread_cond_signal(&store->wake);
    pthread_mutex_unlock(&store->lock);
}

static void wake_waiter(struct change *change)
{
    sem_post(&((struct awaited_change *)change)->finished);
}

void store_start_write(struct store *store, store_work *work, void *context,
                       struct awaited_change *out)
{
    out->change = (struct change){.apply = work, .done = wake_waiter, .context = context};
    sem_init(&out->finished, 0, 0);
    store_submit(store, &out->change);
}

remit_status store_await_write(struct awaited_change *awaited, remit_error *err)
{
    while (sem_wait(&awaited->finished) != 0)
        continue;
    sem_destroy(&awaited->finished);
    if (awaited->change.status != REMIT_OK && err != NULL)
        *err = awaited->change.error;
    return awaited->change.status;
}

remit_status store_write(struct store *store, store_work *work, void *context, remit_error *err)
{
    struct awaited_change awaited;
    store_start_write(store, work, context, &awaited);
    return store_await_write(&awaited, err);
}

remit_status store_read(struct store *store, store_work *work, void *context, remit_error *err)
{
    pthread_mutex_lock(&store->lock);
    struct sql *sql = store->idle_readers;
    if (sql != NULL)
        store->idle_readers = sql->next_idle;
    pthread_mutex_unlock(&store->lock);

    remit_status status = ensure_connection(store, &sql, err);
    if (sql == NULL)
        return status;
    if (status == REMIT_OK)
        status = work(sql, context, err);
    pthread_mutex_lock(&store->lock);
    sql->next_idle = store->idle_readers;
    store->idle_readers = sql;
    pthread_mutex_unlock(&store->lock);
    return status;
}

remit_status store_check_writes(struct store *store, remit_error *err)
{
    remit_status status = REMIT_OK;
    pthread_mutex_lock(&store->lock);
    if (store->write_failure.status != REMIT_OK)
        status = fail_as(&store->write_failure, err);
    pthread_mutex_unlock(&store->lock);
    return status;
}

bool store_is_shared(const struct store *store)
{
    return store->address.driver->is_shared;
}

static remit_status start(struct store *store, const char *url, remit_error *err)
{
    TRY(string_copy(url, &store->url, err));
    TRY(store_locate(store->url, &store->address, err));
    TRY(store_connect(store->address, &store->writer, err));
    TRY(switch_server(store, store->writer, err));
    if (store->address.driver == &sqlite_driver)
        TRY(sqlite_files_record(store->writer, &store->files, err));
    errno = pthread_create(&store->thread, NULL, write_batches, store);
    store->thread_runs = errno == 0;
    return store->thread_runs ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
}

remit_status store_open(const char *url, struct store **out, remit_error *err)
{
    struct store *store = malloc(sizeof *store);
    if (store == NULL)
        return FAIL_MEMORY(err);
    *store = (struct store){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER,
                            .queue_end = &store->queue};
    remit_status status = start(store, url, err);
    if (status == REMIT_OK)
        *out = store;
    else
        store_close(store);
    return status;
}

void store_close(struct store *store)
{
    if (store == NULL)
        return;
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_signal(&store->wake);
    pthread_mutex_unlock(&store->lock);
    if (store->thread_runs)
        pthread_join(store->thread, NULL);

    while (store->idle_readers != NULL) {
        struct sql *sql = store->idle_readers;
        store->idle_readers = sql->next_idle;
        sql_clear(&sql);
    }
    sql_clear(&store->writer);
    sqlite_files_clear(&store->files);
    string_clear(&store->url);
    free(store);
}
