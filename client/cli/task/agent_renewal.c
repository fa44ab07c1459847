#include "cli/task/agent_renewal.h"

#include "base/clock.h"
#include "cli/request/mint.h"
#include "cli/task/task_launch.h"
#include "cli/task/task_life.h"
#include "program/process.h"
#include "service/login.h"
#include "service/problem.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    TICK_NANOSECONDS = 250 * 1000 * 1000,
    SERVICE_CHECK = 2 * MINUTE,
    END_NOTICE = 5 * MINUTE,
    RETRY_MAX = 10, /* seconds, while the service is unavailable */
    REFUSED_RETRY_MIN = 5
};

struct renewer {
    const struct options *options;
    const char *home;
    struct task *task;
    struct notices notices;
    int64_t retry_at;
    int64_t checked_at; /* when the local service was last looked for */
    int failures;
    char request[ID_SIZE]; /* of a renewal that needed approval, so that it is asked for once */
    bool is_pending;
    bool is_revoked;
    int64_t announced_expiry; /* of the token whose failed renewal was announced */
    int64_t announced_end;
};

static int64_t lifetime(const struct task *task)
{
    return task_time(task, "expiry") - task_time(task, "issued");
}

static bool is_due(const struct task *task, int64_t now)
{
    const int64_t end = task_time(task, "end");
    if (end != 0 && (task_time(task, "expiry") >= end || now >= end))
        return false;
    return now >= task_time(task, "expiry") - lifetime(task) / 2;
}

/* A request that was cancelled or timed out is made again. One that a person refused is not. */
static remit_status obtain(struct renewer *renewer, remit_service *service, struct task_mint *mint,
                           remit_error *err)
{
    mint->collects = renewer->request[0] != '\0' ? renewer->request : NULL;
    const remit_status status = task_mint(renewer->options, service, mint, err);
    if (status == REMIT_UNAVAILABLE)
        return status;
    if (renewer->is_pending != (mint->pending[0] != '\0'))
        renewer->announced_expiry = 0;
    renewer->is_pending = mint->pending[0] != '\0';
    renewer->is_revoked = service_problem_is(service, PROBLEM_REVOKED);
    if (!service_problem_is(service, PROBLEM_REFUSED))
        memcpy(renewer->request, mint->pending, ID_SIZE);
    return status;
}

/* The lock keeps `task allow` and `task stop` from coming between the reading and the saving. */
static remit_status renew(struct renewer *renewer, remit_error *err)
{
    struct task *task = renewer->task;
    SCOPED(remote) remote = {0};
    TRY(task_connect(renewer->options, renewer->home, task_grant(task), &remote, err));
    SCOPED_FD lock = task_lock(task);
    if (lock < 0 || task_reload(task, NULL) != REMIT_OK || !is_due(task, clock_now()))
        return REMIT_OK;
    const int64_t left = task_time(task, "end") - clock_now();
    const bool is_last = left > 0 && left <= lifetime(task) + 1;
    SCOPED(task_mint)
    mint = {json_object_get(task->record, "request"), task_grant(task), is_last ? left : 0, true};
    TRY(obtain(renewer, remote.service, &mint, err));
    TRY(task_check_successor(task, &mint, err));
    /* An approved grant cannot be renewed. */
    if (mint.collects != NULL || (is_last && !mint.was_shortened))
        TRY(document_set(task->record, "end", json_integer(mint.expiry), err));
    return task_save_token(task, mint.request, mint.token, err);
}

/* Each refusal is a record in the log, so those are retried seldom. A proof may be replaced. */
static void note_failure(struct renewer *renewer, bool was_pending, const remit_error *error)
{
    const int64_t now = clock_now();
    const int64_t expiry = task_time(renewer->task, "expiry");
    const bool is_refused = error->status == REMIT_DENIED;
    renewer->failures += renewer->failures < RETRY_MAX;
    renewer->retry_at = now + renewer->failures;
    if (is_refused && !was_pending && !renewer->is_pending)
        renewer->retry_at =
            now + ((expiry - now) / 2 > REFUSED_RETRY_MIN ? (expiry - now) / 2 : REFUSED_RETRY_MIN);
    const bool is_urgent = is_refused || renewer->retry_at >= expiry - lifetime(renewer->task) / 4;
    if (!is_urgent || renewer->announced_expiry == expiry)
        return;
    renewer->announced_expiry = expiry;
    notices_alert(&renewer->notices,
                  "the token of task %.200s was not renewed, and expires at %s (%s): %s",
                  task_id(renewer->task), time_format(expiry).text, time_relative(expiry, now).text,
                  error->message);
}

