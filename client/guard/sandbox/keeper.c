/* The keeper: the sandbox's parent, outside its namespaces. */
#include "guard/sandbox/launch.h"

#include "guard/channel.h"
#include "state/scratch.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/timerfd.h>
#include <sys/wait.h>

enum {
    REVOCATION_POLL_MS = 100
};

/* A copy of the caller's other descriptors would keep its pipes and locks open. */
static remit_status drop_descriptors(const struct launch *launch, int requests, remit_error *err)
{
    const struct placeholders *held = &launch->view.placeholders;
    int *kept = calloc(held->count + 4, sizeof *kept);
    if (kept == NULL)
        return FAIL_MEMORY(err);
    kept[0] = launch->reports;
    kept[1] = requests;
    kept[2] = held->journal_path != NULL ? held->journal : -1;
    kept[3] = launch->broker.listener;
    for (size_t i = 0; i < held->count; i++)
        kept[4 + i] = held->items[i].fd;
    descriptors_keep_only(kept, held->count + 4);
    free(kept);
    /* Nothing that is meant for standard error may end up on a connection. */
    SCOPED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    while (null >= 0 && null <= STDERR_FILENO)
        null = open("/dev/null", O_RDWR | O_CLOEXEC);
    return REMIT_OK;
}

/* Returns when init or the caller has gone, or the token has expired or been revoked. */
static remit_status watch(struct launch *launch, pid_t init, int requests, remit_error *err)
{
    /*
     * Signals for the caller's whole group, SIGKILL and SIGSTOP among them, must miss the keeper.
     */
    setsid();
    TRY(drop_descriptors(launch, requests, err));
    const struct claims *claims = &launch->view.token->held.claims;
    const struct itimerspec expiry = {.it_value = {.tv_sec = claims->expiry}};
    SCOPED_FD process = pidfd_open(init, 0);
    SCOPED_FD timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    if (process < 0 || timer < 0 || timerfd_settime(timer, TFD_TIMER_ABSTIME, &expiry, NULL) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot watch the sandbox");
    /* It is forked while this process has only one thread. */
    const pid_t broker = launch->broker.names != NULL ? fork() : 1;
    if (broker == 0)
        broker_main(&launch->broker, process);
    if (broker < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the broker");
    TRY(egress_start(&launch->egress, requests, launch->reports, err));
    channel_send(requests, MESSAGE_START, 0, -1);

    struct pollfd events[] = {{process, POLLIN}, {launch->reports, POLLRDHUP}, {timer, POLLIN}};
    for (;;) {
        if (poll(events, COUNT(events), REVOCATION_POLL_MS) > 0 && events[2].revents == 0)
            return REMIT_OK;
        TRY_AT(decide_alive(launch->view.token, err), err, "the command was ended");
        /* The timer can be a tick ahead of the clock that a check reads. */
        if (events[2].revents != 0)
            TRY_AT(claims_check_expiry(claims, claims->expiry, err), err, "the command was ended");
    }
}

static remit_status run(struct launch *launch, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    launch->requests = ends[0];
    const uid_t user = geteuid();
    const gid_t group = getegid();
    pid_t init = namespaces_fork(err);
    if (init < 0)
        return REMIT_SETUP;
    if (init == 0)
        init_main(launch, user, group);

    remit_status status = watch(launch, init, ends[1], err);
    /* Init is not reaped until every process of its namespace is gone, nor the broker until its
     * tools are. */
    kill(init, SIGKILL);
    while (wait(NULL) > 0)
        continue;
    if (status == REMIT_OK)
        egress_drain(&launch->egress);
    return status;
}

void keeper_main(struct launch *launch)
{
    (void)signal(SIGCHLD, SIG_DFL);
    remit_error error;
    if (run(launch, &error) != REMIT_OK)
        channel_send_error(launch->reports, MESSAGE_FAILED, &error);
    placeholders_clear(&launch->view.placeholders);
    scratch_sweep(launch->view.token->verifier->home);
    _exit(0);
}
