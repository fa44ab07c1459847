/* One system call that has stopped at the supervisor, and the functions that serve each kind. */
#ifndef SANDBOX_CHANGES_CALL_H
#define SANDBOX_CHANGES_CALL_H

#include "sandbox/changes/state.h"

#include <linux/seccomp.h>

/* A call is answered with its result, a negative errno, or one of these. */
enum {
    CALL_CONTINUE = INT_MIN, /* the kernel makes it, and can reach only the sandbox's own files */
    CALL_ANSWERED,
    CALL_RETRY /* the file changed under the supervisor */
};

/* A file as a call names it. */
struct operand {
    int directory;      /* a descriptor of the command's, or AT_FDCWD */
    uint64_t path;      /* an address in its memory */
    bool is_descriptor; /* there is no path: `directory` is the file */
};

/* The older calls are given the form of their *at successors. */
struct call {
    struct changes *changes;
    int listener;
    const struct seccomp_notif *request;
    struct thread *thread;
    struct operand target;
    struct operand source;
    int flags;
    const __u64 *values; /* the other arguments */
};

/* calls.c. The caller holds the lock, and sends the answer. */
MUST_CHECK int call_serve(struct changes *changes, int listener,
                          const struct seccomp_notif *request);

/* Is it still waiting? Only then did what was read about it come from the right thread. */
bool call_is_waiting(const struct call *call);

/* Reports a refusal, and gives the answer. */
MUST_CHECK int call_refuse(const struct call *call, const char *path, const remit_error *reason);

/* The same for what the token permits, but takes a privilege that no command has. */
MUST_CHECK int call_refuse_privilege(const struct call *call, const char *path, const char *cause,
                                     int error);

/* Decides and prepares a change that needs no content. Gives 0, or the answer. */
MUST_CHECK int call_permit(const struct call *call, const struct change *change);

/* 0 if a permitted change was decided under the lock that it needs, or else the call's answer. */
int call_exclude(const struct call *call, const struct change *change,
                 const struct verdict *verdict);

/* The answer for a system call's `result`. It completes the change if that has succeeded. */
MUST_CHECK int call_finish(const struct call *call, const struct change *change, int result);

/* Would a file with this mode give root's group to whoever runs it? */
bool mode_hands_out_root(mode_t mode);
#define SET_GROUP_ID_CAUSE "a set-group-ID file would give root's group to whoever runs it"

/* Takes the command's umask, until umask() gives it back. */
MUST_CHECK mode_t call_take_umask(const struct call *call);

/* What a path leads to in the view. */
struct location {
    enum place place;
    int error;            /* 0, or for PLACE_HOST why its parent cannot be opened */
    bool wants_directory; /* it ends in a slash */
    bool ends_in_dots;
    int object; /* the file itself, if a descriptor or a link in /proc named it; or else -1 */
    bool object_is_writable;
};

#define LOCATION_INIT                                                                              \
    {                                                                                              \
        .object = -1                                                                               \
    }
void location_clear(struct location *location);

enum locate_flags {
    LOCATE_FOLLOW = 1,  /* a link that is the last name */
    LOCATE_SLASH = 2,   /* the same, but only if a slash ends the path */
    LOCATE_EMPTY = 4,   /* an empty path means the descriptor */
    LOCATE_WRITABLE = 8 /* find even a descriptor that is open for writing */
};

/*
 * locate.c. For PLACE_HOST without an error, it fills `end`; for the others only its path. Whatever
 * the kernel would refuse by itself counts as PLACE_PRIVATE.
 */
void locate(const struct call *call, const struct operand *operand, int flags, struct location *out,
            struct change_end *end);
void locate_path(const struct call *call, int directory, const char *path, int flags,
                 struct location *out, struct change_end *end);

/* An O_PATH descriptor of `path` in the view, reached through no link, or -1. */
MUST_CHECK int locate_open(const struct call *call, const char *path, int flags);

/* Does the view have anything at `path`? */
bool locate_exists(const struct call *call, const char *path);

/* 0 if `end` is a file of the host's that could be changed, and otherwise the answer. */
MUST_CHECK int location_answer(const struct call *call, const struct location *location,
                               const struct change_end *end);

/* An O_PATH descriptor of the very file that was found at `end`, or -1. */
MUST_CHECK int change_end_anchor(const struct change_end *end);

/* open.c */
MUST_CHECK int serve_open(const struct call *call);
MUST_CHECK int serve_truncate(const struct call *call);

/* Gives the command `fd` as the call's result, with the number `wanted` unless that is -1. */
MUST_CHECK int call_hand_over(const struct call *call, int *fd, int wanted);

/* stand_in.c */
MUST_CHECK int stand_in_open(const struct call *call, const struct change *change);
MUST_CHECK int serve_close(const struct call *call);

/* exec.c */
MUST_CHECK int serve_exec(const struct call *call);

/* bind.c */
MUST_CHECK int serve_bind(const struct call *call);

/* names.c: 0 if nothing is at `end` yet, and otherwise the answer, which may be -EEXIST. */
MUST_CHECK int expect_absent(const struct call *call, const struct location *location,
                             const struct change_end *end, mode_t type);
MUST_CHECK int serve_mkdir(const struct call *call);
MUST_CHECK int serve_mknod(const struct call *call);
MUST_CHECK int serve_symlink(const struct call *call);
MUST_CHECK int serve_unlink(const struct call *call);
MUST_CHECK int serve_rename(const struct call *call);
MUST_CHECK int serve_link(const struct call *call);

/* metadata.c */
MUST_CHECK int serve_chmod(const struct call *call);
MUST_CHECK int serve_chown(const struct call *call);
MUST_CHECK int serve_utime(const struct call *call);
MUST_CHECK int serve_utimes(const struct call *call);
MUST_CHECK int serve_utimensat(const struct call *call);
MUST_CHECK int serve_setxattr(const struct call *call);
MUST_CHECK int serve_removexattr(const struct call *call);
MUST_CHECK int serve_access(const struct call *call);

#endif
