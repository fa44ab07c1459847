/* Holds each path's history against what is there now. */
#include "sandbox/undo/history_parts.h"

#include "scope/path.h"

#include <fcntl.h>

/* Is the file at the path the first `size` bytes of what was kept? */
static bool starts_as_kept(const struct store *store, struct cursor *cursor,
                           const struct item *item)
{
    if (item->now.size > item->content.size || !content_exists(store, &item->content, NULL))
        return false;
    SCOPED_FD kept = content_open(store, &item->content);
    SCOPED_FD file = file_open_same(cursor_parent(cursor, item->path), path_base(item->path),
                                    &item->now, O_RDONLY);
    return file_starts_alike(kept, file, item->now.size);
}

static bool has_same_content(const struct store *store, struct cursor *cursor,
                             const struct item *item)
{
    if ((item->before.mode & S_IFMT) != (item->now.mode & S_IFMT))
        return false;
    if (S_ISLNK(item->now.mode))
        return item->before.extra_hash == item->now.extra_hash;
    if (item->content.mode == 0)
        return true;
    /* A command can set the modification time back, so that alone proves nothing. */
    struct file_state kept;
    if (file_state_same_version(&item->content, &item->now) &&
        (item->content.changed == item->now.changed ||
         (item->is_undoing && !content_exists(store, &item->content, NULL))))
        return true;
    if (item->is_undoing && content_exists(store, &item->content, &kept) &&
        file_state_same_inode(&kept, &item->now))
        return true;
    return item->now.size == item->content.size && starts_as_kept(store, cursor, item);
}

/* Is it in a state that an undo which was killed may have left? */
static bool is_half_undone(const struct store *store, struct cursor *cursor,
                           const struct item *item)
{
    if (!item->is_undoing)
        return false;
    if (item->now.mode == 0 || (S_ISDIR(item->now.mode) && S_ISDIR(item->before.mode)))
        return true;
    if (!file_state_same_inode(&item->before, &item->now))
        return false;
    if (item->content.mode == 0)
        return file_state_same_version(&item->after, &item->now);
    return item->has_same_content ||
           (item->before.links > 1 && starts_as_kept(store, cursor, item));
}

static enum obstacle find_conflict(const struct store *store, struct cursor *cursor,
                                   const struct item *item)
{
    if (is_half_undone(store, cursor, item))
        return OBSTACLE_NONE;
    if (item->was_edited_between)
        return OBSTACLE_EDITED_BETWEEN;
    if (item->open_sessions == 0)
        return item_is_as_left(item, &item->now) ? OBSTACLE_NONE : OBSTACLE_EDITED;
    /* Nobody's work is lost if what is missing comes back, or an empty directory goes. */
    if (item->now.mode == 0 || (S_ISDIR(item->now.mode) && item->before.mode == 0))
        return OBSTACLE_NONE;
    return item->is_by_tool ? OBSTACLE_TOOL : OBSTACLE_UNFINISHED;
}

/* Not if each of its calls failed, or only opened the file. */
static bool task_has_changed(const struct item *item)
{
    return item->open_sessions > 0 || item->is_unseen || item->was_edited_between ||
           !file_state_is_untouched(&item->before, &item->after) ||
           (!S_ISDIR(item->before.mode) && item->before.changed != item->after.changed);
}

static bool is_restorable(const struct store *store, const struct item *item)
{
    const mode_t mode = item->before.mode;
    if (mode == 0 || item->has_same_content)
        return true;
    if (S_ISREG(mode))
        return item->content.mode != 0 && content_exists(store, &item->content, NULL);
    return !S_ISCHR(mode) && !S_ISBLK(mode) && (!S_ISLNK(mode) || item->extra.len > 0);
}

static enum net_change change_between(const struct file_state *before, const struct file_state *now)
{
    if (before->mode == 0)
        return now->mode == 0 ? NET_NONE : NET_ADDED;
    return now->mode == 0 ? NET_REMOVED : NET_MODIFIED;
}

