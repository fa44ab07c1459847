#include "sandbox/supervisor/sandbox.h"

#include "program/confine.h"
#include "sandbox/plan/baseline.h"
#include "sandbox/runtime/probe.h"
#include "sandbox/runtime/runtime.h"
#include "sandbox/state/token_directory.h"
#include "sandbox/supervisor/caller.h"
#include "sandbox/supervisor/receipts.h"
#include "sandbox/undo/journal.h"
#include "verify/transfer.h"

#include <inttypes.h>
#include <remit/remit.h>
#include <sys/pidfd.h>

static bool can_supervise(const struct sandbox_spec *spec)
{
    remit_error cause;
    if ((spec->flags & REMIT_RUN_FIXED_VIEW) != 0)
        return false;
    if (probe_supervision(&cause) == REMIT_OK)
        return true;
    remit_error notice;
    error_set(&notice, REMIT_SETUP, 0,
              "%.256s, so this is a fixed view: changes are not recorded and cannot be undone, and "
              "denied or guarded names that do not exist yet can be created",
              cause.message);
    caller_notify(notice.message);
    return false;
}

static remit_status plan_view(struct sandbox *sandbox, const struct sandbox_spec *spec,
                              remit_error *err)
{
    struct view *view = &sandbox->view;
    *view = (struct view){.context = {sandbox->token, spec->directory},
                          .notify = caller_notify,
                          .server_paths = spec->server_paths,
                          .tmp_tree = sandbox->scratch.tmp,
                          .home_tree = sandbox->scratch.home,
                          .is_supervised = can_supervise(spec),
                          .blanks_dotenv = (spec->flags & REMIT_RUN_BLANK_ENV) != 0};
    TRY(view_gather(view, err));
    for (const char *const *program = spec->programs; program[0] != NULL && program[1] != NULL;
         program += 2)
        TRY(view_add_program(view, program[0], program[1], err));
    TRY(view_add_pins(view, err));
    TRY(baseline_finish(view, spec->words, &view->etc_tree, err));
    TRY(broker_show_program(spec->shim, view, err));
    sandbox->network.context = view->context;
    TRY(network_plan(&sandbox->network, EGRESS_PROGRAM_FD, view, err));
    return view_arrange(view, err);
}

static remit_status plan(struct sandbox *sandbox, const struct sandbox_spec *spec, remit_error *err)
{
    /* What cannot be removed is reported when the sandbox is destroyed. */
    const remit_status ignored = token_directories_sweep(token_home(sandbox->token), NULL);
    (void)ignored;
    TRY(scratch_open(sandbox->token, &sandbox->scratch, err));
    if (sandbox->scratch.was_lost)
        caller_notify("the token's /tmp and home are empty again, because the process that held "
                      "them, " HOLDER_NAME ", was killed");
    TRY(plan_view(sandbox, spec, err));
    sandbox->broker.context = sandbox->view.context;
    sandbox->broker.token_text = spec->shim != NULL ? spec->token_text : NULL;
    sandbox->broker.flags = spec->flags;
    sandbox->broker.shim = spec->shim;
    return broker_plan(&sandbox->broker, err);
}

static remit_status start_init(struct sandbox *sandbox, const struct sandbox_spec *spec,
                               int landlock_version, remit_error *err)
{
    int ends[2];
    TRY(channel_open(ends, err));
    sandbox->requests = ends[0];
    SCOPED_FD requests = ends[1];
    TRY(channel_open(ends, err));
    sandbox->reports = ends[0];
    SCOPED_FD reports = ends[1];
    TRY(channel_open(ends, err));
    sandbox->updates = ends[0];
    SCOPED_FD updates = ends[1];
    const struct runtime runtime = {.view = &sandbox->view,
                                    .landlock_version = landlock_version,
                                    .shared_memory_size = sandbox->scratch.size,
                                    .terminal = spec->terminal,
                                    .shares_terminal = spec->shares_terminal,
                                    .proxy_port = sandbox->network.proxy_port,
                                    .tool_names = sandbox->broker.names,
                                    .shim = spec->shim,
                                    .broker_listener = sandbox->broker.listener,
                                    .requests = requests,
                                    .reports = reports,
                                    .updates = updates};
    sandbox->init_pid = init_start(&runtime, err);
    fd_clear(&sandbox->view.etc_tree);
    return sandbox->init_pid > 0 ? REMIT_OK : REMIT_SETUP;
}

