/* What the threads that serve a sandbox share. All but the constant fields is under `lock`. */
#ifndef SANDBOX_CHANGES_STATE_H
#define SANDBOX_CHANGES_STATE_H

#include "base/hash_set.h"
#include "program/thread.h"
#include "sandbox/changes/changes.h"
#include "sandbox/changes/places.h"
#include "sandbox/changes/thread.h"
#include "sandbox/guard/guard.h"

#include <pthread.h>
#include <sodium.h>
#include <stdatomic.h>

/* A file in memory that a command writes in place of a guarded one. */
struct stand_in {
    struct stand_in *next;
    char *path;
    int file;
    int error_stream;           /* of the process that opened it, or -1 */
    char judged[HASH_HEX_SIZE]; /* the content that was last decided, or "" */
};

enum exclusion_level {
    EXCLUSION_NONE,
    EXCLUSION_SHARED,
    EXCLUSION_MOVE, /* exclusive, for a change that alters no role */
    EXCLUSION_SOLE  /* exclusive, and the other supervisors read the tree again */
};

/* This supervisor's hold on the lock that all of the account's share. */
struct exclusion {
    _Atomic uint64_t *count; /* NULL until the first change */
    int file;
    enum exclusion_level level;
    uint64_t seen;
};

struct changes {
    struct changes_setup setup;
    bool home_is_foreign; /* so root needs its capabilities to keep the records */

    /* One change at a time, so that none moves a directory while another is decided in it. */
    pthread_mutex_t lock;
    bool has_finished;
    struct request_context context;
    json_t *deny_targets;
    int64_t deny_targets_read_at_ms;
    json_t *places;
    struct exclusion exclusion;
    struct guard *guard;
    struct journal *journal;
    char run[ID_SIZE];         /* of the call that is served, or else of the last one */
    bool overrides_modes;      /* that call is root's, and is tried again after EACCES */
    struct hash_set on_record; /* of changes and refusals, by path_hash() */
    unsigned char hash_key[crypto_shorthash_KEYBYTES];
    size_t explanations;
    int64_t explained_since_ms; /* when the first of those was */
    struct thread threads[THREADS_CACHED];
    _Atomic uint64_t searched_sum; /* see changes_catch_up() */
    struct masks *masks;
    struct stand_in *stand_ins;
    atomic_size_t stand_in_count;
    int filler; /* an empty file that replaces a refused stand-in's descriptor, or -1 */
};

/* changes.c: a keyed hash of a path within the current run, and of a number that tells its uses
 * apart. */
uint64_t path_hash(const struct changes *changes, const char *path, uint64_t salt);

/* False, without the lock, once the sandbox has finished. */
MUST_CHECK bool changes_lock(struct changes *changes);
void changes_unlock(struct changes *changes);

/* With the lock: what follows is the work of this run. */
void changes_select_run(struct changes *changes, const char *run);

/* Gives the calling thread none of root's capabilities, and a umask and directory of its own. */
MUST_CHECK bool privileges_drop(void);

/* Around the writing of records. The first says whether it did anything. */
MUST_CHECK bool privileges_raise(const struct changes *changes);
void privileges_lower(bool is_raised);

/* Lets root pass over file modes, until privileges_lower(). */
MUST_CHECK bool privileges_override_modes(void);

/* exclusion.c: a higher level lets go first, so all that was looked up must be looked up again. */
MUST_CHECK remit_status exclusion_take(struct changes *changes, enum exclusion_level level,
                                       remit_error *err);
void exclusion_release(struct changes *changes);

/* permit.c: decides a change by the masks and the guard. `content` is NULL unless a stand-in holds
 * it. */
MUST_CHECK remit_status change_decide(struct changes *changes, const struct change *change,
                                      const struct span *content, struct verdict *verdict,
                                      remit_error *err);

/* Before a permitted change: records it, keeps what it replaces, and installs what was judged. */
MUST_CHECK remit_status change_prepare(struct changes *changes, const struct change *change,
                                       const struct verdict *verdict, remit_error *err);

/* Does the token let `end` be written, apart from what the guard says of files that run later? */
bool change_end_is_granted(const struct changes *changes, const struct change_end *end);

/* Does root own the file, if there is one, and its directory? */
bool change_end_is_roots(const struct change_end *end);

/* After it has succeeded. */
void change_complete(struct changes *changes, const struct change *change);

/* Why the view leaves out or hides a path. It never returns REMIT_OK. */
MUST_CHECK remit_status path_refusal(const struct changes *changes, enum kind kind,
                                     const struct resolved_path *resolved, remit_error *err);

/* locate.c: opens the parent of `end->resolved.path` and looks at it. Gives 0 or an errno. */
MUST_CHECK int change_end_open(struct change_end *end);

/* Start `change` with change_init(). */
void change_init(struct change *change, enum change_type type);

/* stand_in.c: renames a new inode into place, with the times of `like`, and its mode if new. */
MUST_CHECK remit_status change_end_install(const struct change_end *end, struct span content,
                                           const struct stat *like, remit_error *err);

/* Decides and installs the stand-ins that have been closed, or with `all` each of them. */
void stand_ins_settle(struct changes *changes, bool all);

struct refusal {
    enum kind kind;
    const char *path;
    const remit_error *reason;
    pid_t process;    /* a process is refused a path only once on record. 0 if it is unknown */
    int error_stream; /* its standard error, or -1 */
};

/* refusal.c: writes the receipt, and explains it. */
void refusal_report(struct changes *changes, const struct refusal *refusal);

/* The same for what `thread` has asked. */
void refusal_report_to(struct changes *changes, struct thread *thread, enum kind kind,
                       const char *path, const remit_error *reason);

/* hidden.c: starts to watch for attempts to read masked files. */
MUST_CHECK remit_status hidden_start(struct changes *changes, remit_error *err);

/* With the lock: reports the attempts that did not wait. */
void hidden_finish(struct changes *changes);

/* rescan.c: starts to mask the denied paths that the host adds. */
MUST_CHECK remit_status rescan_start(struct changes *changes, remit_error *err);

#endif
