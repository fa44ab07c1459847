#include "sandbox/plan/walk.h"

#include <sched.h>

/* A small tree is done before a thread would be of use. */
enum {
    VISITS_ALONE = 64
};

void walk_add(struct walk *walk, struct walk_item *item)
{
    pthread_mutex_lock(&walk->lock);
    item->next = walk->items;
    walk->items = item;
    pthread_cond_signal(&walk->changed);
    pthread_mutex_unlock(&walk->lock);
}

/* With the lock held. NULL once the walk is over. */
static struct walk_item *take_item(struct walk *walk)
{
    while (walk->items == NULL && walk->visits > 0)
        pthread_cond_wait(&walk->changed, &walk->lock);
    struct walk_item *item = walk->status == REMIT_OK ? walk->items : NULL;
    if (item == NULL)
        pthread_cond_broadcast(&walk->changed);
    else
        walk->items = item->next;
    return item;
}

/* False once the walk is over. */
static bool visit_items(struct walk *walk, size_t most)
{
    pthread_mutex_lock(&walk->lock);
    for (struct walk_item *item; most > 0 && (item = take_item(walk)) != NULL; most--) {
        walk->visits++;
        pthread_mutex_unlock(&walk->lock);
        remit_error error;
        const remit_status status = walk->visit(walk->context, item, &error);
        free(item);
        pthread_mutex_lock(&walk->lock);
        walk->visits--;
        if (status != REMIT_OK && walk->status == REMIT_OK) {
            walk->status = status;
            walk->error = error;
        }
    }
    pthread_mutex_unlock(&walk->lock);
    return most == 0;
}

static void *visit_all(void *walk)
{
    visit_items(walk, SIZE_MAX);
    return NULL;
}

static size_t count_processors(void)
{
    cpu_set_t set;
    return sched_getaffinity(0, sizeof set, &set) == 0 ? (size_t)CPU_COUNT(&set) : 1;
}

remit_status walk_run(struct walk *walk, size_t *threads, remit_error *err)
{
    pthread_t others[WALK_THREADS_MAX - 1];
    size_t count = 0;
    if (visit_items(walk, VISITS_ALONE)) {
        const size_t processors = count_processors();
        while (count < COUNT(others) && count + 1 < *threads && count + 1 < processors &&
               pthread_create(&others[count], NULL, visit_all, walk) == 0)
            count++;
        visit_all(walk);
    }
    for (size_t i = 0; i < count; i++)
        pthread_join(others[i], NULL);
    *threads = count + 1;
    if (walk->status != REMIT_OK && err != NULL)
        *err = walk->error;
    return walk->status;
}

void walk_clear(struct walk *walk)
{
    for (struct walk_item *item; (item = walk->items) != NULL; free(item))
        walk->items = item->next;
}
