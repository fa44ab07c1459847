/*
 * The egress proxy. An input is a request, a line of "====", and the answer. The resolver and the
 * connection are stand-ins: no name is looked up, and the far end is a socket pair.
 */
#include "grant.h"
#include "sockets.h"

#include "egress/proxy.h"
#include "egress/stream.h"
#include "sandbox/supervisor/network.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <strings.h>

#define DIVIDER "====\n"
#define UPSTREAM "upstream.test"
#define PASSWORD "Proxy-Authorization: Basic dXA6cHc=\r\n"

struct resolved {
    struct addrinfo info;
    struct sockaddr_in address;
};

static struct stand_ins {
    bool is_serving;
    int near_end;
    size_t connections;
    char asked[HOST_SIZE]; /* the first name that was looked up */
} network;

int __wrap_getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                       struct addrinfo **out);
void __wrap_freeaddrinfo(struct addrinfo *list);
int __wrap_connect(int fd, const struct sockaddr *address, socklen_t len);
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*work)(void *), void *context);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*work)(void *), void *context);
int __wrap_pthread_join(pthread_t thread, void **result);
int __real_pthread_join(pthread_t thread, void **result);

/* Names that start with "inner" lead to a private address, which the grant does not name. */
int __wrap_getaddrinfo(const char *name, const char *port, const struct addrinfo *hints,
                       struct addrinfo **out)
{
    const bool is_loopback = host_is_loopback(name);
    const unsigned long number = strtoul(port, NULL, 10);
    REQUIRE(is_loopback || string_equal(name, UPSTREAM) || grant_covers_host(name, number));
    if (network.asked[0] == '\0')
        memcpy(network.asked, name, strlen(name) + 1);
    struct resolved *found = calloc(1, sizeof *found);
    REQUIRE(found != NULL);
    const char *address = string_starts(name, "inner") ? "10.0.0.1" : "192.0.2.1";
    found->address = (struct sockaddr_in){
        AF_INET, htons((uint16_t)number), {inet_addr(is_loopback ? "127.0.0.1" : address)}};
    found->info = (struct addrinfo){.ai_family = AF_INET,
                                    .ai_socktype = hints->ai_socktype,
                                    .ai_addrlen = sizeof found->address,
                                    .ai_addr = (struct sockaddr *)&found->address};
    *out = &found->info;
    return 0;
}

void __wrap_freeaddrinfo(struct addrinfo *list)
{
    for (struct addrinfo *next; list != NULL; list = next) {
        next = list->ai_next;
        free(list);
    }
}

int __wrap_connect(int fd, const struct sockaddr *address, socklen_t len)
{
    struct sockaddr_in target;
    REQUIRE(len == sizeof target);
    memcpy(&target, address, sizeof target);
    const uint32_t first_byte = ntohl(target.sin_addr.s_addr) >> 24;
    REQUIRE(first_byte != 10 && (first_byte != 127 || ntohs(target.sin_port) == 8080));
    network.connections++;
    return dup3(network.near_end, fd, O_CLOEXEC) == fd ? 0 : -1;
}

/* The body is passed before the answer is read, where a thread would race with it. */
int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*work)(void *), void *context)
{
    if (!network.is_serving)
        return __real_pthread_create(thread, attributes, work, context);
    work(context);
    return 0;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    return network.is_serving ? 0 : __real_pthread_join(thread, result);
}

struct head {
    size_t hosts;
    size_t framings;
    uint64_t length;
    bool is_chunked;
    bool upgrades;
};

static bool has_name(struct span line, const char *name)
{
    return strncasecmp(line.data, name, strlen(name)) == 0;
}

static void read_field(struct span line, bool is_direct, struct head *head)
{
    REQUIRE(line.data[0] != ' ' && line.data[0] != '\t');
    REQUIRE(!has_name(line, "Proxy-") || (!is_direct && has_name(line, PASSWORD)));
    if (has_name(line, "Host:")) {
        const char *host = line.data + strlen("Host: ");
        const char *asked = host_is_loopback(network.asked) ? "localhost" : network.asked;
        REQUIRE(span_equal((struct span){host, strcspn(host, ":\r")}, span_of(asked)));
        head->hosts++;
    }
    if (has_name(line, "Content-Length:"))
        head->length = strtoull(strchr(line.data, ':') + 1, NULL, 10);
    head->is_chunked |= has_name(line, "Transfer-Encoding:");
    head->framings += has_name(line, "Content-Length:") || has_name(line, "Transfer-Encoding:");
    head->upgrades |= has_name(line, "Connection: Upgrade");
}

