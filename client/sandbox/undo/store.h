/*
 * Where journals live: HOME_UNDO-UID/TASK/USER/, with both names hashed. Each sandbox holds a
 * shared lock on its task's directory, and undo and the sweep an exclusive one.
 */
#ifndef SANDBOX_UNDO_STORE_H
#define SANDBOX_UNDO_STORE_H

#include "base/buffer.h"
#include "base/clock.h"

#include <stdatomic.h>
#include <stdint.h>

#define STORE_SETTLED "settled"
#define STORE_REPLACED "replaced"

enum {
    STORE_LIFETIME = 7 * DAY, /* after the task's last sandbox, or its last undo */
    STORE_USER_SIZE = 1024
};

/* Why a journal may be incomplete. */
enum store_gap {
    GAP_UNOBSERVED = 1, /* a sandbox ran with a fixed view */
    GAP_UNLOGGED = 2    /* a path could not be noted */
};

/* The file "header", which every process that uses the journal maps. */
struct store_header {
    char format[16];
    unsigned char key[16]; /* so that a command can neither craft a collision nor forge a record */
    _Atomic int64_t used;  /* bytes of kept content */
    _Atomic int64_t evictable; /* of those, in ignored files */
    _Atomic uint32_t sessions;
    _Atomic uint32_t gaps;
    char user[STORE_USER_SIZE];
};

struct store {
    int tasks;
    int task;
    bool is_locked; /* by store_lock() */
    /* Once it is attached: */
    int directory;
    int log; /* for appending and reading */
    int kept;
    struct store_header *header;
    char *path; /* of `directory`; until then, of `task` */
};

#define STORE_CLOSED                                                                               \
    {                                                                                              \
        .tasks = -1, .task = -1, .directory = -1, .log = -1, .kept = -1                            \
    }

/* For a sandbox: makes the task's directory, and locks it. It waits for an undo to end. */
MUST_CHECK remit_status store_join(struct store *store, const char *home, const char *task,
                                   remit_error *err);

/* After store_join: opens that user's journal, which is made if it is missing. */
MUST_CHECK remit_status store_attach(struct store *store, const char *user, remit_error *err);

/*
 * For a reader. `user` may be NULL if only one has changed anything; if none has, `header` stays
 * NULL. REMIT_NOT_FOUND if no sandbox of the task has run within the lifetime.
 */
MUST_CHECK remit_status store_find(struct store *store, const char *home, const char *task,
                                   const char *user, remit_error *err);

/* Its last step, for a journal that was not there at first. */
MUST_CHECK remit_status store_open_journal(struct store *store, const char *user, remit_error *err);

/* After store_find, and without the lock: does a sandbox of the task run, or an undo? */
bool store_is_in_use(const struct store *store);

/* After store_find. False if a sandbox of the task, or an undo, still runs after `wait_ms`. */
MUST_CHECK bool store_lock(struct store *store, int wait_ms);

/* Starts the lifetime anew. */
void store_renew(const struct store *store);

/* Removes the journals whose lifetime is over. With `is_optional`, at most once an hour. */
void store_sweep(int tasks, bool is_optional);

uint64_t store_hash(const struct store *store, struct span bytes);

/* Would the home's file system still have its reserve after this many more bytes? */
bool store_has_room(const struct store *store, int64_t bytes);

void store_clear(struct store *store);

#endif
