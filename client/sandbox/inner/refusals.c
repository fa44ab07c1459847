#include "sandbox/inner/refusals.h"

#include "base/clock.h"
#include "base/text.h"
#include "verify/receipt.h"

#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    ACTION_SIZE = 16,
    TARGET_SIZE = 1024,
    LOCK_WAIT_SECONDS = 1
};

struct noted_refusal {
    uint64_t order; /* 0 in an unused slot */
    int64_t time;
    int64_t count;
    char action[ACTION_SIZE];
    char target[TARGET_SIZE];
    char reason[REMIT_MESSAGE_SIZE];
};

struct refusal_log {
    pthread_mutex_t lock;
    uint64_t last_order;
    int64_t dropped;
    struct noted_refusal slots[REFUSALS_MAX];
};

static struct refusal_log *shared_log;

/* Another process may have been killed or stopped with the lock, and the supervisor must go on. */
static bool lock_log(void)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += LOCK_WAIT_SECONDS;
    const int failure = pthread_mutex_timedlock(&shared_log->lock, &deadline);
    return failure == 0 ||
           (failure == EOWNERDEAD && pthread_mutex_consistent(&shared_log->lock) == 0);
}

/* A repeat keeps its slot, so that a loop does not push the others out. */
static struct noted_refusal *take_slot(const char *reason)
{
    struct noted_refusal *oldest = shared_log->slots;
    for (struct noted_refusal *slot = shared_log->slots; slot < shared_log->slots + REFUSALS_MAX;
         slot++) {
        if (slot->order != 0 && string_equal(slot->reason, reason))
            return slot;
        if (slot->order < oldest->order)
            oldest = slot;
    }
    shared_log->dropped += oldest->count;
    *oldest = (struct noted_refusal){0};
    return oldest;
}

static void note_refusal(const char *action, const char *target, const remit_error *reason)
{
    remit_error safe;
    SCOPED(buffer) shown = {0};
    error_set(&safe, REMIT_DENIED, 0, "%s", target);
    buffer_add_string(&shown, safe.message);
    text_clip(&shown, 0, TARGET_SIZE - sizeof "...");
    /* The end of a command is no action. */
    if (string_equal(action, "exit") || !lock_log())
        return;
    struct noted_refusal *slot = take_slot(reason->message);
    (void)snprintf(slot->action, sizeof slot->action, "%s", action);
    (void)snprintf(slot->target, sizeof slot->target, "%s", buffer_text(&shown));
    (void)snprintf(slot->reason, sizeof slot->reason, "%s", reason->message);
    slot->time = clock_now();
    slot->count++;
    slot->order = ++shared_log->last_order;
    pthread_mutex_unlock(&shared_log->lock);
}

remit_status refusals_join(int fd, remit_error *err)
{
    void *shared = mmap(NULL, sizeof *shared_log, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (shared == MAP_FAILED)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot map the list of refusals");
    shared_log = shared;
    receipt_observe_refusals(note_refusal);
    return REMIT_OK;
}

remit_status refusals_create(int *fd, remit_error *err)
{
    *fd = memfd_create("refusals", MFD_CLOEXEC);
    if (*fd < 0 || ftruncate(*fd, sizeof *shared_log) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a file in memory");
    TRY(refusals_join(*fd, err));
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shared_log->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return REMIT_OK;
}

/* The one that came next after `order`, or NULL. */
static const struct noted_refusal *find_next(uint64_t order)
{
    const struct noted_refusal *next = NULL;
    for (size_t i = 0; i < REFUSALS_MAX; i++) {
        const struct noted_refusal *slot = &shared_log->slots[i];
        if (slot->order > order && (next == NULL || slot->order < next->order))
            next = slot;
    }
    return next;
}

static remit_status describe_log(json_t **out, remit_error *err)
{
    json_auto_t *rows = json_array();
    for (const struct noted_refusal *slot = find_next(0); slot != NULL;
         slot = find_next(slot->order))
        TRY(document_append(rows,
                            json_pack("{s:s,s:s,s:o,s:o,s:I}", "time", time_format(slot->time).text,
                                      "action", slot->action, "target",
                                      document_safe_string(slot->target, TARGET_SIZE), "reason",
                                      document_safe_string(slot->reason, REMIT_MESSAGE_SIZE),
                                      "count", (json_int_t)slot->count),
                            err));
    *out = json_pack("{s:O,s:I}", "refusals", rows, "dropped", (json_int_t)shared_log->dropped);
    return *out == NULL ? FAIL_MEMORY(err) : REMIT_OK;
}

remit_status refusals_read(json_t **out, remit_error *err)
{
    if (shared_log == NULL || !lock_log())
        return FAIL(err, REMIT_SYSTEM, "cannot read the list of refusals");
    const remit_status status = describe_log(out, err);
    pthread_mutex_unlock(&shared_log->lock);
    return status;
}
