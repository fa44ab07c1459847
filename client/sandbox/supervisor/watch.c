/* Holding a sandbox to its token's life: expiry, revocation, and a list that is fresh. */
#include "sandbox/supervisor/sandbox.h"

#include "base/clock.h"
#include "base/file_version.h"
#include "program/thread.h"
#include "sandbox/supervisor/caller.h"
#include "verify/receipt.h"
#include "verify/state/home.h"

#include <sys/timerfd.h>

#define IDLE_VARIABLE "REMIT_KEEP_IDLE"

enum {
    FREEZE_SECONDS = 60,
    CATCH_UP_MS = 1000, /* that an expired token's command may run while its file is read */
    SLEEP_SECONDS = 2,  /* between two checks, which shows that the machine was asleep */
    WARNING_SHARE = 4,  /* of a term, but at most WARNING_SECONDS */
    WARNING_SECONDS = 5 * MINUTE,
    IDLE_SECONDS = MINUTE,
    IDLE_CHECK_MS = 1000
};

struct watch {
    struct sandbox *sandbox;
    const struct term *term; /* that the timer is set for */
    int timer;
    char *list_path;
    struct file_version list_version; /* that has none of the earlier tokens */
    bool has_warned;
    bool awaits_renewal; /* after a sleep */
    int catch_up;        /* the channel to a thread that reads the token's file, or -1 */
    bool is_frozen;
    int64_t frozen_at_ms;
    int64_t checked_at_ms;
    int64_t checked_at; /* by the clock, which goes on during a sleep */
    int64_t idle_seconds;
    int64_t idle_check_at_ms;
    int callers_taken;
};

static void watch_clear(struct watch *watch)
{
    fd_clear(&watch->timer);
    fd_clear(&watch->catch_up);
    free(watch->list_path);
}

static int64_t expiry_of(const struct term *term)
{
    return token_claims(term->context.token)->expiry;
}

/* It also fires when the clock is set, and when the machine wakes. */
static remit_status set_timer(struct watch *watch, remit_error *err)
{
    const struct itimerspec expiry = {.it_value = {.tv_sec = expiry_of(watch->term)}};
    const int flags = TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET;
    if (timerfd_settime(watch->timer, flags, &expiry, NULL) != 0 && errno != ECANCELED)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot watch the sandbox");
    return REMIT_OK;
}

static remit_status follow_term(struct watch *watch, remit_error *err)
{
    const struct term *term = watch->sandbox->term;
    if (term == watch->term)
        return REMIT_OK;
    watch->term = term;
    watch->list_version = (struct file_version){0};
    watch->has_warned = watch->awaits_renewal = false;
    fd_clear(&watch->catch_up);
    return set_timer(watch, err);
}

static remit_status check_earlier_tokens(struct watch *watch, remit_error *err)
{
    if (watch->term->earlier == NULL)
        return REMIT_OK;
    const struct file_version version = file_version_read(watch->list_path);
    if (file_version_equal(&version, &watch->list_version))
        return REMIT_OK;
    TRY(renewal_check_not_revoked(watch->term->earlier, err));
    watch->list_version = version;
    return REMIT_OK;
}

/* The timer can be a tick ahead of the clock that a check reads. */
static remit_status check_term(struct watch *watch, remit_error *err)
{
    TRY(follow_term(watch, err));
    const struct claims *claims = token_claims(watch->term->context.token);
    uint64_t ticks = 0;
    if (read(watch->timer, &ticks, sizeof ticks) > 0)
        return claims_check_expiry(claims, claims->expiry, err);
    if (errno == ECANCELED)
        TRY(set_timer(watch, err));
    TRY(decide_alive(watch->term->context.token, err));
    return check_earlier_tokens(watch, err);
}

struct catch_up {
    struct sandbox *sandbox;
    int channel;
};

static void *catch_up(void *context)
{
    struct catch_up *job = context;
    channel_send(job->channel, MESSAGE_READY, renewal_catch_up(job->sandbox), -1);
    close(job->channel);
    free(job);
    return NULL;
}

