#include "sandbox/supervisor/sandbox.h"

#include "program/child.h"
#include "program/confine.h"
#include "sandbox/inner/refusals.h"
#include "sandbox/plan/baseline.h"
#include "sandbox/runtime/probe.h"
#include "sandbox/runtime/update.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/line_directory.h"
#include "sandbox/state/token_directory.h"
#include "sandbox/supervisor/caller.h"
#include "sandbox/supervisor/receipts.h"
#include "sandbox/undo/journal.h"
#include "verify/transfer.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/pidfd.h>

/* A fault in the probe is no reason for the weaker view. */
static remit_status choose_view(struct sandbox *sandbox, remit_error *err)
{
    remit_error cause;
    if ((sandbox->spec->flags & REMIT_RUN_FIXED_VIEW) != 0)
        return REMIT_OK;
    sandbox->is_supervised = probe_supervision(&cause) == REMIT_OK;
    if (sandbox->is_supervised)
        return REMIT_OK;
    if (cause.status != REMIT_SETUP || os_error_is_fault(cause.os_error))
        return FAIL(err, REMIT_SYSTEM, "%s", cause.message);
    remit_error notice;
    error_set(&notice, REMIT_SETUP, 0,
              "%.256s, so this is a fixed view: changes are not recorded and cannot be undone, and "
              "denied or guarded names that do not exist yet can be created",
              cause.message);
    caller_notify(notice.message);
    return REMIT_OK;
}