/* It may be cut short anywhere, but nothing may follow its end. */
static void require_one_chunked_body(struct span body)
{
    for (struct span size, data; span_split(&body, '\n', &size);) {
        char *end = NULL;
        const uint64_t len = strtoull(size.data, &end, 16);
        REQUIRE(end > size.data && string_starts(end, "\r\n"));
        if (!span_take(&body, len, &data))
            return;
        REQUIRE(body.len == 0 || span_skip(&body, "\r\n"));
        REQUIRE(len > 0 || body.len == 0);
    }
}

/* A second request on the connection would have gone unchecked. */
static void require_one_request(struct span sent, bool is_direct)
{
    struct head head = {0};
    struct span line;
    for (bool is_first = true; !span_skip(&sent, "\r\n"); is_first = false) {
        REQUIRE(span_split(&sent, '\n', &line) && strcspn(line.data, "\r\n") + 1 == line.len);
        if (!is_first)
            read_field(line, is_direct, &head);
    }
    REQUIRE(head.hosts == 1 && head.framings <= 1);
    if (head.is_chunked)
        require_one_chunked_body(sent);
    else
        REQUIRE(sent.len <= head.length || (head.upgrades && is_direct));
}

/* What remit-egress and the supervisor do between them, without the channel. */
static remit_status dial_directly(void *context, const struct endpoint *target, bool is_tunnel,
                                  struct proxy_route *out, remit_error *err)
{
    struct dialled dialled = {upstream_for(context, target->host, is_tunnel), -1};
    TRY(dial(context, target, &dialled, err));
    *out = (struct proxy_route){
        dialled.fd, dialled.via != NULL ? buffer_text(&dialled.via->authorization) : NULL};
    return REMIT_OK;
}

static void ignore_outcome(void *context, const struct egress_outcome *outcome)
{
    (void)context;
    (void)outcome;
}

static void ignore_report(void *context, const remit_error *refusal)
{
    (void)context;
    (void)refusal;
}

static void serve(struct span request, struct span answer, bool has_upstream)
{
    struct network outside = {&(struct request_context){grant_token()}, .init = -1,
                              .lock = PTHREAD_MUTEX_INITIALIZER};
    for (size_t i = 0; has_upstream && i < 2; i++) {
        struct upstream *upstream = i == 0 ? &outside.for_tunnels : &outside.for_plain_http;
        upstream->endpoint = (struct endpoint){UPSTREAM, 3128};
        buffer_add_string(&upstream->authorization, PASSWORD);
    }
    SCOPED_FD accepted = -1;
    network = (struct stand_ins){.is_serving = true};
    SCOPED_FD client = say(request, &accepted);
    SCOPED_FD server = say(answer, &network.near_end);
    proxy_serve(
        &(struct proxy_host){dial_directly, .finish = ignore_outcome, ignore_report, &outside},
        accepted);
    buffer_clear(&outside.for_tunnels.authorization);
    buffer_clear(&outside.for_plain_http.authorization);
    network.is_serving = false;

    SCOPED(buffer) sent = {0};
    SCOPED(buffer) heard = {0};
    hear(server, &sent);
    hear(client, &heard);
    fd_clear(&network.near_end);
    REQUIRE(heard.len > 0);
    REQUIRE(grant_audit("net") == network.connections && network.connections <= 1);
    REQUIRE(network.connections == 0 || !string_starts(network.asked, "inner"));
    /* Empty lines may come before a request: RFC 9112, section 2.2. */
    while (span_skip(&request, "\r") || span_skip(&request, "\n"))
        continue;
    if (span_skip(&request, "CONNECT "))
        return;
    struct span rest = buffer_span(&sent);
    bool is_direct = !has_upstream || host_is_loopback(network.asked);
    /* What follows in a tunnel is for the host itself, so it must not hold the password. */
    if (!is_direct && span_skip(&rest, "CONNECT ")) {
        const char *end = strstr(rest.data, "\r\n\r\n");
        struct span opening;
        REQUIRE(end != NULL && span_take(&rest, (size_t)(end - rest.data) + 4, &opening));
        is_direct = true;
    }
    if (rest.len > 0)
        require_one_request(rest, is_direct);
}

void fuzz_one(struct span input)
{
    if (input.len > INPUT_MAX)
        return;
    const char *divider = memmem(input.data, input.len, DIVIDER, strlen(DIVIDER));
    struct span request;
    REQUIRE(
        span_take(&input, divider != NULL ? (size_t)(divider - input.data) : input.len, &request));
    span_skip(&input, DIVIDER);
    serve(request, input, false);
    serve(request, input, true);
}
