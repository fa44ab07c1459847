#include "upkeep.h"

#include "approvals.h"
#include "base/clock.h"
#include "own_host.h"
#include "state/scratch.h"

#include <stdio.h>

enum {
    TICK_MICROSECONDS = 200000
};

/* True once in each period, and at once if the clock was set back. */
static bool is_due(int64_t *last, int64_t period)
{
    const int64_t now = clock_now();
    bool due = now - *last >= period || now < *last;
    *last = due ? now : *last;
    return due;
}

/* A trouble that lasts is told once. */
static void tell(remit_status status, const remit_error *error, remit_error *told)
{
    if (status != REMIT_OK && !string_equal(error->message, told->message))
        (void)fprintf(stderr, "remitd: %s\n", error->message);
    *told = status != REMIT_OK ? *error : (remit_error){REMIT_OK};
}

struct collector {
    struct service *service;
    atomic_bool stopping;
};

/* A thread of its own, because a backlog of receipts must not let the revocation list go stale. */
static void *collect(void *context)
{
    struct collector *collector = context;
    struct service *service = collector->service;
    remit_error error;
    remit_error told = {REMIT_OK};
    remit_error told_of_approvals = {REMIT_OK};
    for (int64_t reported = 0, expired = 0, swept = clock_now(); !collector->stopping;
         usleep(TICK_MICROSECONDS / 2)) {
        tell(own_host_collect(service, is_due(&reported, service_heartbeat(service)), &error),
             &error, &told);
        if (is_due(&expired, 1))
            tell(approvals_expire(service, &error), &error, &told_of_approvals);
        /* A host that has stopped running things must still lose what expired tokens left. */
        if (is_due(&swept, MINUTE))
            scratch_sweep(service->home);
    }
    return NULL;
}

remit_status upkeep_run(struct server *server, const sigset_t *stop_signals, remit_error *err)
{
    struct collector collector = {server->service};
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, collect, &collector)) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");

    const struct timespec tick = {.tv_nsec = TICK_MICROSECONDS * 1000L};
    remit_error error;
    remit_error told = {REMIT_OK};
    for (int64_t published = clock_now(); sigtimedwait(stop_signals, NULL, &tick) < 0;) {
        server_tick(server);
        if (is_due(&published, service_heartbeat(server->service)))
            tell(own_host_publish(server->service, &error), &error, &told);
    }
    collector.stopping = true;
    pthread_join(thread, NULL);
    return REMIT_OK;
}
