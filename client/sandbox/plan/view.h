/*
 * The view: the mounts that make a sandbox's root. It has no rule of its own. It finds the paths at
 * which the token's answer may change, asks the decision about each, and mounts the differences.
 */
#ifndef SANDBOX_PLAN_VIEW_H
#define SANDBOX_PLAN_VIEW_H

#include "sandbox/paths.h"
#include "sandbox/state/placeholder.h"
#include "verify/decision.h"

enum access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_WRITE
};

enum mount_type {
    MOUNT_HOST,      /* the host's file or tree at the same path */
    MOUNT_DEVICE,    /* one of the host's harmless devices */
    MOUNT_PRIVATE,   /* a part of the token's scratch space */
    MOUNT_SELF,      /* what is there already: read-only, or only so that it cannot be moved */
    MOUNT_MASK,      /* something that cannot be read */
    MOUNT_FRAME,     /* an empty read-only directory, to hold further mounts */
    MOUNT_DIRECTORY, /* no mount, only a directory */
    MOUNT_LINK       /* no mount, only a link to `source` */
};

struct mount {
    char *path;
    char *source;
    enum mount_type type;
    enum access access;
    bool may_vanish;     /* found by a search, so it is no error if it has gone */
    bool is_placeholder; /* its mask is an empty directory, about which git has nothing to say */
    bool is_program;     /* shown because it may be run, though it is not granted for reading */
    bool is_copy;        /* of a pinned file; its `source` lies in the sandbox */
    bool is_tracked;     /* a mask of a file that git tracks, which must never read as blank */
    bool is_blank;       /* a mask that reads as a comment */
    bool is_kept;        /* from view_keep_way() */
    bool is_watched;     /* a mask with a file of its own, so that an attempt to read it is seen */
    bool is_covered; /* the mount around it shows it already, so it needs only a Landlock rule */
    /* If positive, the mount for a MOUNT_HOST that lacks some of the host's files. */
    int tree;
    size_t outer; /* once arranged: the position of the mount around it, from 1 */
};

/* Is it a mount of its own, of the host's very file or tree? */
static inline bool mount_shows_host(const struct mount *mount)
{
    return mount->type == MOUNT_HOST && !mount->is_covered && !mount->is_copy && mount->tree <= 0;
}

struct mounts {
    struct mount *items;
    size_t count;
};

/* The hashed bytes of a pinned file, or a file that the view makes up. */
struct copy {
    struct span bytes; /* mapped */
    mode_t mode;
    char path[sizeof VIEW_PARTS "/pinned-0123456789abcdef-18446744073709551615"];
};

/* The process that makes a view's /etc. It is all zero while there is none. */
struct etc_builder {
    pid_t pid;
    int channel;
};

struct view {
    struct request_context context;      /* its directory is where commands start */
    void (*notify)(const char *message); /* shows the user a line */
    const char *const *server_paths;     /* as in struct run */
    int tmp_tree;                        /* the scratch space's mounts, which only init needs */
    int home_tree;
    int etc_tree;       /* from baseline_finish() */
    bool is_supervised; /* the supervisor makes the changes, so the host's files are read-only */
    bool blanks_dotenv;
    struct etc_builder *etc_builder; /* NULL, or one that may have been started ahead */

    char home[PATH_MAX];
    const char *tmp;
    struct mounts points; /* the candidates, in any order */
    struct mounts mounts; /* what to do, parents first */
    struct placeholders placeholders;
    json_t *deny_targets;
    json_t *roots;         /* the granted paths, each with its access */
    json_t *dropped_roots; /* those that the token no longer permits at all */
    json_t *guarded;       /* the guarded and denied paths that the search found */
    int64_t searched_at;
    int64_t search_ms;  /* how long it would take one thread */
    json_t *home_links; /* by path inside the private home */
    json_t *variables;  /* that the view adds to each command's environment, by name */
    struct copy *copies;
    size_t copy_count;
};

/* Start with the first group of fields set, and clear the view even after a failure. */
MUST_CHECK remit_status view_gather(struct view *view, remit_error *err);

