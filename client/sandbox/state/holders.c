#include "sandbox/state/holders.h"

#include "base/file.h"
#include "base/tree.h"
#include "program/channel.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>

enum {
    ANSWER_MS = 10000
};

int holder_lock(int directory)
{
    SCOPED_FD fd = openat(directory, HOLDER_LOCK, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    struct stat info;
    if (fd < 0 && errno != ENOENT)
        return -1;
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &info) == 0 && info.st_nlink > 0)
        return fd_take(&fd);
    errno = EWOULDBLOCK;
    return -1;
}

static struct sockaddr_un address_in(int directory, const char *name)
{
    struct sockaddr_un address = {AF_UNIX};
    (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/thread-self/fd/%d/%s",
                   directory, name);
    return address;
}

int directory_listen(int directory, const char *name)
{
    const struct sockaddr_un address = address_in(directory, name);
    SCOPED_FD fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)&address, sizeof address) != 0 ||
        listen(fd, SOMAXCONN) != 0)
        return -1;
    return fd_take(&fd);
}

int directory_connect(int directory, const char *name)
{
    const struct sockaddr_un address = address_in(directory, name);
    SCOPED_FD fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0 || connect(fd, (const struct sockaddr *)&address, sizeof address) != 0)
        return -1;
    return fd_take(&fd);
}

static bool has_value(const json_t *field, const json_t *value)
{
    for (size_t i = 0; i < json_array_size(field); i++)
        if (json_equal(json_array_get(field, i), value))
            return true;
    return json_equal(field, value);
}

/* Revoking any grant of a line revokes all of it. */
static bool has_line(const json_t *record, const char *grant)
{
    const json_t *grants = json_object_get(record, "grants");
    for (size_t i = 0; i < json_array_size(grants) && strlen(grant) == ID_SIZE - 1; i++) {
        const char *own = json_string_value(json_array_get(grants, i));
        if (own != NULL && string_ends(own, grant_line(grant)))
            return true;
    }
    return false;
}

static bool has_field(const json_t *record, const char *name, const json_t *value)
{
    if (string_equal(name, "hop"))
        return has_value(json_object_get(record, "prefixes"), value) ||
               has_value(json_object_get(record, "hops"), value);
    if (string_equal(name, "grant") && json_is_string(value) &&
        has_line(record, json_string_value(value)))
        return true;
    return has_value(json_object_get(record, string_equal(name, "key") ? "keys" : name), value);
}

static bool matches(const json_t *selector, const json_t *record)
{
    static const char *const fields[] = {"grant", "hop", "user", "task", "key"};
    size_t given = 0;
    for (size_t i = 0; i < COUNT(fields); i++) {
        const json_t *value = document_field(selector, fields[i]);
        if (value != NULL && !has_field(record, fields[i], value))
            return false;
        given += value != NULL;
    }
    return given > 0 || json_is_true(json_object_get(selector, "all"));
}

static bool is_selected(const json_t *selectors, const json_t *record)
{
    for (size_t i = 0; i < json_array_size(selectors); i++)
        if (matches(json_array_get(selectors, i), record))
            return true;
    return false;
}

static remit_status revoke_one(int parent, const char *name, const json_t *selectors, json_t *ended,
                               remit_error *err)
{
    SCOPED_FD directory = openat(parent, name, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    SCOPED_FD holder = directory >= 0 ? directory_connect(directory, HOLDER_SOCKET) : -1;
    if (holder < 0 && (errno == ENOENT || errno == ECONNREFUSED || errno == ENOTDIR))
        return REMIT_OK;
    if (holder < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot reach its holder");
    json_auto_t *record = NULL;
    const remit_status status = holder_read_record(directory, &record, err);
    /* A holder that is ending has no runs. */
    if (status != REMIT_OK)
        return faccessat(directory, HOLDER_SOCKET, F_OK, 0) == 0 ? status : REMIT_OK;
    if (!is_selected(selectors, record))
        return REMIT_OK;

    struct message answer;
    channel_send(holder, MESSAGE_REVOKE, 0, -1);
    if (poll(&(struct pollfd){holder, POLLIN}, 1, ANSWER_MS) <= 0)
        return FAIL(err, REMIT_SYSTEM, "a command of grant %s has not ended yet",
                    document_text(record, "grant"));
    if (!channel_receive(holder, &answer, NULL))
        return REMIT_OK;
    return document_append(
        ended,
        json_pack("{s:s,s:i}", "grant", document_text(record, "grant"), "commands", answer.number),
        err);
}

remit_status holders_revoke(const char *home, const json_t *selectors, json_t *ended,
                            remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_SCRATCH, &path, err));
    SCOPED_FD parent = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    SCOPED(listing) listing = {0};
    if (parent < 0 && errno == ENOENT)
        return REMIT_OK;
    if (parent < 0 || !listing_open(&listing, parent, "."))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", path);

    remit_status first = REMIT_OK;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        remit_error *reason = first == REMIT_OK ? err : NULL;
        const remit_status status = revoke_one(parent, entry->d_name, selectors, ended, reason);
        if (status != REMIT_OK && first == REMIT_OK) {
            error_locate(err, "%.512s/%s", path, entry->d_name);
            first = status;
        }
    }
    if (first == REMIT_OK && errno != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot list %.512s", path);
    return first;
}
