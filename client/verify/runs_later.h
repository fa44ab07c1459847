/*
 * Would git, an editor or a harness run or obey this file, later and unconfined? The names in
 * scope/guarded.c are part of the answer. The rest depends on the tree: which directories git would
 * take for repositories, which files their settings name, and where links lead.
 */
#ifndef VERIFY_RUNS_LATER_H
#define VERIFY_RUNS_LATER_H

#include "verify/resolve.h"

/* If several apply to a path, the last one counts. */
enum role_type {
    ROLE_NONE,
    ROLE_SAMPLE,          /* hooks/NAME.sample, which git never runs */
    ROLE_WAY_TO_SETTINGS, /* a link, where it would let another file stand for settings */
    ROLE_SETTINGS,        /* of an editor or a harness */
    ROLE_WAY_TO_GIT,      /* a link, where git would follow it */
    ROLE_INCLUDE,         /* git's settings, outside a git directory */
    ROLE_CONFIG,
    ROLE_GIT_FILE, /* a .git that is no directory */
    ROLE_COMMONDIR,
    ROLE_GITDIR,
    ROLE_ALTERNATES,
    ROLE_TODO,
    ROLE_STRATEGY,
    ROLE_STRATEGY_OPTIONS,
    ROLE_APPLY_OPTIONS,
    ROLE_SEQUENCER_OPTIONS,
    ROLE_REMOTE, /* in the old remotes/ and branches/ */
    ROLE_HOOK,
    ROLE_PROGRAM,   /* or a template: what git's settings name */
    ROLE_REPOSITORY /* its presence decides whether the above have their roles */
};

struct role {
    enum role_type type;
    size_t tail;      /* as in struct match */
    size_t owner_len; /* the start of the path that is its git directory or project, or 0 */
    bool is_named;    /* by a setting or a link, and not by its place */
    bool is_own;      /* it belongs to a granted root, and not to something inside one */
};

/* A path that settings or a link lead to. */
struct named_path {
    char *path;
    size_t len;
    char *link; /* for settings: the name under which an editor reads it */
    struct role role;
};

struct named_paths {
    const struct request_context *context; /* of the call that is adding to it */
    struct named_path *items;
    size_t count;
    json_t *shared_inodes; /* of hooks that have further hard links, or NULL */
};

void named_paths_clear(struct named_paths *names);

/* What has been read from the tree. Set `context` and zero the rest. It never expires by itself. */
struct role_cache {
    const struct request_context *context;
    json_t *roots;       /* the paths granted for writing */
    json_t *directories; /* what each one is to git */
    json_t *own;         /* the git directories of the roots */
    struct named_paths names;
};

/* Forgets everything. The cache can be used again. */
void role_cache_clear(struct role_cache *cache);

/* After a directory has moved that holds nothing of git's. */
void role_cache_forget_directories(struct role_cache *cache);

/* After mkdir, so that the first file in it costs no system call either. */
void role_cache_add_empty(struct role_cache *cache, const char *directory);

/* How the tree will be after a change. Any field may be NULL. */
struct role_outlook {
    const char *from; /* this directory will be at `to` */
    const char *to;
    const char *git_directory; /* this one will be complete */
};

/* `path` is real but for its last name, and will have the S_IFMT bits `type`. */
MUST_CHECK remit_status role_find(struct role_cache *cache, const struct role_outlook *outlook,
                                  const char *path, mode_t type, struct role *out,
                                  remit_error *err);

/* For whoever cannot judge content: ROLE_REPOSITORY if creating `path` would have it, or none. */
void role_find_unjudged(const char *path, struct role *out);

/* A clause for a denial, such as "git would run it as a hook". */
const char *role_describe(enum role_type type);

/* Is it one of the few names whose presence decides whether a directory is a git directory? */
bool git_name_is_marker(const char *name);

/* Would git run a file of this name in a hooks directory? */
bool git_name_is_hook(const char *name);

/* Is it a git directory? By its names alone: no content, mode or link matters. */
bool git_directory_is_complete(const char *directory);

/* Would `directory` become a git directory if it held the absent `name`? */
bool git_directory_lacks_only(const char *directory, const char *name);

/* Is `path` in a git directory that would be none without it, and so would lose its guard? */
bool git_directory_needs(const char *path);

/*
 * Adds what the settings and hooks of `git_directory` name when it is used with `work_tree`. With a
 * NULL for the first, it adds what the user's own settings name. The second may be NULL too.
 */
MUST_CHECK remit_status named_paths_add_git(struct named_paths *names,
                                            const struct request_context *context,
                                            const char *git_directory, const char *work_tree,
                                            remit_error *err);

struct git_setting;

/* Can this setting name a file that git would run or obey? */
bool git_setting_names_file(const struct git_setting *setting);

#endif
