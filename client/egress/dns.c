#include "egress/dns.h"

#include "scope/host.h"

#include <arpa/inet.h>
#include <arpa/nameser.h>
#include <sys/socket.h>

enum {
    FLAG_REPLY = 0x8000,
    FLAG_OPCODE = 0x7800,
    FLAGS_OF_ANSWER = 0x8580,              /* a reply with authority, and recursion is on */
    QUESTIONS_NAME = 0xc000 | NS_HFIXEDSZ, /* a pointer to it */
    TTL_SECONDS = 60
};

static uint16_t number_at(struct span bytes, size_t offset)
{
    return (uint16_t)((unsigned char)bytes.data[offset] << 8 |
                      (unsigned char)bytes.data[offset + 1]);
}

static void add_numbers(struct buffer *out, const uint16_t numbers[], size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_add(out, &(uint16_t){htons(numbers[i])}, sizeof(uint16_t));
}

/* A question holds no compression pointer, since nothing comes before it. */
static bool take_name(struct span *rest, struct buffer *out)
{
    for (struct span len, label; span_take(rest, 1, &len);) {
        if (len.data[0] == 0)
            return !out->failed;
        if ((unsigned char)len.data[0] > NS_MAXLABEL ||
            !span_take(rest, (size_t)len.data[0], &label) ||
            out->len + label.len + 1 >= HOST_SIZE || memchr(label.data, '.', label.len) != NULL ||
            memchr(label.data, 0, label.len) != NULL)
            return false;
        buffer_printf(out, "%s%.*s", out->len > 0 ? "." : "", (int)label.len, label.data);
    }
    return false;
}

bool dns_reply(struct span query, dns_lookup *lookup, void *context, struct buffer *out)
{
    struct span rest = query;
    struct span head;
    struct span kind;
    SCOPED(buffer) name = {0};
    if (!span_take(&rest, NS_HFIXEDSZ, &head) ||
        (number_at(head, 2) & (FLAG_REPLY | FLAG_OPCODE)) != 0 || number_at(head, 4) != 1 ||
        !take_name(&rest, &name) || !span_take(&rest, NS_QFIXEDSZ, &kind))
        return false;
    const bool wants_address = number_at(kind, 0) == ns_t_a && number_at(kind, 2) == ns_c_in;
    const uint32_t address = lookup(context, buffer_text(&name), wants_address);
    const bool has_answer = wants_address && address != 0;
    const uint16_t flags = FLAGS_OF_ANSWER | (address != 0 ? ns_r_noerror : ns_r_nxdomain);
    const uint16_t header[] = {number_at(head, 0), flags, 1, has_answer, 0, 0};
    const uint16_t answer[] = {QUESTIONS_NAME,
                               ns_t_a,
                               ns_c_in,
                               0,
                               TTL_SECONDS,
                               sizeof address,
                               (uint16_t)(address >> 16),
                               (uint16_t)address};
    add_numbers(out, header, COUNT(header));
    buffer_add(out, query.data + head.len, query.len - head.len - rest.len);
    add_numbers(out, answer, has_answer ? COUNT(answer) : 0);
    return !out->failed;
}

void dns_serve(int socket, dns_lookup *lookup, void *context)
{
    for (;;) {
        char query[DNS_MESSAGE_MAX];
        struct sockaddr_in client;
        socklen_t len = sizeof client;
        const ssize_t got =
            recvfrom(socket, query, sizeof query, 0, (struct sockaddr *)&client, &len);
        if (got < 0 && errno != EINTR && errno != ENOMEM && errno != ENOBUFS)
            return;
        SCOPED(buffer) reply = {0};
        if (got > 0 && dns_reply((struct span){query, (size_t)got}, lookup, context, &reply))
            sendto(socket, reply.data, reply.len, MSG_DONTWAIT, (struct sockaddr *)&client, len);
    }
}
