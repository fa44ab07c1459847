/*
 * An inspected connection, without TLS. An input is what the client says, a line of "====", and
 * what each server that it is connected to answers. Requests at or below /open are permitted.
 */
#include "fuzz.h"
#include "sockets.h"

#include "egress/inspect.h"
#include "scope/http.h"
#include "scope/url_path.h"

#include <strings.h>
#include <sys/socket.h>

#define DIVIDER "====\n"
#define SECRET "made-up-secret"
#define WITH_SECRET "Authorization: Bearer " SECRET "\r"

enum {
    SERVERS_MAX = 8
};

struct world {
    struct span answer;
    int servers[SERVERS_MAX];
    size_t server_count;
    size_t permits;
    size_t outcomes;
};

static remit_status ask(void *context, const struct proxy_question *question, struct buffer *permit,
                        remit_error *err)
{
    struct world *world = context;
    SCOPED(buffer) url = {0};
    SCOPED(http_target) target = {0};
    buffer_printf(&url, "http://a.test%s", question->path);
    if (question->fault != NULL || world->permits == SERVERS_MAX ||
        http_target_parse(question->method, url.data, &target, NULL) != REMIT_OK ||
        !url_path_is_within(target.rule.path, "/open"))
        return FAIL(err, REMIT_DENIED, "refused");
    const char *value = "Bearer " SECRET;
    const char *const fields[] = {"/open", "Authorization", value, SECRET, ""};
    for (size_t i = 0; i < COUNT(fields); i++)
        buffer_add_framed(permit, span_of(fields[i]));
    world->permits++;
    return REMIT_OK;
}

static remit_status connect_server(void *context, struct proxy_route *out, remit_error *err)
{
    (void)err;
    struct world *world = context;
    REQUIRE(world->server_count < world->permits);
    world->servers[world->server_count++] = say(world->answer, &out->fd);
    return REMIT_OK;
}

static void finish(void *context, const struct egress_outcome *outcome)
{
    (void)outcome;
    ((struct world *)context)->outcomes++;
}

static void report(void *context, const remit_error *failure)
{
    (void)context;
    (void)failure;
}

static bool has_name(struct span line, const char *name)
{
    return strncasecmp(line.data, name, strlen(name)) == 0;
}

/* Only its last chunk may be missing. */
static void skip_chunks(struct span *sent)
{
    for (struct span size, data; span_split(sent, '\n', &size);) {
        const uint64_t len = strtoull(size.data, NULL, 16);
        REQUIRE(span_take(sent, len, &data) && span_skip(sent, "\r\n"));
        if (len == 0)
            return;
    }
}

/* Takes one request as a server would. True if it was a WebSocket's, after which anything goes. */
static bool take_request(struct span *sent)
{
    struct span line;
    size_t credentials = 0;
    size_t framings = 0;
    uint64_t length = 0;
    bool is_chunked = false;
    bool upgrades = false;
    REQUIRE(span_split(sent, '\n', &line) &&
            string_starts(strchr(line.data, ' '), " /open HTTP/1."));
    REQUIRE(span_skip(sent, "Host: a.test\r\n"));
    while (!span_skip(sent, "\r\n")) {
        REQUIRE(span_split(sent, '\n', &line) && strcspn(line.data, "\r\n") + 1 == line.len);
        REQUIRE(!has_name(line, "Host:") && !has_name(line, "X-HTTP-Method:"));
        REQUIRE(!has_name(line, "Authorization:") || span_equal(line, span_of(WITH_SECRET)));
        credentials += has_name(line, "Authorization:");
        if (has_name(line, "Content-Length:"))
            length = strtoull(strchr(line.data, ':') + 1, NULL, 10);
        is_chunked |= has_name(line, "Transfer-Encoding:");
        framings += has_name(line, "Content-Length:") || has_name(line, "Transfer-Encoding:");
        upgrades |= has_name(line, "Connection: Upgrade");
    }
    REQUIRE(credentials == 1 && framings <= 1);
    if (is_chunked)
        skip_chunks(sent);
    REQUIRE(span_take(sent, length < sent->len ? length : sent->len, &line));
    return upgrades;
}

void fuzz_one(struct span input)
{
    if (input.len > INPUT_MAX)
        return;
    const char *divider = memmem(input.data, input.len, DIVIDER, strlen(DIVIDER));
    struct span said;
    REQUIRE(span_take(&input, divider != NULL ? (size_t)(divider - input.data) : input.len, &said));
    span_skip(&input, DIVIDER);
    /* TLS is GnuTLS's to parse. */
    if (said.len > 0 && said.data[0] == '\x16')
        return;

    struct world world = {input};
    SCOPED_FD accepted = -1;
    SCOPED_FD client = say(said, &accepted);
    SCOPED(stream) stream = {accepted};
    inspect_connection(&(struct proxy_host){NULL, ask, connect_server, finish, report, &world},
                       &stream, &(struct endpoint){"a.test", 80, .path = ""});

    size_t requests = 0;
    bool upgrades = false;
    for (size_t i = 0; i < world.server_count; i++) {
        SCOPED(buffer) sent = {0};
        hear(world.servers[i], &sent);
        close(world.servers[i]);
        for (struct span rest = buffer_span(&sent); rest.len > 0 && !upgrades; requests++)
            upgrades = take_request(&rest);
    }
    SCOPED(buffer) heard = {0};
    hear(client, &heard);
    REQUIRE(requests <= world.permits && world.outcomes == world.permits);
    REQUIRE(upgrades || memmem(buffer_text(&heard), heard.len, SECRET, strlen(SECRET)) == NULL);
}
