#include "adapters/mcp/server.h"

#include "adapters/mcp/remote.h"
#include "credential/command_check.h"
#include "program/installation.h"
#include "program/process.h"
#include "sandbox/inner/session.h"
#include "sandbox/inner/tool.h"
#include "scope/kind.h"
#include "scope/path.h"
#include "verify/decision.h"
#include "verify/registered.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/pidfd.h>

enum {
    GRACE_MS = 500,
    EVENTS_MAX = 8
};

/* What a caller inside a sandbox chooses is a command like any other. The bridge is Remit's own. */
static remit_status run_in_sandbox(const struct server_command *command, const remit_token *token,
                                   int *wait_status, remit_error *err)
{
    remit_run_options how = {REMIT_RUN_STAND_IN | command->run_flags, .notify = command->notify};
    struct run run = {token, command->argv, .options = &how, .server_paths = command->paths,
                      .follows = command->follows};
    if (inner_is_active() && command->url == NULL) {
        TRY(inner_prepare_run(&run, &how, err));
        run.server_paths = NULL;
        how.signals = -1;
    }
    descriptors_keep_only((const int[]){0, 1, 2, run.root}, 4);
    return run_start(&run, wait_status, err);
}

static _Noreturn void run_confined(const struct server_command *command, const remit_token *token,
                                   remit_error *stop_reason)
{
    remit_error error;
    int wait_status = 0;
    const remit_status status = run_in_sandbox(command, token, &wait_status, &error);
    if (status != REMIT_OK) {
        *stop_reason = error;
        command->notify(error.message, NULL);
    }
    _exit(status == REMIT_OK ? run_exit_status(wait_status) : run_failure_status(status));
}

static void run_unconfined(const struct server_command *command)
{
    char **kept = environ;
    for (char **variable = environ; *variable != NULL; variable++)
        if (!env_is_reserved(*variable))
            *kept++ = *variable;
    *kept = NULL;
    execvp(command->argv[0], (char *const *)command->argv);
}

static remit_status check_pins(const struct request_context *context, const char *const argv[],
                               remit_error *err)
{
    SCOPED(resolved_path) program = {0};
    TRY(program_find_for(context, argv[0], &program, err));
    TRY(pin_refuse_guess(context, &program, err));
    TRY(pin_check_file(context, &program, NULL, err));
    for (size_t i = 1; argv[i] != NULL; i++)
        TRY(pin_check_word(context, argv[i], err));
    return REMIT_OK;
}

/* The sandbox tests the pins on the server's own files, which are not the token's to read. */
static remit_status refuse_guesses(const struct request_context *context,
                                   const struct server_command *command, remit_error *err)
{
    SCOPED(resolved_path) program = {0};
    TRY(program_find_for(context, command->argv[0], &program, err));
    TRY(pin_refuse_guess(context, &program, err));
    const struct claims *claims = token_claims(context->token);
    for (size_t i = 0; i < claims->pin_count; i++) {
        SCOPED(resolved_path) file = {0};
        if (!claims->pins[i].is_file)
            continue;
        const remit_status found = path_resolve(claims->pins[i].name, RESOLVE_FOR_RULE, &file, err);
        if (found == REMIT_NO_MEMORY)
            return found;
        for (const char *const *path = command->paths; found == REMIT_OK && *path != NULL; path++)
            if (path_is_within(file.path, *path))
                TRY(pin_refuse_guess(context, &file, err));
    }
    return REMIT_OK;
}

