/* Serving one caller. */
#include "sandbox/supervisor/sandbox.h"

#include "base/tree.h"
#include "program/thread.h"
#include "sandbox/supervisor/caller.h"

#include <fcntl.h>

enum {
    DISCARDED_MAX = 256,
    DISCARD_STEP = 16 * 1024
};

struct caller {
    struct sandbox *sandbox;
    int channel;
    bool is_creator;
    bool is_owner; /* the sandbox ends with it */
};

static atomic_int discarded;

static void *discard_output(void *context)
{
    const int fd = *(const int *)context;
    char bytes[DISCARD_STEP];
    while (read(fd, bytes, sizeof bytes) > 0)
        continue;
    close(fd);
    free(context);
    discarded--;
    return NULL;
}

/* A server that was left running would otherwise die of its next line of output. */
static void take_stream(struct received_fds *fds)
{
    if (fds->count != 1)
        return;
    if (discarded++ < DISCARDED_MAX && thread_start_with(discard_output, fds->items, sizeof(int)))
        fds->count = 0;
    else
        discarded--;
}

/* The caller's own would stay open to whatever the command leaves running. */
static void send_ready(const struct caller *caller, const struct sandbox_spec *spec)
{
    const bool needs_terminal = (spec->flags & REMIT_RUN_KEEP) != 0 && spec->terminal != NULL;
    SCOPED_FD terminal =
        needs_terminal ? tree_open(caller->sandbox->root, "dev/pts/ptmx", O_RDWR | O_NOCTTY) : -1;
    channel_send(caller->channel, MESSAGE_READY, 0, terminal);
}

static remit_status join(const struct caller *caller, struct incoming *request, remit_error *err)
{
    struct sandbox_spec spec = {0};
    TRY(sandbox_spec_decode(request, &spec, err));
    if ((spec.flags & RUN_OWNS_SANDBOX) != 0)
        return FAIL(err, REMIT_SETUP, "the token has a lasting sandbox already");
    TRY(renewal_join(caller->sandbox, &spec, err));
    changes_catch_up(caller->sandbox->changes);
    TRY(publish_ports(caller->sandbox, spec.ports, err));
    /* Another caller may have ended it, after the token was taken. */
    if (sandbox_is_ending(caller->sandbox))
        return FAIL(err, REMIT_CONFLICT, "the sandbox is ending");
    caller_set_joined(caller->channel);
    send_ready(caller, &spec);
    return REMIT_OK;
}

/* `has_ended` is set if the caller waits for the sandbox's end. */
static remit_status serve_requests(const struct caller *caller, bool *has_ended, remit_error *err)
{
    if (caller->is_creator)
        send_ready(caller, caller->sandbox->spec);
    for (bool has_joined = caller->is_creator;; has_joined = true) {
        SCOPED(incoming) request = {0};
        if (!channel_receive_fds(caller->channel, &request.message, &request.fds))
            return REMIT_OK;
        *has_ended = request.message.type == MESSAGE_DESTROY;
        if (*has_ended)
            return REMIT_OK;
        if (!has_joined)
            TRY(join(caller, &request, err));
        else if (request.message.type == MESSAGE_STREAM)
            take_stream(&request.fds);
        else
            TRY(sandbox_run_command(caller->sandbox, &request, caller->channel, caller->is_owner,
                                    err));
    }
}

/* Once the sandbox is ending, its callers stay, to be told why when it has been cleaned up. */
static void *serve_caller(void *context)
{
    const struct caller caller = *(const struct caller *)context;
    free(context);
    caller_attend(caller.channel);
    remit_error error;
    bool has_ended = false;
    const remit_status status = serve_requests(&caller, &has_ended, &error);
    if (has_ended || caller.is_owner)
        sandbox_end(caller.sandbox, status == REMIT_OK ? NULL : &error);
    if (sandbox_is_ending(caller.sandbox))
        return NULL;
    if (status != REMIT_OK)
        channel_send_error(caller.channel, MESSAGE_FAILED, &error);
    caller_remove(caller.channel);
    return NULL;
}

bool sandbox_serve_caller(struct sandbox *sandbox, int channel, bool is_creator)
{
    const bool is_owner = is_creator && (sandbox->spec->flags & REMIT_RUN_KEEP) == 0;
    const struct caller caller = {sandbox, channel, is_creator, is_owner};
    return thread_start_with(serve_caller, &caller, sizeof caller);
}
