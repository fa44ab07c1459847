#include "sandbox/undo/expected.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/tree.h"
#include "sandbox/undo/content.h"
#include "sandbox/undo/log.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>

#define EXPECTED "expected"

/* A file in that directory. */
struct expectation {
    struct file_state before;
    uint64_t size;
    uint32_t session;
    char hash[HASH_HEX_SIZE];
    char path[PATH_MAX];
};

void expected_add(const struct store *store, uint32_t session, const char *path,
                  struct span content)
{
    SCOPED(cursor) cursor = {.fd = -1};
    struct expectation expected;
    memset(&expected, 0, sizeof expected);
    if (!cursor_read_state(&cursor, path, &expected.before))
        return;
    expected.size = content.len;
    expected.session = session;
    hash_hex(content, expected.hash);
    (void)snprintf(expected.path, sizeof expected.path, "%s", path);

    char temporary[sizeof EXPECTED + 32];
    char name[sizeof EXPECTED + 32];
    (void)snprintf(temporary, sizeof temporary, EXPECTED "/.%x", session);
    (void)snprintf(name, sizeof name, EXPECTED "/%jx", (uintmax_t)store_hash(store, span_of(path)));
    mkdirat(store->directory, EXPECTED, 0700);
    SCOPED_FD file = openat(store->directory, temporary, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (file < 0 || !file_write_fd(file, (struct span){(const char *)&expected, sizeof expected}) ||
        renameat(store->directory, temporary, store->directory, name) != 0)
        unlinkat(store->directory, temporary, 0);
}

static bool is_met(const struct expectation *expected, struct cursor *cursor,
                   const struct file_state *now)
{
    if (!S_ISREG(now->mode) || (uint64_t)now->size != expected->size ||
        (expected->before.mode != 0 && !file_state_same_metadata(&expected->before, now)))
        return false;
    SCOPED(buffer) content = {0};
    char hash[HASH_HEX_SIZE];
    SCOPED_FD file = file_open_same(cursor_parent(cursor, expected->path),
                                    path_base(expected->path), now, O_RDONLY);
    if (file < 0 || file_read_fd(file, expected->size, &content, NULL) != REMIT_OK)
        return false;
    hash_hex(buffer_span(&content), hash);
    return memcmp(hash, expected->hash, sizeof hash) == 0;
}

static bool settle(const struct store *store, int directory, const char *name, const char *given_up)
{
    SCOPED(cursor) cursor = {.fd = -1};
    SCOPED(buffer) records = {0};
    struct expectation expected;
    SCOPED_FD file = openat(directory, name, O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, &expected, sizeof expected) != sizeof expected ||
        expected.path[PATH_MAX - 1] != '\0')
        return false;
    struct record record = {RECORD_AFTER, 0, expected.session, expected.path};
    if (!cursor_read_state(&cursor, expected.path, &record.state))
        return false;
    const bool is_untouched = file_state_is_untouched(&expected.before, &record.state);
    if (is_untouched && (given_up == NULL || !path_is_within(expected.path, given_up)))
        return false;
    const bool is_known = is_untouched || is_met(&expected, &cursor, &record.state);
    /* Of two that settle it at once, one can remove it. */
    if (unlinkat(directory, name, 0) != 0 || !is_known)
        return false;
    log_encode(store, &record, &records);
    return log_flush(store, &records);
}

void expected_settle(const struct store *store, const char *given_up)
{
    SCOPED(listing) listing = {0};
    if (!listing_open(&listing, store->directory, EXPECTED))
        return;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (entry->d_name[0] != '.')
            settle(store, dirfd(listing.stream), entry->d_name, given_up);
}
