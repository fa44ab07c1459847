/*
 * remit-supervisor: holds one sandbox, from outside its namespaces, and ends it even if the caller
 * is killed. sandbox/protocol.h has what it is asked. Every signal stays blocked in it.
 */
#include "sandbox/supervisor/caller.h"
#include "sandbox/supervisor/sandbox.h"

#include <stdio.h>

/* Threads use the sandbox, and it uses the request, until the process ends. */
static struct incoming create_request;
static struct sandbox_spec spec;
static struct sandbox sandbox;

/* A kept sandbox outlives its caller, which must be left no child to reap. */
static remit_status detach(remit_error *err)
{
    const pid_t child = fork();
    if (child < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a process");
    if (child > 0)
        _exit(EXIT_SUCCESS);
    return REMIT_OK;
}

static remit_status serve(remit_error *err)
{
    if (!caller_add(CALLER_FD, true) ||
        !channel_receive_fds(CALLER_FD, &create_request.message, &create_request.fds))
        return REMIT_OK;
    TRY(secret_init(err));
    TRY(sandbox_spec_decode(&create_request, &spec, err));
    received_fds_clear(&create_request.fds);
    environ = (char **)spec.settings;
    if ((spec.flags & REMIT_RUN_KEEP) != 0)
        TRY(detach(err));

    remit_status status = sandbox_create(&spec, &sandbox, err);
    if (status == REMIT_OK && !sandbox_serve_caller(&sandbox, CALLER_FD, true))
        status = FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start a thread");
    if (status == REMIT_OK)
        sandbox_watch(&sandbox);
    else
        sandbox_end(&sandbox, err);
    sandbox_destroy(&sandbox);
    *err = sandbox.reason;
    return err->status;
}

int main(int argc, char *argv[])
{
    if (argc == 2 && string_equal(argv[0], HOLDER_NAME) &&
        helper_begin(HOLDER_NAME, HOLDER_FD_COUNT))
        holder_main(argv[1]);
    if (argc != 1 || !helper_begin(SUPERVISOR_PROGRAM, SUPERVISOR_FD_COUNT)) {
        (void)fputs(SUPERVISOR_PROGRAM ": this is a part of remit; run that instead\n", stderr);
        return 2;
    }
    (void)signal(SIGCHLD, SIG_DFL);
    document_wipe_on_free();
    remit_error error;
    if (serve(&error) != REMIT_OK)
        caller_fail_all(&error);
    _exit(EXIT_SUCCESS);
}
