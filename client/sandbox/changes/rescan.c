/*
 * Masking the denied paths that the host adds while a command runs. A command cannot make one. A
 * watch on every directory would cost each launch more than the search does, so this searches
 * again.
 */
#include "sandbox/changes/state.h"

#include "base/clock.h"
#include "sandbox/runtime/update.h"

enum {
    PAUSE_MS = 100,
    REST_FACTOR = 50 /* each kind of search takes at most a fiftieth of the time */
};

static remit_status mask_new_paths(struct changes *changes, const struct mounts *found,
                                   remit_error *err)
{
    for (size_t i = 0; i < found->count; i++) {
        const char *path = found->items[i].path;
        if (found->items[i].access != ACCESS_NONE ||
            places_find(changes->places, path) != PLACE_HOST)
            continue;
        TRY(update_mask(changes->setup.updates, path, err));
        TRY(places_hide(changes->places, path, err));
        view_notify(changes->setup.view,
                    "%.512s was made from outside the sandbox, and was briefly unprotected", path);
    }
    return REMIT_OK;
}

/* Gives the time at which this kind of search is due again. */
static int64_t search(struct changes *changes, bool is_deep)
{
    const int64_t start = clock_awake_ms();
    SCOPED(mounts) found = {0};
    remit_error error;
    if (!changes_lock(changes))
        return INT64_MAX;
    const struct view *view = changes->setup.view;
    changes_unlock(changes);
    remit_status status = view_search_again(view, is_deep, &found, &error);
    const int64_t end = clock_awake_ms();
    if (!changes_lock(changes))
        return INT64_MAX;
    if (status == REMIT_OK && view == changes->setup.view)
        status = mask_new_paths(changes, &found, &error);
    if (status != REMIT_OK)
        view_notify(changes->setup.view, "cannot hide newly denied paths: %s", error.message);
    changes_unlock(changes);
    return end + (status == REMIT_OK ? (end - start) * REST_FACTOR : (int64_t)MINUTE * 1000);
}

/* A sum that changes with the names in any granted directory itself. */
static uint64_t sum_root_times(const struct view *view)
{
    uint64_t sum = 0;
    const char *root = NULL;
    json_t *access = NULL;
    struct stat info;
    json_object_foreach(view->roots, root, access)
        if (lstat(root, &info) == 0 && S_ISDIR(info.st_mode))
            sum += (uint64_t)info.st_ctim.tv_sec * 1000000000 + (uint64_t)info.st_ctim.tv_nsec;
    return sum;
}

void changes_catch_up(struct changes *changes)
{
    if (changes == NULL || !changes_lock(changes))
        return;
    const uint64_t sum = sum_root_times(changes->setup.view);
    changes_unlock(changes);
    if (sum == changes->searched_sum)
        return;
    search(changes, false);
    changes->searched_sum = sum;
}

static void *search_repeatedly(void *context)
{
    struct changes *changes = context;
    int64_t deep_at = clock_awake_ms() + changes->setup.view->search_ms * REST_FACTOR;
    for (int64_t shallow_at = 0; shallow_at != INT64_MAX && deep_at != INT64_MAX;) {
        usleep(PAUSE_MS * 1000);
        if (clock_awake_ms() >= deep_at)
            deep_at = search(changes, true);
        else if (clock_awake_ms() >= shallow_at)
            shallow_at = search(changes, false);
    }
    return NULL;
}

remit_status rescan_start(struct changes *changes, remit_error *err)
{
    if (!thread_start(search_repeatedly, changes))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    return REMIT_OK;
}
