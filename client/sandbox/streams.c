#include "sandbox/streams.h"

#include "base/clock.h"
#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

enum {
    COPY_STEP = 64 * 1024,
    TERMINAL_HOLDS = 128 * 1024,
    LATE_OUTPUT_MS = 50 /* for a process that ends just after the command, as in `>(tee log)` */
};

/* A failure loses output, so the call must not end as a success. */
static bool await_events(struct stream_relay *relay, struct pollfd *events, nfds_t count,
                         int wait_ms)
{
    const int ready = poll(events, count, wait_ms);
    if (ready < 0 && !relay->is_input)
        relay->os_error = errno;
    return ready > 0;
}

/* In parts for which a pipe that is writable has room, so that it can be given up. */
static bool write_all(struct stream_relay *relay, const char *bytes, size_t len)
{
    while (len > 0) {
        struct pollfd events[] = {{relay->to, POLLOUT},
                                  {relay->is_input ? relay->stop : relay->abandon, POLLIN}};
        if (!await_events(relay, events, COUNT(events), -1) || events[1].revents != 0)
            return false;
        const ssize_t written = write(relay->to, bytes, len < PIPE_BUF ? len : PIPE_BUF);
        if (written < 0 && errno != EAGAIN) {
            relay->os_error = errno == EPIPE || errno == ECONNRESET || relay->is_input ? 0 : errno;
            return false;
        }
        bytes += written > 0 ? written : 0;
        len -= written > 0 ? (size_t)written : 0;
    }
    return true;
}

/* If the caller reads no more, the command finds its pipe broken, as it would outside. */
static ssize_t copy_once(struct stream_relay *relay)
{
    char bytes[COPY_STEP];
    const ssize_t len = read(relay->from, bytes, sizeof bytes);
    relay->has_ended = len <= 0 || !write_all(relay, bytes, (size_t)len);
    if (relay->has_ended && relay->owns_source)
        fd_clear(&relay->from);
    return len;
}

static bool has_more(struct stream_relay *relay, int64_t wait_ms)
{
    return !relay->has_ended && wait_ms >= 0 &&
           await_events(relay, &(struct pollfd){relay->from, POLLIN}, 1, (int)wait_ms);
}

/* The command can have left no more than its stream holds. A child may write on for ever. */
static void copy_rest(struct stream_relay *relay)
{
    ssize_t left = relay->owns_source ? fcntl(relay->from, F_GETPIPE_SZ) : TERMINAL_HOLDS;
    while (left > 0 && has_more(relay, 0))
        left -= copy_once(relay);
    const int64_t end = clock_awake_ms() + LATE_OUTPUT_MS;
    while (has_more(relay, end - clock_awake_ms()))
        copy_once(relay);
}

static void *copy_stream(void *context)
{
    struct stream_relay *relay = context;
    struct pollfd events[] = {{relay->from, POLLIN}, {relay->stop, POLLIN}};
    while (!relay->has_ended && await_events(relay, events, COUNT(events), -1) &&
           events[1].revents == 0)
        copy_once(relay);
    if (!relay->is_input)
        copy_rest(relay);
    eventfd_write(relay->done, 1);
    return NULL;
}

static void add_relay(struct streams *streams, struct stream_relay relay)
{
    struct stream_relay *added = &streams->relays[streams->count++];
    *added = relay;
    added->stop = streams->stop;
    added->abandon = streams->abandon;
    added->done = streams->done;
}

static remit_status relay_output(struct streams *streams, int *fd, remit_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a pipe");
    const struct stream_relay relay = {ends[0], *fd, .inner = ends[1], .owns_source = true};
    *fd = ends[1];
    add_relay(streams, relay);
    return REMIT_OK;
}

void streams_copy_size(const struct streams *streams)
{
    struct winsize size;
    if (streams->terminal >= 0 && ioctl(streams->terminal, TIOCGWINSZ, &size) == 0)
        ioctl(streams->master, TIOCSWINSZ, &size);
}

/* The caller's terminal keeps its signals and its line endings. The command's edits the input. */
static void relay_input(struct streams *streams)
{
    struct termios raw = streams->modes;
    raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO | IEXTEN);
    raw.c_iflag &= ~(tcflag_t)ICRNL;
    raw.c_cc[VMIN] = 1;
    raw.c_cc[VTIME] = 0;
    const pid_t foreground = tcgetpgrp(streams->terminal);
    if (foreground >= 0 && foreground != getpgrp())
        return;
    streams->is_raw = tcsetattr(streams->terminal, TCSADRAIN, &raw) == 0;
    add_relay(streams, (struct stream_relay){streams->terminal, streams->master, .inner = -1,
                                             .is_input = true});
}

