/*
 * Receiving a command's calls. One thread serves them, since each thread that waits is woken for
 * each call. But a signal can interrupt a call until it is received, so another thread is started
 * whenever the ones before have been busy for a moment.
 */
#include "sandbox/changes/call.h"

#include <poll.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>

/* Linux 6.6: the supervisor runs on the processor that the command has just left. */
#define NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define NOTIF_SYNC_WAKE_UP 1UL

enum {
    SERVERS_MAX = 64,
    BUSY_MICROSECONDS = 2000,
    RELEASE_MICROSECONDS = 20000
};

struct listener {
    struct changes *changes;
    int fd;
    char run[ID_SIZE];
    atomic_uint servers;
    atomic_uint waiting;
    atomic_uint received;
    atomic_bool watcher_sleeps;
    int wake_watcher;
    _Atomic pid_t receiver; /* the thread that has last begun to wait */
};

static void answer_call(int listener, uint64_t id, int answer)
{
    struct seccomp_notif_resp response = {id};
    if (answer == CALL_CONTINUE)
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else if (answer < 0)
        response.error = answer;
    if (answer != CALL_ANSWERED)
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

/*
 * The start of a program waits for the lock too. By then each stand-in that was closed is in place,
 * and the supervisor has closed its own descriptor of a written program, which would be "busy".
 */
static int serve_request(struct listener *listener, const struct seccomp_notif *request)
{
    struct changes *changes = listener->changes;
    if (!changes_lock(changes))
        return -ENOSYS;
    changes_select_run(changes, listener->run);
    stand_ins_settle(changes, false);
    const int answer = call_serve(changes, listener->fd, request);
    changes_unlock(changes);
    return answer;
}

/* False once no process is left that could call. */
static bool receive(struct listener *listener, pid_t own_id, struct seccomp_notif *request)
{
    listener->receiver = own_id;
    for (;;) {
        *request = (struct seccomp_notif){0};
        if (ioctl(listener->fd, SECCOMP_IOCTL_NOTIF_RECV, request) == 0)
            return true;
        struct pollfd end = {listener->fd, 0};
        if ((errno != ENOENT && errno != EINTR) || poll(&end, 1, 0) > 0)
            return false;
    }
}

static void do_nothing(int number)
{
    (void)number;
}

/* Before Linux 6.11, a thread goes on waiting for a call when no process is left to make one. */
static void accept_interrupts(void)
{
    sigset_t one;
    sigemptyset(&one);
    sigaddset(&one, SIGRTMIN);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = do_nothing}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &one, NULL);
}

/* It is counted as waiting by whoever starts it. */
static void *serve_calls(void *context)
{
    struct listener *listener = context;
    const bool is_confined = privileges_drop();
    const pid_t own_id = gettid();
    accept_interrupts();
    for (struct seccomp_notif request; receive(listener, own_id, &request);) {
        listener->waiting--;
        listener->received++;
        if (atomic_exchange(&listener->watcher_sleeps, false))
            eventfd_write(listener->wake_watcher, 1);
        answer_call(listener->fd, request.id,
                    is_confined ? serve_request(listener, &request) : -EPERM);
        unsigned none = 0;
        if (!atomic_compare_exchange_strong(&listener->waiting, &none, 1))
            break;
    }
    listener->servers--;
    return NULL;
}

static void add_server(struct listener *listener)
{
    unsigned none = 0;
    if (!atomic_compare_exchange_strong(&listener->waiting, &none, 1))
        return;
    listener->servers++;
    /* The thread that was busy may have left meanwhile, so somebody must take over. */
    if (!thread_start(serve_calls, listener))
        serve_calls(listener);
}

static void settle_stand_ins(struct changes *changes)
{
    if (changes->stand_in_count > 0 && changes_lock(changes)) {
        stand_ins_settle(changes, false);
        changes_unlock(changes);
    }
}

/* False once no process is left that could call. */
static bool await_calls(struct listener *listener, int milliseconds)
{
    struct pollfd events[] = {{listener->fd, 0}, {listener->wake_watcher, POLLIN}};
    poll(events, COUNT(events), milliseconds);
    if (events[1].revents != 0)
        eventfd_read(listener->wake_watcher, &(eventfd_t){0});
    return (events[0].revents & POLLHUP) == 0;
}

static void release(struct listener *listener)
{
    while (listener->servers > 0) {
        tgkill(getpid(), listener->receiver, SIGRTMIN);
        usleep(RELEASE_MICROSECONDS);
    }
    changes_settle(listener->changes, listener->fd, listener->run);
    fd_clear(&listener->fd);
    fd_clear(&listener->wake_watcher);
    free(listener);
}

static void *watch_servers(void *context)
{
    struct listener *listener = context;
    if (!privileges_drop())
        return NULL;
    while (await_calls(listener, 0)) {
        const unsigned before = listener->received;
        usleep(BUSY_MICROSECONDS);
        if (listener->received != before)
            continue;
        if (listener->waiting == 0) {
            if (listener->servers < SERVERS_MAX)
                add_server(listener);
            continue;
        }
        settle_stand_ins(listener->changes);
        if (listener->changes->stand_in_count > 0)
            continue;
        listener->watcher_sleeps = true;
        if (listener->received == before)
            await_calls(listener, -1);
    }
    release(listener);
    return NULL;
}

remit_status changes_serve(struct changes *changes, int fd, const char *run, remit_error *err)
{
    struct listener *listener = calloc(1, sizeof *listener);
    if (listener == NULL) {
        close(fd);
        return FAIL_MEMORY(err);
    }
    *listener = (struct listener){changes, fd, .servers = 1, .waiting = 1};
    memcpy(listener->run, run, sizeof listener->run);
    listener->wake_watcher = eventfd(0, EFD_CLOEXEC);
    ioctl(fd, NOTIF_SET_FLAGS, NOTIF_SYNC_WAKE_UP);
    if (changes_lock(changes)) {
        changes->explanations = 0;
        changes_unlock(changes);
    }
    if (listener->wake_watcher < 0 || !thread_start(serve_calls, listener) ||
        !thread_start(watch_servers, listener))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    return REMIT_OK;
}
