#include "service/sync.h"
#include "base/clock.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"
#include "sandbox/state/token_directory.h"
#include "service/login.h"
#include "verify/state/revocations.h"
#include "verify/state/spool.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>

enum {
    TICK_MICROSECONDS = 100000,
    BACKOFF_TICKS_MAX = 10,
    REPORT_SECONDS = 5
};

static const struct flag flags[] = {
    {"once", .help = "bring the host up to date, and exit"},
    {0},
};

/* One job's connection, and its recent failures. */
struct sync_job {
    const char *name;
    const char *home;
    struct remote remote;
    unsigned failures;
    remit_error last_error;
    bool is_behind;
};

static void sync_job_clear(struct sync_job *job)
{
    remote_clear(&job->remote);
}

/* Logs each new error once, and the recovery. Sleeps longer after each failure. */
static void log_and_back_off(struct sync_job *job, remit_status status, const remit_error *error)
{
    if (status == REMIT_OK && job->failures > 0)
        output_note("%s: working again", job->name);
    if (status != REMIT_OK &&
        (job->failures == 0 || !string_equal(error->message, job->last_error.message)))
        output_note("%s: %s; still trying", job->name, error->message);
    if (status != REMIT_OK)
        job->last_error = *error;
    if (status == REMIT_OK)
        job->failures = 0;
    else if (job->failures < BACKOFF_TICKS_MAX)
        job->failures++;
    for (unsigned i = 0; i < job->failures; i++)
        usleep(TICK_MICROSECONDS);
}

static remit_status ship(struct sync_job *job, bool report, remit_error *err)
{
    struct ship_result shipped;
    remit_status status = sync_receipts(job->remote.service, job->home, report, &shipped, err);
    if (shipped.rejected > 0)
        output_warning("the service rejected %" PRId64
                       " receipts as malformed, or as not of this audience's grants",
                       shipped.rejected);
    job->is_behind = !shipped.is_complete;
    return status;
}

static void sweep_home(const char *home, remit_error *last_error)
{
    remit_error error = {REMIT_OK};
    const bool is_swept = scratch_sweep_home(home, &error) == REMIT_OK;
    if ((spool_sweep(home, &error) != REMIT_OK || !is_swept) &&
        !string_equal(error.message, last_error->message))
        output_warning("%s", error.message);
    *last_error = error;
}

/* The service takes a host for stale once it has been silent for its audience's limit. */
static int64_t report_period(const char *home)
{
    SCOPED(revocation_list) list = {.fd = -1};
    if (revocation_list_open(home, &list, NULL) != REMIT_OK)
        return REPORT_SECONDS;
    const int64_t quarter = list.mark.stale_after / 4;
    if (quarter < 1)
        return 1;
    return quarter < REPORT_SECONDS ? quarter : REPORT_SECONDS;
}

/* A thread of its own, so that a backlog of receipts never delays a revocation. */
static void *shipping_thread(void *context)
{
    struct sync_job *job = context;
    remit_error last_sweep_error = {REMIT_OK};
    for (int64_t reported = 0, period = 0;; usleep(TICK_MICROSECONDS)) {
        remit_error error;
        bool is_due = llabs(clock_now() - reported) >= period;
        /* After a failure, always send something: only a response shows recovery. */
        log_and_back_off(job, ship(job, is_due || job->failures > 0, &error), &error);
        if (is_due) {
            reported = clock_now();
            period = report_period(job->home);
            sweep_home(job->home, &last_sweep_error);
        }
    }
    return NULL;
}

static sigset_t ending_signals(void)
{
    struct sigaction hangup;
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&set, SIGHUP);
    return set;
}

/* Every step can be repeated, but for the refresh of a login. */
static void *exit_on_signal(void *home)
{
    const sigset_t signals = ending_signals();
    int number = 0;
    sigwait(&signals, &number);
    login_lock(home);
    _exit(EXIT_SUCCESS);
}

/* A refused feed must not block the receipts, or hide their errors. */
static remit_status run_once(struct sync_job *feed, struct sync_job *receipts, remit_error *err)
{
    remit_error error;
    const remit_status status =
        sync_feed(feed->remote.service, feed->home, FEED_UPDATE, false, err);
    const remit_status shipped = ship(receipts, true, status == REMIT_OK ? err : &error);
    if (shipped == REMIT_OK && receipts->is_behind)
        output_warning("some receipts are not sent, because a process is writing to their file");
    if (status != REMIT_OK && shipped != REMIT_OK && !string_equal(error.message, err->message))
        output_warning("%s: %s", receipts->name, error.message);
    sweep_home(receipts->home, &receipts->last_error);
    return status != REMIT_OK ? status : shipped;
}

static remit_status sync_main(const struct options *options, remit_error *err)
{
    SCOPED_STRING home = NULL;
    TRY(home_find(options_value(options, "home"), &home, err));
    SCOPED(sync_job) feed = {"revocations", home};
    SCOPED(sync_job) receipts = {"receipts", home};
    TRY(service_connect_enrolled(home, &feed.remote.service, err));
    TRY(service_connect_enrolled(home, &receipts.remote.service, err));
    if (options_has(options, "once"))
        return run_once(&feed, &receipts, err);

    (void)signal(SIGPIPE, SIG_IGN);
    const sigset_t signals = ending_signals();
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    pthread_t thread;
    if ((errno = pthread_create(&thread, NULL, exit_on_signal, home)) != 0 ||
        (errno = pthread_create(&thread, NULL, shipping_thread, &receipts)) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    /* After a start or an outage the list may be stale, so the first answer is not waited for. */
    for (bool long_poll = false;; long_poll = feed.failures == 0)
        log_and_back_off(&feed, sync_feed(feed.remote.service, home, FEED_UPDATE, long_poll, err),
                         err);
}

const struct command sync_command = {
    .name = "sync",
    .usage = "[OPTIONS]",
    .about =
        "Keeps an enrolled host's keys and revocations current, and ships its receipts. It runs\n"
        "until it is stopped, and outlasts outages. Without it, the host soon denies every token.",
    .example = "remit sync --home /var/lib/remit-host",
    .flags = {flags},
    .run = sync_main,
};
