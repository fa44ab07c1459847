#include "sandbox/supervisor/caller.h"

#include "program/channel.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum {
    UNREAD_MAX = 8
};

static struct {
    pthread_mutex_t lock;
    int channels[CALLERS_MAX];
    bool has_joined[CALLERS_MAX];
    size_t count;
    remit_error unread[UNREAD_MAX];
    size_t unread_count;
} callers = {PTHREAD_MUTEX_INITIALIZER};

static _Thread_local int attended = -1;
static atomic_bool notices_are_optional;

bool caller_add(int channel, bool has_joined)
{
    pthread_mutex_lock(&callers.lock);
    const bool has_room = callers.count < CALLERS_MAX;
    if (has_room) {
        callers.has_joined[callers.count] = has_joined;
        callers.channels[callers.count++] = channel;
    }
    pthread_mutex_unlock(&callers.lock);
    return has_room;
}

void caller_set_joined(int channel)
{
    pthread_mutex_lock(&callers.lock);
    for (size_t i = 0; i < callers.count; i++)
        callers.has_joined[i] |= callers.channels[i] == channel;
    pthread_mutex_unlock(&callers.lock);
}

void caller_remove(int channel)
{
    pthread_mutex_lock(&callers.lock);
    for (size_t i = 0; i < callers.count; i++)
        if (callers.channels[i] == channel) {
            callers.channels[i] = callers.channels[--callers.count];
            callers.has_joined[i] = callers.has_joined[callers.count];
        }
    close(channel);
    pthread_mutex_unlock(&callers.lock);
}

size_t caller_count(void)
{
    pthread_mutex_lock(&callers.lock);
    const size_t count = callers.count;
    pthread_mutex_unlock(&callers.lock);
    return count;
}

void caller_set_notices_optional(bool are_optional)
{
    notices_are_optional = are_optional;
}

static void send_notice(int channel, const remit_error *notice)
{
    /* A Unix socket counts as writable only while most of its buffer is free. */
    if (!notices_are_optional || poll(&(struct pollfd){channel, POLLOUT}, 1, 0) == 1)
        channel_send_message(channel, &(struct message){MESSAGE_NOTICE, .error = *notice}, NULL, 0);
}

void caller_attend(int channel)
{
    attended = channel;
    pthread_mutex_lock(&callers.lock);
    for (size_t i = 0; i < callers.unread_count; i++)
        send_notice(channel, &callers.unread[i]);
    callers.unread_count = 0;
    pthread_mutex_unlock(&callers.lock);
}

void caller_notify(const char *message)
{
    remit_error notice = {REMIT_OK};
    (void)snprintf(notice.message, sizeof notice.message, "%s", message);
    if (attended >= 0) {
        send_notice(attended, &notice);
        return;
    }
    pthread_mutex_lock(&callers.lock);
    for (size_t i = 0; i < callers.count; i++)
        send_notice(callers.channels[i], &notice);
    if (callers.count == 0 && callers.unread_count < UNREAD_MAX)
        callers.unread[callers.unread_count++] = notice;
    pthread_mutex_unlock(&callers.lock);
}

void caller_fail_all(const remit_error *error)
{
    remit_error retry = *error;
    error_locate(&retry, "the token's lasting sandbox has ended, and a new one starts");
    error_recast(retry.status, REMIT_CONFLICT, &retry);
    pthread_mutex_lock(&callers.lock);
    for (size_t i = 0; i < callers.count; i++) {
        if (!callers.has_joined[i])
            send_notice(callers.channels[i], &retry);
        channel_send_error(callers.channels[i], MESSAGE_FAILED,
                           callers.has_joined[i] ? error : &retry);
    }
    pthread_mutex_unlock(&callers.lock);
}
