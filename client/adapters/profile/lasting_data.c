#include "adapters/profile/lasting_data.h"

#include "adapters/profile/profile.h"
#include "adapters/profile/row.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>

#define GIBIBYTE (INT64_C(1) << 30)
#define KEPT_BYTES_MAX GIBIBYTE
#define CACHE_BYTES_MAX (16 * GIBIBYTE)
#define PARTIAL ".remit-partial"

enum {
    DEPTH_MAX = 64,
    KEPT_FILES_MAX = 100000,
    CACHE_FILES_MAX = 2000000
};

struct transfer {
    int64_t bytes_left;
    int64_t files_left;
    int64_t since; /* what the target had before this time, and the source lacks, is removed */
    int os_error;  /* of the first thing that was left out */
};

static int64_t nanoseconds(struct timespec time)
{
    const int64_t second = 1000000000;
    const int64_t latest = INT64_MAX / second - 1;
    if (time.tv_sec < 0 || time.tv_sec > latest)
        return time.tv_sec < 0 ? 0 : INT64_MAX;
    return time.tv_sec * second + time.tv_nsec;
}

static bool leave_out(struct transfer *transfer, int cause)
{
    transfer->os_error = transfer->os_error != 0 ? transfer->os_error : cause;
    return false;
}

static bool fits(struct transfer *transfer, const struct stat *info, int depth)
{
    if (transfer->files_left <= 0 || info->st_size > transfer->bytes_left || depth > DEPTH_MAX)
        return leave_out(transfer, EFBIG);
    transfer->files_left--;
    transfer->bytes_left -= info->st_size;
    return true;
}

static int open_directory(int parent, const char *name, bool makes)
{
    if (makes && mkdirat(parent, name, 0700) != 0 && errno != EEXIST)
        return -1;
    return tree_open(parent, name, O_RDONLY | O_DIRECTORY);
}

/* The time is kept, since harnesses order sessions by it, but none in the future. */
static bool copy_content(int from, int to, const char *name, const struct stat *info)
{
    SCOPED_FD source = tree_open(from, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    tree_remove(to, PARTIAL);
    SCOPED_FD target =
        source < 0 ? -1 : openat(to, PARTIAL, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = target < 0 ? -1 : 1;
    for (off_t at = 0; at < info->st_size && sent > 0;)
        sent = sendfile(target, source, &at, (size_t)(info->st_size - at));
    const struct timespec time =
        nanoseconds(info->st_mtim) < nanoseconds(info->st_ctim) ? info->st_mtim : info->st_ctim;
    return sent >= 0 && futimens(target, (const struct timespec[]){time, time}) == 0 &&
           renameat(to, PARTIAL, to, name) == 0;
}

static void copy_if_newer(struct transfer *transfer, int from, int to, const char *name,
                          const struct stat *info)
{
    struct stat present;
    if (fstatat(to, name, &present, AT_SYMLINK_NOFOLLOW) == 0 &&
        nanoseconds(present.st_mtim) >= nanoseconds(info->st_mtim))
        return;
    if (!copy_content(from, to, name, info)) {
        leave_out(transfer, errno);
        unlinkat(to, PARTIAL, 0);
    }
}

/* Takes one name's glob off `pattern`. Below its last one, everything matches. */
static bool matches(struct span *pattern, const char *name)
{
    struct span glob;
    return !path_next(pattern, &glob) || pattern_name_matches(glob, span_of(name));
}

/* `from` is -1 where the source has no directory. */
static void remove_missing(const struct transfer *transfer, int from, int to, struct span pattern)
{
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, to, "."))
        return;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        const char *name = entry->d_name;
        struct span rest = pattern;
        struct stat info;
        if (!matches(&rest, name) || fstatat(to, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(info.st_mode)) {
            SCOPED_FD source = open_directory(from, name, false);
            const bool is_known = source >= 0 || from < 0 || errno == ENOENT;
            SCOPED_FD target = open_directory(to, name, false);
            if (is_known)
                remove_missing(transfer, source, target, rest);
            unlinkat(to, name, AT_REMOVEDIR);
        } else if (rest.len == 0 && nanoseconds(info.st_ctim) < transfer->since &&
                   (from < 0 ||
                    (faccessat(from, name, F_OK, AT_SYMLINK_NOFOLLOW) != 0 && errno == ENOENT))) {
            unlinkat(to, name, 0);
        }
    }
}

