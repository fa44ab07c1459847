#include "webhook/deliver.h"

#include "api/journal.h"
#include "api/metrics.h"
#include "webhook/post.h"
#include "webhook/queue.h"

#include <inttypes.h>
#include <sodium.h>
#include <sys/param.h>

enum {
    LEASE_SECONDS = 2 * POST_SECONDS,
    DOUBLINGS_MAX = 9
};

struct attempt {
    const struct receiver *receiver;
    struct webhook_event event;
    bool is_delivered;
    int64_t paused_until;
};

static void attempt_clear(struct attempt *attempt)
{
    webhook_event_clear(&attempt->event);
}

static remit_status find_due(struct sql *sql, void *context, remit_error *err)
{
    struct attempt *attempt = context;
    const struct receiver *receiver = attempt->receiver;
    const int64_t now = clock_now();
    SCOPED(webhook) row = {0};
    webhook_event_clear(&attempt->event);
    TRY(webhook_row_find(sql, receiver->id, &row, err));
    /* A lease of this home's is left from a crash, since a home has one service. */
    const bool is_ours = row.sender != NULL && string_equal(row.sender, receiver->service->host_id);
    if (now < row.busy_until && !is_ours)
        return REMIT_OK;
    return webhook_event_next(sql, receiver->id, now, &attempt->event, err);
}

static remit_status claim(struct sql *sql, void *context, remit_error *err)
{
    struct attempt *attempt = context;
    TRY(find_due(sql, attempt, err));
    if (!ROW_FOUND(&attempt->event))
        return REMIT_OK;
    return webhook_row_set_busy(sql, attempt->receiver->id, attempt->receiver->service->host_id,
                                clock_now() + LEASE_SECONDS, err);
}

static remit_status settle(struct sql *sql, void *context, remit_error *err)
{
    const struct attempt *attempt = context;
    if (attempt->is_delivered)
        TRY(webhook_event_remove(sql, &attempt->event, err));
    else
        TRY(webhook_event_update(sql, &attempt->event, err));
    return webhook_row_set_busy(sql, attempt->receiver->id, NULL, attempt->paused_until, err);
}

/* 2, 4, 8 and up to 512 seconds, and up to an eighth more at random. */
static int64_t back_off(int64_t attempts)
{
    const uint32_t seconds = 1U << MIN(attempts, DOUBLINGS_MAX);
    return seconds + randombytes_uniform(seconds / 8 + 1);
}

/* Other events wait only if the receiver is in trouble, and not if it dislikes this one. */
static int64_t pause_for(const struct post_reply *reply)
{
    const long status = reply->status;
    if (status != 0 && status != 429 && (status < 502 || status > 504))
        return 0;
    return MAX(1, reply->retry_after);
}

static void schedule_retry(struct attempt *attempt, struct post_reply reply, const char *cause)
{
    struct webhook_event *event = &attempt->event;
    const int64_t now = clock_now();
    /* A second more, since part of this one has passed. */
    reply.retry_after = MIN(reply.retry_after, QUEUE_WAIT_MAX - 1) + (reply.retry_after > 0);
    event->attempts = MIN(MAX(event->attempts, 0), INT32_MAX) + 1;
    const int64_t delay = back_off(event->attempts);
    event->due_at = now + MAX(delay, reply.retry_after);
    attempt->paused_until = now + pause_for(&reply);
    journal_printf("warning", "%s: attempt %" PRId64 " of msg_%.32s failed: %s",
                   attempt->receiver->label, event->attempts, event->id, cause);
}

remit_status deliver_next(struct receiver *receiver, const atomic_bool *stopping, bool *has_tried,
                          remit_error *err)
{
    struct store *store = receiver->service->store;
    SCOPED(attempt) attempt = {receiver};
    /* It reads first, so that an idle service does not write. */
    if (!receiver->is_gone)
        TRY(store_read(store, find_due, &attempt, err));
    if (ROW_FOUND(&attempt.event))
        TRY(store_write(store, claim, &attempt, err));
    *has_tried = ROW_FOUND(&attempt.event);
    if (!*has_tried)
        return REMIT_OK;

    struct post_reply reply = {0};
    remit_error failure;
    attempt.is_delivered =
        post_event(receiver, &attempt.event, stopping, &reply, &failure) == REMIT_OK;
    metrics_add(attempt.is_delivered ? METRIC_WEBHOOK_DELIVERED : METRIC_WEBHOOK_FAILED, 1);
    if (!attempt.is_delivered)
        schedule_retry(&attempt, reply, failure.message);
    receiver->is_gone = reply.status == 410;
    if (receiver->is_gone)
        journal_printf("error", "%s: it is gone, and is not called again until remitd restarts",
                       receiver->label);
    return store_write(store, settle, &attempt, err);
}
