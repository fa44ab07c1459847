#include "store/store.h"

#include "base/text.h"
#include "store/schema.h"

#include <pthread.h>
#include <semaphore.h>

struct store {
    const struct sql_driver *driver;
    char *location;
    struct sql *writer;
    pthread_t thread;
    bool thread_runs;

    pthread_mutex_t lock; /* over the fields below */
    pthread_cond_t wake;
    struct sql *idle_readers;
    struct change *queue;
    struct change **queue_end;
    bool closing;
};

static remit_status apply_all(struct sql *sql, struct change *batch, remit_error *err)
{
    TRY(sql_do(sql, sql->driver->begin, err));
    for (struct change *change = batch; change != NULL; change = change->next) {
        change->status = change->apply(sql, change->context, &change->error);
        if (change->status == REMIT_UNAVAILABLE || change->status == REMIT_NO_MEMORY) {
            *err = change->error;
            return change->status;
        }
    }
    return sql_do(sql, "COMMIT", err);
}

static void commit(struct sql *sql, struct change *batch)
{
    remit_error error;
    remit_status status = apply_all(sql, batch, &error);
    /* After an I/O error the transaction may be gone already, so this is allowed to fail. */
    if (status != REMIT_OK)
        sql->driver->run(sql, "ROLLBACK", NULL, NULL, NULL);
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
        commit(store->writer, batch);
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

struct awaited {
    struct change change;
    sem_t finished;
};

static void wake_waiter(struct change *change)
{
    sem_post(&((struct awaited *)change)->finished);
}

remit_status store_write(struct store *store, store_work *work, void *context, remit_error *err)
{
    struct awaited awaited = {.change = {.apply = work, .done = wake_waiter, .context = context}};
    sem_init(&awaited.finished, 0, 0);
    store_submit(store, &awaited.change);
    while (sem_wait(&awaited.finished) != 0)
        continue;
    sem_destroy(&awaited.finished);
    if (awaited.change.status != REMIT_OK && err != NULL)
        *err = awaited.change.error;
    return awaited.change.status;
}

remit_status store_read(struct store *store, store_work *work, void *context, remit_error *err)
{
    pthread_mutex_lock(&store->lock);
    struct sql *sql = store->idle_readers;
    if (sql != NULL)
        store->idle_readers = sql->next_idle;
    pthread_mutex_unlock(&store->lock);
    if (sql == NULL)
        TRY(store->driver->open(store->location, &sql, err));

    remit_status status = work(sql, context, err);
    pthread_mutex_lock(&store->lock);
    sql->next_idle = store->idle_readers;
    store->idle_readers = sql;
    pthread_mutex_unlock(&store->lock);
    return status;
}

/* The URL is never quoted: it may hold a password. */
static remit_status choose_driver(const char *url, struct store *store, remit_error *err)
{
    struct span path = span_of(url);
    bool is_sqlite = span_skip(&path, "sqlite://") || span_skip(&path, "sqlite:");
    if (!is_sqlite && url[strspn(url, TEXT_ALNUM "+")] == ':')
        return FAIL(err, REMIT_SETUP, "this version stores only in SQLite: give sqlite:PATH");
    /* SQLite gives these a meaning of its own: a database that is lost on exit, for one. */
    if (path.len == 0 || path.data[0] == ':' || string_starts(path.data, "file:"))
        return FAIL(err, REMIT_SETUP, "the database must be a file: give sqlite:PATH");
    store->driver = &sqlite_driver;
    return string_copy(path.data, &store->location, err);
}

static remit_status start(struct store *store, const char *url, remit_error *err)
{
    TRY(choose_driver(url, store, err));
    TRY(store->driver->open(store->location, &store->writer, err));
    /* If this fails, closing the connection undoes it. */
    TRY(sql_do(store->writer, store->driver->begin, err));
    TRY(schema_migrate(store->writer, err));
    TRY(sql_do(store->writer, "COMMIT", err));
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
        store->driver->close(sql);
    }
    if (store->writer != NULL)
        store->driver->close(store->writer);
    free(store->location);
    free(store);
}