static remit_status relay_terminal(struct streams *streams, int stdio[3], bool is_replaced[3],
                                   remit_error *err)
{
    SCOPED_FD inner = unlockpt(streams->master) == 0
                          ? ioctl(streams->master, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)
                          : -1;
    if (inner < 0 || tcgetattr(streams->terminal, &streams->modes) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a terminal for the command");
    struct termios modes = streams->modes;
    modes.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(inner, TCSANOW, &modes);
    streams_copy_size(streams);
    int screen = streams->terminal;
    for (size_t i = 0; i <= STDERR_FILENO; i++) {
        is_replaced[i] = isatty(stdio[i]);
        screen = is_replaced[i] ? stdio[i] : screen;
        stdio[i] = is_replaced[i] ? inner : stdio[i];
    }
    add_relay(streams, (struct stream_relay){streams->master, screen, .inner = fd_take(&inner)});
    if (is_replaced[STDIN_FILENO])
        relay_input(streams);
    return REMIT_OK;
}

remit_status streams_prepare(struct streams *streams, const struct supervisor *supervisor,
                             int stdio[3], remit_error *err)
{
    *streams = (struct streams){.has_started = true,
                                .stop = eventfd(0, EFD_CLOEXEC),
                                .abandon = eventfd(0, EFD_CLOEXEC),
                                .done = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
                                .terminal = -1,
                                .master = supervisor->has_terminal ? supervisor->terminal : -1};
    if (streams->stop < 0 || streams->abandon < 0 || streams->done < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot relay the command's output");
    for (size_t i = STDERR_FILENO + 1; i-- > 0;)
        streams->terminal = isatty(stdio[i]) ? stdio[i] : streams->terminal;
    bool is_replaced[3] = {false};
    const bool is_joined = file_is_same(stdio[STDOUT_FILENO], stdio[STDERR_FILENO]);
    if (streams->terminal >= 0)
        TRY(relay_terminal(streams, stdio, is_replaced, err));
    if (stdio[STDOUT_FILENO] >= 0 && !is_replaced[STDOUT_FILENO])
        TRY(relay_output(streams, &stdio[STDOUT_FILENO], err));
    /* One pipe for both keeps their order. */
    if (is_joined)
        stdio[STDERR_FILENO] = stdio[STDOUT_FILENO];
    else if (stdio[STDERR_FILENO] >= 0 && !is_replaced[STDERR_FILENO])
        TRY(relay_output(streams, &stdio[STDERR_FILENO], err));
    return REMIT_OK;
}

static void close_inner(struct streams *streams)
{
    for (size_t i = 0; i < streams->count; i++)
        fd_clear(&streams->relays[i].inner);
}

/* The threads take no signal, so a broken pipe is only an error in them. */
remit_status streams_relay(struct streams *streams, remit_error *err)
{
    close_inner(streams);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int cause = 0;
    for (size_t i = 0; i < streams->count && cause == 0; i++) {
        struct stream_relay *relay = &streams->relays[i];
        cause = pthread_create(&relay->thread, NULL, copy_stream, relay);
        relay->has_thread = cause == 0;
        streams->running += cause == 0;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return cause == 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
}

bool streams_wind_down(struct streams *streams)
{
    eventfd_t count = 0;
    eventfd_write(streams->stop, 1);
    if (eventfd_read(streams->done, &count) == 0)
        streams->running -= count;
    return streams->running == 0;
}

static void stop_relays(struct streams *streams)
{
    close_inner(streams);
    eventfd_write(streams->stop, 1);
    eventfd_write(streams->abandon, 1);
    for (size_t i = 0; i < streams->count; i++) {
        if (streams->relays[i].has_thread)
            pthread_join(streams->relays[i].thread, NULL);
        streams->relays[i].has_thread = false;
    }
}

remit_status streams_finish(struct streams *streams, const struct supervisor *supervisor,
                            remit_error *err)
{
    stop_relays(streams);
    int os_error = 0;
    for (const struct stream_relay *relay = streams->relays;
         relay < streams->relays + streams->count; relay++) {
        if (!relay->is_input && !relay->has_ended)
            channel_send(supervisor->channel, MESSAGE_STREAM, 0, relay->from);
        os_error = os_error != 0 ? os_error : relay->os_error;
    }
    errno = os_error;
    return os_error == 0 ? REMIT_OK
                         : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write the command's output");
}

void streams_clear(struct streams *streams)
{
    if (!streams->has_started)
        return;
    stop_relays(streams);
    for (size_t i = 0; i < streams->count; i++)
        if (streams->relays[i].owns_source)
            fd_clear(&streams->relays[i].from);
    if (streams->is_raw)
        tcsetattr(streams->terminal, TCSADRAIN, &streams->modes);
    fd_clear(&streams->stop);
    fd_clear(&streams->abandon);
    fd_clear(&streams->done);
}
