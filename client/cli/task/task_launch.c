#include "cli/task/task_launch.h"

#include "adapters/hook/session.h"
#include "base/file.h"
#include "cli/common/command.h"
#include "cli/common/output.h"
#include "cli/request/mint.h"
#include "program/process.h"
#include "scope/path.h"
#include "service/login.h"
#include "verify/state/address.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    PAUSE_MICROSECONDS = 10000,
    PAUSES_MAX = 6000,
    PAUSES_AFTER_EXIT = 300 /* another task's remitd may have locked the home first */
};

/*
 * What a trial start cannot show: flags that lead to other settings, or to a session in another
 * process or on another machine. In `commands`, the first word starts no session at all.
 */
static const struct holder {
    const struct harness *harness;
    remit_status (*hold)(struct launch *launch, remit_error *err);
    const char *const *refused;
    const char *const *commands;
} holders[] = {
    {&claude_harness, hold_claude,
     (const char *const[]){"--bare", "--safe-mode", "--settings", "--setting-sources", "--bg",
                           "--background", "--cloud", "--desktop", "--environment", "agents",
                           "attach", "respawn", "ultrareview", NULL},
     (const char *const[]){"--version", "-v", "--help", "-h", "auth", "doctor", "mcp", "plugin",
                           "update", NULL}},
    {&codex_harness, hold_codex,
     (const char *const[]){"-C", "--cd", "--remote", "--cloud", "agents", "queue", "remote-control",
                           NULL},
     (const char *const[]){"--version", "-V", "--help", "-h", "login", "logout", "doctor", "mcp",
                           "update", NULL}},
    {&gemini_harness, hold_gemini,
     (const char *const[]){"--acp", "--experimental-acp", "--sandbox", "-s", NULL},
     (const char *const[]){"--version", "-v", "--help", "-h", "mcp", "extensions", NULL}},
};

static remit_status refuse_words(const struct holder *holder, const struct launch *launch,
                                 remit_error *err)
{
    if (words_have_flag(launch->program, "-C") || words_have_flag(launch->program, "--chdir"))
        return FAIL(err, REMIT_DENIED, "-C or --chdir leads to another project's settings");
    for (const char *const *word = holder->refused; *word != NULL; word++)
        if (**word == '-' ? words_have_flag(launch->given, *word)
                          : string_equal(word_at(launch->given, 0), *word))
            return FAIL(err, REMIT_DENIED, "%s may switch the hook off, or go where it is not",
                        *word);
    return REMIT_OK;
}

static remit_status hold_harness(struct launch *launch, remit_error *err)
{
    const struct holder *holder = holders;
    while (holder->harness != launch->installation.harness)
        holder++;
    TRY(refuse_words(holder, launch, err));
    TRY(installation_find(COMMAND_MAIN, &launch->remit, err));
    launch->installation.remit = launch->remit;
    TRY(settings_verify(&launch->installation, err));
    if (string_among(word_at(launch->given, 0), holder->commands))
        return REMIT_OK;
    return holder->hold(launch, err);
}

remit_status launch_check(const char *home, const char *const argv[], struct launch *out,
                          remit_error *err)
{
    out->installation.home = home;
    remit_status status = launch_read_command(argv, out, err);
    const struct harness *harness = out->installation.harness;
    if (status == REMIT_OK && harness != NULL)
        status = hold_harness(out, err);
    if (status != REMIT_OK && harness != NULL)
        error_locate(err, "%s is not started, because nothing would hold it to the token",
                     harness->name);
    TRY(status);
    SCOPED(resolved_path) program = {0};
    TRY(error_recast(program_find(argv[0], &program, err), REMIT_SETUP, err));
    if (harness == NULL)
        output_note(
            "%.200s is no harness with a hook, so the token binds only the tools that ask it",
            argv[0]);
    return REMIT_OK;
}

