/*
 * The store: connections for reading, and one thread that writes. Changes that arrive during a
 * commit share the next one, so the cost of making them durable is shared too.
 */
#ifndef STORE_STORE_H
#define STORE_STORE_H

#include "store/sql.h"

#include <semaphore.h>

struct store;

/*
 * Work on a connection. In a change, a failure of the database undoes all that shares the commit.
 * Any other failure is the change's own, and must come before it writes.
 */
typedef remit_status store_work(struct sql *sql, void *context, remit_error *err);

/* It belongs to the store from store_submit until `done` is called. */
struct change {
    store_work *apply;
    void (*done)(struct change *change); /* called on the writing thread */
    void *context;
    remit_status status; /* REMIT_OK only once the change is durable */
    remit_error error;
    struct change *next;
};

/* `url` is as store_locate takes it. The schema is brought up to date. */
MUST_CHECK remit_status store_open(const char *url, struct store **out, remit_error *err);

/* Finishes the changes that were submitted. NULL is ignored. */
void store_close(struct store *store);

/* May other services write to it too? */
bool store_is_shared(const struct store *store);

/*
 * A connection that was lost, or whose server is not the primary, is opened again. Between attempts
 * that fail, work is refused at once.
 */
MUST_CHECK remit_status store_read(struct store *store, store_work *work, void *context,
                                   remit_error *err);
void store_submit(struct store *store, struct change *change);

/* Fails as the last commit did, if no read would show that cause, until another succeeds. */
MUST_CHECK remit_status store_check_writes(struct store *store, remit_error *err);

/* Submits a change and waits for it. */
MUST_CHECK remit_status store_write(struct store *store, store_work *work, void *context,
                                    remit_error *err);

/* store_write in two steps. Whoever starts a write must await it, once. */
struct awaited_change {
    struct change change;
    sem_t finished;
};

void store_start_write(struct store *store, store_work *work, void *context,
                       struct awaited_change *out);
MUST_CHECK remit_status store_await_write(struct awaited_change *awaited, remit_error *err);

#endif
