/* A list of directories to visit, to which each visit may add. Threads share a long one. */
#ifndef SANDBOX_PLAN_WALK_H
#define SANDBOX_PLAN_WALK_H

#include "base/error.h"

#include <pthread.h>

enum {
    WALK_THREADS_MAX = 8
};

/* The start of a visitor's own structure, from malloc(3). The walk frees it. */
struct walk_item {
    struct walk_item *next;
};

/* Start with the first two fields set, and the others as WALK_START has them. */
struct walk {
    remit_status (*visit)(void *context, const struct walk_item *item, remit_error *err);
    void *context;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct walk_item *items;
    size_t visits; /* that are under way */
    remit_status status;
    remit_error error;
};
#define WALK_START PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER

void walk_add(struct walk *walk, struct walk_item *item);

/*
 * Visits every item, or stops at the first failure. `threads` gives the most that may do so, and
 * gets how many did. Only the calling one is left afterwards.
 */
MUST_CHECK remit_status walk_run(struct walk *walk, size_t *threads, remit_error *err);
void walk_clear(struct walk *walk);

#endif