static void announce_end(struct renewer *renewer, int64_t now)
{
    const struct task *task = renewer->task;
    const int64_t end = task_time(task, "end");
    if (end == 0 || end == renewer->announced_end || end - now > END_NOTICE ||
        end - now > (lifetime(task) + 1) / 2)
        return;
    renewer->announced_end = end;
    notices_alert(&renewer->notices,
                  "task %.200s expires at %s (%s); for more time, run: remit task allow --ttl 1h",
                  task_id(task), time_format(end).text, time_relative(end, now).text);
}

/* Without it the revocation list goes stale, and ends the sandbox, before a renewal is due. */
static void keep_service(struct renewer *renewer, int64_t now)
{
    remit_error error;
    if (llabs(now - renewer->checked_at) < SERVICE_CHECK)
        return;
    renewer->checked_at = now;
    if (launch_service(renewer->home, &error) != REMIT_OK)
        notices_add(error.message, &renewer->notices);
}

/* Once the token has expired, no revocation list tells the sandbox, which would wait for nothing.
 */
static bool stop_if_revoked(const struct renewer *renewer)
{
    remit_error error;
    return renewer->is_revoked && task_stop(renewer->home, renewer->task, &error) == REMIT_OK;
}

static void look_at_clock(struct renewer *renewer)
{
    remit_error error;
    const int64_t now = clock_now();
    if (task_reload(renewer->task, NULL) != REMIT_OK)
        return;
    announce_end(renewer, now);
    keep_service(renewer, now);
    if (now < renewer->retry_at || !is_due(renewer->task, now))
        return;
    const bool was_pending = renewer->is_pending;
    if (renew(renewer, &error) == REMIT_OK)
        renewer->failures = 0;
    else if (!stop_if_revoked(renewer))
        note_failure(renewer, was_pending, &error);
}

/* What cannot be revoked now is left for the next task's sweep. */
static void end_orphaned_task(const struct renewer *renewer)
{
    SCOPED(remote) remote = {0};
    remit_error error;
    if (task_stop(renewer->home, renewer->task, &error) != REMIT_OK)
        return;
    const bool is_revoked =
        mint_connect(renewer->options, task_grant(renewer->task), &remote, &error) == REMIT_OK &&
        task_revoke(renewer->task, remote.service, &error) == REMIT_OK;
    task_save_home(renewer->home, renewer->task);
    if (is_revoked)
        task_remove(renewer->task);
}

/* It looks at the wall clock again and again, since a timer would not count a sleep. */
static _Noreturn void run_renewer(struct renewer *renewer, pid_t parent)
{
    sigset_t hangup;
    sigemptyset(&hangup);
    sigaddset(&hangup, SIGHUP);
    sigprocmask(SIG_BLOCK, &hangup, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGHUP);
    descriptors_keep_only(
        (const int[]){STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, renewer->notices.kept}, 4);
    renewer->checked_at = clock_now();
    while (getppid() == parent) {
        look_at_clock(renewer);
        sigtimedwait(&hangup, NULL, &(struct timespec){.tv_nsec = TICK_NANOSECONDS});
    }
    end_orphaned_task(renewer);
    _exit(EXIT_SUCCESS);
}

remit_status renewer_start(const struct options *options, const char *home, struct task *task,
                           const struct notices *notices, pid_t *out, remit_error *err)
{
    const pid_t parent = getpid();
    struct process process;
    /* What a mint prints must not reach the screen, so notices go by another descriptor. */
    SCOPED_FD null = open("/dev/null", O_RDWR | O_CLOEXEC);
    const bool has_output = fcntl(notices->output, F_GETFD) >= 0;
    TRY(process_fork((const int[]){null, has_output ? notices->output : null, null}, &process,
                     err));
    if (process.pid == 0)
        run_renewer(&(struct renewer){options, home, task, {STDOUT_FILENO, notices->kept}}, parent);
    TRY(process_await_start(&process, "the process that renews the token", err));
    *out = process.pid;
    return REMIT_OK;
}

void renewer_stop(const char *home, pid_t renewer)
{
    /* Killed in the middle of a refresh, it would lose the login. */
    SCOPED_FD lock = login_lock(home);
    (void)lock;
    if (renewer > 0 && kill(renewer, SIGKILL) == 0)
        waitpid(renewer, NULL, 0);
}