static bool start_catch_up(struct watch *watch)
{
    int ends[2];
    if (!sandbox_may_renew(watch->sandbox) || channel_open(ends, NULL) != REMIT_OK)
        return false;
    watch->catch_up = ends[0];
    const struct catch_up job = {watch->sandbox, ends[1]};
    if (!thread_start_with(catch_up, &job, sizeof job))
        close(ends[1]);
    return true;
}

/*
 * A renewal waits for the change in progress, which a command can prolong, so this thread never
 * takes one itself. False if no file is followed. `catch_up` stays open until the answer has come.
 */
static bool await_catch_up(struct watch *watch)
{
    const bool is_new = watch->catch_up < 0;
    if (is_new && !start_catch_up(watch))
        return false;
    if (poll(&(struct pollfd){watch->catch_up, POLLIN}, 1, is_new ? CATCH_UP_MS : 0) <= 0)
        return true;
    struct message answer;
    const bool is_followed = channel_receive(watch->catch_up, &answer, NULL) && answer.number != 0;
    fd_clear(&watch->catch_up);
    return is_followed;
}

/* No token can be renewed during a sleep, so afterwards whoever renews it is given time. */
static remit_status check_or_renew(struct watch *watch, remit_error *err)
{
    const int64_t checked_before = watch->checked_at;
    watch->checked_at = clock_now();
    watch->checked_at_ms = clock_awake_ms();
    const bool was_waiting = watch->awaits_renewal;
    remit_status status = check_term(watch, err);
    if (status != REMIT_EXPIRED)
        return status;
    /* Only now, since the sleep may have begun during the check. */
    const bool has_slept = clock_now() - checked_before > SLEEP_SECONDS;
    const bool is_followed = await_catch_up(watch);
    /* A renewal that was being taken when the sleep began has expired too. */
    if (watch->sandbox->term != watch->term)
        status = check_term(watch, err);
    watch->awaits_renewal = status == REMIT_EXPIRED && is_followed && (was_waiting || has_slept);
    return status;
}

static void set_frozen(struct watch *watch, bool is_frozen)
{
    channel_send(watch->sandbox->requests, is_frozen ? MESSAGE_FREEZE : MESSAGE_THAW, 0, -1);
    watch->is_frozen = is_frozen;
    watch->frozen_at_ms = clock_awake_ms();
    if (!is_frozen)
        caller_notify("the token and the revocation list are fresh, and the command goes on");
    else if (watch->awaits_renewal)
        caller_notify("the token expired during a sleep, so the command is frozen until it is "
                      "renewed, for a minute at most");
    else if (watch->catch_up >= 0)
        caller_notify("the token has expired, so the command is frozen while a renewal is looked "
                      "for, for a minute at most");
    else
        caller_notify("this host has no fresh revocation list, so the command is frozen until one "
                      "comes, for a minute at most");
}

static void warn_of_expiry(struct watch *watch)
{
    const int64_t expiry = expiry_of(watch->term);
    const int64_t left = expiry - watch->checked_at;
    if (watch->has_warned || left > WARNING_SECONDS ||
        (left > 1 && left > (expiry - watch->term->start) / WARNING_SHARE))
        return;
    watch->has_warned = true;
    view_notify(watch->term->view, "the token expires %s, and what runs under it ends then",
                time_relative(expiry, watch->checked_at).text);
}

/* A stale list says nothing against the token, so the command may wait for a fresh one. */
static remit_status check_token(struct watch *watch, remit_error *err)
{
    const remit_status status = check_or_renew(watch, err);
    const bool may_be_renewed = watch->awaits_renewal || watch->catch_up >= 0;
    const bool may_wait =
        error_is_stale(status, err) || (status == REMIT_EXPIRED && may_be_renewed);
    if (!may_wait)
        TRY(status);
    if (may_wait != watch->is_frozen)
        set_frozen(watch, may_wait);
    if (!may_wait)
        warn_of_expiry(watch);
    if (may_wait && clock_awake_ms() - watch->frozen_at_ms >= (int64_t)FREEZE_SECONDS * 1000)
        return status;
    return REMIT_OK;
}