static remit_status start_service(const char *home, const char *log_path, pid_t *out,
                                  remit_error *err)
{
    SCOPED_STRING program = NULL;
    SCOPED_STRING directory = NULL;
    TRY(installation_find("bin/remitd", &program, err));
    TRY(home_path(home, "service", &directory, err));
    TRY(file_make_directories(directory, err));
    SCOPED_FD null = open("/dev/null", O_RDONLY | O_CLOEXEC);
    SCOPED_FD log = open(log_path, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600);
    if (log < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", log_path);
    struct process process;
    TRY(process_fork((const int[]){null, log, log}, &process, err));
    if (process.pid == 0) {
        if (prctl(PR_SET_PDEATHSIG, 0) == 0 && chdir("/") == 0)
            execl(program, "remitd", "--home", home, "--listen", "127.0.0.1:0", NULL);
        process_fail(&process);
    }
    *out = process.pid;
    return error_recast(process_await_start(&process, program, err), REMIT_SETUP, err);
}

remit_status launch_service(const char *home, remit_error *err)
{
    SCOPED_STRING url = NULL;
    SCOPED_STRING log_path = NULL;
    if (home_setting("REMIT_URL") != NULL || mint_home_is_enrolled(home) ||
        (home_setting("REMIT_KEY_FILE") == NULL && login_exists(home)) ||
        address_find(home, &url, NULL) == REMIT_OK)
        return REMIT_OK;
    pid_t service = 0;
    TRY(home_path(home, HOME_LOG, &log_path, err));
    TRY(start_service(home, log_path, &service, err));
    bool runs = true;
    for (int left = PAUSES_MAX; address_find(home, &url, NULL) != REMIT_OK; left--) {
        if (left == 0)
            return FAIL(err, REMIT_UNAVAILABLE, "remitd did not start; see %.512s", log_path);
        if (runs && waitpid(service, NULL, WNOHANG) == service) {
            runs = false;
            left = PAUSES_AFTER_EXIT;
        }
        usleep(PAUSE_MICROSECONDS);
    }
    if (runs)
        output_note("started remitd at %s, as process %d; it goes on after this task", url,
                    (int)service);
    return REMIT_OK;
}

static sigset_t forwarded_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void launch_block_signals(void)
{
    const sigset_t blocked = forwarded_signals();
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
}

static remit_status run_to_end(char *const argv[], int *wait_status, remit_error *err)
{
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t harness = 0;
    errno = posix_spawnp(&harness, argv[0], NULL, &attributes, argv, environ);
    if (errno != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot run %.512s", argv[0]);

    const sigset_t blocked = forwarded_signals();
    for (siginfo_t info; waitpid(harness, wait_status, WNOHANG) == 0;) {
        const int number = sigwaitinfo(&blocked, &info);
        /* A signal from the terminal has reached the harness already. */
        if (number == SIGTERM || number == SIGHUP ||
            ((number == SIGINT || number == SIGQUIT) && info.si_code != SI_KERNEL))
            kill(harness, number);
    }
    return REMIT_OK;
}

/* NULL if the hook ran, or if the program is not known to have tools of its own. */
static const char *why_unheld(const struct launch *launch, const char *handshake)
{
    if (handshake_is_made(handshake))
        return NULL;
    if (launch->installation.harness != NULL)
        return "the hook never ran: either the harness began no session, or nothing checked it";
    if (string_equal(path_base(word_at(launch->program, 0)), "opencode"))
        return "opencode has no hook, so nothing checked its tools. remit agent confines it";
    return NULL;
}

remit_status launch_harness(const struct launch *launch, struct task *task, int *wait_status,
                            remit_error *err)
{
    SCOPED(buffer) handshake = {0};
    char **argv = NULL;
    buffer_printf(&handshake, "%s" HANDSHAKE_SUFFIX, task->token_file);
    if (handshake.failed || !session_set_variables(launch->installation.home, task->token_file))
        return FAIL_MEMORY(err);
    TRY(file_replace(handshake.data, span_of(""), err));
    TRY(launch_argv(launch, launch->given, &argv, err));
    const remit_status status = run_to_end(argv, wait_status, err);
    free(argv);
    TRY(document_set_text(task->record, "unheld", why_unheld(launch, handshake.data), err));
    return status;
}
