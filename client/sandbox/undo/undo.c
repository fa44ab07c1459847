/* The order of an undo's steps. restore.c takes each. */
#include "sandbox/undo/undo.h"

#include "base/tree.h"
#include "sandbox/undo/budget.h"
#include "sandbox/undo/restore.h"
#include "scope/path.h"

#include <fcntl.h>

static void undo_clear(struct undo *undo)
{
    cursor_clear(&undo->cursor);
    buffer_clear(&undo->records);
    json_decref(undo->restored);
    fd_clear(&undo->pins);
    fd_clear(&undo->saved);
    ignore_clear(&undo->ignore);
}

bool undo_select(struct history *history, const char *path)
{
    bool is_found = false;
    for (size_t i = 0; i < history->count; i++)
        if (path_is_within(history->items[i].path, path))
            is_found = history->items[i].is_selected = true;
    return is_found;
}

static bool is_pending(const struct undo *undo, const struct item *item)
{
    return item->is_selected && item->needs_undo && !item->is_done && item->is_kept &&
           (item->obstacle == OBSTACLE_NONE ||
            (undo->forces && item->obstacle < OBSTACLE_NOT_KEPT));
}

/* True if the step has succeeded. Otherwise errno becomes the item's obstacle. */
static bool check_step(struct item *item, bool has_succeeded)
{
    if (has_succeeded)
        return true;
    item->os_error = errno;
    item->is_unsaved = false;
    item->obstacle = errno == ENOTEMPTY ? OBSTACLE_NOT_EMPTY : OBSTACLE_FAILED;
    return false;
}

/* A task may leave a directory that its owner cannot enter or change, as Go's module cache does. */
static void open_directories(struct undo *undo)
{
    for (size_t i = 0; i < undo->history->count; i++) {
        struct item *item = &undo->history->items[i];
        if (item->is_undoing)
            restore_tidy(undo, item);
        if (!history_is_below(undo->history, i + 1, span_of(item->path)) ||
            !cursor_read_state(&undo->cursor, item->path, &item->now) || !S_ISDIR(item->now.mode) ||
            (item->now.mode & S_IRWXU) == S_IRWXU)
            continue;
        SCOPED_FD fd = restore_open(undo, item);
        if (fd >= 0 && undo_log(undo, RECORD_OPENED, item, item->now.mode) &&
            restore_mode(fd, item->now.mode | S_IRWXU))
            item->opened_mode = item->now.mode;
    }
}

static void close_directory(struct undo *undo, struct item *item)
{
    if (!item->is_done && item->now.mode == item->opened_mode) {
        SCOPED_FD fd = restore_open(undo, item);
        if (fd < 0 || !restore_mode(fd, item->opened_mode))
            return;
    }
    if (undo_log(undo, RECORD_OPENED, item, 0))
        item->opened_mode = 0;
}

static struct item *find_parent(const struct history *history, const char *path)
{
    return history_find(history, (struct span){path, (size_t)(path_base(path) - path) - 1});
}

/* A path cannot come back without the directories that it was in. */
static void select_parents(struct undo *undo)
{
    for (size_t i = undo->history->count; i-- > 0;) {
        const struct item *item = &undo->history->items[i];
        if (!is_pending(undo, item) || item->before.mode == 0)
            continue;
        struct item *parent = find_parent(undo->history, item->path);
        if (parent != NULL && S_ISDIR(parent->before.mode) &&
            (!S_ISDIR(parent->now.mode) || parent->is_undoing))
            parent->is_selected = true;
    }
}

/* The settings of a repository that has stayed one were judged whenever they changed. */
static bool stays_planted(const struct undo *undo, const struct item *item)
{
    if (item->change == NET_NONE || item->now.mode == 0 || S_ISDIR(item->now.mode) ||
        item->is_done || is_pending(undo, item))
        return false;
    return item->needs_undo ||
           !(string_ends(item->path, "/config") || string_ends(item->path, "/config.worktree"));
}

/* At the path, below it, or as a link on the way. */
static bool leads_to_planted(const struct undo *undo, struct span path)
{
    const struct history *history = undo->history;
    for (size_t len = 1; len <= path.len; len++) {
        if (len < path.len && path.data[len] != '/')
            continue;
        const struct item *item = history_find(history, (struct span){path.data, len});
        if (item != NULL && stays_planted(undo, item))
            return true;
    }
    for (size_t i = history_first_below(history, path); history_is_below(history, i, path); i++)
        if (stays_planted(undo, &history->items[i]))
            return true;
    return false;
}

