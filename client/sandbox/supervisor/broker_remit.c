/* Starting the real `remit` for a call from inside. It runs unconfined, with the token. */
#include "sandbox/supervisor/broker.h"

#include "program/process.h"
#include "sandbox/inner/session.h"
#include "verify/registered.h"

#include <fcntl.h>
#include <stdio.h>

#define MAIN_PART "bin/" BROKER_OWN_NAME
#define HELPER_PART(name) REMIT_HELPER_DIRECTORY "/remit-" name

/* The supervisor is started by descriptor, so it knows the installed tree only by the shim. */
static remit_status find_part(const char *shim, const char *part, struct buffer *out,
                              remit_error *err)
{
    if (!string_ends(shim, "/" HELPER_PART("shim")))
        return FAIL(err, REMIT_SETUP, "%.512s is not part of an installed Remit", shim);
    buffer_add(out, shim, strlen(shim) - strlen(HELPER_PART("shim")));
    buffer_add_string(out, part);
    return buffer_check(out, err);
}

/* Where the view has the real program, that passes its call on to the shim. */
remit_status broker_show_program(const char *shim, struct view *view, remit_error *err)
{
    SCOPED(buffer) path = {0};
    if (shim == NULL)
        return REMIT_OK;
    TRY(find_part(shim, MAIN_PART, &path, err));
    return mounts_add(&view->points, (struct mount){path.data, BROKER_SHIM, MOUNT_LINK}, err);
}

static remit_status refuse_writable_parts(const struct broker *broker, remit_error *err)
{
    static const char *const parts[] = {MAIN_PART, HELPER_PART("supervisor"), HELPER_PART("egress"),
                                        HELPER_PART("mcp-http")};
    for (size_t i = 0; i < COUNT(parts); i++) {
        SCOPED(buffer) path = {0};
        TRY(find_part(broker->shim, parts[i], &path, err));
        if (grant_may_write(broker->context.token, path.data))
            return FAIL(err, REMIT_DENIED,
                        "remit is not served in this sandbox: the grant may write %.512s, and so "
                        "could choose what runs outside. Install Remit outside the writable trees",
                        path.data);
    }
    return REMIT_OK;
}

/* LD_LIBRARY_PATH may name a directory of the project, where a command could plant a library. */
static bool steers_loader(const remit_token *token, const char *variable)
{
    if (!string_starts(variable, "LD_"))
        return false;
    for (const char *rest = variable + strcspn(variable, "="); *rest != '\0';) {
        const size_t len = strcspn(++rest, ":; ");
        SCOPED_STRING path = strndup(rest, len);
        if (path == NULL || (path[0] == '/' && grant_may_write(token, path)))
            return true;
        rest += len;
    }
    return false;
}

static void exec_remit(const struct broker *broker, const char *program, int channel)
{
    char **kept = environ;
    for (char **variable = environ; *variable != NULL; variable++)
        if (!steers_loader(broker->context.token, *variable))
            *kept++ = *variable;
    *kept = NULL;
    char number[sizeof "-2147483648"];
    (void)snprintf(number, sizeof number, "%d", channel);
    if (chdir("/") == 0 && fcntl(channel, F_SETFD, 0) == 0)
        execv(program, (char *const[]){INNER_PROGRAM_NAME, number, NULL});
}

remit_status broker_start_remit(struct broker_call *call, remit_error *err)
{
    const struct broker *broker = &call->broker;
    SCOPED(buffer) program = {0};
    TRY(refuse_writable_parts(broker, err));
    TRY(find_part(broker->shim, MAIN_PART, &program, err));
    int ends[2];
    TRY(channel_open(ends, err));
    call->control = ends[0];
    SCOPED_FD far_end = ends[1];
    const struct inner_setup setup = {broker->context.token, broker->token_text, broker->token_file,
                                      broker->context.directory, broker->flags};
    TRY(inner_setup_send(call->control, &setup, call->fds.items[CALL_FD_PACKET],
                         call->fds.items[CALL_FD_ROOT], broker->refusals, err));

    struct process process;
    TRY(process_fork(call->fds.items, &process, err));
    if (process.pid == 0) {
        exec_remit(broker, program.data, far_end);
        process_fail(&process);
    }
    call->process = process.pid;
    return process_await_start(&process, BROKER_OWN_NAME, err);
}
