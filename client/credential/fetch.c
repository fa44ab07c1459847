#include "credential/fetch.h"

#include "base/base64.h"
#include "base/clock.h"
#include "base/text.h"
#include "program/process.h"
#include "scope/host.h"
#include "scope/kind.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

enum {
    COMMAND_SECONDS = 30,
    VARIABLES_MAX = 64,
    READ_STEP = 4096
};

remit_status credential_clean_secret(struct span typed, struct buffer *out, remit_error *err)
{
    TRY(text_refuse_utf16(typed, err));
    const struct span secret = text_trim(typed);
    if (secret.len == 0 || secret.len > CREDENTIAL_SECRET_MAX)
        return FAIL_INPUT(err, "the secret is %s", secret.len == 0 ? "empty" : "over 16 KiB");
    if (memchr(secret.data, '\n', secret.len) != NULL)
        return FAIL_INPUT(err, "the secret has more than one line");
    if (!text_is_utf8(secret) || text_find_invisible(secret, "") != 0)
        return FAIL_INPUT(err,
                          "the secret holds a control or invisible character, or is not UTF-8");
    buffer_add(out, secret.data, secret.len);
    return buffer_check(out, err);
}

/* What password managers need. Others, such as PYTHONPATH, may lead to files that an agent wrote.
 */
static bool is_inherited(const char *variable)
{
    static const char *const kept[] = {"HOME=",          "USER=",      "LOGNAME=",
                                       "LANG=",          "DISPLAY=",   "WAYLAND_DISPLAY=",
                                       "XAUTHORITY=",    "XDG_",       "DBUS_SESSION_BUS_ADDRESS=",
                                       "SSH_AUTH_SOCK=", "GNUPGHOME=", "no_proxy=",
                                       "NO_PROXY="};
    for (size_t i = 0; i < COUNT(kept); i++)
        if (string_starts(variable, kept[i]))
            return true;
    for (const char *const *name = env_proxy_names; *name != NULL; name++)
        if (string_starts(variable, *name) && variable[strlen(*name)] == '=')
            return true;
    return false;
}

/* The line goes by a variable, since any user can read a process's arguments. */
static remit_status start_command(const struct credential *credential, int output, pid_t *out,
                                  remit_error *err)
{
    SCOPED(buffer) path = {0};
    SCOPED(buffer) line = {0};
    buffer_printf(&path, "PATH=%s", credential->search_path);
    buffer_printf(&line, "REMIT_LINE=%s", credential->source.data);
    TRY(buffer_check(&path, err));
    TRY(buffer_check(&line, err));
    char *variables[VARIABLES_MAX + 1] = {path.data, line.data};
    for (size_t i = 0, count = 2; environ != NULL && environ[i] != NULL && count < VARIABLES_MAX;
         i++)
        if (is_inherited(environ[i]))
            variables[count++] = environ[i];

    /* Its standard error is dropped, since it may quote the secret. */
    SCOPED_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    struct process process;
    TRY(process_fork((const int[]){nothing, output, nothing}, &process, err));
    if (process.pid == 0) {
        if (chdir("/") == 0)
            execve("/bin/sh", (char *const[]){"sh", "-c", "eval \"$REMIT_LINE\"", NULL}, variables);
        process_fail(&process);
    }
    *out = process.pid;
    return process_await_start(&process, "/bin/sh", err);
}

/* Until the shell has ended: an agent that it started may keep the pipe open. */
static remit_status read_output(int output, pid_t shell, struct buffer *out, remit_error *err)
{
    SCOPED_FD end = pidfd_open(shell, 0);
    if (end < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot wait for its command");
    /* poll() looks in this order, so it cannot see the end and miss what was printed before. */
    struct pollfd events[] = {{end, POLLIN}, {output, POLLIN}};
    const int64_t deadline = clock_awake_ms() + (int64_t)COMMAND_SECONDS * 1000;
    while (out->len <= CREDENTIAL_SECRET_MAX + READ_STEP) {
        const int64_t left = deadline - clock_awake_ms();
        const int ready = left > 0 ? poll(events, COUNT(events), (int)left) : 0;
        if (ready == 0)
            return FAIL(err, REMIT_UNAVAILABLE, "its command took over %d seconds",
                        COMMAND_SECONDS);
        if (ready < 0)
            continue;
        if (events[1].revents == 0)
            return REMIT_OK;
        const size_t len = out->len;
        char *room = buffer_extend(out, READ_STEP);
        TRY(buffer_check(out, err));
        const ssize_t got = read(output, room, READ_STEP);
        buffer_truncate(out, len + (got > 0 ? (size_t)got : 0));
        if (got == 0)
            events[1].fd = -1;
    }
    return FAIL(err, REMIT_UNAVAILABLE, "its command printed over 16 KiB");
}

static remit_status run_command(const struct credential *credential, struct buffer *out,
                                remit_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a pipe");
    SCOPED_FD reading = ends[0];
    SCOPED_FD writing = ends[1];
    pid_t shell = 0;
    TRY(start_command(credential, writing, &shell, err));
    fd_clear(&writing);
    const remit_status status = read_output(reading, shell, out, err);
    if (status != REMIT_OK)
        kill(-shell, SIGKILL);
    int result = -1;
    while (waitpid(shell, &result, 0) < 0 && errno == EINTR)
        continue;
    TRY(status);
    if (result != 0)
        return FAIL(err, REMIT_UNAVAILABLE,
                    "its command failed with status %d; run it by hand to see why",
                    WIFEXITED(result) ? WEXITSTATUS(result) : 128 + WTERMSIG(result));
    return REMIT_OK;
}

remit_status credential_fetch(const struct credential *credential, struct buffer *out,
                              remit_error *err)
{
    SCOPED(buffer) printed = {0};
    if (credential_has_command(credential))
        TRY(run_command(credential, &printed, err));
    const struct buffer *source =
        credential_has_command(credential) ? &printed : &credential->source;
    return error_recast(credential_clean_secret(buffer_span(source), out, err), REMIT_UNAVAILABLE,
                        err);
}

void credential_write_value(const struct credential *credential, struct span secret,
                            struct buffer *out)
{
    const char *placeholder = strstr(credential->value, CREDENTIAL_PLACEHOLDER);
    if (placeholder == NULL) {
        SCOPED(buffer) pair = {0};
        buffer_printf(&pair, "%s:%.*s", credential->basic_user, (int)secret.len, secret.data);
        out->failed |= pair.failed;
        buffer_add_string(out, "Basic ");
        base64_encode_standard(out, buffer_text(&pair), pair.len);
        return;
    }
    buffer_add(out, credential->value, (size_t)(placeholder - credential->value));
    buffer_add(out, secret.data, secret.len);
    buffer_add_string(out, placeholder + strlen(CREDENTIAL_PLACEHOLDER));
}

bool credential_may_go_to(const struct credential *credential, const char *host, uint16_t port,
                          bool is_plain)
{
    return credential_is_for(credential, host, port) && (!is_plain || host_is_loopback(host));
}
