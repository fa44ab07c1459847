/* Reaching a token's lasting sandbox. */
#include "sandbox/client.h"
#include "sandbox/run.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/line_directory.h"
#include "verify/receipt.h"
#include "verify/transfer.h"

#include <fcntl.h>
#include <sys/stat.h>

enum {
    ATTEMPTS_MAX = 2000,
    RETRY_MICROSECONDS = 5000
};

static const remit_run_options no_options;

struct span ports_span(const uint16_t *ports)
{
    size_t count = 0;
    while (ports != NULL && ports[count] != 0)
        count++;
    return (struct span){(const char *)ports, count * sizeof *ports};
}

/* Leaves `channel` at -1 if there is no such sandbox. */
static remit_status connect_to_sandbox(struct supervisor *supervisor, const remit_token *token,
                                       remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(line_directory_find(token, &path, err));
    SCOPED_FD directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    struct stat info;
    /* A group shares the directory above it, and the token must go to nobody else. */
    if (directory >= 0 && fstat(directory, &info) == 0 && info.st_uid == geteuid())
        supervisor->channel = directory_connect(directory, LASTING_SOCKET);
    return REMIT_OK;
}

remit_status supervisor_join_sandbox(struct supervisor *supervisor, const remit_token *token,
                                     const struct sandbox_spec *spec, bool may_start,
                                     remit_error *err)
{
    for (int attempts = 0; attempts < ATTEMPTS_MAX; attempts++) {
        TRY(connect_to_sandbox(supervisor, token, err));
        const bool was_there = supervisor->channel >= 0;
        if (!was_there && !may_start)
            return FAIL(err, REMIT_NOT_FOUND, "the token has no lasting sandbox");
        const remit_status status = supervisor_create_sandbox(supervisor, spec, err);
        if (status == REMIT_OK)
            return REMIT_OK;
        /* It waits until a sandbox that is ending has made way for a new one. */
        supervisor_clear(supervisor);
        if (status != REMIT_CONFLICT && !(was_there && supervisor->was_cut))
            return status;
        usleep(RETRY_MICROSECONDS);
    }
    return FAIL(err, REMIT_SYSTEM, "the token's lasting sandbox does not answer");
}

remit_status lasting_update(const remit_token *token, const char *token_text, const uint16_t *ports,
                            remit_error *err)
{
    SCOPED(buffer) exported = {0};
    TRY(decide_alive(token, err));
    token_export(token, &exported);
    TRY(buffer_check(&exported, err));
    const struct sandbox_spec spec = {buffer_span(&exported), .directory = "/",
                                      .token_text = token_text, .ports = ports_span(ports)};
    SCOPED(supervisor) supervisor = {&no_options, .channel = -1};
    const remit_status status = supervisor_join_sandbox(&supervisor, token, &spec, false, err);
    if (status != REMIT_NOT_FOUND || spec.ports.len > 0)
        return status;
    return line_directory_renew(token, err);
}

remit_status remit_sandbox_update(const remit_token *token, remit_error *err)
{
    return token != NULL ? lasting_update(token, NULL, NULL, ERROR_OR_SPARE(err)) : FAIL_NULL(err);
}

remit_status remit_sandbox_stop(const remit_token *token, remit_error *err)
{
    SCOPED(supervisor) supervisor = {&no_options, .channel = -1};
    if (token == NULL)
        return FAIL_NULL(err);
    TRY(connect_to_sandbox(&supervisor, token, err));
    if (supervisor.channel >= 0)
        supervisor_destroy_sandbox(&supervisor);
    return REMIT_OK;
}