/* It is forked while this process has only one thread. */
static remit_status start_broker(struct sandbox *sandbox, remit_error *err)
{
    if (sandbox->broker.names == NULL)
        return REMIT_OK;
    SCOPED_FD init = pidfd_open(sandbox->init_pid, 0);
    sandbox->broker_pid = init >= 0 ? fork() : -1;
    if (sandbox->broker_pid < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the broker");
    if (sandbox->broker_pid == 0)
        broker_main(&sandbox->broker, init);
    return REMIT_OK;
}

remit_status sandbox_read_report(struct sandbox *sandbox, struct message *out,
                                 struct received_fds *fds, remit_error *err)
{
    do {
        TRY(watch_until_readable(&sandbox->watch, sandbox->reports, err));
        if (!channel_receive_fds(sandbox->reports, out, fds))
            return FAIL(err, REMIT_SYSTEM, "the sandbox was ended from outside");
        if (out->type == MESSAGE_NOTICE)
            caller_notify(out->error.message);
    } while (out->type == MESSAGE_NOTICE);
    return out->type == MESSAGE_FAILED ? message_failure(out, err) : REMIT_OK;
}

static bool may_write(const struct view *view)
{
    const char *root = NULL;
    json_t *access = NULL;
    json_object_foreach(view->roots, root, access)
        if (json_integer_value(access) == ACCESS_WRITE)
            return true;
    return false;
}

static remit_status start_changes(struct sandbox *sandbox, const struct sandbox_spec *spec,
                                  struct received_fds *fds, remit_error *err)
{
    if (!sandbox->view.is_supervised)
        return may_write(&sandbox->view) ? journal_note_unobserved(sandbox->token, err) : REMIT_OK;
    if (fds->count != 2)
        return FAIL(err, REMIT_SYSTEM, "cannot receive the sandbox's root");
    fds->count = 0;
    const struct changes_setup setup = {&sandbox->view,   (spec->flags & REMIT_RUN_NO_UNDO) == 0,
                                        fds->items[0],    fds->items[1],
                                        sandbox->updates, spec->flags};
    return changes_start(&setup, &sandbox->changes, err);
}

remit_status sandbox_create(const struct sandbox_spec *spec, struct sandbox *out, remit_error *err)
{
    *out = (struct sandbox){.scratch = {-1, -1, -1}, .network.egress = -1, .broker.listener = -1};
    int landlock_version = 0;
    TRY(token_import(spec->token, &out->token, err));
    TRY(landlock_find_version(&landlock_version, err));
    TRY(plan(out, spec, err));
    TRY(start_init(out, spec, landlock_version, err));
    /* Init stays in the caller's group. What is sent to that, SIGKILL too, must miss the rest. */
    setsid();
    caller_set_notices_optional(true);
    TRY(watch_start(&out->watch, out->token, &out->scratch, out->requests, err));
    struct message ready;
    SCOPED(received_fds) fds = {0};
    TRY(sandbox_read_report(out, &ready, &fds, err));
    TRY(start_broker(out, err));
    TRY(start_changes(out, spec, &fds, err));
    return network_start(&out->network, out->requests, err);
}

/* Init is not reaped until its whole namespace is gone, nor the broker until its tools are. */
void sandbox_kill(struct sandbox *sandbox)
{
    if (sandbox->init_pid > 0)
        kill(sandbox->init_pid, SIGKILL);
    helper_reap(sandbox->init_pid);
    helper_reap(sandbox->broker_pid);
    sandbox->init_pid = sandbox->broker_pid = 0;
}

static void report_full_scratch(const struct sandbox *sandbox)
{
    const int64_t size = scratch_exhausted_size(&sandbox->scratch);
    if (size > 0)
        view_notify(&sandbox->view,
                    "the token's /tmp and home are full, at %" PRId64 " KiB. Remove files there, "
                    "or set " SCRATCH_SIZE_VARIABLE " for a new token",
                    size / 1024);
}

void sandbox_destroy(struct sandbox *sandbox)
{
    sandbox_kill(sandbox);
    if (!sandbox->has_failed)
        network_drain(&sandbox->network);
    network_stop(&sandbox->network);
    changes_finish(sandbox->changes);
    /* This tells a revoker that the sandbox is gone, even if the caller is stopped. */
    shutdown(sandbox->scratch.holder, SHUT_RDWR);
    placeholders_clear(&sandbox->view.placeholders);

    caller_set_notices_optional(false);
    if (sandbox->last_run[0] != '\0' && !sandbox->view.is_supervised)
        record_new_guarded_paths(&sandbox->view, sandbox->last_run);
    if (sandbox->last_run[0] != '\0' && !sandbox->has_failed)
        report_full_scratch(sandbox);
    scratch_clear(&sandbox->scratch);
    remit_error error;
    if (sandbox->token != NULL &&
        token_directories_sweep(token_home(sandbox->token), &error) != REMIT_OK)
        caller_notify(error.message);
}
