/* What a task has changed: its log, merged by path and held against the files as they are now. */
#ifndef SANDBOX_UNDO_HISTORY_H
#define SANDBOX_UNDO_HISTORY_H

#include "base/document.h"
#include "sandbox/undo/content.h"

enum net_change {
    NET_NONE,
    NET_ADDED,
    NET_MODIFIED,
    NET_REMOVED
};

/* Why undo leaves a path alone. */
enum obstacle {
    OBSTACLE_NONE,
    /* --force overrides these: */
    OBSTACLE_EDITED,         /* it was changed from outside since */
    OBSTACLE_EDITED_BETWEEN, /* the same, between two sandboxes that changed it */
    OBSTACLE_UNFINISHED,     /* a sandbox recorded no final state */
    OBSTACLE_TOOL,           /* a harness's own tool changed it, and the result is not known */
    OBSTACLE_ONLY_COPY,      /* it was moved here, changed, and not kept */
    OBSTACLE_REPOSITORY,     /* it is in a new repository that was used from outside since */
    OBSTACLE_REVIVES,        /* it would make a repository of settings that the task wrote */
    OBSTACLE_ARMS, /* with it, git would run or obey a file that stays as the task left it */
    /* And not these: */
    OBSTACLE_NOT_KEPT,
    OBSTACLE_NOT_EMPTY,
    OBSTACLE_FAILED /* with `os_error` */
};

struct item {
    char *path;
    struct file_state before;
    struct buffer extra;       /* of `before` */
    struct file_state content; /* names the kept content; all zero if that was never at risk */
    struct file_state after;
    struct buffer named;    /* the paths that were guarded because of it; each ends in a NUL */
    uint32_t open_sessions; /* that noted it, and have recorded no final state */
    uint32_t opened_mode;   /* of a directory that undo has opened up, or 0 */
    bool is_active;         /* false once it is undone */
    bool is_ignored;
    bool is_by_tool;
    bool is_unseen; /* `after` has only the time at which the sandbox ended */
    bool was_edited_between;
    bool is_undoing;

    /* From history_examine(): */
    struct file_state now;
    enum net_change change;
    bool needs_undo; /* also for what is no net change, such as a new time */
    bool has_same_content;
    bool is_kept;
    enum obstacle obstacle;
    int os_error;
    size_t git_len;        /* of the git directory above it that was there before, or 0 */
    size_t new_git_len;    /* the same for one that the task made */
    struct item *moved_to; /* another path that now has its inode, or NULL */

    /* For undo: */
    bool is_selected;
    bool is_done;
    bool is_unsaved; /* --force overwrote it, and no copy could be saved */
};

struct history {
    struct store store;
    struct item *items; /* sorted by path, so a directory comes before what is in it */
    size_t count;
};

/* After store_find(). */
MUST_CHECK remit_status history_load(struct history *history, remit_error *err);
void history_clear(struct history *history);

/* NULL if the task never changed it. */
struct item *history_find(const struct history *history, struct span path);

/* The items below a directory follow each other from here on. */
size_t history_first_below(const struct history *history, struct span directory);
bool history_is_below(const struct history *history, size_t index, struct span directory);

/* It changes no file. */
MUST_CHECK remit_status history_examine(struct history *history, remit_error *err);

/* After that: appends {"git_directory", "ref", "was", "now"} for each ref that moved or went. */
MUST_CHECK remit_status history_moved_refs(const struct history *history, json_t *out,
                                           remit_error *err);

#endif
