/* The proxy's main loop, which also reloads its token and starts and stops its server. */
#include "adapters/mcp/proxy.h"

#include "adapters/mcp/remote.h"
#include "adapters/presence.h"
#include "base/clock.h"
#include "sandbox/inner/session.h"
#include "sandbox/state/succession.h"

#include <signal.h>
#include <sodium.h>
#include <sys/signalfd.h>

enum {
    TICK_MS = 100,
    BACKLOG_MAX = 4 * LINK_LINE_MAX,
    /* Idle seconds to wait for one side's remaining output after the other has gone. */
    LINGER = 2,
    LINGER_FOR_ANSWERS = 60
};

static void proxy_clear(struct proxy *proxy)
{
    server_stop(&proxy->server);
    link_clear(&proxy->client);
    remit_token_free(proxy->token);
    token_source_clear(&proxy->source);
    fd_clear(&proxy->presence);
    session_clear(&proxy->session);
    json_decref(proxy->pending);
    json_decref(proxy->lookups);
    json_decref(proxy->server_requests);
}

static void stop_server(struct proxy *proxy, const char *reason)
{
    server_stop(&proxy->server);
    relay_refuse_pending(proxy, reason, false);
}

/* What is not a regular file, such as a pipe, can be read only once. */
static bool token_has_changed(const struct proxy *proxy)
{
    const char *path = token_source_path(proxy->token_file);
    const struct buffer *before = &proxy->source.text;
    struct stat info;
    if (before->data == NULL)
        return true;
    if (path == NULL || (stat(path, &info) == 0 && !S_ISREG(info.st_mode)))
        return false;
    SCOPED(token_source) now = {0};
    const bool is_read = token_source_read(path, &now, NULL) == REMIT_OK;
    return (!is_read && proxy->token != NULL) || now.text.len != before->len ||
           sodium_memcmp(buffer_text(&now.text), before->data, before->len) != 0;
}

/* The caller frees the earlier token. */
static remit_status load_token(struct proxy *proxy, remit_error *err)
{
    proxy->token = NULL;
    token_source_clear(&proxy->source);
    fd_clear(&proxy->presence);
    remit_verifier *verifier = NULL;
    TRY(remit_verifier_open(proxy->home, &verifier, err));
    const remit_status status =
        token_load_for_action(verifier, proxy->token_file, &proxy->source, &proxy->token, err);
    remit_verifier_free(verifier);
    TRY(status);
    remit_status verdict = inner_adopt_token(proxy->token, err);
    if (verdict == REMIT_OK)
        verdict = server_check_token(proxy->command, proxy->token, err);
    if (verdict != REMIT_OK) {
        remit_token_free(proxy->token);
        proxy->token = NULL;
        return verdict;
    }
    proxy->presence = presence_hold(proxy->token, proxy->command->name);
    return REMIT_OK;
}

/* Does the server's sandbox, which follows the file too, go on under the proxy's new token? */
static bool sandbox_goes_on(const struct proxy *proxy, const remit_token *earlier)
{
    const struct parsed_token *old = token_parsed(earlier);
    const struct parsed_token *new = token_parsed(proxy->token);
    SCOPED_STRING carried = NULL;
    bool is_narrowed = true;
    return proxy->command->follows != NULL &&
           string_equal(grant_line(old->claims.grant_id), grant_line(new->claims.grant_id)) &&
           token_differs_only_in_tools(old, new) && token_covers(new, old) &&
           token_carry_forward(old, buffer_span(&proxy->source.text), &carried, &is_narrowed,
                               NULL) == REMIT_OK &&
           !is_narrowed;
}

/* `is_news` is set unless the token is a renewal that permits just the same. */
static remit_status replace_token(struct proxy *proxy, bool *is_news, remit_error *err)
{
    remit_token *earlier = proxy->token;
    const remit_status status = load_token(proxy, err);
    const bool goes_on = status == REMIT_OK && earlier != NULL && sandbox_goes_on(proxy, earlier);
    *is_news = !goes_on || !token_covers(token_parsed(earlier), token_parsed(proxy->token));
    remit_token_free(earlier);
    /* Its view is fixed, so it is replaced even if the next token allows more. */
    if (!goes_on && proxy->command->paths != NULL)
        stop_server(proxy, "the token was replaced, so the server was started again. Try again");
    return status;
}

