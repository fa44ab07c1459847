/* One datagram to the sandbox's name server. */
#include "fuzz.h"

#include "egress/dns.h"
#include "scope/host.h"

enum {
    HEADER_LEN = 12,
    ANSWER_LEN = 16
};

static uint32_t look_up(void *context, const char *name, bool wants_address)
{
    REQUIRE(strlen(name) < HOST_SIZE);
    const bool is_known = string_equal(name, "a.test");
    *(bool *)context = is_known && wants_address;
    return is_known;
}

void fuzz_one(struct span input)
{
    SCOPED(buffer) reply = {0};
    SCOPED(buffer) again = {0};
    bool has_address = false;
    if (!dns_reply(input, look_up, &has_address, &reply))
        return;
    /* It repeats the id and the question, and is not itself answered. */
    const size_t len = reply.len - (has_address ? ANSWER_LEN : 0);
    REQUIRE(len > HEADER_LEN && len <= input.len && reply.len <= DNS_MESSAGE_MAX);
    REQUIRE(memcmp(reply.data, input.data, 2) == 0 && reply.data[7] == has_address);
    REQUIRE(memcmp(reply.data + HEADER_LEN, input.data + HEADER_LEN, len - HEADER_LEN) == 0);
    REQUIRE(!dns_reply(buffer_span(&reply), look_up, &has_address, &again));
}
