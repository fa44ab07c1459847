/* The shipper's side of the spool, for remitd and remit sync. */
#include "verify/state/spool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/tree.h"
#include "verify/state/change_list.h"
#include "verify/state/home.h"
#include "verify/state/spool_files.h"
#include "verify/state/spool_pack.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/file.h>

#define SENDING ".sending"
#define DISCARDED ".discarded-"

enum {
    LOCKED_SECONDS_MAX = 10,
    /* Together these keep a batch below the service's limit on a body. */
    BATCH_BYTES = 400 * 1024,
    LINE_BYTES_MAX = 500 * 1024,
    /* A queue has no body. Larger batches share a commit, but keep other writers waiting. */
    QUEUED_BATCH_BYTES = 3 * BATCH_BYTES,
    /* How long, and up to what size, a file that gains changes may be left to fill. */
    SETTLE_SECONDS = 5,
    SETTLE_BYTES = 4 * 1024 * 1024
};

struct shipment {
    int spool;
    spool_sender *send;
    void *context;
    bool *complete;
    remit_error *err;
    bool lets_settle;
    spool_finisher *finish; /* may be NULL */
};

static bool is_scalar(const json_t *value)
{
    return !json_is_object(value) && !json_is_array(value) && !json_is_real(value);
}

void spool_drop_invalid_fields(json_t *receipt)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;
    json_object_foreach_safe(receipt, next, key, value)
    {
        bool is_valid = is_scalar(value) || json_is_array(value);
        for (size_t i = 0; is_valid && i < json_array_size(value); i++)
            is_valid = is_scalar(json_array_get(value, i));
        if (!is_valid)
            json_object_del(receipt, key);
    }
}

static remit_status send_batch(const struct shipment *shipment, struct packer *packer)
{
    json_auto_t *batch = packer->batch;
    packer->batch = json_array();
    packer->batch_bytes = 0;
    return json_array_size(batch) == 0 ? REMIT_OK
                                       : shipment->send(batch, shipment->context, shipment->err);
}

static remit_status send_if_full(const struct shipment *shipment, struct packer *packer)
{
    const size_t limit = shipment->finish != NULL ? QUEUED_BATCH_BYTES : BATCH_BYTES;
    return packer->batch_bytes < limit ? REMIT_OK : send_batch(shipment, packer);
}

static remit_status finish_changes(const struct shipment *shipment, struct packer *packer,
                                   const char *run)
{
    for (bool found = true; found;) {
        TRY(packer_finish_one(packer, run, &found, shipment->err));
        TRY(send_if_full(shipment, packer));
    }
    return REMIT_OK;
}

static remit_status add_line(const struct shipment *shipment, struct packer *packer,
                             struct span line)
{
    if (line.len == 0 || line.len > LINE_BYTES_MAX)
        return REMIT_OK;
    if (line.data[0] != '{')
        return packer_add_line(packer, line, shipment->err);
    json_auto_t *receipt = NULL;
    const remit_status status = document_parse_object(line, &receipt, NULL);
    /* Any other failure is a partial line from a writer that died. */
    if (status != REMIT_OK && status != REMIT_NO_MEMORY)
        return REMIT_OK;
    spool_drop_invalid_fields(receipt);
    if (json_object_get(receipt, "observed") != NULL)
        TRY(document_set(receipt, CHANGES_FOLLOW, json_true(), shipment->err));
    /* A run's changes come before its end. */
    if (string_equal(document_text(receipt, "action"), "exit"))
        TRY(finish_changes(shipment, packer, document_text(receipt, "run")));
    packer->batch_bytes += line.len + sizeof CHANGES_FOLLOW;
    return document_append(packer->batch, json_incref(receipt), shipment->err);
}

static remit_status send_lines(const struct shipment *shipment, struct span text)
{
    SCOPED(packer) packer = {json_array()};
    for (struct span line; text.len > 0;) {
        span_split(&text, '\n', &line);
        TRY(add_line(shipment, &packer, line));
        TRY(send_if_full(shipment, &packer));
    }
    TRY(finish_changes(shipment, &packer, NULL));
    return send_batch(shipment, &packer);
}