/* Makes a permitted program visible, if it is not. `alias` is the link that PATH has, or "". */
MUST_CHECK remit_status view_add_program(struct view *view, const char *path, const char *alias,
                                         remit_error *err);

/*
 * After the programs: puts a copy in the place of each pinned file, or hides one that has changed.
 */
MUST_CHECK remit_status view_add_pins(struct view *view, remit_error *err);

/* Where the sandbox keeps its copy of the pinned `path`, or NULL. */
const char *view_copy_of(const struct view *view, const char *path);

/* Turns the points into mounts. */
MUST_CHECK remit_status view_arrange(struct view *view, remit_error *err);
void view_clear(struct view *view);

/* Frees the bytes of its copies, once no root will be built from it or compared with it. */
void view_release_copies(struct view *view);

/* For the fixed view: tells of each guarded or denied path that is new near a writable root. */
void view_report_new_guarded(struct view *view);

/* Does a mask at `path` read as a comment? */
bool view_blanks(const struct view *view, const char *path);

/* Does the supervisor attach it anew, when a command creates, replaces or removes it? */
static inline bool view_follows(const struct view *view, const struct mount *mount)
{
    return view->is_supervised && mount->type == MOUNT_HOST && mount->access == ACCESS_WRITE &&
           !mount->is_covered;
}

/*
 * Searches again, and adds what must be masked now to `out`, which the caller clears. Unless
 * `is_deep`, it looks only near the roots. It changes nothing in the view, so any thread may call
 * it.
 */
MUST_CHECK remit_status view_search_again(const struct view *view, bool is_deep, struct mounts *out,
                                          remit_error *err);
void mounts_clear(struct mounts *list);

/* The rest is shared by the parts of the view. */

enum access view_access(const struct view *view, const char *path, mode_t type);

/* 0 if it is absent, or a link lies on the way: such a path is not what the token granted. */
mode_t type_without_links(const char *path);

/* The same, but a fault is not taken for absence. */
MUST_CHECK remit_status type_or_fault(const char *path, mode_t *type, remit_error *err);

/* Gives how much of `path` exists, as the length of that part, and its type. */
size_t existing_part(const char *path, struct resolved_path *part);

/* fixed.c: the fixed view's part of a writable root, and of view_hold(). */
MUST_CHECK remit_status fixed_prepare_root(struct view *view, const char *path, remit_error *err);
MUST_CHECK remit_status fixed_hold(struct view *view, const struct resolved_path *denied,
                                   bool is_resolved, remit_error *err);

/* It copies the strings. */
MUST_CHECK remit_status mounts_add(struct mounts *list, struct mount mount, remit_error *err);

/* Shows the host's `path` with the access that the token gives it, or copies it if it is a link. */
MUST_CHECK remit_status view_show(struct view *view, const char *path, remit_error *err);

/* If the host's `path` is visible, lowers it to `access`, and keeps it from being moved. */
MUST_CHECK remit_status view_limit(struct view *view, const char *path, enum access access,
                                   bool may_vanish, remit_error *err);

/* Shows a read-only file with these bytes at `path`, in place of any that the host has there. */
MUST_CHECK remit_status view_add_file(struct view *view, const char *path, struct span bytes,
                                      remit_error *err);

/* A link or detour on the way to a denied path must stay, or the path could lead elsewhere. */
MUST_CHECK remit_status view_keep_way(struct view *view, const struct resolved_path *denied,
                                      remit_error *err);

/* Keeps `path` as the token has it: where it leads, and even if it is absent. */
MUST_CHECK remit_status view_hold(struct view *view, const char *path, remit_error *err);

extern const char *const baseline_paths[]; /* NULL-terminated */
bool baseline_holds(const char *path);
MUST_CHECK remit_status baseline_add(struct view *view, remit_error *err);

/* git.c, after the search: keeps git from staging what is hidden. */
MUST_CHECK remit_status view_tell_git(struct view *view, remit_error *err);

/* Looks below each root for guarded names, `**` denies and sockets. */
MUST_CHECK remit_status view_search(struct view *view, remit_error *err);

PRINTF(2, 3) void view_notify(const struct view *view, const char *format, ...);

#endif