static void copy_matches(struct transfer *transfer, int from, int to, struct span pattern,
                         int depth)
{
    SCOPED(listing) listing = {0};
    if (to < 0 || !listing_open(&listing, from, ".")) {
        leave_out(transfer, errno);
        return;
    }
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        const char *name = entry->d_name;
        struct span rest = pattern;
        struct stat info;
        if (!matches(&rest, name) || fstatat(from, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        if (S_ISDIR(info.st_mode) && fits(transfer, &info, depth)) {
            SCOPED_FD source = open_directory(from, name, false);
            SCOPED_FD target = source < 0 ? -1 : open_directory(to, name, true);
            copy_matches(transfer, source, target, rest, depth + 1);
        } else if (S_ISREG(info.st_mode) && rest.len == 0 && fits(transfer, &info, depth)) {
            copy_if_newer(transfer, from, to, name, &info);
        }
    }
}

/* Links stay, since packages have them, and only a sandbox will ever follow one. */
static bool is_fit_cache(struct transfer *transfer, int parent, const char *name, int depth)
{
    struct stat info;
    SCOPED(listing) listing = {0};
    if (fstatat(parent, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !fits(transfer, &info, depth))
        return false;
    if (S_ISREG(info.st_mode) || S_ISLNK(info.st_mode))
        return depth > 0;
    if (!S_ISDIR(info.st_mode) || !listing_open(&listing, parent, name))
        return leave_out(transfer, S_ISDIR(info.st_mode) ? errno : EINVAL);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (!is_fit_cache(transfer, dirfd(listing.stream), entry->d_name, depth + 1))
            return false;
    return true;
}

static int open_parent(int top, const char *name, bool makes)
{
    SCOPED_FD at = open_directory(top, ".", false);
    struct span rest = span_of(name);
    for (struct span part; at >= 0 && span_split(&rest, '/', &part);) {
        SCOPED_STRING text = strndup(part.data, part.len);
        SCOPED_FD parent = fd_take(&at);
        at = text == NULL ? -1 : open_directory(parent, text, makes);
    }
    return fd_take(&at);
}

static bool move_cache(int from, int to, const char *name, bool replaces)
{
    const char *base = path_base(name);
    SCOPED_FD source = open_parent(from, name, false);
    if (source < 0 || faccessat(source, base, F_OK, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    SCOPED_FD target = open_parent(to, name, true);
    if (replaces)
        tree_remove(target, base);
    return renameat(source, base, target, base) == 0;
}

struct data_store {
    int lock;
    int kept;
    int caches;
    int home;
};

static void data_store_clear(struct data_store *store)
{
    fd_clear(&store->kept);
    fd_clear(&store->caches);
    fd_clear(&store->home);
    fd_clear(&store->lock);
}

static remit_status open_store(const json_t *data, const char *home, struct data_store *out,
                               remit_error *err)
{
    const char *directory = document_text(data, "directory");
    TRY(file_make_directories(directory, err));
    out->lock = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!lock_exclusive(out->lock))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock %.512s", directory);
    SCOPED_FD harnesses = open_directory(out->lock, "data", true);
    out->kept = open_directory(harnesses, document_text(data, "harness"), true);
    out->caches = open_directory(out->lock, "caches", true);
    out->home = open(home, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (out->kept < 0 || out->caches < 0 || out->home < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot open the project's data in %.512s", directory);
    return REMIT_OK;
}

remit_status lasting_data_restore(json_t *data, const char *home, remit_error *err)
{
    SCOPED(data_store) store = {-1, -1, -1, -1};
    struct transfer transfer = {INT64_MAX, INT64_MAX};
    struct stat info;
    json_t *item = NULL;
    TRY(open_store(data, home, &store, err));
    ROW_FOREACH(item, json_object_get(data, "keep"))
    copy_matches(&transfer, store.kept, store.home, span_of(json_string_value(item)), 0);
    errno = transfer.os_error;
    if (errno != 0 || fstat(store.home, &info) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy the project's data from %.512s",
                          document_text(data, "directory"));
    TRY(document_set(data, "since", json_integer(nanoseconds(info.st_ctim)), err));
    TRY(document_set(data, "taken", json_object(), err));
    ROW_FOREACH(item, json_object_get(data, "caches"))
    {
        const char *name = json_string_value(item);
        if (profile_is_home_name(name) && move_cache(store.caches, store.home, name, false))
            TRY(document_set(json_object_get(data, "taken"), name, json_true(), err));
    }
    return REMIT_OK;
}

/* A task that found the cache taken started an empty one, which must not replace the full one. */
static int save_cache(const struct data_store *store, const json_t *data, const char *name)
{
    struct transfer transfer = {CACHE_BYTES_MAX, CACHE_FILES_MAX};
    SCOPED_FD parent = profile_is_home_name(name) ? open_parent(store->home, name, false) : -1;
    if (parent >= 0 && is_fit_cache(&transfer, parent, path_base(name), 0))
        move_cache(store->home, store->caches, name,
                   json_object_get(json_object_get(data, "taken"), name) != NULL);
    return transfer.os_error;
}

remit_status lasting_data_save(const json_t *data, const char *home, remit_error *err)
{
    SCOPED(data_store) store = {-1, -1, -1, -1};
    struct transfer transfer = {KEPT_BYTES_MAX, KEPT_FILES_MAX,
                                json_integer_value(json_object_get(data, "since"))};
    remit_status status = REMIT_OK;
    json_t *item = NULL;
    TRY(open_store(data, home, &store, err));
    ROW_FOREACH(item, json_object_get(data, "keep"))
    {
        const struct span pattern = span_of(json_string_value(item));
        transfer.os_error = 0;
        remove_missing(&transfer, store.home, store.kept, pattern);
        copy_matches(&transfer, store.home, store.kept, pattern, 0);
        if ((errno = transfer.os_error) != 0)
            status = FAIL_ERRNO(err, REMIT_SYSTEM, "some of ~/%.200s is not kept", pattern.data);
    }
    ROW_FOREACH(item, json_object_get(data, "caches"))
    if ((errno = save_cache(&store, data, json_string_value(item))) != 0)
        status = FAIL_ERRNO(err, REMIT_SYSTEM, "the cache ~/%.200s is not kept",
                            json_string_value(item));
    return status;
}
