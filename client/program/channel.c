#include "program/channel.h"

#include <sys/socket.h>

#define HEADER_SIZE offsetof(struct message, error.message)

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(MESSAGE_FDS_MAX * sizeof(int))];
};

void received_fds_clear(struct received_fds *fds)
{
    while (fds->count > 0)
        fd_clear(&fds->items[--fds->count]);
}

remit_status channel_open(int ends[2], remit_error *err)
{
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a socket pair");
    return REMIT_OK;
}

/* Data follows the NUL of the text. Without data there is no NUL. */
static bool send_datagram(int channel, const struct message *message, struct span data,
                          const int fds[], size_t count)
{
    struct iovec parts[] = {
        {(void *)message, HEADER_SIZE + strlen(message->error.message) + (data.len > 0)},
        {(void *)data.data, data.len}};
    struct msghdr envelope = {.msg_iov = parts, .msg_iovlen = COUNT(parts)};
    union rights rights = {.bytes = {0}};
    if (count > MESSAGE_FDS_MAX)
        return false;
    if (count > 0) {
        rights.header = (struct cmsghdr){.cmsg_len = CMSG_LEN(count * sizeof *fds),
                                         .cmsg_level = SOL_SOCKET,
                                         .cmsg_type = SCM_RIGHTS};
        memcpy(rights.bytes + CMSG_LEN(0), fds, count * sizeof *fds);
        envelope.msg_control = &rights;
        envelope.msg_controllen = CMSG_SPACE(count * sizeof *fds);
    }
    ssize_t sent = 0;
    do
        sent = sendmsg(channel, &envelope, MSG_NOSIGNAL);
    while (sent < 0 && errno == EINTR);
    return sent >= 0;
}

bool channel_send_message(int channel, const struct message *message, const int fds[], size_t count)
{
    return send_datagram(channel, message, span_of(""), fds, count);
}

/* The peer would wait for a lost message for ever, or go on without it. It sees the end instead. */
static bool end_unless_sent(int channel, bool is_sent)
{
    if (!is_sent && errno != EAGAIN && errno != EPIPE && errno != ECONNRESET)
        shutdown(channel, SHUT_WR);
    return is_sent;
}

void channel_send(int channel, enum message_type type, int number, int fd)
{
    const struct message message = {type, number};
    end_unless_sent(channel, channel_send_message(channel, &message, &fd, fd >= 0));
}

void channel_send_error(int channel, enum message_type type, const remit_error *error)
{
    const struct message message = {type, .error = *error};
    end_unless_sent(channel, channel_send_message(channel, &message, NULL, 0));
}

static ssize_t receive_datagram(int channel, struct iovec room, int flags, struct received_fds *fds)
{
    union rights rights = {.bytes = {0}};
    struct msghdr envelope = {.msg_iov = &room,
                              .msg_iovlen = 1,
                              .msg_control = &rights,
                              .msg_controllen = CMSG_LEN(MESSAGE_FDS_MAX * sizeof(int))};
    ssize_t got = 0;
    /* A peer that closes with unread messages causes one reset, before its own are delivered. */
    do
        got = recvmsg(channel, &envelope, MSG_CMSG_CLOEXEC | flags);
    while (got < 0 && (errno == EINTR || errno == ECONNRESET));
    fds->count = 0;
    if (rights.header.cmsg_len > CMSG_LEN(0) && rights.header.cmsg_type == SCM_RIGHTS) {
        fds->count = (rights.header.cmsg_len - CMSG_LEN(0)) / sizeof(int);
        memcpy(fds->items, rights.bytes + CMSG_LEN(0), fds->count * sizeof(int));
    }
    return got;
}

bool channel_receive_fds(int channel, struct message *out, struct received_fds *fds)
{
    const ssize_t got = receive_datagram(channel, (struct iovec){out, sizeof *out - 1}, 0, fds);
    if (got < (ssize_t)HEADER_SIZE)
        return false;
    out->error.message[(size_t)got - HEADER_SIZE] = '\0';
    return true;
}

bool channel_receive(int channel, struct message *out, int *fd)
{
    SCOPED(received_fds) fds = {0};
    const bool is_message = channel_receive_fds(channel, out, &fds);
    if (fd != NULL)
        *fd = fds.count > 0 ? fd_take(&fds.items[0]) : -1;
    return is_message;
}

remit_status message_failure(const struct message *message, remit_error *err)
{
    if (message->error.status == REMIT_OK)
        return FAIL(err, REMIT_SYSTEM, "a process failed without giving a reason");
    if (err != NULL)
        *err = message->error;
    return message->error.status;
}

bool channel_send_data(int channel, const struct message *message, struct span data, int fd)
{
    return end_unless_sent(channel, send_datagram(channel, message, data, &fd, fd >= 0));
}

bool channel_receive_data(int channel, struct message *out, struct buffer *data, int *fd)
{
    SCOPED(received_fds) fds = {0};
    SCOPED(buffer) whole = {0};
    const ssize_t len = receive_datagram(channel, (struct iovec){0}, MSG_PEEK | MSG_TRUNC, &fds);
    received_fds_clear(&fds);
    if (len < (ssize_t)HEADER_SIZE || buffer_extend(&whole, (size_t)len) == NULL ||
        receive_datagram(channel, (struct iovec){whole.data, whole.len}, 0, &fds) != len)
        return false;
    const size_t text_size = strlen(whole.data + HEADER_SIZE) + 1;
    if (text_size > sizeof out->error.message)
        return false;
    const size_t used = HEADER_SIZE + text_size;
    memcpy(out, whole.data, used);
    if (used < whole.len)
        buffer_add(data, whole.data + used, whole.len - used);
    if (fd != NULL && fds.count > 0 && !data->failed)
        *fd = fd_take(&fds.items[0]);
    return !data->failed;
}