static bool read_now(struct cursor *cursor, struct item *item)
{
    SCOPED(buffer) extra = {0};
    if (!cursor_read_state(cursor, item->path, &item->now))
        return false;
    if (item->before.mode != 0 || S_ISDIR(item->now.mode))
        file_state_read_extra(item->path, &item->now, &extra);
    if (item->opened_mode != 0 && item->now.mode == (item->opened_mode | S_IRWXU))
        item->now.mode = item->opened_mode;
    return true;
}

/* A different time, or a hard link that was broken. */
static bool differs_slightly(const struct item *item)
{
    const struct file_state *before = &item->before;
    if (before->mode == 0 || S_ISDIR(before->mode))
        return item->is_undoing && before->mode != 0;
    return before->modified_s != item->now.modified_s ||
           before->modified_ns != item->now.modified_ns ||
           ((before->links > 1 || item->now.links > 1) &&
            !file_state_same_inode(before, &item->now));
}

void item_examine(const struct store *store, struct cursor *cursor, struct item *item)
{
    item->change = NET_NONE;
    item->obstacle = OBSTACLE_NONE;
    item->needs_undo = false;
    const bool is_seen = read_now(cursor, item);
    const int os_error = errno;
    if (!item->is_active || !task_has_changed(item))
        return;
    item->has_same_content = is_seen && has_same_content(store, cursor, item);
    item->is_kept = is_restorable(store, item);
    if (!is_seen) {
        item->change = item->before.mode == 0 ? NET_ADDED : NET_MODIFIED;
        item->needs_undo = true;
        item->obstacle = OBSTACLE_FAILED;
        item->os_error = os_error;
        return;
    }
    const enum obstacle conflict = find_conflict(store, cursor, item);
    if (item->has_same_content && file_state_same_metadata(&item->before, &item->now)) {
        item->needs_undo = conflict == OBSTACLE_NONE && differs_slightly(item);
        return;
    }
    /* The row tells what the task did, whatever was done since. */
    if (item->open_sessions == 0 && !item->is_unseen)
        item->change = change_between(&item->before, &item->after);
    if (item->change == NET_NONE)
        item->change = change_between(&item->before, &item->now);
    item->needs_undo = true;
    item->obstacle = conflict;
}

/* What was not kept can still be put back if it was only moved. If it has changed, it must stay. */
static void note_moved(struct item *item, struct item *moved_to)
{
    item->moved_to = moved_to;
    if (item->is_kept)
        return;
    item->is_kept = file_state_same_version(&item->content, &moved_to->now);
    if (!item->is_kept && moved_to->needs_undo && moved_to->obstacle == OBSTACLE_NONE &&
        !file_state_same_inode(&moved_to->before, &moved_to->now))
        moved_to->obstacle = OBSTACLE_ONLY_COPY;
}

static remit_status find_moved_files(struct history *history, remit_error *err)
{
    json_auto_t *by_inode = json_object();
    for (size_t i = 0; i < history->count; i++)
        if (S_ISREG(history->items[i].now.mode))
            TRY(table_set(by_inode, inode_key(&history->items[i].now).text, i, err));
    for (size_t i = 0, at = 0; i < history->count; i++) {
        struct item *item = &history->items[i];
        if (item->needs_undo && item->content.mode != 0 &&
            !file_state_same_inode(&item->content, &item->now) &&
            table_get(by_inode, inode_key(&item->content).text, &at))
            note_moved(item, &history->items[at]);
    }
    return REMIT_OK;
}

remit_status history_examine(struct history *history, remit_error *err)
{
    SCOPED(cursor) cursor = {.fd = -1};
    for (size_t i = 0; i < history->count; i++)
        item_examine(&history->store, &cursor, &history->items[i]);
    TRY(find_moved_files(history, err));
    return repositories_examine(history, err);
}
