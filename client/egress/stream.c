#include "egress/stream.h"

#include "egress/tls.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <sys/time.h>

enum {
    LINGER_MILLISECONDS = 2000,
    DRAIN_SECONDS = 1,
    DRAIN_READS_MAX = 1024,
    DRAIN_STEP = 1024 * 1024
};

void stream_clear(struct stream *stream)
{
    tls_clear(stream);
    if (stream->input != NULL)
        explicit_bzero(stream->input, STREAM_STEP);
    free(stream->input);
    *stream = (struct stream){.fd = -1};
}

void stream_set_read_timeout(const struct stream *stream, int seconds)
{
    const struct timeval limit = {.tv_sec = seconds};
    setsockopt(stream->fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
}

bool stream_send(struct stream *stream, struct span data)
{
    if (stream->tls != NULL)
        return tls_send(stream, data);
    for (struct span sent; data.len > 0;) {
        ssize_t len = send(stream->fd, data.data, data.len, MSG_NOSIGNAL);
        if (len < 0 || !span_take(&data, (size_t)len, &sent))
            return false;
    }
    return true;
}

static bool has_event(int fd, short events)
{
    return poll(&(struct pollfd){fd, events}, 1, 0) != 0;
}

static ssize_t receive(struct stream *stream, int flags)
{
    if (stream->input == NULL && (stream->input = malloc(STREAM_STEP)) == NULL)
        return -1;
    const ssize_t got = stream->tls != NULL ? tls_receive(stream, stream->input, STREAM_STEP)
                                            : recv(stream->fd, stream->input, STREAM_STEP, flags);
    stream->pending = (struct span){stream->input, got > 0 ? (size_t)got : 0};
    return got;
}

bool stream_fill(struct stream *stream)
{
    if (stream->pending.len > 0)
        return true;
    ssize_t got = receive(stream, 0);
    while (got < 0 && errno == EAGAIN && stream->watched_fd > 0 &&
           !has_event(stream->watched_fd, POLLRDHUP))
        got = receive(stream, 0);
    stream->is_truncated = got < 0;
    return got > 0;
}

struct span stream_take(struct stream *stream, uint64_t max)
{
    const struct span all = stream->pending;
    const size_t len = max < all.len ? (size_t)max : all.len;
    if (len > 0)
        stream->pending = (struct span){all.data + len, all.len - len};
    return (struct span){all.data, len};
}

bool stream_read_line(struct stream *stream, size_t max, struct buffer *out)
{
    for (const char *end = NULL; end == NULL;) {
        if (!stream_fill(stream))
            return false;
        end = memchr(stream->pending.data, '\n', stream->pending.len);
        const struct span part = stream_take(
            stream, end == NULL ? UINT64_MAX : (size_t)(end - stream->pending.data) + 1);
        if (out->len + part.len > max)
            return false;
        buffer_add(out, part.data, part.len);
    }
    return !out->failed;
}

uint64_t stream_copy_rest(struct stream *from, struct stream *to)
{
    uint64_t count = 0;
    while (stream_fill(from) && stream_send(to, from->pending))
        count += stream_take(from, UINT64_MAX).len;
    return count;
}

bool stream_is_ready(const struct stream *stream)
{
    return stream->pending.len > 0 || (stream->below != NULL && stream->below->pending.len > 0) ||
           has_event(stream->fd, POLLIN);
}

void stream_finish(struct stream *stream)
{
    if (stream->tls != NULL)
        tls_finish(stream);
    shutdown(stream->fd, SHUT_WR);
}

void stream_hang_up(struct stream *stream)
{
    stream_finish(stream);
    stream_set_read_timeout(stream, DRAIN_SECONDS);
    for (int i = 0; i < DRAIN_READS_MAX && recv(stream->fd, NULL, DRAIN_STEP, MSG_TRUNC) > 0; i++)
        continue;
}

void stream_await_end(const struct stream *stream)
{
    poll(&(struct pollfd){stream->fd, POLLRDHUP}, 1, -1);
}

bool stream_await_before(const struct stream *stream, const struct stream *other)
{
    struct pollfd events[] = {{stream->fd, POLLIN}, {other->fd, POLLIN}};
    return stream->pending.len > 0 || poll(events, COUNT(events), -1) < 0 || events[0].revents != 0;
}

struct direction {
    struct stream *from;
    struct stream *to;
    uint64_t *count;
    bool ended;
    bool lost_receiver;
};

/* It never waits, so one direction cannot hold up the other. */
static void advance(struct direction *way)
{
    const struct span *pending = &way->from->pending;
    if (pending->len == 0) {
        const ssize_t got = receive(way->from, MSG_DONTWAIT);
        way->ended = got == 0 || (got < 0 && errno != EAGAIN);
    }
    if (pending->len > 0) {
        const ssize_t len =
            send(way->to->fd, pending->data, pending->len, MSG_DONTWAIT | MSG_NOSIGNAL);
        way->ended = way->lost_receiver = len < 0 && errno != EAGAIN;
        *way->count += stream_take(way->from, len > 0 ? (size_t)len : 0).len;
    }
    if (way->ended)
        stream_finish(way->to);
}

static struct pollfd awaited(const struct direction *way)
{
    if (way->ended)
        return (struct pollfd){.fd = -1};
    return way->from->pending.len > 0 ? (struct pollfd){way->to->fd, POLLOUT}
                                      : (struct pollfd){way->from->fd, POLLIN};
}

static void relay_sockets(struct direction ways[2])
{
    while (!ways[0].ended || !ways[1].ended) {
        struct pollfd events[] = {awaited(&ways[0]), awaited(&ways[1])};
        /* One end is gone, and the other may never read again until it is read from. */
        bool is_broken = ways[0].lost_receiver || ways[1].lost_receiver;
        if (poll(events, COUNT(events), is_broken ? LINGER_MILLISECONDS : -1) <= 0)
            return;
        for (size_t i = 0; i < COUNT(events); i++)
            if (events[i].revents != 0)
                advance(&ways[i]);
    }
}

static void *copy_rest(void *context)
{
    const struct direction *way = context;
    *way->count += stream_copy_rest(way->from, way->to);
    stream_finish(way->to);
    return NULL;
}

/* GnuTLS is used in its blocking mode, so each direction has a thread. */
static void relay_tls(struct direction ways[2])
{
    pthread_t sender;
    if (pthread_create(&sender, NULL, copy_rest, &ways[0]) != 0)
        return;
    copy_rest(&ways[1]);
    shutdown(ways[0].from->fd, SHUT_RD);
    shutdown(ways[0].to->fd, SHUT_RDWR);
    pthread_join(sender, NULL);
}

void stream_relay(struct stream *client, struct stream *server, struct byte_counts *counts)
{
    struct direction ways[] = {{client, server, &counts->sent},
                               {server, client, &counts->received}};
    stream_set_read_timeout(client, 0);
    stream_set_read_timeout(server, 0);
    (client->tls != NULL ? relay_tls : relay_sockets)(ways);
}