/* `tool` is NULL unless the server is registered. */
static remit_status start_process(const struct server_command *command, const remit_token *token,
                                  const struct registered_tool *tool, struct mcp_server *out,
                                  remit_error *err)
{
    int inward[2] = {-1, -1};
    int outward[2] = {-1, -1};
    const bool piped = pipe2(inward, O_CLOEXEC) == 0 && pipe2(outward, O_CLOEXEC) == 0;
    SCOPED_FD its_input = inward[0];
    SCOPED_FD input = inward[1];
    SCOPED_FD output = outward[0];
    SCOPED_FD its_output = outward[1];
    if (!piped)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a pipe");

    if (out->stop_reason == NULL) {
        void *shared = mmap(NULL, sizeof *out->stop_reason, PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
        if (shared == MAP_FAILED)
            return FAIL_MEMORY(err);
        out->stop_reason = shared;
    }
    out->stop_reason->status = REMIT_OK;

    struct process process;
    TRY(process_fork((const int[]){its_input, its_output, STDERR_FILENO}, &process, err));
    if (process.pid == 0) {
        if (command->paths != NULL)
            run_confined(command, token, out->stop_reason);
        if (tool != NULL)
            registered_tool_exec(tool, &(struct tool_launch){"/"});
        else
            run_unconfined(command);
        process_fail(&process);
    }
    TRY(process_await_start(&process, tool != NULL ? command->name : command->argv[0], err));
    *out = (struct mcp_server){
        process.pid, pidfd_open(process.pid, 0), input, output, {output, input}, out->stop_reason};
    fd_take(&input);
    fd_take(&output);
    return REMIT_OK;
}

static remit_status refuse_unless_granted(const struct request_context *context, const char *name,
                                          remit_error *err)
{
    const remit_status verdict = decide_server_granted(context->token, name, err);
    if (verdict == REMIT_OK)
        return REMIT_OK;
    SCOPED(buffer) target = {0};
    buffer_printf(&target, "%s/*", name);
    return enforce_and_record(
        context, &(struct audit_event){"tool", .target = buffer_text(&target)}, verdict, err);
}

static remit_status refuse_unless_reachable(const struct request_context *context, const char *url,
                                            remit_error *err)
{
    SCOPED(http_target) target = {0};
    SCOPED(buffer) named = {0};
    if (decide_http(context, "POST", url, &target, &named, err) == REMIT_OK)
        return REMIT_OK;
    return check_http(context, "POST", url, err);
}

remit_status server_check_token(const struct server_command *command, const remit_token *token,
                                remit_error *err)
{
    const struct request_context *context = &(struct request_context){token};
    if (command->is_registered)
        return refuse_unless_granted(context, command->name, err);
    if (command->url != NULL && command->paths != NULL)
        TRY(refuse_unless_reachable(context, command->url, err));
    if (command->credential == NULL ||
        decide_credential(context, command->credential, err) == REMIT_OK)
        return REMIT_OK;
    return check_target(context, KIND_CREDENTIAL, command->credential, true, err);
}

remit_status server_load_registered(const remit_token *token, const char *name,
                                    struct registered_tool *out, remit_error *err)
{
    const struct request_context *context = &(struct request_context){token};
    TRY(refuse_unless_granted(context, name, err));
    json_auto_t *details = json_pack("{s:s,s:b}", "operation", "registered tool", "operator", true);
    const struct audit_event event = {"exec", USE_OPENED, name, .details = details,
                                      .is_part = true};
    return enforce_and_record(
        context, &event, decide_registered_files(context, name, &out->record, &out->pinned, err),
        err);
}

/* It gets no token, since whatever it can be made to print goes to the client. */
static remit_status start_registered(const struct server_command *command, const remit_token *token,
                                     struct mcp_server *out, remit_error *err)
{
    SCOPED(registered_tool) tool = {.pinned = -1};
    TRY(server_load_registered(token, command->name, &tool, err));
    return start_process(command, token, &tool, out, err);
}

/* The bridge has no token to check this with. It reports a credential that is missing. */
static remit_status check_credential_command(const remit_token *token, const char *name,
                                             remit_error *err)
{
    SCOPED(credential) credential = {0};
    const remit_status status = credential_load(token_home(token), name, &credential, err);
    if (status == REMIT_NOT_FOUND)
        return REMIT_OK;
    TRY(status);
    TRY_AT(credential_check_command(&credential, token, err), err, "the credential %s", name);
    return REMIT_OK;
}

/* The bridge reads the secret itself, so it is in no argument. */
static remit_status start_bridge(const struct server_command *command, const remit_token *token,
                                 struct mcp_server *out, remit_error *err)
{
    SCOPED_STRING program = NULL;
    TRY(installation_find(REMOTE_PROGRAM, &program, err));
    const char *argv[] = {program, command->url, NULL, NULL, NULL};
    /* In a sandbox, the token's network rules hold for it, and the proxy adds the credential. */
    if (command->paths != NULL) {
        struct server_command confined = *command;
        confined.argv = argv;
        return start_process(&confined, token, NULL, out, err);
    }
    if (command->credential != NULL) {
        TRY(check_target(&(struct request_context){token}, KIND_CREDENTIAL, command->credential,
                         true, err));
        TRY(check_credential_command(token, command->credential, err));
        argv[2] = token_home(token);
        argv[3] = command->credential;
    }
    return start_process(&(struct server_command){command->name, argv}, token, NULL, out, err);
}

remit_status server_start(const struct server_command *command, const remit_token *token,
                          struct mcp_server *out, remit_error *err)
{
    const struct request_context *context = &(struct request_context){token};
    if (command->url != NULL)
        return start_bridge(command, token, out, err);
    if (command->is_registered)
        return start_registered(command, token, out, err);
    if (command->paths == NULL && token != NULL)
        TRY(check_pins(context, command->argv, err));
    if (command->paths != NULL && !inner_is_active())
        TRY(refuse_guesses(context, command, err));
    return start_process(command, token, NULL, out, err);
}

void server_close_input(struct mcp_server *server)
{
    fd_clear(&server->input);
    server->link.out = -1;
}

bool server_poll(struct mcp_server *server, bool reads, struct pollfd events[], size_t count,
                 int timeout_ms)
{
    if (server->pid == 0) {
        poll(events, count, timeout_ms);
        return true;
    }
    struct pollfd all[EVENTS_MAX] = {[2] = {reads ? server->process : -1, POLLIN}};
    link_watch(&server->link, reads, all);
    for (size_t i = 0; i < count; i++)
        all[3 + i] = events[i];
    poll(all, 3 + count, timeout_ms);
    for (size_t i = 0; i < count; i++)
        events[i] = all[3 + i];
    /* Its last output is read first, even if a child of its own keeps the pipe open. */
    if (all[2].revents != 0 && poll(all, 1, 0) <= 0)
        return false;
    link_transfer(&server->link, all);
    return server->link.in >= 0;
}

int server_stop(struct mcp_server *server)
{
    int wait_status = 0;
    if (server->pid == 0)
        return wait_status;
    fd_clear(&server->input);
    fd_clear(&server->output);
    /* If it has closed its output it is about to exit, so wait for its own exit status. */
    struct pollfd ended = {server->process, POLLIN};
    if (server->link.in < 0)
        poll(&ended, 1, GRACE_MS);
    kill(-server->pid, SIGTERM);
    poll(&ended, 1, GRACE_MS);
    kill(-server->pid, SIGKILL);
    waitpid(server->pid, &wait_status, 0);
    fd_clear(&server->process);
    link_clear(&server->link);
    server->pid = 0;
    return wait_status;
}
