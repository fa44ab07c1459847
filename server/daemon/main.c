/* remitd: the service that mints tokens and keeps the record of them. */
#include "api/journal.h"
#include "base/clock.h"
#include "base/secret.h"
#include "daemon/background.h"
#include "domain/staleness.h"
#include "domain/startup.h"
#include "listener/listener.h"
#include "oidc/issuers.h"
#include "oidc/jwt.h"
#include "program/options.h"
#include "transport/server.h"
#include "verify/state/address.h"
#include "verify/state/home.h"
#include "webhook/queue.h"

#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define LISTEN_DEFAULT "127.0.0.1:7364"

enum {
    EXIT_SETUP = 2,
    LARGE_BLOCK = 128 * 1024
};

static const struct flag flags[] = {
    {"listen", "HOST:PORT",
     .help = "where to listen; port 0 picks one (default " LISTEN_DEFAULT ")"},
    {"db", "URL", .help = "sqlite:PATH or postgresql://… (default " HOME_DATABASE " in the home)"},
    {"home", "DIR", .help = "where state is kept (default REMIT_HOME, else $XDG_STATE_HOME/remit)"},
    {"stale-after", "[AUDIENCE=]DURATION", .repeatable = true,
     .help = "how long a host may go without news (default 5m)"},
    {"approval-timeout", "DURATION", .help = "how long a request waits for a person (default 1h)"},
    {"tls-cert", "FILE", .help = "serve HTTPS with this PEM chain; read again when it changes"},
    {"tls-key", "FILE", .help = "the certificate's private key, in PEM form"},
    {"issuer-ca-file", "FILE", .help = "trust only these authorities for OpenID Connect issuers"},
    {"allow-plain-http", .help = "listen beyond loopback, although nothing is encrypted"},
    {0},
};
static const struct flag action_flags[] = {
    {"reset-admin-key",
     .help = "replace a lost or leaked " HOME_ADMIN_KEY " and exit; stop the service first"},
    {"version", .help = "show the version"},
    {"help", .help = "show this help", .letter = 'h'},
    {0},
};
static const struct flag *const tables[] = {flags, receiver_flags, limit_flags, action_flags, NULL};

static remit_status show_help(remit_error *err)
{
    SCOPED(buffer) text = {0};
    buffer_add_string(
        &text, "Usage: remitd [OPTIONS]\n\nMints Remit tokens for harnesses, and keeps the "
               "record of them.\nThe first start creates its keys and database.\n\nOptions:\n");
    options_describe(&text, tables);
    buffer_add_string(&text, "\nExample:\n  remitd --listen 127.0.0.1:0\n");
    (void)fputs(buffer_text(&text), stdout);
    return buffer_check(&text, err);
}

static remit_status open_service(const struct options *options, struct service *service,
                                 remit_error *err)
{
    for (size_t i = 0; i < options->given_count; i++)
        if (string_equal(options->given[i].flag->name, "stale-after"))
            TRY_AT(staleness_add(service, options->given[i].value, err), err, "--stale-after");
    const char *timeout = options_value(options, "approval-timeout");
    TRY_AT(duration_parse(timeout != NULL ? timeout : "1h", &service->approval_timeout, err), err,
           "--approval-timeout");
    return service_open(options_value(options, "home"), options_value(options, "db"), service, err);
}

/* A misspelt name would leave the real audience with the default limit. */
static remit_status warn_about_audiences(const struct service *service, remit_error *err)
{
    json_auto_t *names = json_array();
    TRY(staleness_find_unknown(service, names, err));
    for (size_t i = 0; i < json_array_size(names); i++)
        journal_printf("warning", "--stale-after: there is no audience \"%s\" yet",
                       json_string_value(json_array_get(names, i)));
    return REMIT_OK;
}

static remit_status open_tls(const struct options *options, struct tls *tls, remit_error *err)
{
    const char *chain = options_value(options, "tls-cert");
    const char *key = options_value(options, "tls-key");
    const char *authorities = options_value(options, "issuer-ca-file");
    if ((chain == NULL) != (key == NULL))
        return FAIL_INPUT(err, "--tls-cert and --tls-key go together");
    if (authorities != NULL)
        TRY_AT(certificate_check_authorities(authorities, err), err, "--issuer-ca-file");
    TRY(secret_init(err));
    return chain != NULL ? tls_open(chain, key, tls, err) : REMIT_OK;
}

