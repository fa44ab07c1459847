#include "sandbox/undo/content.h"

#include "base/secret.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>

enum {
    BLOCK = 4096,
    PIECE = 32 * 1024
};

struct content_name content_name(const struct file_state *state)
{
    struct content_name name;
    (void)snprintf(name.text, sizeof name.text, "%" PRIx64 "-%" PRIx64 "-%" PRIx64 "-%" PRIx64,
                   state->device, state->inode, state->changed, (uint64_t)state->size);
    return name;
}

int64_t content_cost(const struct file_state *state)
{
    return state->size > INT64_MAX / 4 ? INT64_MAX / 4 : (state->size + BLOCK) / BLOCK * BLOCK;
}

bool content_exists(const struct store *store, const struct file_state *state,
                    struct file_state *out)
{
    struct file_state kept;
    if (!file_state_read(store->kept, content_name(state).text, &kept) || !S_ISREG(kept.mode) ||
        kept.size != state->size)
        return false;
    if (out != NULL)
        *out = kept;
    /* One that was kept by a link may still have been written through an open descriptor. */
    return !file_state_same_inode(&kept, state) || file_state_same_version(&kept, state);
}

int content_open(const struct store *store, const struct file_state *state)
{
    return openat(store->kept, content_name(state).text,
                  O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
}

bool content_link(const struct store *store, int directory, const char *name,
                  const struct file_state *state)
{
    return linkat(directory, name, store->kept, content_name(state).text, 0) == 0;
}

int file_open_same(int directory, const char *name, const struct file_state *state, int flags)
{
    SCOPED_FD fd = openat(directory, name, flags | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    const bool is_leased = fd < 0 && errno == EWOULDBLOCK;
    if (is_leased)
        fd = openat(directory, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct file_state opened;
    if (fd < 0 || !file_state_read(fd, "", &opened))
        return -1;
    errno = ESTALE;
    if (!file_state_same_inode(&opened, state))
        return -1;
    return is_leased ? anchor_reopen(fd, flags) : fd_take(&fd);
}

static bool copy_range(int from, int to, off_t offset, off_t end)
{
    for (off_t at = offset; offset < end;)
        if (copy_file_range(from, &offset, to, &at, (size_t)(end - offset), 0) <= 0)
            break;
    while (offset < end) {
        char piece[PIECE];
        errno = ESTALE; /* for a file that has shrunk */
        const ssize_t got =
            pread(from, piece, end - offset < PIECE ? (size_t)(end - offset) : PIECE, offset);
        const ssize_t put = got <= 0 ? -1 : pwrite(to, piece, (size_t)got, offset);
        if (put <= 0)
            return false;
        offset += put;
    }
    return true;
}

bool file_copy(int from, int to, int64_t size)
{
    if (size <= PIECE)
        return copy_range(from, to, 0, size);
    if (ioctl(to, FICLONE, from) == 0)
        return true;
    for (off_t offset = 0; offset < size;) {
        const off_t data = lseek(from, offset, SEEK_DATA);
        if (data < 0 && errno == ENXIO)
            break;
        const off_t hole = data < 0 ? -1 : lseek(from, data, SEEK_HOLE);
        const off_t end = hole <= offset || hole > size ? size : hole;
        if (!copy_range(from, to, data < 0 ? offset : data, end))
            return false;
        offset = end;
    }
    return ftruncate(to, size) == 0;
}

bool content_copy(const struct store *store, int directory, const char *name,
                  const struct file_state *state)
{
    char temporary[ID_SIZE];
    secret_random_id(temporary);
    SCOPED_FD from = file_open_same(directory, name, state, O_RDONLY);
    if (from < 0)
        return false;
    SCOPED_FD to = openat(store->kept, temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (to >= 0 && file_copy(from, to, state->size) &&
        renameat(store->kept, temporary, store->kept, content_name(state).text) == 0)
        return true;
    const int os_error = errno;
    unlinkat(store->kept, temporary, 0);
    errno = os_error;
    return false;
}

bool file_starts_alike(int a, int b, int64_t size)
{
    for (off_t offset = 0; offset < size; offset += PIECE) {
        char of_a[PIECE];
        char of_b[PIECE];
        const size_t len = size - offset < PIECE ? (size_t)(size - offset) : PIECE;
        if (pread(a, of_a, len, offset) != (ssize_t)len ||
            pread(b, of_b, len, offset) != (ssize_t)len || memcmp(of_a, of_b, len) != 0)
            return false;
    }
    return true;
}
