#include "sandbox/undo/restore.h"

#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

struct temporary_name {
    char text[sizeof UNDO_TEMPORARY + 16];
};

/* The same in every run, so that the next one finds it. */
static struct temporary_name temporary_name(const struct undo *undo, const struct item *item)
{
    struct temporary_name name;
    (void)snprintf(name.text, sizeof name.text, UNDO_TEMPORARY "%016" PRIx64,
                   store_hash(undo->store, span_of(item->path)));
    return name;
}

bool undo_log(struct undo *undo, enum record_type type, const struct item *item, uint32_t mode)
{
    log_encode(undo->store, &(struct record){type, .path = item->path, .state.mode = mode},
               &undo->records);
    return log_flush(undo->store, &undo->records);
}

static const struct item *restored_twin(const struct undo *undo, const struct file_state *state)
{
    size_t index = 0;
    if (!S_ISREG(state->mode) || !table_get(undo->restored, inode_key(state).text, &index))
        return NULL;
    return &undo->history->items[index];
}

int restore_open(struct undo *undo, const struct item *item)
{
    const int parent = cursor_parent(&undo->cursor, item->path);
    SCOPED_FD fd =
        parent < 0 ? -1 : openat(parent, path_base(item->path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct file_state state;
    if (fd < 0 || !file_state_read(fd, "", &state))
        return -1;
    /* Undo itself changes a directory's mode, and a file under its other names. */
    const bool is_same = S_ISDIR(state.mode) || restored_twin(undo, &state) != NULL
                             ? file_state_same_inode(&state, &item->now)
                             : file_state_is_untouched(&state, &item->now);
    errno = ESTALE;
    return is_same ? fd_take(&fd) : -1;
}

bool restore_mode(int fd, mode_t mode)
{
    return chmod(anchor_link(fd).path, mode & ALLPERMS) == 0;
}

bool restore_remove(struct undo *undo, struct item *item)
{
    SCOPED_FD fd = restore_open(undo, item);
    if (fd < 0 || (item->before.mode != 0 && !undo_log(undo, RECORD_UNDOING, item, 0)))
        return false;
    replaced_save(undo, item, true);
    if (unlinkat(undo->cursor.fd, path_base(item->path),
                 S_ISDIR(item->now.mode) ? AT_REMOVEDIR : 0) != 0)
        return false;
    item->now = (struct file_state){0};
    item->opened_mode = 0;
    return true;
}

bool restore_directory(struct undo *undo, struct item *item)
{
    const char *name = path_base(item->path);
    const int parent = cursor_parent(&undo->cursor, item->path);
    if (parent < 0 || !undo_log(undo, RECORD_UNDOING, item, 0) ||
        mkdirat(parent, name, S_IRWXU) != 0 || !file_state_read(parent, name, &item->now))
        return false;
    item->has_same_content = true;
    return true;
}

static bool write_content(const struct undo *undo, const struct item *item, int to)
{
    SCOPED_FD from = content_open(undo->store, &item->content);
    return from >= 0 && to >= 0 && file_copy(from, to, item->content.size);
}

/* `fd` is an O_PATH one. */
static bool rewrite(const struct undo *undo, const struct item *item, int fd)
{
    if (faccessat(AT_FDCWD, anchor_link(fd).path, W_OK, AT_EACCESS) != 0)
        restore_mode(fd, S_IRUSR | S_IWUSR);
    SCOPED_FD file = anchor_reopen(fd, O_WRONLY | O_TRUNC);
    return write_content(undo, item, file);
}

bool restore_in_place(struct undo *undo, struct item *item)
{
    SCOPED_FD fd = restore_open(undo, item);
    if (fd < 0 || !undo_log(undo, RECORD_UNDOING, item, 0))
        return false;
    if (!item->has_same_content && restored_twin(undo, &item->now) == NULL) {
        replaced_save(undo, item, false);
        if (!rewrite(undo, item, fd))
            return false;
    }
    return file_state_apply(fd, &item->before, buffer_span(&item->extra));
}

/* To another of its names that is back already, or to the inode that undo has held on to. */
static bool link_shared(struct undo *undo, const struct item *item, int parent, const char *name)
{
    SCOPED(cursor) cursor = {.fd = -1};
    const struct item *twin = restored_twin(undo, &item->before);
    if (twin != NULL)
        return linkat(cursor_parent(&cursor, twin->path), path_base(twin->path), parent, name, 0) ==
               0;
    const struct inode_key key = inode_key(&item->before);
    struct file_state state;
    SCOPED_FD pin = openat(undo->pins, key.text, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    if (pin < 0 || !file_state_read(pin, "", &state))
        return false;
    SCOPED_FD kept = content_open(undo->store, &item->content);
    SCOPED_FD pinned = openat(undo->pins, key.text, O_RDONLY | O_CLOEXEC);
    const bool is_same =
        state.size == item->content.size && file_starts_alike(kept, pinned, state.size);
    return (is_same || rewrite(undo, item, pin)) &&
           linkat(undo->pins, key.text, parent, name, 0) == 0;
}

static bool build_file(struct undo *undo, const struct item *item, int parent, const char *name)
{
    if (item->before.links > 1 && link_shared(undo, item, parent, name))
        return true;
    /* If the very inode was kept, it needs no copy. */
    struct file_state kept;
    if (content_exists(undo->store, &item->content, &kept) && kept.links == 1 &&
        file_state_same_version(&kept, &item->before) &&
        linkat(undo->store->kept, content_name(&item->content).text, parent, name, 0) == 0)
        return true;
    SCOPED_FD file = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return write_content(undo, item, file);
}

static bool build(struct undo *undo, const struct item *item, int parent, const char *name)
{
    bool is_built = false;
    if (S_ISREG(item->before.mode))
        is_built = build_file(undo, item, parent, name);
    else if (S_ISLNK(item->before.mode))
        is_built = symlinkat(buffer_text(&item->extra), parent, name) == 0;
    else
        is_built = mknodat(parent, name, (item->before.mode & S_IFMT) | S_IRUSR | S_IWUSR, 0) == 0;
    SCOPED_FD fd = is_built ? openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC) : -1;
    return fd >= 0 && file_state_apply(fd, &item->before, buffer_span(&item->extra));
}

/* It looks again at the last moment, since a copy can take long. */
static bool install(struct undo *undo, struct item *item, int parent, const char *temporary)
{
    const char *name = path_base(item->path);
    if (item->now.mode != 0) {
        SCOPED_FD fd = restore_open(undo, item);
        if (fd < 0)
            return false;
        replaced_save(undo, item, true);
        return renameat(parent, temporary, parent, name) == 0;
    }
    if (renameat2(parent, temporary, parent, name, RENAME_NOREPLACE) == 0)
        return true;
    if (errno == EINVAL && faccessat(parent, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return renameat(parent, temporary, parent, name) == 0;
    if (errno == EEXIST)
        errno = ESTALE;
    return false;
}

bool restore_by_rename(struct undo *undo, struct item *item)
{
    const struct temporary_name temporary = temporary_name(undo, item);
    const int parent = cursor_parent(&undo->cursor, item->path);
    if (parent < 0 || !undo_log(undo, RECORD_UNDOING, item, 0))
        return false;
    const bool is_restored =
        build(undo, item, parent, temporary.text) && install(undo, item, parent, temporary.text);
    const int os_error = errno;
    /* Also after a rename between two names of one inode, which does nothing. */
    unlinkat(parent, temporary.text, 0);
    errno = os_error;
    return is_restored;
}

void restore_tidy(struct undo *undo, const struct item *item)
{
    const int parent = cursor_parent(&undo->cursor, item->path);
    if (parent >= 0)
        unlinkat(parent, temporary_name(undo, item).text, 0);
}
