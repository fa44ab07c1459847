/*
 * A sandbox, as its supervisor holds it. The main thread creates it, watches its token and destroys
 * it. Each caller has a thread of its own.
 */
#ifndef SANDBOX_SUPERVISOR_SANDBOX_H
#define SANDBOX_SUPERVISOR_SANDBOX_H

#include "sandbox/changes/changes.h"
#include "sandbox/protocol.h"
#include "sandbox/run.h"
#include "sandbox/supervisor/broker.h"
#include "sandbox/supervisor/network.h"
#include "sandbox/supervisor/scratch.h"

/* A token that the sandbox has held, and its view. Threads may still use one, so none is freed. */
struct term {
    struct request_context context;
    struct view *view; /* its own token may be an earlier one with the same rules */
    int64_t start;
    const struct term *earlier;
};

/* What callers have asked the view to show, beside what the token grants. */
struct extras {
    json_t *programs;    /* by the name that PATH has: its real path */
    json_t *directories; /* by path */
};

struct sandbox {
    const struct sandbox_spec *spec; /* its creator's */
    _Atomic(const struct term *) term;
    struct scratch scratch;
    struct etc_builder etc_builder;
    struct changes *changes; /* NULL in the fixed view */
    struct network network;
    struct broker broker;
    int landlock_version;
    bool is_supervised;
    pid_t init_pid; /* these two are 0 until they are started */
    pid_t broker_pid;
    int requests; /* the supervisor's ends of init's channels */
    int reports;
    int updates;
    int root;
    int listener; /* of a lasting sandbox, and otherwise -1 */
    int lock_file;
    atomic_int published;

    pthread_mutex_t renewing; /* held while `term` is replaced. It guards these six */
    struct extras extras;
    char *follows;
    char first_followed[ID_SIZE]; /* the grant of the caller that named that file */
    char followed[HASH_HEX_SIZE]; /* of what was last read there */
    char stale[HASH_HEX_SIZE];    /* of what the view was last found to lack */
    remit_verifier *verifier;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    size_t commands;        /* whose end is not yet on record */
    char last_run[ID_SIZE]; /* the id in the last command's receipts, or "" */
    bool is_ending;
    remit_error reason; /* REMIT_OK unless it was cut short */
    int ending;         /* readable from then on */
};

static inline bool sandbox_is_lasting(const struct sandbox *sandbox)
{
    return (sandbox->spec->flags & (REMIT_RUN_KEEP | RUN_OWNS_SANDBOX)) != 0;
}

static inline bool sandbox_may_renew(const struct sandbox *sandbox)
{
    return sandbox_is_lasting(sandbox) || sandbox->spec->follows != NULL;
}

static inline bool sandbox_is_ending(const struct sandbox *sandbox)
{
    return poll(&(struct pollfd){sandbox->ending, POLLIN}, 1, 0) > 0;
}

/* It keeps `spec`. Destroy the sandbox even after a failure. */
MUST_CHECK remit_status sandbox_create(const struct sandbox_spec *spec, struct sandbox *out,
                                       remit_error *err);

/* plan.c: plans a view for `token`, which `sandbox_runtime` describes to init. `words` may be NULL.
 */
MUST_CHECK remit_status sandbox_plan_view(struct sandbox *sandbox, const remit_token *token,
                                          const char *const *words, struct view *out,
                                          remit_error *err);
struct runtime sandbox_runtime(const struct sandbox *sandbox, struct view *view,
                               const struct broker *broker);

/* Adds to the extras what the view lacks of `spec`. `is_new` is set if there was any. */
MUST_CHECK remit_status sandbox_add_extras(struct sandbox *sandbox, const struct sandbox_spec *spec,
                                           bool *is_new, remit_error *err);

/* Has the host made or replaced a granted path since the last look? */
bool sandbox_is_stale(struct sandbox *sandbox);

/* Any thread may ask for the end. `reason` is NULL, or what the callers are told. */
void sandbox_end(struct sandbox *sandbox, const remit_error *reason);

/* Warns of a full /tmp, and in the fixed view of new guarded paths, as the work of `run`. */
void sandbox_report_leftovers(struct sandbox *sandbox, const char *run);

/* Kills it, cleans up, and warns of what it left. Threads may still use it, so only exit after. */
void sandbox_destroy(struct sandbox *sandbox);

/* watch.c: holds it to its token's life, and takes callers, until it is to end. */
void sandbox_watch(struct sandbox *sandbox);

/* requests.c: serves a caller in a new thread. The creator's sandbox_spec has been read. */
MUST_CHECK bool sandbox_serve_caller(struct sandbox *sandbox, int channel, bool is_creator);

/* command.c: puts the command of a MESSAGE_RUN on record, runs it, and tells `caller` its end. */
MUST_CHECK remit_status sandbox_run_command(struct sandbox *sandbox, struct incoming *request,
                                            int caller, bool is_owner, remit_error *err);

/* renewal.c: starts the first term, and to follow the token's file. */
MUST_CHECK remit_status renewal_begin(struct sandbox *sandbox, const remit_token *token,
                                      struct view *view, remit_error *err);
MUST_CHECK remit_status renewal_start(struct sandbox *sandbox, remit_error *err);

/* Takes a later caller's token, and what its command needs. */
MUST_CHECK remit_status renewal_join(struct sandbox *sandbox, const struct sandbox_spec *spec,
                                     remit_error *err);

/* Takes the token in the followed file, if that is new. False if there is none. It may block. */
bool renewal_catch_up(struct sandbox *sandbox);

/* For `term` and all before it, since a revoked hop has another id under a later grant. */
MUST_CHECK remit_status renewal_check_not_revoked(const struct term *term, remit_error *err);

/* publish.c: connections to these ports of the host's loopback lead to the same inside. */
MUST_CHECK remit_status publish_ports(struct sandbox *sandbox, struct span ports, remit_error *err);

#endif
