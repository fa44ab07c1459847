#include "cli/task_launch.h"

#include "agent/hook/settings.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/output.h"
#include "guard/process.h"
#include "scope/path.h"
#include "state/address.h"
#include "state/home.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    PAUSE_MICROSECONDS = 10000,
    PAUSES_MAX = 6000,
    PAUSES_AFTER_EXIT = 300 /* another task's remitd may have won the home */
};

static const struct harness *harness_named_by(const char *word)
{
    static const char *const packages[][2] = {{"@anthropic-ai/claude-code", "claude"},
                                              {"@openai/codex", "codex"},
                                              {"@google/gemini-cli", "gemini"}};
    for (size_t i = 0; i < COUNT(packages); i++)
        if (strstr(word, packages[i][0]) != NULL)
            return harness_find(packages[i][1]);
    return harness_find(path_base(word));
}

static const struct harness *find_harness(const char *const argv[])
{
    static const char *const launchers[] = {"env",  "nice", "nohup", "time", "timeout",
                                            "node", "npx",  "npm",   "pnpm", "yarn",
                                            "bun",  "bunx", NULL};
    const struct harness *harness = harness_named_by(argv[0]);
    for (size_t i = 1;
         harness == NULL && argv[i] != NULL && string_among(path_base(argv[0]), launchers); i++)
        harness = harness_named_by(argv[i]);
    return harness;
}

remit_status launch_check(const char *home, const char *const argv[], remit_error *err)
{
    static const char *const skipping[] = {"--bare", "--safe-mode", "--setting-sources",
                                           "--settings"};
    const struct harness *harness = find_harness(argv);
    for (size_t i = 1; harness == &claude_harness && argv[i] != NULL; i++)
        for (size_t at = 0; at < COUNT(skipping); at++)
            if (span_equal((struct span){argv[i], strcspn(argv[i], "=")}, span_of(skipping[at])))
                return FAIL(err, REMIT_DENIED,
                            "%s may switch the hook off, so claude is not started", skipping[at]);
    SCOPED_STRING remit = NULL;
    TRY(command_find_part(COMMAND_MAIN, &remit, err));
    if (harness != NULL)
        TRY_AT(settings_verify(&(struct installation){harness, remit, home}, err), err,
               "%s is not started, because nothing would hold it to the token", harness->name);
    SCOPED(place) program = {0};
    return error_recast(place_find_program(argv[0], &program, err), REMIT_SETUP, err);
}

static remit_status start_service(const char *home, const char *log_path, pid_t *out,
                                  remit_error *err)
{
    SCOPED_STRING program = NULL;
    SCOPED_STRING directory = NULL;
    TRY(command_find_part("bin/remitd", &program, err));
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
    if (home_setting("REMIT_URL") != NULL || address_find(home, &url, NULL) == REMIT_OK)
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

static sigset_t held_signals(void)
{
    static const int numbers[] = {SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGPIPE, SIGCHLD};
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT(numbers); i++)
        sigaddset(&set, numbers[i]);
    return set;
}

void launch_hold_signals(void)
{
    const sigset_t held = held_signals();
    (void)signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, &held, NULL);
}

remit_status launch_harness(const char *home, const char *token_file, const char *const argv[],
                            int *wait_status, remit_error *err)
{
    if (setenv("REMIT_HOME", home, 1) != 0 || setenv("REMIT_TOKEN_FILE", token_file, 1) != 0 ||
        setenv(TASK_FILE_VARIABLE, token_file, 1) != 0 || unsetenv("REMIT_TOKEN") != 0)
        return FAIL_MEMORY(err);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    pid_t harness = 0;
    errno = posix_spawnp(&harness, argv[0], NULL, &attributes, (char *const *)argv, environ);
    if (errno != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot run %.512s", argv[0]);

    const sigset_t held = held_signals();
    for (siginfo_t info; waitpid(harness, wait_status, WNOHANG) == 0;) {
        const int number = sigwaitinfo(&held, &info);
        /* A terminal's keys have reached the harness already. */
        if (number == SIGTERM || number == SIGHUP ||
            ((number == SIGINT || number == SIGQUIT) && info.si_code != SI_KERNEL))
            kill(harness, number);
    }
    return REMIT_OK;
}
