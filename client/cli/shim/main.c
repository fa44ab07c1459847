/* remit-shim: what `remit` and a registered tool's name are inside a sandbox. */
#include "program/channel.h"
#include "sandbox/inner/call.h"
#include "sandbox/paths.h"
#include "sandbox/run.h"
#include "scope/path.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>

/* It stands for a working directory that is gone. Nothing is ever there. */
#define REMOVED_DIRECTORY VIEW_PARTS "/removed"

static remit_status send_call(int broker, char *const argv[], remit_error *err)
{
    static const struct sockaddr_un address = {AF_UNIX, BROKER_SOCKET};
    char directory[PATH_MAX];
    const bool is_remit = string_equal(argv[0], BROKER_OWN_NAME);
    const char *where = getcwd(directory, sizeof directory);
    if (where == NULL)
        where = is_remit ? REMOVED_DIRECTORY : "/";
    const struct inner_call call = {where, (const char *const *)argv,
                                    is_remit ? (const char *const *)environ : NULL};
    SCOPED_FD packet = -1;
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    TRY(inner_call_write(&call, &packet, err));
    const int fds[CALL_FD_COUNT] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, packet, root};
    if (connect(broker, (const struct sockaddr *)&address, sizeof address) != 0 ||
        !channel_send_message(broker, &(struct message){MESSAGE_CALL}, fds, COUNT(fds)))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot reach the sandbox's supervisor");
    return REMIT_OK;
}

/* What the caller ignores, as under nohup, stays ignored. */
static int take_signals(const char *name)
{
    sigset_t relayed;
    inner_call_signals(name, &relayed);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigismember(&relayed, number) == 1 && sigaction(number, NULL, &action) == 0 &&
            action.sa_handler == SIG_IGN)
            sigdelset(&relayed, number);
    }
    sigprocmask(SIG_BLOCK, &relayed, NULL);
    return signalfd(-1, &relayed, SFD_CLOEXEC | SFD_NONBLOCK);
}

static remit_status make_call(char *argv[], int *wait_status, remit_error *err)
{
    SCOPED_FD broker = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    SCOPED_FD signals = take_signals(argv[0]);
    TRY(send_call(broker, argv, err));
    struct pollfd events[] = {{broker, POLLIN}, {signals, POLLIN}};
    for (struct signalfd_siginfo info; events[0].revents == 0; poll(events, COUNT(events), -1))
        if (read(signals, &info, sizeof info) > 0)
            channel_send(broker, MESSAGE_SIGNAL, (int)info.ssi_signo, -1);
    struct message answer;
    if (!channel_receive(broker, &answer, NULL))
        return FAIL(err, REMIT_SYSTEM, "the sandbox's supervisor did not answer");
    *wait_status = answer.number;
    *err = answer.error;
    return answer.type == MESSAGE_EXITED ? REMIT_OK : answer.error.status;
}

/* A harness runs this for each tool call, if the project's settings have Remit's hook. */
static bool is_hook_call(char *const argv[])
{
    static const char *const others[] = {"install", "uninstall", "--help", "-h", NULL};
    if (!string_equal(argv[0], BROKER_OWN_NAME) || argv[1] == NULL ||
        !string_equal(argv[1], "hook"))
        return false;
    for (char *const *word = argv + 2; *word != NULL; word++)
        if (string_among(*word, others))
            return false;
    return true;
}

/* The sandbox holds the harness already. Its input is read, or it would see a broken pipe. */
static _Noreturn void let_hook_pass(void)
{
    char ignored[BUFSIZ];
    while (!isatty(STDIN_FILENO) && read(STDIN_FILENO, ignored, sizeof ignored) > 0)
        continue;
    _exit(EXIT_SUCCESS);
}

int main(int argc, char *argv[])
{
    /* A closed stream must not be taken over by one of this program's own descriptors. */
    for (int null = 0; null >= 0 && null <= STDERR_FILENO;)
        null = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (argc < 1)
        _exit(run_failure_status(REMIT_INVALID_INPUT));
    argv[0] = (char *)path_base(argv[0]);
    if (is_hook_call(argv))
        let_hook_pass();
    remit_error error;
    int wait_status = 0;
    const remit_status status = make_call(argv, &wait_status, &error);
    if (status != REMIT_OK)
        (void)fprintf(stderr, "remit: %s\n", error.message);
    _exit(status == REMIT_OK ? run_exit_status(wait_status) : run_failure_status(status));
}