/* Follows the token's file, and keeps a server running just while the token is alive. */
static void refresh(struct proxy *proxy)
{
    if (proxy->server_died)
        return;
    remit_error *outage = &proxy->outage;
    const remit_status before = outage->status;
    const bool has_changed = token_has_changed(proxy);
    bool is_news = false;
    remit_status status = has_changed ? replace_token(proxy, &is_news, outage) : outage->status;
    proxy->is_revoked &= !has_changed;
    if (proxy->token != NULL && !proxy->is_revoked)
        status = decide_alive(proxy->token, outage);
    /* Its sandbox is frozen and waits for a fresh list. Each call is refused meanwhile. */
    if (error_is_stale(status, outage) && proxy->server.pid != 0 && proxy->command->paths != NULL)
        return;

    const bool starts = status == REMIT_OK && proxy->server.pid == 0;
    if (starts) {
        status = server_start(proxy->command, proxy->token, &proxy->server, outage);
        proxy->server_died = status != REMIT_OK;
    }
    if (status != REMIT_OK) {
        stop_server(proxy, outage->message);
        if (before != status)
            proxy->command->notify(outage->message, NULL);
        return;
    }
    outage->status = REMIT_OK;
    if (starts || is_news) {
        session_renew(proxy, starts);
        session_announce_tools(proxy);
    }
}

/* A sandbox ends with its token, which does not count as the server's failure. */
static void note_server_end(struct proxy *proxy)
{
    const int status = run_exit_status(server_stop(&proxy->server));
    if (proxy->command->url != NULL && status == REMOTE_EXIT_SESSION_ENDED) {
        relay_refuse_pending(proxy, "the session has ended, so a new one was started. Try again",
                             false);
        return;
    }
    remit_error *outage = &proxy->outage;
    const remit_error *stop_reason = proxy->server.stop_reason;
    proxy->is_revoked =
        stop_reason->status == REMIT_DENIED && stop_reason->os_error == CAUSE_REVOKED;
    if (proxy->is_revoked || error_is_stale(stop_reason->status, stop_reason))
        *outage = *stop_reason;
    else
        proxy->server_died =
            decide_alive(proxy->token, outage) == REMIT_OK &&
            claims_check_expiry(token_claims(proxy->token), clock_now() + 1, outage) == REMIT_OK;
    if (proxy->server_died)
        error_set(outage, status == 0 ? REMIT_OK : REMIT_UNAVAILABLE, 0,
                  "the server %s has ended, with status %d", proxy->command->name, status);
    relay_refuse_pending(proxy, outage->message, proxy->server_died);
}

/* False if a signal came. */
static bool poll_once(struct proxy *proxy, int signals, int64_t *last_message)
{
    struct link *client = &proxy->client;
    struct link *server = &proxy->server.link;
    const bool has_room = link_backlog(client) < BACKLOG_MAX;
    struct pollfd events[3] = {[2] = {signals, POLLIN}};
    const size_t for_server = link_backlog(server) + proxy->session.deferred.len;
    link_watch(client, has_room && for_server < BACKLOG_MAX, events);
    const bool server_runs = server_poll(&proxy->server, has_room, events, COUNT(events), TICK_MS);
    link_transfer(client, events);

    struct span line;
    for (; link_next(server, &line); *last_message = clock_now())
        relay_from_server(proxy, line);
    if (!server_runs)
        note_server_end(proxy);
    refresh(proxy);
    for (; link_next(client, &line); *last_message = clock_now())
        relay_from_client(proxy, line);
    if (!server_runs || events[0].revents != 0 || events[1].revents != 0)
        *last_message = clock_now();
    return events[2].revents == 0;
}

static bool is_finished(struct proxy *proxy, int64_t idle)
{
    const bool is_flushed = link_backlog(&proxy->client) == 0;
    if (proxy->client.in >= 0)
        return proxy->server_died && is_flushed && idle > LINGER;
    if (proxy->server.pid == 0)
        return is_flushed;
    /* A server may drop its work when its input ends, but the proxy has more to send until then. */
    if (json_object_size(proxy->lookups) == 0 && link_backlog(&proxy->server.link) == 0)
        server_close_input(&proxy->server);
    return is_flushed &&
           idle > (json_object_size(proxy->pending) > 0 ? LINGER_FOR_ANSWERS : LINGER);
}

remit_status proxy_run(const struct server_command *command, const char *home,
                       const char *token_file, remit_error *err)
{
    SCOPED(proxy)
    proxy = {command,
             home,
             token_file,
             .presence = -1,
             .client = {STDIN_FILENO, STDOUT_FILENO},
             .server.link = {-1, -1},
             .pending = json_object(),
             .lookups = json_object(),
             .server_requests = json_object()};
    if (!session_init(&proxy.session) || proxy.pending == NULL || proxy.lookups == NULL ||
        proxy.server_requests == NULL)
        return FAIL_MEMORY(err);
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGHUP);
    SCOPED_FD signals = signalfd(-1, &stop_signals, SFD_CLOEXEC);
    if (signals < 0 || sigprocmask(SIG_BLOCK, &stop_signals, NULL) != 0 ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot take over the signals");

    refresh(&proxy);
    int64_t last_message = clock_now();
    while (poll_once(&proxy, signals, &last_message) && proxy.client.out >= 0 &&
           !is_finished(&proxy, clock_now() - last_message))
        continue;
    *err = proxy.outage;
    return proxy.outage.status;
}