static void take_caller(struct watch *watch)
{
    const int channel = accept4(watch->sandbox->listener, NULL, NULL, SOCK_CLOEXEC);
    watch->callers_taken = watch->callers_taken % INT_MAX + 1;
    watch->idle_check_at_ms = clock_awake_ms() + watch->idle_seconds * 1000;
    if (channel >= 0 &&
        !(caller_add(channel, false) && sandbox_serve_caller(watch->sandbox, channel, false)))
        caller_remove(channel);
}

static void ask_if_idle(struct watch *watch)
{
    const int64_t now = clock_awake_ms();
    if (caller_count() > 0 || watch->sandbox->published > 0)
        watch->idle_check_at_ms = now + watch->idle_seconds * 1000;
    if (now < watch->idle_check_at_ms)
        return;
    watch->idle_check_at_ms = now + IDLE_CHECK_MS;
    channel_send(watch->sandbox->requests, MESSAGE_IDLE, watch->callers_taken, -1);
}

static remit_status read_report(const struct watch *watch, remit_error *err)
{
    struct message report;
    if (!channel_receive(watch->sandbox->reports, &report, NULL))
        return FAIL(err, REMIT_SYSTEM, "the sandbox was ended from outside");
    if (report.type == MESSAGE_NOTICE)
        caller_notify(report.error.message);
    if (report.type == MESSAGE_IDLE && report.number == watch->callers_taken)
        sandbox_end(watch->sandbox, NULL);
    return report.type == MESSAGE_FAILED ? message_failure(&report, err) : REMIT_OK;
}

/* Callers try again after REMIT_CONFLICT, and one whose command has run must not. */
static remit_status read_refusal(const struct watch *watch, remit_error *err)
{
    const remit_status status = scratch_read_refusal(&watch->sandbox->scratch, err);
    return status == REMIT_CONFLICT ? error_recast(status, REMIT_DENIED, err) : status;
}

static remit_status watch_until_end(struct watch *watch, remit_error *err)
{
    enum {
        ENDING,
        TIMER,
        HOLDER,
        REPORTS,
        LISTENER
    };
    struct sandbox *sandbox = watch->sandbox;
    struct pollfd events[] = {[ENDING] = {sandbox->ending, POLLIN},
                              [TIMER] = {watch->timer, POLLIN},
                              [HOLDER] = {sandbox->scratch.holder, POLLIN},
                              [REPORTS] = {sandbox->reports, POLLIN},
                              [LISTENER] = {sandbox->listener, POLLIN}};
    for (;;) {
        const int ready = poll(events, COUNT(events), TOKEN_POLL_MS);
        if (events[ENDING].revents != 0)
            return REMIT_OK;
        /* Messages that never pause must not put off the check. */
        const bool is_due = clock_awake_ms() - watch->checked_at_ms >= TOKEN_POLL_MS;
        if (is_due || ready == 0 || events[TIMER].revents != 0)
            TRY_AT(check_token(watch, err), err, "the command was ended");
        if (events[HOLDER].revents != 0)
            TRY_AT(read_refusal(watch, err), err, "the command was ended");
        if (events[REPORTS].revents != 0)
            TRY(read_report(watch, err));
        else if (events[LISTENER].revents != 0)
            take_caller(watch);
        ask_if_idle(watch);
    }
}

static remit_status start_and_watch(struct watch *watch, remit_error *err)
{
    const char *idle = home_setting(IDLE_VARIABLE);
    if (idle != NULL && sandbox_is_lasting(watch->sandbox))
        TRY_AT(duration_parse(idle, &watch->idle_seconds, err), err, IDLE_VARIABLE);
    watch->idle_check_at_ms = watch->checked_at_ms + watch->idle_seconds * 1000;
    TRY(follow_term(watch, err));
    TRY(home_path(token_home(watch->sandbox->term->context.token), HOME_REVOCATIONS,
                  &watch->list_path, err));
    return watch_until_end(watch, err);
}

void sandbox_watch(struct sandbox *sandbox)
{
    SCOPED(watch)
    watch = {sandbox,
             .timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC | TFD_NONBLOCK),
             .checked_at_ms = clock_awake_ms(),
             .checked_at = clock_now(),
             .catch_up = -1,
             .idle_seconds = IDLE_SECONDS};
    remit_error error;
    if (start_and_watch(&watch, &error) != REMIT_OK)
        sandbox_end(sandbox, &error);
}
