#include "sandbox/undo/file_state.h"

#include "base/tree.h"
#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <sodium.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>

enum {
    NAMES_MAX = 4096,
    NANOSECONDS = 1000000000
};

static uint64_t nanoseconds(struct statx_timestamp time)
{
    return (uint64_t)time.tv_sec * NANOSECONDS + time.tv_nsec;
}

bool file_state_read(int directory, const char *name, struct file_state *out)
{
    struct statx info;
    *out = (struct file_state){0};
    if (statx(directory, name, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_NO_AUTOMOUNT,
              STATX_BASIC_STATS | STATX_BTIME, &info) != 0)
        return errno == ENOENT || errno == ENAMETOOLONG;
    *out = (struct file_state){
        .mode = info.stx_mode,
        .uid = info.stx_uid,
        .gid = info.stx_gid,
        .links = info.stx_nlink,
        .device = makedev(info.stx_dev_major, info.stx_dev_minor),
        .inode = info.stx_ino,
        .size = (int64_t)info.stx_size,
        .modified_s = info.stx_mtime.tv_sec,
        .modified_ns = info.stx_mtime.tv_nsec,
        .changed = nanoseconds(info.stx_ctime),
        .born = (info.stx_mask & STATX_BTIME) != 0 ? nanoseconds(info.stx_btime) : 0,
    };
    return true;
}

/* The others are the system's to set. */
static bool is_kept_attribute(const char *name)
{
    return string_starts(name, "user.") || string_starts(name, "system.posix_acl_");
}

/* The first kept name after `last`, since a file system lists them in any order. */
static const char *next_attribute(const char *names, ssize_t len, const char *last)
{
    const char *next = NULL;
    for (const char *name = names; name < names + len; name += strlen(name) + 1)
        if (is_kept_attribute(name) && strcmp(name, last) > 0 &&
            (next == NULL || strcmp(name, next) < 0))
            next = name;
    return next;
}

static bool read_attributes(const char *path, struct buffer *out)
{
    char names[NAMES_MAX];
    const ssize_t len = llistxattr(path, names, sizeof names);
    if (len <= 0)
        return len == 0 || errno == ENOTSUP;
    SCOPED(buffer) value = {0};
    if (buffer_extend(&value, EXTRA_MAX) == NULL)
        return false;
    for (const char *name = ""; (name = next_attribute(names, len, name)) != NULL;) {
        const ssize_t size = lgetxattr(path, name, value.data, value.len);
        if (size < 0)
            return false;
        buffer_add_framed(out, (struct span){name, strlen(name) + 1});
        buffer_add_framed(out, (struct span){value.data, (size_t)size});
        if (out->len > EXTRA_MAX)
            return false;
    }
    return true;
}

static bool read_link(const char *path, struct buffer *out)
{
    char text[PATH_MAX];
    const ssize_t len = readlink(path, text, sizeof text);
    if (len > 0)
        buffer_add(out, text, (size_t)len);
    return len > 0 && len < PATH_MAX;
}

void file_state_read_extra(const char *path, struct file_state *state, struct buffer *out)
{
    static const unsigned char key[crypto_shorthash_KEYBYTES];
    buffer_truncate(out, 0);
    state->extra_hash = 0;
    if (state->mode == 0)
        return;
    if (!(S_ISLNK(state->mode) ? read_link(path, out) : read_attributes(path, out)) ||
        out->failed) {
        errno = out->failed ? ENOMEM : errno;
        buffer_clear(out);
        return;
    }
    crypto_shorthash((unsigned char *)&state->extra_hash, (const unsigned char *)buffer_text(out),
                     out->len, key);
    state->extra_hash |= 1;
}

static bool write_attributes(const char *path, struct span extra)
{
    char names[NAMES_MAX];
    const ssize_t len = listxattr(path, names, sizeof names);
    for (const char *name = ""; len > 0 && (name = next_attribute(names, len, name)) != NULL;)
        if (removexattr(path, name) != 0)
            return false;
    for (struct span name, value;
         span_take_framed(&extra, &name) && span_take_framed(&extra, &value);)
        if (name.len == 0 || name.data[name.len - 1] != '\0' ||
            setxattr(path, name.data, value.data, value.len, 0) != 0)
            return false;
    return true;
}

bool file_state_apply(int fd, const struct file_state *state, struct span extra)
{
    const struct fd_link link = anchor_link(fd);
    const char *path = link.path;
    struct stat now;
    if (fstat(fd, &now) != 0)
        return false;
    mode_t mode = state->mode & ALLPERMS;
    /* Only root can give a file away. For others the content matters more than its owner. */
    if ((now.st_uid != state->uid || now.st_gid != state->gid) &&
        fchownat(fd, "", state->uid, state->gid, AT_EMPTY_PATH) != 0)
        mode &= ~(mode_t)(S_ISUID | S_ISGID);
    if (!S_ISLNK(now.st_mode)) {
        /* An attribute can be set only on what may be written. */
        if (state->extra_hash != 0 && !write_attributes(path, extra) &&
            (chmod(path, S_IRWXU) != 0 || !write_attributes(path, extra)))
            return false;
        if (chmod(path, mode) != 0)
            return false;
    }
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {state->modified_s, state->modified_ns}};
    return utimensat(AT_FDCWD, path, times, 0) == 0;
}

/* Not by device, whose number may differ after a restart. */
bool file_state_same_inode(const struct file_state *a, const struct file_state *b)
{
    return a->mode != 0 && (a->mode & S_IFMT) == (b->mode & S_IFMT) && a->inode == b->inode &&
           a->born == b->born;
}

bool file_state_same_version(const struct file_state *a, const struct file_state *b)
{
    return file_state_same_inode(a, b) && a->size == b->size && a->modified_s == b->modified_s &&
           a->modified_ns == b->modified_ns;
}

bool file_state_same_metadata(const struct file_state *a, const struct file_state *b)
{
    return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid &&
           (a->extra_hash == 0 || b->extra_hash == 0 || a->extra_hash == b->extra_hash);
}

bool file_state_is_untouched(const struct file_state *a, const struct file_state *b)
{
    if (!file_state_same_metadata(a, b))
        return false;
    if (a->mode == 0 || S_ISDIR(a->mode))
        return true;
    /* A hard link that comes or goes under another name moves the change time too. */
    return file_state_same_version(a, b) &&
           (a->changed == b->changed || a->links > 1 || b->links > 1);
}

int cursor_parent(struct cursor *cursor, const char *path)
{
    const size_t len = (size_t)(path_base(path) - path);
    if (len == 0 || len >= sizeof cursor->path) {
        errno = EINVAL;
        return -1;
    }
    if (len != cursor->len || memcmp(path, cursor->path, len) != 0) {
        fd_clear(&cursor->fd);
        memcpy(cursor->path, path, len);
        cursor->path[len] = '\0';
        cursor->len = len;
        cursor->fd = tree_open(AT_FDCWD, cursor->path, O_PATH | O_DIRECTORY);
        cursor->os_error = errno;
    }
    errno = cursor->os_error;
    return cursor->fd;
}

bool cursor_read_state(struct cursor *cursor, const char *path, struct file_state *out)
{
    const int parent = cursor_parent(cursor, path);
    if (parent >= 0)
        return file_state_read(parent, path_base(path), out);
    *out = (struct file_state){0};
    return errno == ENOENT || errno == ENOTDIR || errno == ELOOP || errno == ENAMETOOLONG;
}

void cursor_clear(struct cursor *cursor)
{
    fd_clear(&cursor->fd);
    cursor->len = 0;
}
