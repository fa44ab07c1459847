#include "daemon/background.h"

#include "api/journal.h"
#include "base/clock.h"
#include "domain/approvals.h"
#include "domain/local_host.h"
#include "domain/staleness.h"
#include "sandbox/state/token_directory.h"
#include "scope/request.h"
#include "verify/state/spool.h"
#include "webhook/deliver.h"
#include "webhook/queue.h"

#include <inttypes.h>
#include <malloc.h>
#include <signal.h>

enum {
    TICK_MICROSECONDS = 200000,
    TRIM_SECONDS = 5,
    SWEEP_SECONDS = 5,
    /* For the store to finish its last commit, after the drain. */
    FINAL_COMMIT_SECONDS = 20
};

/* True once in each period, and at once if the clock was set back. */
static bool is_due(int64_t *last, int64_t period)
{
    const int64_t now = clock_now();
    bool due = now - *last >= period || now < *last;
    *last = due ? now : *last;
    return due;
}

/* Logs an error unless it repeats the last one. */
static void log_error_once(remit_status status, const remit_error *error, remit_error *last_error)
{
    if (status != REMIT_OK && !string_equal(error->message, last_error->message))
        journal_printf("error", "%s", error->message);
    *last_error = status != REMIT_OK ? *error : (remit_error){REMIT_OK};
}

static void log_rejected(void)
{
    const int64_t count = local_host_take_rejected();
    if (count > 0)
        journal_printf("warning",
                       "%" PRId64 " receipts in this home were dropped as malformed, or as not of "
                       "its audience's grants",
                       count);
}

struct workers {
    struct service *service;
    struct census *census;
    atomic_size_t next_receiver;
    atomic_bool stopping;
};

/* A thread of its own, because a backlog of receipts must not let the revocation list go stale. */
static void *collect(void *context)
{
    struct workers *workers = context;
    struct service *service = workers->service;
    remit_error error;
    remit_error last_error = {REMIT_OK};
    remit_error last_expiry_error = {REMIT_OK};
    remit_error last_spool_error = {REMIT_OK};
    remit_error last_sweep_error = {REMIT_OK};
    for (int64_t reported = 0, expired = 0, trimmed = 0, swept = 0; !workers->stopping;
         usleep(TICK_MICROSECONDS / 2)) {
        log_error_once(
            local_host_collect(
                service, is_due(&reported, staleness_heartbeat(service, AUDIENCE_DEFAULT)), &error),
            &error, &last_error);
        if (is_due(&expired, 1)) {
            log_error_once(approvals_expire(service, &error), &error, &last_expiry_error);
            log_error_once(spool_sweep(service->home, &error), &error, &last_spool_error);
            log_rejected();
        }
        /* Remove the scratch directories of expired tokens, even on an idle host. */
        if (is_due(&swept, SWEEP_SECONDS))
            log_error_once(scratch_sweep_home(service->home, &error), &error, &last_sweep_error);
        /* Otherwise the holes that closed connections leave in the heap stay resident for good. */
        if (is_due(&trimmed, TRIM_SECONDS))
            malloc_trim(0);
    }
    return NULL;
}

/* A separate thread, because timeouts and signals must not wait for a slow store. */
static void *publish(void *context)
{
    struct workers *workers = context;
    remit_error error;
    remit_error last_error = {REMIT_OK};
    for (int64_t published = clock_now(); !workers->stopping; usleep(TICK_MICROSECONDS / 2))
        if (is_due(&published, staleness_heartbeat(workers->service, AUDIENCE_DEFAULT)))
            log_error_once(local_host_publish(workers->service, &error), &error, &last_error);
    return NULL;
}

static void *measure(void *context)
{
    struct workers *workers = context;
    remit_error error;
    remit_error last_error = {REMIT_OK};
    for (int64_t measured = clock_now(); !workers->stopping; usleep(TICK_MICROSECONDS / 2))
        if (is_due(&measured, 1))
            log_error_once(census_take(workers->census, &error), &error, &last_error);
    return NULL;
}

/* A thread for each receiver, so that a slow one holds up only its own events. */
static void *notify(void *context)
{
    struct workers *workers = context;
    struct receiver *receiver = &workers->census->receivers->items[workers->next_receiver++];
    remit_error error;
    remit_error last_error = {REMIT_OK};
    for (int64_t maintained = clock_now(), watched = 0; !workers->stopping;) {
        bool has_tried = false;
        remit_status status = queue_fill(receiver, is_due(&watched, 1), &error);
        if (status == REMIT_OK && is_due(&maintained, MINUTE))
            status = queue_maintain(receiver, &error);
        if (status == REMIT_OK)
            status = deliver_next(receiver, &workers->stopping, &has_tried, &error);
        log_error_once(status, &error, &last_error);
        if (!has_tried || status != REMIT_OK)
            usleep(TICK_MICROSECONDS);
    }
    return NULL;
}

static sigset_t handled_signals(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    return signals;
}

void background_block_signals(void)
{
    const sigset_t signals = handled_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
}

static void serve_until_stopped(struct server *server)
{
    const sigset_t signals = handled_signals();
    const struct timespec tick = {.tv_nsec = TICK_MICROSECONDS * 1000L};
    int64_t reloaded = clock_now();
    remit_error error;
    remit_error last_error = {REMIT_OK};
    for (int number = 0; number != SIGINT && number != SIGTERM;
         number = sigtimedwait(&signals, NULL, &tick)) {
        server_tick(server);
        log_error_once(local_host_check_progress(&error), &error, &last_error);
        if (server->tls != NULL && (number == SIGHUP || is_due(&reloaded, 1)))
            tls_reload(server->tls, number == SIGHUP);
    }
    /* If the store hangs, this ends the process: all that was acknowledged is durable already. */
    alarm((unsigned)server->limits->drain_seconds + FINAL_COMMIT_SECONDS);
    server_drain(server);
}

remit_status background_run(struct server *server, struct census *census, remit_error *err)
{
    static void *(*const jobs[])(void *) = {collect, publish, measure};
    struct workers workers = {server->service, census};
    pthread_t threads[COUNT(jobs) + RECEIVERS_MAX];
    const size_t count = COUNT(jobs) + census->receivers->count;
    size_t started = 0;
    while (started < count &&
           (errno = pthread_create(&threads[started], NULL,
                                   started < COUNT(jobs) ? jobs[started] : notify, &workers)) == 0)
        started++;
    const remit_status status =
        started < count ? FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread") : REMIT_OK;
    if (status == REMIT_OK)
        serve_until_stopped(server);
    workers.stopping = true;
    while (started > 0)
        pthread_join(threads[--started], NULL);
    return status;
}
