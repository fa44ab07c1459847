/*
 * An edit that the user made while a sandbox ran looks like the task's own. So undo saves the files
 * that it replaces or removes, and not only those that --force overwrites.
 */
#include "sandbox/undo/restore.h"

#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>

static bool open_saved(struct undo *undo)
{
    if (undo->saved >= 0)
        return true;
    struct buffer *path = undo->saved_path;
    mkdirat(undo->store->directory, STORE_REPLACED, 0700);
    buffer_printf(path, "%s/" STORE_REPLACED "/XXXXXX", undo->store->path);
    if (!path->failed && mkdtemp(path->data) != NULL)
        undo->saved = open(path->data, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (undo->saved < 0)
        buffer_clear(path);
    return undo->saved >= 0;
}

/* The directory for a path, below the one for this undo. */
static int open_save_directory(struct undo *undo, const char *path)
{
    SCOPED_STRING parent = strndup(path + 1, (size_t)(path_base(path) - path) - 1);
    if (parent == NULL || !open_saved(undo))
        return -1;
    const int known =
        tree_open(undo->saved, parent[0] == '\0' ? "." : parent, O_PATH | O_DIRECTORY);
    if (known >= 0 || errno != ENOENT)
        return known;
    for (char *slash = parent; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        *slash = '\0';
        mkdirat(undo->saved, parent, 0700);
    }
    return tree_open(undo->saved, parent, O_PATH | O_DIRECTORY);
}

static bool save(struct undo *undo, const struct item *item, bool is_unlinked)
{
    const char *name = path_base(item->path);
    const int parent = cursor_parent(&undo->cursor, item->path);
    SCOPED_FD directory = open_save_directory(undo, item->path);
    if (directory < 0)
        return false;
    if (S_ISLNK(item->now.mode)) {
        char text[PATH_MAX] = "";
        return readlinkat(parent, name, text, sizeof text - 1) > 0 &&
               symlinkat(text, directory, name) == 0;
    }
    if (is_unlinked && item->now.links == 1 && linkat(parent, name, directory, name, 0) == 0)
        return true;
    if (!store_has_room(undo->store, item->now.size))
        return false;
    SCOPED_FD from = file_open_same(parent, name, &item->now, O_RDONLY);
    SCOPED_FD to =
        from < 0 ? -1 : openat(directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to >= 0 && file_copy(from, to, item->now.size))
        return true;
    unlinkat(directory, name, 0);
    return false;
}

void replaced_save(struct undo *undo, struct item *item, bool is_unlinked)
{
    if (item->has_same_content || (!S_ISREG(item->now.mode) && !S_ISLNK(item->now.mode)))
        return;
    if (item->obstacle != OBSTACLE_NONE) {
        item->is_unsaved = !save(undo, item, is_unlinked);
        return;
    }
    const int64_t cost = content_cost(&item->now);
    /* An ignored file that was there before may be the user's own, as local settings are. */
    if (S_ISREG(item->now.mode) && cost <= undo->saved_room &&
        (item->before.mode != 0 || !ignore_matches(&undo->ignore, undo->store, item->path)) &&
        save(undo, item, is_unlinked))
        undo->saved_room -= cost;
}