/* Callers wait in the backlog until the sandbox is ready. */
static remit_status listen_for_callers(struct sandbox *sandbox, remit_error *err)
{
    const int directory = sandbox->scratch.directory;
    sandbox->lock_file =
        openat(directory, LASTING_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (sandbox->lock_file >= 0 && flock(sandbox->lock_file, LOCK_EX | LOCK_NB) != 0)
        return FAIL(err, REMIT_CONFLICT, "the token has a lasting sandbox already");
    unlinkat(directory, LASTING_SOCKET, 0);
    if (sandbox->lock_file < 0 ||
        (sandbox->listener = directory_listen(directory, LASTING_SOCKET)) < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a socket in the token's directory");
    return REMIT_OK;
}

static remit_status open_scratch(struct sandbox *sandbox, const remit_token *token,
                                 remit_error *err)
{
    TRY(scratch_open(token, &sandbox->scratch, err));
    if (sandbox->scratch.was_lost)
        caller_notify("the token's /tmp and home are empty again, because the process that held "
                      "them, " HOLDER_NAME ", was killed");
    if (sandbox_is_lasting(sandbox))
        TRY(listen_for_callers(sandbox, err));
    if (sandbox->spec->home_directory == NULL)
        return REMIT_OK;
    fd_clear(&sandbox->scratch.home);
    TRY_AT(update_copy_from_host(sandbox->spec->home_directory, 0, &sandbox->scratch.home, err),
           err, "%.512s", sandbox->spec->home_directory);
    return REMIT_OK;
}

static remit_status plan_broker(struct sandbox *sandbox, remit_error *err)
{
    const struct sandbox_spec *spec = sandbox->spec;
    struct broker *broker = &sandbox->broker;
    broker->context = sandbox->term->context;
    broker->token_text = spec->shim != NULL ? spec->token_text : NULL;
    broker->flags = spec->flags;
    broker->shim = spec->shim;
    if (broker->token_text != NULL && sandbox_may_renew(sandbox)) {
        SCOPED(buffer) path = {0};
        char *file = NULL;
        buffer_printf(&path, "%s/" TOKEN_COPY_PREFIX "%d", sandbox->scratch.path, (int)getpid());
        TRY(buffer_take(&path, &file, err));
        broker->token_file = file;
    }
    TRY(broker_plan(broker, err));
    return broker->names != NULL ? refusals_create(&broker->refusals, err) : REMIT_OK;
}

static remit_status plan(struct sandbox *sandbox, remit_error *err)
{
    static struct view view;
    const struct sandbox_spec *spec = sandbox->spec;
    remit_token *token = NULL;
    TRY(token_import(spec->token, &token, err));
    TRY(renewal_begin(sandbox, token, &view, err));
    TRY(landlock_find_version(&sandbox->landlock_version, err));
    /* What cannot be removed is reported when the sandbox is destroyed. */
    const remit_status ignored = token_directories_sweep(token_home(token), NULL);
    (void)ignored;
    TRY(scratch_start(token, &sandbox->scratch, err));
    /* A new holder has the token on record already, so it can start while the view is planned. */
    const bool joins_later = sandbox->scratch.starter != 0 && !sandbox_is_lasting(sandbox);
    if (!joins_later)
        TRY(open_scratch(sandbox, token, err));
    TRY(choose_view(sandbox, err));
    sandbox->network.may_widen = sandbox_is_lasting(sandbox) && sandbox->is_supervised;
    sandbox->network.may_renew = sandbox_may_renew(sandbox);
    TRY(sandbox_add_extras(sandbox, spec, &(bool){false}, err));
    TRY(network_plan(&sandbox->network, EGRESS_PROGRAM_FD, err));
    TRY(sandbox_plan_view(sandbox, token, NULL, &view, err));
    if (joins_later)
        TRY(open_scratch(sandbox, token, err));
    view.tmp_tree = sandbox->scratch.tmp;
    view.home_tree = sandbox->scratch.home;
    return plan_broker(sandbox, err);
}

static remit_status start_init(struct sandbox *sandbox, remit_error *err)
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
    struct runtime runtime = sandbox_runtime(sandbox, sandbox->term->view, &sandbox->broker);
    runtime.requests = requests;
    runtime.reports = reports;
    runtime.updates = updates;
    sandbox->init_pid = init_start(&runtime, err);
    fd_clear(&runtime.view->etc_tree);
    return sandbox->init_pid > 0 ? REMIT_OK : REMIT_SETUP;
}

/* It is forked while this process has only one thread, and serves once `gate` is closed. */
static remit_status start_broker(struct sandbox *sandbox, int *gate, remit_error *err)
{
    if (sandbox->broker.names == NULL)
        return REMIT_OK;
    SCOPED_FD init = pidfd_open(sandbox->init_pid, 0);
    if (init < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot start the broker");
    TRY(child_fork(&sandbox->broker_pid, gate, err));
    if (sandbox->broker_pid > 0)
        return REMIT_OK;
    poll(&(struct pollfd){*gate, POLLIN}, 1, -1);
    broker_main(&sandbox->broker, init);
}

static remit_status await_root(struct sandbox *sandbox, int *parts, remit_error *err)
{
    struct message ready;
    SCOPED(received_fds) fds = {0};
    if (!channel_receive_fds(sandbox->reports, &ready, &fds))
        return FAIL(err, REMIT_SYSTEM, "the sandbox was ended from outside");
    if (ready.type != MESSAGE_READY)
        return message_failure(&ready, err);
    if (fds.count != (sandbox->is_supervised ? 2 : 1))
        return FAIL(err, REMIT_SYSTEM, "cannot receive the sandbox's root");
    sandbox->root = fd_take(&fds.items[0]);
    *parts = sandbox->is_supervised ? fd_take(&fds.items[1]) : -1;
    return REMIT_OK;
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

static remit_status start_changes(struct sandbox *sandbox, int parts, remit_error *err)
{
    const struct view *view = sandbox->term->view;
    const unsigned flags = sandbox->spec->flags;
    if (!view->is_supervised)
        return may_write(view) ? journal_note_unobserved(view->context.token, err) : REMIT_OK;
    const struct changes_setup setup = {
        view, (flags & REMIT_RUN_NO_UNDO) == 0, sandbox->root, parts, sandbox->updates, flags};
    return changes_start(&setup, &sandbox->changes, err);
}

remit_status sandbox_create(const struct sandbox_spec *spec, struct sandbox *out, remit_error *err)
{
    *out = (struct sandbox){spec,
                            .scratch = {-1, -1, -1, -1},
                            .network.egress = -1,
                            .broker.listener = -1,
                            .listener = -1,
                            .lock_file = -1,
                            .renewing = PTHREAD_MUTEX_INITIALIZER,
                            .extras = {json_object(), json_object()},
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .ending = eventfd(0, EFD_CLOEXEC)};
    if (out->ending < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot watch the sandbox");
    etc_builder_start(&out->etc_builder);
    TRY(plan(out, err));
    TRY(start_init(out, err));
    /* Init stays in the caller's group. What is sent to that, SIGKILL too, must miss the rest. */
    setsid();
    caller_set_notices_optional(true);
    /* The broker's socket is bound only with the root. */
    SCOPED_FD gate = -1;
    TRY(start_broker(out, &gate, err));
    int parts = -1;
    TRY(await_root(out, &parts, err));
    etc_builder_clear(&out->etc_builder);
    fd_clear(&gate);
    TRY(start_changes(out, parts, err));
    TRY(network_start(&out->network, out->requests, err));
    TRY(publish_ports(out, spec->ports, err));
    return renewal_start(out, err);
}

void sandbox_end(struct sandbox *sandbox, const remit_error *reason)
{
    pthread_mutex_lock(&sandbox->lock);
    if (!sandbox->is_ending && reason != NULL)
        sandbox->reason = *reason;
    sandbox->is_ending = true;
    eventfd_write(sandbox->ending, 1);
    pthread_mutex_unlock(&sandbox->lock);
}

/* Init is not reaped until its whole namespace is gone, nor the broker until its tools are. */
static void kill_processes(struct sandbox *sandbox)
{
    if (sandbox->init_pid > 0)
        kill(sandbox->init_pid, SIGKILL);
    helper_reap(sandbox->init_pid);
    helper_reap(sandbox->broker_pid);
    pthread_mutex_lock(&sandbox->lock);
    while (sandbox->commands > 0)
        pthread_cond_wait(&sandbox->changed, &sandbox->lock);
    pthread_mutex_unlock(&sandbox->lock);
}

/* `renewing` stays locked, so that no token is written afterwards. */
static void remove_files(struct sandbox *sandbox)
{
    pthread_mutex_lock(&sandbox->renewing);
    if (sandbox->broker.token_file != NULL)
        unlink(sandbox->broker.token_file);
    if (sandbox->listener >= 0)
        unlinkat(sandbox->scratch.directory, LASTING_SOCKET, 0);
    /* A holder that nobody can reach ends with its last sandbox. */
    if ((sandbox->spec->flags & RUN_DISCARDS_SCRATCH) != 0)
        unlinkat(sandbox->scratch.directory, HOLDER_SOCKET, 0);
    fd_clear(&sandbox->listener);
    fd_clear(&sandbox->lock_file);
}

void sandbox_report_leftovers(struct sandbox *sandbox, const char *run)
{
    static pthread_mutex_t searching = PTHREAD_MUTEX_INITIALIZER;
    struct view *view = sandbox->term->view;
    pthread_mutex_lock(&searching);
    if (!view->is_supervised)
        record_new_guarded_paths(view, run);
    pthread_mutex_unlock(&searching);
    pthread_mutex_lock(&sandbox->lock);
    const bool was_cut_short = sandbox->reason.status != REMIT_OK;
    pthread_mutex_unlock(&sandbox->lock);
    const int64_t size = scratch_exhausted_size(&sandbox->scratch);
    if (size > 0 && !was_cut_short)
        view_notify(view,
                    "the token's /tmp and home are full, at %" PRId64 " KiB. Remove files there, "
                    "or set " SCRATCH_SIZE_VARIABLE " for a new token",
                    size / 1024);
}

void sandbox_destroy(struct sandbox *sandbox)
{
    etc_builder_clear(&sandbox->etc_builder);
    kill_processes(sandbox);
    if (sandbox->reason.status == REMIT_OK)
        network_drain(&sandbox->network);
    network_stop(&sandbox->network);
    changes_finish(sandbox->changes);
    remove_files(sandbox);
    /* This tells a revoker that the sandbox is gone, even if the caller is stopped. */
    shutdown(sandbox->scratch.holder, SHUT_RDWR);
    if (sandbox->term == NULL)
        return;
    struct view *view = sandbox->term->view;
    placeholders_clear(&view->placeholders);

    caller_set_notices_optional(false);
    if (sandbox->last_run[0] != '\0')
        sandbox_report_leftovers(sandbox, sandbox->last_run);
    scratch_clear(&sandbox->scratch);
    remit_error error;
    if (token_directories_sweep(token_home(sandbox->term->context.token), &error) != REMIT_OK)
        caller_notify(error.message);
}