/* While git's settings were away, the task could rewrite the programs that they name. */
static void hold_back_arming(struct undo *undo)
{
    for (bool has_more = true; has_more;) {
        has_more = false;
        for (size_t i = 0; i < undo->history->count; i++) {
            struct item *item = &undo->history->items[i];
            for (struct span rest = buffer_span(&item->named), named;
                 item->obstacle == OBSTACLE_NONE && item->before.mode != 0 &&
                 is_pending(undo, item) && span_split(&rest, '\0', &named);)
                if (leads_to_planted(undo, named)) {
                    item->obstacle = OBSTACLE_ARMS;
                    has_more = true;
                }
        }
    }
}

/* An inode that was moved may be the only copy, or have other hard links. Its new name will go. */
static void hold_moved_inode(struct undo *undo, struct item *item)
{
    struct item *moved_to = item->moved_to;
    const bool goes =
        is_pending(undo, moved_to) && !file_state_same_inode(&moved_to->before, &moved_to->now);
    const char *name = path_base(moved_to->path);
    const int parent = cursor_parent(&undo->cursor, moved_to->path);
    if (!item->is_kept || (!goes && !is_pending(undo, item)))
        return;
    if (!content_exists(undo->store, &item->content, NULL) &&
        !(goes && moved_to->now.links == 1 &&
          content_link(undo->store, parent, name, &item->content)) &&
        !(store_has_room(undo->store, item->content.size) &&
          content_copy(undo->store, parent, name, &item->content))) {
        item->is_kept = false;
        if (goes && moved_to->obstacle == OBSTACLE_NONE)
            moved_to->obstacle = OBSTACLE_ONLY_COPY;
        return;
    }
    if (item->before.links > 1 && goes &&
        linkat(parent, name, undo->pins, inode_key(&item->before).text, 0) == 0)
        moved_to->now.links++;
}

/* From here on, other names of the inode are linked to this one. */
static remit_status note_restored(struct undo *undo, const struct item *item, remit_error *err)
{
    if (!S_ISREG(item->before.mode) || item->before.links < 2)
        return REMIT_OK;
    return table_set(undo->restored, inode_key(&item->before).text,
                     (size_t)(item - undo->history->items), err);
}

static remit_status prepare_inodes(struct undo *undo, remit_error *err)
{
    tree_remove(undo->store->directory, STORE_PINS);
    mkdirat(undo->store->directory, STORE_PINS, 0700);
    undo->pins = tree_open(undo->store->directory, STORE_PINS, O_PATH | O_DIRECTORY);
    for (size_t i = 0; i < undo->history->count; i++) {
        struct item *item = &undo->history->items[i];
        if (item->moved_to != NULL)
            hold_moved_inode(undo, item);
        if (!item->needs_undo && item->change == NET_NONE &&
            (item->is_undoing || file_state_same_version(&item->before, &item->now)))
            TRY(note_restored(undo, item, err));
    }
    return REMIT_OK;
}

static void remove_additions(struct undo *undo)
{
    for (size_t i = undo->history->count; i-- > 0;) {
        struct item *item = &undo->history->items[i];
        if (!is_pending(undo, item))
            continue;
        if (item->now.mode != 0 &&
            (item->before.mode == 0 || S_ISDIR(item->before.mode) != S_ISDIR(item->now.mode)) &&
            !check_step(item, restore_remove(undo, item)))
            continue;
        item->is_done = item->before.mode == 0;
    }
    cursor_clear(&undo->cursor);
}

static bool stays_in_place(const struct item *item)
{
    if (item->now.mode == 0 || S_ISDIR(item->now.mode))
        return false;
    if (S_ISREG(item->now.mode) && item->has_same_content && item->content.mode == 0)
        return true;
    return file_state_same_inode(&item->before, &item->now) &&
           (item->has_same_content || (S_ISREG(item->now.mode) && item->before.links > 1));
}

/* The user's file may have been in a directory that the task made, and later removed. */
static void make_parents(struct undo *undo, const char *path)
{
    if (cursor_parent(&undo->cursor, path) >= 0 || errno != ENOENT)
        return;
    const struct item *known = find_parent(undo->history, path);
    SCOPED_STRING parent = strndup(path, (size_t)(path_base(path) - path) - 1);
    if (parent == NULL ||
        (!undo->forces && (known == NULL || known->before.mode != 0 || known->after.mode != 0)))
        return;
    make_parents(undo, parent);
    mkdirat(cursor_parent(&undo->cursor, parent), path_base(parent), ACCESSPERMS);
    cursor_clear(&undo->cursor);
}

