/* remitd: the service that mints tokens and keeps the record of them. */
#include "base/clock.h"
#include "base/options.h"
#include "http/server.h"
#include "http/socket.h"
#include "oidc/jwt.h"
#include "state/address.h"
#include "state/home.h"
#include "upkeep.h"

#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#define LISTEN_DEFAULT "127.0.0.1:7364"

enum {
    EXIT_SETUP = 2,
    STALE_AFTER_DEFAULT = 5 * MINUTE,
    STALE_AFTER_MIN = 2
};

static const struct flag flags[] = {
    {"listen", "HOST:PORT",
     .help = "where to listen; port 0 picks one (default " LISTEN_DEFAULT ")"},
    {"db", "URL", .help = "sqlite:PATH (default " HOME_DATABASE " in the home)"},
    {"home", "DIR", .help = "where state is kept (default REMIT_HOME, else $XDG_STATE_HOME/remit)"},
    {"stale-after", "DURATION",
     .help = "how long a host may go without news before it denies (default 5m)"},
    {"approval-timeout", "DURATION", .help = "how long a request waits for a person (default 1h)"},
    {"allow-plain-http", .help = "listen beyond loopback, although nothing is encrypted"},
    {"reset-admin-key",
     .help = "replace a lost or leaked " HOME_ADMIN_KEY " and exit; stop the service first"},
    {"version", .help = "show the version"},
    {"help", .help = "show this help", .letter = 'h'},
    {0},
};
static const struct flag *const tables[] = {flags, NULL};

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
    const char *limit = options_value(options, "stale-after");
    service->stale_after = STALE_AFTER_DEFAULT;
    if (limit != NULL)
        TRY_AT(duration_parse(limit, &service->stale_after, err), err, "--stale-after");
    if (service->stale_after < STALE_AFTER_MIN)
        return FAIL_INPUT(err, "--stale-after: the least is %ds", STALE_AFTER_MIN);
    const char *timeout = options_value(options, "approval-timeout");
    TRY_AT(duration_parse(timeout != NULL ? timeout : "1h", &service->approval_timeout, err), err,
           "--approval-timeout");
    return service_open(options_value(options, "home"), options_value(options, "db"), service, err);
}

static remit_status serve(const struct options *options, const sigset_t *stop_signals,
                          remit_error *err)
{
    /* The listener comes first, so that a bad address leaves no home behind. */
    const char *address = options_value(options, "listen");
    SCOPED_FD listener = -1;
    SCOPED(buffer) url = {0};
    TRY(socket_listen(address != NULL ? address : LISTEN_DEFAULT,
                      options_has(options, "allow-plain-http"), &listener, &url, err));
    SCOPED(service) service = {.address_fd = -1};
    TRY(open_service(options, &service, err));
    TRY(address_publish(service.address_fd, url.data, err));

    struct server server;
    TRY(server_start(&server, &service, fd_take(&listener), err));
    (void)printf("listening on %s\n", url.data);
    (void)fflush(stdout);
    remit_status status = upkeep_run(&server, stop_signals, err);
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

static remit_status run(char *const argv[], remit_error *err)
{
    SCOPED(options) options = {0};
    TRY(options_parse(argv, tables, &options, err));
    if (options_has(&options, "help"))
        return show_help(err);
    if (options_has(&options, "version")) {
        (void)printf("remitd %s\n", remit_version());
        return REMIT_OK;
    }
    if (options.operand_count > 0)
        return FAIL_INPUT(err, "unexpected argument \"%.100s\"; see remitd --help",
                          options.operands[0]);
    if (options_has(&options, "reset-admin-key"))
        return reset_admin(&options, err);

    /* Blocked before any thread starts, so that only sigtimedwait sees them. */
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    return serve(&options, &stop_signals, err);
}

int main(int argc, char *argv[])
{
    umask(077);
    /* A core dump would hold the master secret. */
    prctl(PR_SET_DUMPABLE, 0);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)signal(SIGXFSZ, SIG_IGN);
    document_wipe_on_free();
    json_object_seed(0);
    jwt_init();

    remit_error error;
    if (run(argv + (argc > 0), &error) == REMIT_OK)
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "remitd: %s\n", error.message);
    return EXIT_SETUP;
}
