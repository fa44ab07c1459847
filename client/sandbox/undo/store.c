#include "sandbox/undo/store.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/secret.h"
#include "base/tree.h"
#include "scope/path.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define FORMAT "remit-undo 1"
#define SWEPT ".swept"
#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

enum {
    NAME_LEN = 32,
    PAUSE_MS = 10,
    TRIES_MAX = 4,
    RESERVE_SHARE = 10
};

static const int64_t RESERVE_MAX = INT64_C(2) << 30;

/* Task ids and users' names are anybody's text. */
static void name_of(const char *text, char out[HASH_HEX_SIZE])
{
    hash_hex(span_of(text), out);
    out[NAME_LEN] = '\0';
}

static remit_status open_tasks(struct store *store, const char *home, const char *task,
                               bool creates, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(secret_init(err));
    buffer_printf(&path, "%s/" HOME_UNDO "-%u", home, (unsigned)geteuid());
    TRY(buffer_check(&path, err));
    store->tasks = open(path.data, DIRECTORY_FLAGS);
    if (store->tasks < 0 && errno == ENOENT && creates) {
        TRY(file_make_directories(path.data, err));
        store->tasks = open(path.data, DIRECTORY_FLAGS);
    }
    struct stat info;
    if (store->tasks < 0 || fstat(store->tasks, &info) != 0)
        return FAIL_ERRNO(err, errno == ENOENT ? REMIT_NOT_FOUND : REMIT_SETUP,
                          "cannot open %.512s", path.data);
    /* On a shared host, another user can make names beside it. */
    if (info.st_uid != geteuid() || (info.st_mode & (S_IWGRP | S_IWOTH)) != 0)
        return FAIL(err, REMIT_SETUP, "%.512s is not this user's alone", path.data);
    char name[HASH_HEX_SIZE];
    name_of(task, name);
    buffer_printf(&path, "/%s", name);
    return buffer_take(&path, &store->path, err);
}

static bool is_older(const struct stat *info, int64_t age)
{
    return info->st_mtime + age < clock_now();
}

/* It is renamed first, so that a removal that is cut short leaves no half of a journal in use. */
static bool remove_if_expired(int tasks, const char *name)
{
    struct stat info;
    if (fstatat(tasks, name, &info, AT_SYMLINK_NOFOLLOW) != 0 || !is_older(&info, STORE_LIFETIME))
        return false;
    SCOPED_FD task = openat(tasks, name, DIRECTORY_FLAGS);
    if (task < 0 || !lock_try_exclusive(task) || fstat(task, &info) != 0 || info.st_nlink == 0 ||
        !is_older(&info, STORE_LIFETIME))
        return false;
    char gone[sizeof "gone-18446744073709551615"];
    (void)snprintf(gone, sizeof gone, "gone-%ju", (uintmax_t)info.st_ino);
    return renameat(tasks, name, tasks, gone) == 0 && tree_remove(tasks, gone);
}

void store_sweep(int tasks, bool is_optional)
{
    struct stat info;
    if (is_optional && fstatat(tasks, SWEPT, &info, 0) == 0 && !is_older(&info, HOUR))
        return;
    SCOPED_FD marker = openat(tasks, SWEPT, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    futimens(marker, NULL);
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, tasks, "."))
        return;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        if (string_starts(entry->d_name, "gone-"))
            tree_remove(tasks, entry->d_name);
        else if (entry->d_name[0] != '.')
            remove_if_expired(tasks, entry->d_name);
    }
}

/* False also if the sweep took the directory while this waited. */
static bool lock_shared(struct store *store, const char *name)
{
    while (!lock_try_shared(store->task)) {
        if (errno != EWOULDBLOCK)
            return false;
        usleep(PAUSE_MS * 1000);
    }
    struct stat held;
    struct stat named;
    return fstat(store->task, &held) == 0 && fstatat(store->tasks, name, &named, 0) == 0 &&
           held.st_ino == named.st_ino;
}

remit_status store_join(struct store *store, const char *home, const char *task, remit_error *err)
{
    TRY(open_tasks(store, home, task, true, err));
    const char *name = path_base(store->path);
    remove_if_expired(store->tasks, name);
    for (int tries = 0; tries < TRIES_MAX; tries++) {
        fd_clear(&store->task);
        store->task = openat(store->tasks, name, DIRECTORY_FLAGS);
        if (store->task >= 0 && lock_shared(store, name))
            return REMIT_OK;
        if (store->task < 0 && mkdirat(store->tasks, name, 0700) != 0 && errno != EEXIST)
            break;
    }
    fd_clear(&store->task);
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot use %.512s", store->path);
}