static remit_status put_back(struct undo *undo, struct item *item, remit_error *err)
{
    if (item->now.mode == 0)
        make_parents(undo, item->path);
    if (S_ISDIR(item->before.mode)) {
        if (item->now.mode == 0)
            check_step(item, restore_directory(undo, item));
        return REMIT_OK;
    }
    if (stays_in_place(item))
        item->is_done = check_step(item, restore_in_place(undo, item));
    else
        item->is_done = check_step(item, restore_by_rename(undo, item));
    return item->is_done ? note_restored(undo, item, err) : REMIT_OK;
}

enum pass {
    PASS_IN_PLACE, /* first, so that the inode's other names can be linked to it */
    PASS_PLAIN,
    PASS_NAMING /* only once what it names is as it was */
};

static enum pass find_pass(const struct item *item)
{
    if (stays_in_place(item))
        return PASS_IN_PLACE;
    return item->named.len > 0 && !S_ISDIR(item->before.mode) ? PASS_NAMING : PASS_PLAIN;
}

static remit_status put_all_back(struct undo *undo, enum pass pass, remit_error *err)
{
    for (size_t i = 0; i < undo->history->count; i++) {
        struct item *item = &undo->history->items[i];
        if (is_pending(undo, item) && find_pass(item) == pass)
            TRY(put_back(undo, item, err));
    }
    return REMIT_OK;
}

static void release_content(const struct undo *undo, const struct item *item)
{
    struct file_state kept;
    if (item->content.mode == 0 || !content_exists(undo->store, &item->content, &kept))
        return;
    budget_release(undo->store, &item->content, item->is_ignored);
    /* A copy stays until the sweep, in case the power fails before the restored one is written. */
    if (kept.links > 1 && file_state_same_inode(&kept, &item->content))
        unlinkat(undo->store->kept, content_name(&item->content).text, 0);
}

static void explain(struct undo *undo, struct item *item)
{
    if (item->obstacle == OBSTACLE_FAILED && item->os_error == ESTALE)
        item->obstacle = OBSTACLE_EDITED;
    else if (!item->is_kept && (item->obstacle == OBSTACLE_NONE || undo->forces))
        item->obstacle = OBSTACLE_NOT_KEPT;
    /* It may have been mended under another of its names. */
    struct item again = *item;
    item_examine(undo->store, &undo->cursor, &again);
    item->is_done = !again.needs_undo;
    /* What is no net change is not worth a complaint. */
    item->needs_undo = item->is_done || item->change != NET_NONE;
}

static void finish_items(struct undo *undo)
{
    for (size_t i = undo->history->count; i-- > 0;) {
        struct item *item = &undo->history->items[i];
        if (is_pending(undo, item))
            item->is_done = check_step(item, restore_in_place(undo, item));
        if (item->is_selected && item->needs_undo && !item->is_done)
            explain(undo, item);
        if (item->opened_mode != 0)
            close_directory(undo, item);
    }
}

/* Only now, so that a second run sees the whole of what a first one was killed in. */
static bool forget_undone(struct undo *undo)
{
    for (size_t i = 0; i < undo->history->count; i++) {
        const struct item *item = &undo->history->items[i];
        if (!item->is_selected || !item->is_active ||
            (!item->is_done && (item->needs_undo || item->change != NET_NONE)))
            continue;
        release_content(undo, item);
        log_encode(undo->store, &(struct record){RECORD_UNDONE, .path = item->path},
                   &undo->records);
    }
    return log_flush(undo->store, &undo->records);
}

remit_status undo_run(struct history *history, bool forces, struct buffer *saved, remit_error *err)
{
    const struct store *store = &history->store;
    if (store->header == NULL)
        return REMIT_OK;
    SCOPED(undo)
    undo = {history,
            store,
            forces,
            .cursor.fd = -1,
            .restored = json_object(),
            .pins = -1,
            .saved_path = saved,
            .saved = -1};
    TRY(budget_read_limit(&undo.saved_room, err));
    if (unlinkat(store->directory, STORE_SETTLED, 0) != 0 && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot change %.512s", store->path);
    store_renew(store);
    open_directories(&undo);
    TRY(history_examine(history, err));
    select_parents(&undo);
    hold_back_arming(&undo);
    TRY(prepare_inodes(&undo, err));
    remove_additions(&undo);
    TRY(put_all_back(&undo, PASS_IN_PLACE, err));
    TRY(put_all_back(&undo, PASS_PLAIN, err));
    hold_back_arming(&undo);
    TRY(put_all_back(&undo, PASS_NAMING, err));
    finish_items(&undo);
    tree_remove(store->directory, STORE_PINS);
    if (!forget_undone(&undo))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s/log", store->path);
    return REMIT_OK;
}
