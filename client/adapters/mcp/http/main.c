/* remit-mcp-http URL [HOME CREDENTIAL]: what `remit mcp --url` starts in place of a server. */
#include "adapters/mcp/http/bridge.h"
#include "adapters/mcp/remote.h"

#include <signal.h>
#include <stdio.h>
#include <sys/signalfd.h>

enum {
    EXIT_SETUP = 2
};

static void notify(const char *message)
{
    (void)fprintf(stderr, "remit: %s\n", message);
}

static remit_status serve(int argc, char *argv[], remit_error *err)
{
    if (argc != 2 && argc != 4)
        return FAIL_INPUT(err, "this is a part of remit; run remit mcp --url instead");
    sigset_t stop_signals;
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    SCOPED_FD signals = signalfd(-1, &stop_signals, SFD_CLOEXEC);
    if (signals < 0 || sigprocmask(SIG_BLOCK, &stop_signals, NULL) != 0 ||
        signal(SIGPIPE, SIG_IGN) == SIG_ERR)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot take over the signals");
    document_wipe_on_free();
    struct remote_server server = {argv[1], argv[2], argc == 4 ? argv[3] : NULL};
    const remit_status status = bridge_run(&server, signals, notify, err);
    remote_server_forget_secret(&server);
    return status;
}

int main(int argc, char *argv[])
{
    remit_error error;
    const remit_status status = serve(argc, argv, &error);
    if (status == REMIT_OK || status == REMIT_EXPIRED)
        return status == REMIT_OK ? EXIT_SUCCESS : REMOTE_EXIT_SESSION_ENDED;
    notify(error.message);
    return EXIT_SETUP;
}