static bool fill_journal(int directory, const char *user)
{
    struct store_header header = {FORMAT};
    randombytes_buf(header.key, sizeof header.key);
    (void)snprintf(header.user, sizeof header.user, "%s", user);
    SCOPED_FD file = openat(directory, "header", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    SCOPED_FD log = openat(directory, "log", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return file >= 0 && log >= 0 && mkdirat(directory, "kept", 0700) == 0 &&
           file_write_fd(file, (struct span){(const char *)&header, sizeof header});
}

/* It appears whole. Of two sandboxes that make it at once, one wins and both use that. */
static void make_journal(int task, const char *name, const char *user)
{
    char temporary[1 + ID_SIZE] = ".";
    secret_random_id(temporary + 1);
    if (mkdirat(task, temporary, 0700) != 0)
        return;
    SCOPED_FD directory = openat(task, temporary, DIRECTORY_FLAGS);
    if (directory < 0 || !fill_journal(directory, user) ||
        renameat(task, temporary, task, name) != 0)
        tree_remove(task, temporary);
}

static struct store_header *map_header(int directory)
{
    struct stat info;
    SCOPED_FD file = openat(directory, "header", O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0 || fstat(file, &info) != 0)
        return NULL;
    errno = EBADMSG;
    if (info.st_size != sizeof(struct store_header))
        return NULL;
    struct store_header *header =
        mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (header == MAP_FAILED)
        return NULL;
    if (memcmp(header->format, FORMAT, sizeof FORMAT) == 0 &&
        header->user[STORE_USER_SIZE - 1] == '\0')
        return header;
    munmap(header, sizeof *header);
    return NULL;
}

static remit_status open_journal(struct store *store, const char *name, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(store->path, name, &path, err));
    SCOPED_FD directory = openat(store->task, name, DIRECTORY_FLAGS);
    if (directory < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot make or open the journal %.512s", path);
    SCOPED_FD log = openat(directory, "log", O_RDWR | O_APPEND | O_NOFOLLOW | O_CLOEXEC);
    SCOPED_FD kept = openat(directory, "kept", DIRECTORY_FLAGS);
    if (log < 0 || kept < 0 || (store->header = map_header(directory)) == NULL)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot open the journal %.512s", path);
    store->directory = fd_take(&directory);
    store->log = fd_take(&log);
    store->kept = fd_take(&kept);
    free(store->path);
    store->path = path;
    path = NULL;
    return REMIT_OK;
}

remit_status store_attach(struct store *store, const char *user, remit_error *err)
{
    char name[HASH_HEX_SIZE];
    name_of(user, name);
    if (faccessat(store->task, name, F_OK, AT_EACCESS) != 0)
        make_journal(store->task, name, user);
    store_renew(store);
    return open_journal(store, name, err);
}

static void add_user(int task, const char *name, struct buffer *users)
{
    SCOPED_FD directory = openat(task, name, DIRECTORY_FLAGS);
    struct store_header *header = directory < 0 ? NULL : map_header(directory);
    if (header == NULL)
        return;
    buffer_printf(users, "%s%.100s", users->len > 0 ? ", " : "", header->user);
    munmap(header, sizeof *header);
}

remit_status store_open_journal(struct store *store, const char *user, remit_error *err)
{
    SCOPED(listing) listing = {0};
    SCOPED(buffer) users = {0};
    char name[HASH_HEX_SIZE] = "";
    size_t count = 0;
    if (user != NULL)
        name_of(user, name);
    if (!listing_open(&listing, store->task, "."))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot list %.512s", store->path);
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        if (strlen(entry->d_name) != NAME_LEN ||
            (user != NULL && !string_equal(entry->d_name, name)))
            continue;
        memcpy(name, entry->d_name, NAME_LEN + 1);
        add_user(store->task, name, &users);
        count++;
    }
    if (count > 1)
        return FAIL_INPUT(err, "several users have a task of that id: choose with --user from %s",
                          buffer_text(&users));
    return count == 0 ? REMIT_OK : open_journal(store, name, err);
}

remit_status store_find(struct store *store, const char *home, const char *task, const char *user,
                        remit_error *err)
{
    const remit_status status = open_tasks(store, home, task, false, err);
    if (status != REMIT_OK && status != REMIT_NOT_FOUND)
        return status;
    if (status == REMIT_OK) {
        store_sweep(store->tasks, false);
        store->task = openat(store->tasks, path_base(store->path), DIRECTORY_FLAGS);
        if (store->task >= 0)
            return store_open_journal(store, user, err);
        if (errno != ENOENT)
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot open %.512s", store->path);
    }
    return FAIL(err, REMIT_NOT_FOUND,
                "no sandbox of task %.200s has run for this account and home in the last %d days",
                task, STORE_LIFETIME / DAY);
}

bool store_lock(struct store *store, int wait_ms)
{
    for (; !lock_try_exclusive(store->task); wait_ms -= PAUSE_MS) {
        if (wait_ms <= 0)
            return false;
        usleep(PAUSE_MS * 1000);
    }
    store->is_locked = true;
    return true;
}

bool store_is_in_use(const struct store *store)
{
    if (!lock_try_exclusive(store->task))
        return true;
    lock_release(store->task);
    return false;
}

void store_renew(const struct store *store)
{
    futimens(store->task, NULL);
}

uint64_t store_hash(const struct store *store, struct span bytes)
{
    uint64_t hash = 0;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)bytes.data, bytes.len,
                     store->header->key);
    return hash;
}

bool store_has_room(const struct store *store, int64_t bytes)
{
    struct statvfs disk;
    /* Then the write itself will tell. */
    if (fstatvfs(store->directory, &disk) != 0)
        return true;
    const int64_t share = (int64_t)(disk.f_blocks / RESERVE_SHARE * disk.f_frsize);
    const int64_t left = (int64_t)(disk.f_bavail * disk.f_frsize) - bytes;
    /* A file system without a size, as some in memory and over a network are, has room. */
    return disk.f_blocks == 0 || left >= (share < RESERVE_MAX ? share : RESERVE_MAX);
}

void store_clear(struct store *store)
{
    if (store->header != NULL)
        munmap(store->header, sizeof *store->header);
    if (store->task >= 0)
        lock_release(store->task);
    int *fds[] = {&store->tasks, &store->task, &store->directory, &store->log, &store->kept};
    for (size_t i = 0; i < COUNT(fds); i++)
        fd_clear(fds[i]);
    free(store->path);
    *store = (struct store)STORE_CLOSED;
}
