#include "cli/task/task_hold.h"

#include "adapters/hook/session.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "program/process.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define TIMEOUT_VARIABLE "REMIT_TRIAL_TIMEOUT"

enum {
    TIMEOUT_SECONDS = 30,
    GRACE_MILLISECONDS = 5000, /* to exit, once it has run the hook */
    PAUSE_MILLISECONDS = 10,
    SHOWN_MAX = 300
};

void trial_clear(struct trial *trial)
{
    if (trial->pid > 0) {
        kill(-trial->pid, SIGKILL);
        waitpid(trial->pid, NULL, 0);
    }
    if (trial->handshake != NULL)
        unlink(trial->handshake);
    free(trial->handshake);
    fd_clear(&trial->input);
    fd_clear(&trial->errors);
}

static remit_status make_handshake(const char *home, struct trial *trial, remit_error *err)
{
    SCOPED_STRING directory = NULL;
    TRY(home_path(home, HOME_HOOKS, &directory, err));
    TRY(file_make_directories(directory, err));
    TRY(home_path(home, HOME_HOOKS "/trial-XXXXXX" HANDSHAKE_SUFFIX, &trial->handshake, err));
    SCOPED_FD file = mkostemps(trial->handshake, sizeof HANDSHAKE_SUFFIX - 1, O_CLOEXEC);
    return file >= 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SETUP, "cannot write in %.512s", directory);
}

/* The token's file does not exist, so the hook would deny any call. */
static _Noreturn void run_harness(const char *home, struct trial *trial, char *const argv[],
                                  const char *const variables[], const struct process *process)
{
    trial->handshake[strlen(trial->handshake) - strlen(HANDSHAKE_SUFFIX)] = '\0';
    bool is_ready = session_set_variables(home, trial->handshake);
    for (; is_ready && variables != NULL && *variables != NULL; variables++)
        is_ready = putenv((char *)*variables) == 0;
    if (is_ready)
        execvp(argv[0], argv);
    process_fail(process);
}

static remit_status spawn(const struct launch *launch, char *const argv[],
                          const char *const variables[], bool converses, struct trial *trial,
                          remit_error *err)
{
    int ends[2] = {-1, -1};
    if (converses && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a socket");
    SCOPED_FD input = converses ? ends[1] : open("/dev/null", O_RDONLY | O_CLOEXEC);
    trial->input = ends[0];
    trial->errors = memfd_create("errors", MFD_CLOEXEC);
    if (input < 0 || trial->errors < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot prepare its streams");
    struct process process;
    (void)signal(SIGCHLD, SIG_DFL);
    TRY(process_fork((const int[]){input, converses ? input : trial->errors, trial->errors},
                     &process, err));
    if (process.pid == 0)
        run_harness(launch->installation.home, trial, argv, variables, &process);
    TRY(error_recast(process_await_start(&process, argv[0], err), REMIT_SETUP, err));
    trial->pid = process.pid;
    return REMIT_OK;
}

remit_status trial_start(const struct launch *launch, const json_t *words,
                         const char *const variables[], bool converses, struct trial *out,
                         remit_error *err)
{
    char **argv = NULL;
    if (words == NULL)
        return FAIL_MEMORY(err);
    const char *typed = home_setting(TIMEOUT_VARIABLE);
    int64_t seconds = TIMEOUT_SECONDS;
    if (typed != NULL)
        TRY_AT(duration_parse(typed, &seconds, err), err, TIMEOUT_VARIABLE);
    out->left = seconds * 1000;
    TRY(make_handshake(launch->installation.home, out, err));
    TRY(launch_argv(launch, words, &argv, err));
    const remit_status status = spawn(launch, argv, variables, converses, out, err);
    free(argv);
    return status;
}

/* The process is left unreaped, so that its id still names its group for trial_clear(). */
static bool has_exited(struct trial *trial)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)trial->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    trial->exit_status = info.si_code == CLD_EXITED ? info.si_status : -1;
    return info.si_pid != 0;
}

bool trial_await(struct trial *trial)
{
    for (;; trial->left -= PAUSE_MILLISECONDS) {
        const bool is_ready =
            poll(&(struct pollfd){trial->input, POLLIN}, 1, PAUSE_MILLISECONDS) > 0 ||
            (trial->input < 0 && has_exited(trial));
        trial->is_heard = handshake_is_made(trial->handshake);
        if (trial->is_heard && trial->left > GRACE_MILLISECONDS)
            trial->left = GRACE_MILLISECONDS;
        if (is_ready || trial->left <= 0)
            return is_ready;
    }
}

remit_status trial_finish(struct trial *trial, remit_error *err)
{
    fd_clear(&trial->input);
    if (trial_await(trial) || trial->is_heard)
        return REMIT_OK;
    return trial_refuse(
        trial,
        "a trial start showed no hook in time. If it is only slow, set " TIMEOUT_VARIABLE
        " to 5m or so",
        err);
}

remit_status trial_refuse(const struct trial *trial, const char *reason, remit_error *err)
{
    char text[SHOWN_MAX];
    const off_t size = lseek(trial->errors, 0, SEEK_END);
    const ssize_t got =
        pread(trial->errors, text, sizeof text, size > SHOWN_MAX ? size - SHOWN_MAX : 0);
    struct span last = {"", 0};
    for (struct span rest = text_trim((struct span){text, got > 0 ? (size_t)got : 0});
         rest.len > 0;)
        span_split(&rest, '\n', &last);
    return FAIL(err, REMIT_DENIED, "%s%s%.*s", reason, last.len > 0 ? ". It printed: " : "",
                (int)last.len, last.data);
}