static remit_status open_listener(const struct options *options, bool is_secure, int *fd,
                                  struct buffer *url, remit_error *err)
{
    const char *address = options_value(options, "listen");
    buffer_add_string(url, is_secure ? "https://" : "http://");
    const char *refusal = "keys and tokens would cross the network in the clear; give --tls-cert "
                          "and --tls-key, or --allow-plain-http if something else protects them";
    if (is_secure || options_has(options, "allow-plain-http"))
        refusal = NULL;
    return listener_open(address != NULL ? address : LISTEN_DEFAULT, refusal, fd, url, err);
}

/* Before the first request, so that no event and no count is missed. */
static remit_status start_following(struct census *census, remit_error *err)
{
    for (size_t i = 0; i < census->receivers->count; i++) {
        TRY(receiver_attach(&census->receivers->items[i], census->service, err));
        TRY(queue_maintain(&census->receivers->items[i], err));
    }
    return census_start(census, err);
}

static remit_status serve(const struct options *options, remit_error *err)
{
    /* The home comes last, so that a bad flag or address leaves none behind. */
    struct limits limits;
    SCOPED(tls) tls = {0};
    SCOPED_FD listener = -1;
    SCOPED(buffer) url = {0};
    SCOPED(receivers) receivers = {0};
    TRY(limits_read(options, &limits, err));
    TRY(receivers_read(options, &receivers, err));
    TRY(open_tls(options, &tls, err));
    const bool is_secure = tls.current != NULL;
    TRY(open_listener(options, is_secure, &listener, &url, err));
    SCOPED(service) service = {.address_fd = -1};
    TRY(open_service(options, &service, err));
    TRY(warn_about_audiences(&service, err));
    issuers_trust(service.issuers, options_value(options, "issuer-ca-file"));
    struct census census = {&service, &receivers};
    TRY(start_following(&census, err));
    if (is_secure)
        TRY(tls_publish(&tls, service.home, err));
    TRY(address_publish(service.address_fd, url.data, err));

    SCOPED(server) server = {&service, &limits, is_secure ? &tls : NULL};
    TRY(server_start(&server, listener, err));
    (void)printf("listening on %s\n", url.data);
    (void)fflush(stdout);
    remit_status status = background_run(&server, &census, err);
    server_stop(&server);
    return status;
}

static remit_status reset_admin(const struct options *options, remit_error *err)
{
    SCOPED(service) service = {.address_fd = -1};
    TRY(open_service(options, &service, err));
    TRY(service_reset_admin(&service, err));
    (void)printf("wrote a new %s; the old key no longer works\n", HOME_ADMIN_KEY);
    return REMIT_OK;
}

static remit_status run_daemon(char *const argv[], remit_error *err)
{
    SCOPED(options) options = {0};
    TRY(options_parse(argv, tables, &options, err));
    if (options_has(&options, "help"))
        return show_help(err);
    if (options_has(&options, "version")) {
        (void)printf("remitd %s\n", remit_version());
        return REMIT_OK;
    }
    /* Not quoted: it may be a database's URL, with a password. */
    if (options.operand_count > 0)
        return FAIL_INPUT(err, "unexpected argument; see remitd --help");
    if (options_has(&options, "reset-admin-key"))
        return reset_admin(&options, err);

    background_block_signals();
    TRY(journal_start(err));
    const remit_status status = serve(&options, err);
    journal_flush();
    return status;
}

/* Otherwise a socket or the database would take a closed one's number, and be written to as the
 * log. */
static bool fill_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) != fd)
            return false;
    return true;
}

int main(int argc, char *argv[])
{
    if (!fill_standard_streams())
        return EXIT_SETUP;
    umask(077);
    /* Left to itself the threshold rises, and the memory of large bodies is never given back. */
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK);
    /* A core dump would hold the master secret. */
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    document_wipe_on_free();
    json_object_seed(0);
    jwt_init();

    remit_error error;
    if (run_daemon(argv + (argc > 0), &error) == REMIT_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "remitd: %s\n", error.message);
    return EXIT_SETUP;
}
