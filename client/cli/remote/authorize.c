#include "adapters/authorize/forwarded.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "listener/listener.h"

#include <microhttpd.h>
#include <signal.h>

enum {
    THREADS = 4,
    IDLE_SECONDS = 120, /* longer than the proxies keep a connection, so that they close it */
    HEAD_ROOM = 256 * 1024
};

static const struct flag flags[] = {
    {"listen", "HOST:PORT", .help = "where to listen; port 0 picks one (required)"},
    {"allow-plain-http", .help = "listen beyond loopback, although tokens are not encrypted"},
    {0},
};

static enum MHD_Result collect_header(void *request, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    forwarded_add_header(request, name, value != NULL ? value : "");
    return MHD_YES;
}

static bool add_header(struct MHD_Response *response, const char *name, const char *value)
{
    return MHD_add_response_header(response, name, value) == MHD_YES;
}

static enum MHD_Result send_permit(struct MHD_Connection *connection, const remit_token *token)
{
    struct MHD_Response *response = MHD_create_response_from_buffer(0, "", MHD_RESPMEM_PERSISTENT);
    const bool is_sent = add_header(response, "Cache-Control", "no-store") &&
                         add_header(response, "Remit-User", remit_token_user(token)) &&
                         add_header(response, "Remit-Task", remit_token_task(token)) &&
                         add_header(response, "Remit-Grant", remit_token_grant_id(token)) &&
                         MHD_queue_response(connection, MHD_HTTP_OK, response) == MHD_YES;
    MHD_destroy_response(response);
    return is_sent ? MHD_YES : MHD_NO;
}

/* The reason is in a header too, because nginx drops the body. */
static enum MHD_Result send_refusal(struct MHD_Connection *connection, const remit_error *error)
{
    const bool is_bad_token = error->status == REMIT_INVALID_TOKEN ||
                              error->status == REMIT_EXPIRED || error->os_error == CAUSE_REVOKED;
    const char *reason = error->message;
    if (!is_bad_token && error->status != REMIT_DENIED) {
        output_warning("%s", error->message);
        reason = "this host cannot verify tokens; see the output of remit authorize";
    }
    SCOPED(buffer) body = {0};
    buffer_printf(&body, "Remit: %s\n", reason);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(body.len, body.data, MHD_RESPMEM_MUST_COPY);
    const unsigned code = is_bad_token ? MHD_HTTP_UNAUTHORIZED : MHD_HTTP_FORBIDDEN;
    const bool is_sent =
        add_header(response, "Cache-Control", "no-store") &&
        add_header(response, "Content-Type", "text/plain; charset=utf-8") &&
        add_header(response, "Remit-Reason", reason) &&
        (!is_bad_token || add_header(response, "WWW-Authenticate", "Bearer realm=\"remit\"")) &&
        MHD_queue_response(connection, code, response) == MHD_YES;
    MHD_destroy_response(response);
    return is_sent ? MHD_YES : MHD_NO;
}

static bool announces_body(struct MHD_Connection *connection)
{
    return MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Content-Length") != NULL ||
           MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Transfer-Encoding") != NULL;
}

/* NOLINTBEGIN(readability-non-const-parameter): libmicrohttpd gives the signature. */
static enum MHD_Result serve_request(void *verifier, struct MHD_Connection *connection,
                                     const char *url, const char *method, const char *version,
                                     const char *body, size_t *body_len, void **state)
/* NOLINTEND(readability-non-const-parameter) */
{
    (void)url, (void)method, (void)version, (void)body, (void)body_len;
    /* An answer in the first call closes the connection. nginx may announce a body and send none.
     */
    if (*state == NULL && !announces_body(connection)) {
        *state = connection;
        return MHD_YES;
    }
    struct forwarded request = {0};
    MHD_get_connection_values(connection, MHD_HEADER_KIND, collect_header, &request);
    remit_token *token = NULL;
    remit_error error;
    enum MHD_Result result = MHD_NO;
    if (forwarded_check(verifier, &request, &token, &error) == REMIT_OK)
        result = send_permit(connection, token);
    else
        result = send_refusal(connection, &error);
    remit_token_free(token);
    return result;
}

static remit_status open_listener(const struct options *options, int *fd, struct buffer *url,
                                  remit_error *err)
{
    const char *address = options_value(options, "listen");
    if (address == NULL)
        return FAIL_INPUT(err, "--listen: expected HOST:PORT, such as 127.0.0.1:7365");
    const char *refusal = "tokens would cross the network in the clear; give --allow-plain-http if "
                          "something else protects them";
    return listener_open(address, options_has(options, "allow-plain-http") ? NULL : refusal, fd,
                         url, err);
}

/* Until a signal ends it. On poll, for the reasons that remitd has. */
static remit_status serve(remit_verifier *verifier, int *listener, const char *address,
                          remit_error *err)
{
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    (void)signal(SIGPIPE, SIG_IGN);
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_POLL_INTERNAL_THREAD, 0, NULL, NULL, serve_request, verifier,
                         MHD_OPTION_LISTEN_SOCKET, fd_take(listener), MHD_OPTION_THREAD_POOL_SIZE,
                         (unsigned)THREADS, MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
                         MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)HEAD_ROOM, MHD_OPTION_END);
    if (daemon == NULL)
        return FAIL(err, REMIT_SYSTEM, "cannot start the HTTP server");
    const remit_status status = output_line(err, "listening on http://%s", address);
    int received = 0;
    if (status == REMIT_OK)
        sigwait(&stop_signals, &received);
    MHD_stop_daemon(daemon);
    return status;
}

static remit_status authorize_main(const struct options *options, remit_error *err)
{
    SCOPED(buffer) address = {0};
    SCOPED_FD listener = -1;
    remit_verifier *verifier = NULL;
    TRY(open_listener(options, &listener, &address, err));
    TRY(remit_verifier_open(options_value(options, "home"), &verifier, err));
    const remit_status status = serve(verifier, &listener, address.data, err);
    remit_verifier_free(verifier);
    return status;
}

const struct command authorize_command = {
    .name = "authorize",
    .usage = "--listen HOST:PORT [OPTIONS]",
    .about =
        "Serves forward authentication for a reverse proxy. It verifies each request's bearer\n"
        "token on this host, checks the request that X-Forwarded-Method, -Proto, -Host and -Uri\n"
        "describe, leaves a receipt, and answers 200, 401 or 403.",
    .example = "remit authorize --listen 127.0.0.1:7365",
    .flags = {flags},
    .run = authorize_main,
};
