#include "base/tree.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>

enum {
    DEPTH_MAX = 64
};

int tree_open(int directory, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)(flags | O_CLOEXEC), .resolve = RESOLVE_NO_SYMLINKS};
    return (int)syscall(SYS_openat2, directory, path, &how, sizeof how);
}

bool listing_open(struct listing *listing, int directory, const char *path)
{
    SCOPED_FD fd = tree_open(directory, path, O_RDONLY | O_DIRECTORY);
    listing->stream = fd < 0 ? NULL : fdopendir(fd);
    if (listing->stream != NULL)
        fd_take(&fd);
    return listing->stream != NULL;
}

const struct dirent *listing_next(struct listing *listing)
{
    const struct dirent *entry = NULL;
    do {
        errno = 0;
        entry = readdir(listing->stream);
    } while (entry != NULL &&
             (string_equal(entry->d_name, ".") || string_equal(entry->d_name, "..")));
    return entry;
}

mode_t listing_type(const struct listing *listing, const struct dirent *entry)
{
    struct stat info;
    if (entry->d_type != DT_UNKNOWN)
        return (mode_t)DTTOIF(entry->d_type);
    return fstatat(dirfd(listing->stream), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) == 0
               ? info.st_mode & S_IFMT
               : 0;
}

void listing_clear(struct listing *listing)
{
    if (listing->stream != NULL)
        closedir(listing->stream);
    listing->stream = NULL;
}

struct removal {
    int top;
    size_t lifted;
};

/* What lies too deep for one descriptor a level is lifted to the top, for the next pass. */
static void lift(struct removal *removal, int directory, const char *name)
{
    /* Its inode gives a name that no earlier removal, cut short, can have left there. */
    struct stat info;
    if (fstatat(directory, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    char lifted[sizeof "lifted-18446744073709551615"];
    (void)snprintf(lifted, sizeof lifted, "lifted-%ju", (uintmax_t)info.st_ino);
    removal->lifted += renameat(directory, name, removal->top, lifted) == 0;
}

static void remove_entry(struct removal *removal, int directory, const char *name, size_t depth)
{
    if (unlinkat(directory, name, 0) == 0 || errno != EISDIR)
        return;
    if (fchmodat(directory, name, 0700, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT)
        return;
    if (depth == DEPTH_MAX) {
        lift(removal, directory, name);
        return;
    }
    SCOPED(listing) listing = {0};
    if (listing_open(&listing, directory, name))
        for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
            remove_entry(removal, dirfd(listing.stream), entry->d_name, depth + 1);
    unlinkat(directory, name, AT_REMOVEDIR);
}

void tree_remove(int directory, const char *name)
{
    SCOPED_FD top = tree_open(directory, name, O_PATH | O_DIRECTORY);
    struct removal removal = {top};
    for (size_t before = SIZE_MAX; before != removal.lifted;) {
        before = removal.lifted;
        remove_entry(&removal, directory, name, 0);
    }
}