static remit_status deliver_lines(const struct shipment *shipment, struct span text)
{
    const remit_status status = send_lines(shipment, text);
    if (shipment->finish == NULL)
        return status;
    const remit_status last =
        shipment->finish(shipment->context, status == REMIT_OK ? shipment->err : NULL);
    return status != REMIT_OK ? status : last;
}

/* Is it a grant's directory, before or after the shipper has renamed it? */
static bool is_spool_name(const char *name)
{
    char grant[NAME_MAX + 1];
    const size_t len = strcspn(name, ".");
    (void)snprintf(grant, sizeof grant, "%.*s", (int)len, name);
    return (secret_is_id(grant) || string_equal(grant, SPOOL_UNVERIFIED)) &&
           (name[len] == '\0' || string_equal(name + len, SENDING));
}

/* What cannot be removed is renamed, so that it blocks no receipts. spool_sweep retries it. */
static bool discard(int spool, const char *name)
{
    struct stat info;
    if (tree_remove(spool, name))
        return true;
    /* These errors are transient, so the next shipment tries again. */
    if (errno == ENOMEM || errno == EIO || fstatat(spool, name, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return false;
    char new_name[sizeof DISCARDED "18446744073709551615"];
    (void)snprintf(new_name, sizeof new_name, DISCARDED "%ju", (uintmax_t)info.st_ino);
    return renameat(spool, name, spool, new_name) == 0;
}

/* *fd is -1 if there is no regular file, and so no receipt. */
static bool open_taken_lines(int directory, int *fd)
{
    const int flags = O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC;
    struct stat info;
    if (fstatat(directory, SPOOL_LINES, &info, AT_SYMLINK_NOFOLLOW) != 0)
        return errno == ENOENT;
    if (!S_ISREG(info.st_mode))
        return true;
    /* On NFS an exclusive lock needs a descriptor that can write. */
    *fd = openat(directory, SPOOL_LINES, O_RDWR | O_APPEND | flags);
    if (*fd < 0 && errno == EACCES)
        *fd = openat(directory, SPOOL_LINES, O_RDONLY | flags);
    return *fd >= 0;
}

/* A writer holds its lock for one write, so one that keeps it has been stopped. */
static remit_status wait_for_writers(int directory, int fd, bool *done, remit_error *err)
{
    for (int attempt = 0; attempt < SPOOL_ATTEMPTS_MAX; attempt++) {
        *done = flock(fd, LOCK_EX | LOCK_NB) == 0;
        if (*done)
            return REMIT_OK;
        if (errno != EWOULDBLOCK)
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock it");
        usleep(SPOOL_RETRY_MICROSECONDS);
    }
    struct stat taken;
    if (fstat(directory, &taken) == 0 && clock_now() - taken.st_ctime > LOCKED_SECONDS_MAX)
        return FAIL(err, REMIT_SYSTEM, "another process keeps it locked");
    return REMIT_OK;
}

/* Adds the rest of the file. Writers stop at the quota, so nothing past this limit is a receipt. */
static remit_status read_lines(int fd, struct buffer *text, remit_error *err)
{
    remit_error error;
    const remit_status status = file_read_fd(fd, (size_t)2 * SPOOL_QUOTA, text, &error);
    if (status != REMIT_OK && status != REMIT_INVALID_INPUT)
        return FAIL(err, status, "%s", error.message);
    return REMIT_OK;
}

/*
 * Waits until every lease has ended, and reads what came meanwhile. The seal keeps a late line from
 * changing the receipts that a second shipment would make; they are sent even if it does not fit.
 */
static remit_status seal_changes(int fd, struct buffer *text, remit_error *err)
{
    static const char seal[] = "\n." SPOOL_SEAL_TEXT "\n";
    if (memmem(text->data, text->len, seal, strlen(seal)) != NULL)
        return REMIT_OK;
    for (const int64_t end = clock_awake_ms() + SPOOL_LEASE_MS; clock_awake_ms() <= end;)
        usleep(SPOOL_RETRY_MICROSECONDS * SPOOL_LEASE_MS);
    if (write(fd, seal, strlen(seal)) < 0)
        errno = 0;
    if (lseek(fd, (off_t)text->len, SEEK_SET) < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot read it");
    return read_lines(fd, text, err);
}

/* Sends the directory's lines and removes them. *done is false if a writer still holds the file. */
static remit_status ship_lines(const struct shipment *shipment, int directory, bool *done)
{
    SCOPED_FD fd = -1;
    if (!open_taken_lines(directory, &fd))
        return FAIL_ERRNO(shipment->err, REMIT_SYSTEM, "cannot read it");
    if (fd < 0)
        return REMIT_OK;
    TRY(wait_for_writers(directory, fd, done, shipment->err));
    if (!*done)
        return REMIT_OK;

    SCOPED(buffer) text = {0};
    TRY(read_lines(fd, &text, shipment->err));
    if (memmem(buffer_text(&text), text.len, (const char[]){'\n', SPOOL_HEADER}, 2) != NULL)
        TRY(seal_changes(fd, &text, shipment->err));
    TRY(deliver_lines(shipment, buffer_span(&text)));
    /* NFS keeps a file that is removed while open, under another name. */
    fd_clear(&fd);
    /* A directory that this user cannot write is left to discard(). */
    if (unlinkat(directory, SPOOL_LINES, 0) != 0 && errno != ENOENT && errno != EACCES)
        return FAIL_ERRNO(shipment->err, REMIT_SYSTEM, "cannot remove it");
    return REMIT_OK;
}

static remit_status ship_directory(const struct shipment *shipment, const char *name, bool *done)
{
    SCOPED_FD directory =
        openat(shipment->spool, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    *done = true;
    if (directory < 0 && errno == ENOENT)
        return REMIT_OK;
    if (directory < 0 && errno != ENOTDIR && errno != ELOOP)
        return FAIL_ERRNO(shipment->err, REMIT_SYSTEM, "cannot read %s/%s", HOME_RECEIPTS, name);
    remit_status status = directory < 0 ? REMIT_OK : ship_lines(shipment, directory, done);
    /* An outage is the same for every grant, so its message names none. */
    if (status != REMIT_OK && status != REMIT_UNAVAILABLE)
        error_locate(shipment->err, "%s/%s/" SPOOL_LINES, HOME_RECEIPTS, name);
    TRY(status);
    if (*done && !discard(shipment->spool, name))
        return FAIL_ERRNO(shipment->err, REMIT_SYSTEM, "cannot remove %s/%s", HOME_RECEIPTS, name);
    return REMIT_OK;
}

/* Is the grant's file new and small, and its last line a change? */
static bool is_filling(int spool, const char *grant)
{
    SCOPED_FD directory = openat(spool, grant, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    SCOPED_FD fd = -1;
    struct stat made;
    struct stat file;
    char tail[PATH_MAX];
    if (directory < 0 || fstat(directory, &made) != 0 ||
        llabs(clock_now() - made.st_mtime) >= SETTLE_SECONDS || !open_taken_lines(directory, &fd) ||
        fd < 0 || fstat(fd, &file) != 0 || file.st_size >= SETTLE_BYTES)
        return false;
    const off_t start = file.st_size > PATH_MAX ? file.st_size - PATH_MAX : 0;
    const ssize_t len = pread(fd, tail, (size_t)(file.st_size - start), start);
    const char *before = len > 1 ? memrchr(tail, '\n', (size_t)len - 1) : NULL;
    return before != NULL && before[1] == SPOOL_CHANGE;
}

/* What an earlier attempt left goes first, so a grant's receipts arrive in order. */
static remit_status ship_grant(const struct shipment *shipment, const char *name)
{
    char grant[NAME_MAX + 1];
    char sending[sizeof grant + sizeof SENDING];
    (void)snprintf(grant, sizeof grant, "%.*s", (int)strcspn(name, "."), name);
    (void)snprintf(sending, sizeof sending, "%s" SENDING, grant);
    bool done = false;
    TRY(ship_directory(shipment, sending, &done));
    done = done && !(shipment->lets_settle && is_filling(shipment->spool, grant));
    if (done && renameat(shipment->spool, grant, shipment->spool, sending) == 0)
        TRY(ship_directory(shipment, sending, &done));
    else if (done && errno != ENOENT)
        return FAIL_ERRNO(shipment->err, REMIT_SYSTEM, "cannot take %s/%s", HOME_RECEIPTS, grant);
    *shipment->complete &= done;
    return REMIT_OK;
}

/* A failure on a stray file, which no writer made, must not block the spool. */
static remit_status ship_entry(const struct shipment *shipment, const char *name)
{
    if (is_spool_name(name))
        return ship_grant(shipment, name);
    if (name[0] == '.')
        return REMIT_OK;
    bool ignored = true;
    remit_error error;
    const struct shipment stray = {shipment->spool, shipment->send, shipment->context,
                                   &ignored,        &error,         .finish = shipment->finish};
    const remit_status status = ship_grant(&stray, name);
    if (status == REMIT_UNAVAILABLE || status == REMIT_NO_MEMORY)
        return FAIL(shipment->err, status, "%s", error.message);
    if (status != REMIT_OK)
        discard(shipment->spool, name);
    return REMIT_OK;
}

static remit_status ship_all(const char *home, struct shipment shipment)
{
    remit_error *err = shipment.err;
    SCOPED_FD spool = spool_open_directory(home);
    struct dirent **names = NULL;
    /* The names are read first, so that a busy grant cannot keep this call going. */
    int count =
        spool < 0 || !lock_exclusive(spool) ? -1 : scandirat(spool, ".", &names, NULL, NULL);
    if (count < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %s in %.512s", HOME_RECEIPTS, home);

    *shipment.complete = true;
    shipment.spool = spool;
    remit_status status = REMIT_OK;
    for (int i = 0; i < count; i++) {
        /* One grant's failure must not block the others, unless the service is unavailable. */
        remit_status shipped =
            status == REMIT_UNAVAILABLE ? REMIT_OK : ship_entry(&shipment, names[i]->d_name);
        status = shipped != REMIT_OK ? shipped : status;
        free(names[i]);
    }
    free((void *)names);
    *shipment.complete &= status == REMIT_OK;
    return status;
}

remit_status spool_ship(const char *home, spool_sender *send, void *context, bool *complete,
                        remit_error *err)
{
    return ship_all(home, (struct shipment){-1, send, context, complete, err});
}

remit_status spool_ship_settled(const char *home, spool_sender *send, void *context, bool *complete,
                                remit_error *err)
{
    return ship_all(home, (struct shipment){-1, send, context, complete, err, true});
}

remit_status spool_ship_queued(const char *home, const struct spool_queue *queue, bool *complete,
                               remit_error *err)
{
    return ship_all(home, (struct shipment){-1, queue->send, queue->context, complete, err,
                                            queue->lets_settle, queue->finish});
}

bool spool_has_unsent(const char *home, const char *grant)
{
    /* In the order of the rename, so that a rename between the two checks hides nothing. */
    static const char *const suffixes[] = {"", SENDING};
    for (size_t i = 0; i < COUNT(suffixes); i++) {
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%s/" HOME_RECEIPTS "/%s%s", home, grant, suffixes[i]);
        if (path.failed || !file_is_absent(path.data))
            return true;
    }
    return false;
}

remit_status spool_sweep(const char *home, remit_error *err)
{
    SCOPED_FD spool = spool_open_directory(home);
    SCOPED(listing) listing = {0};
    /* spool_ship reports a spool that cannot be read. */
    if (spool < 0 || !listing_open(&listing, spool, "."))
        return REMIT_OK;
    remit_status status = REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;)
        if (string_starts(entry->d_name, DISCARDED) && !tree_remove(spool, entry->d_name))
            status = FAIL_ERRNO(err, REMIT_SYSTEM, "cannot remove %s/%s, which holds no receipts",
                                HOME_RECEIPTS, entry->d_name);
    return status;
}
