/* The holder of a token's scratch space. It has no secret. */
#include "sandbox/supervisor/scratch.h"

#include "base/clock.h"
#include "program/channel.h"
#include "sandbox/runtime/attach.h"
#include "sandbox/runtime/namespaces.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/line_directory.h"
#include "verify/state/revocations.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    PEERS_MAX = 1000,
    POLL_MS = 250
};

static const char *const parts[] = {"tmp", "home"};

enum role {
    ROLE_UNKNOWN,
    ROLE_RUN,
    ROLE_REVOKER
};

struct holder {
    const char *home;
    json_t *record;
    int space;                          /* the tmpfs, or -1 */
    remit_error refusal;                /* once it is set, every run gets it */
    int ended;                          /* how many runs were told to end */
    struct pollfd peers[1 + PEERS_MAX]; /* the listener comes first */
    enum role roles[1 + PEERS_MAX];
    pid_t supervisors[1 + PEERS_MAX]; /* for ROLE_RUN */
    size_t count;
};

static int64_t number(const struct holder *holder, const char *key)
{
    return json_integer_value(json_object_get(holder->record, key));
}

/* Only a mount that is attached can be copied. It shows in no other namespace. */
static remit_status mount_space(struct holder *holder, remit_error *err)
{
    holder->space = attach_new_bounded_tmpfs(number(holder, "size"), "0700");
    bool made = holder->space >= 0 &&
                move_mount(holder->space, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) == 0;
    for (size_t i = 0; made && i < COUNT(parts); i++)
        made = mkdirat(holder->space, parts[i], 0700) == 0;
    return made ? REMIT_OK : FAIL_ERRNO(err, REMIT_SETUP, "cannot mount inside a user namespace");
}

static void free_space(struct holder *holder)
{
    if (holder->space >= 0 && fchdir(holder->space) == 0)
        umount2(".", MNT_DETACH);
    if (chdir("/") == 0)
        fd_clear(&holder->space);
}

static bool is_empty(const struct holder *holder)
{
    struct statvfs usage;
    return fstatvfs(holder->space, &usage) != 0 ||
           usage.f_files - usage.f_ffree <= 1 + COUNT(parts);
}

static void give_space(const struct holder *holder, int peer)
{
    remit_error error = holder->refusal;
    for (size_t i = 0; i < COUNT(parts) && error.status == REMIT_OK; i++) {
        SCOPED_FD part = openat(holder->space, parts[i], O_PATH | O_CLOEXEC);
        SCOPED_FD tree = attach_copy(part, MOUNT_ATTR_NODEV);
        if (tree >= 0)
            channel_send(peer, MESSAGE_SCRATCH, 0, tree);
        else
            error_set(&error, REMIT_SYSTEM, errno, "cannot share the token's /%s", parts[i]);
    }
    if (error.status != REMIT_OK)
        channel_send_error(peer, MESSAGE_FAILED, &error);
}

static void end_runs(struct holder *holder, remit_error reason)
{
    if (holder->refusal.status == REMIT_DENIED)
        return;
    holder->refusal = reason;
    for (size_t i = 1; i < holder->count; i++)
        if (holder->roles[i] == ROLE_RUN) {
            channel_send_error(holder->peers[i].fd, MESSAGE_FAILED, &holder->refusal);
            holder->ended++;
        }
    free_space(holder);
}

/* A supervisor that was killed could not do this itself. */
static void remove_token_copy(pid_t supervisor)
{
    char name[sizeof TOKEN_COPY_PREFIX "-2147483648"];
    (void)snprintf(name, sizeof name, TOKEN_COPY_PREFIX "%d", supervisor);
    unlinkat(HOLDER_DIRECTORY_FD, name, 0);
}

static void drop_peer(struct holder *holder, size_t index)
{
    if (holder->roles[index] == ROLE_RUN)
        remove_token_copy(holder->supervisors[index]);
    close(holder->peers[index].fd);
    holder->count--;
    holder->peers[index] = holder->peers[holder->count];
    holder->roles[index] = holder->roles[holder->count];
    holder->supervisors[index] = holder->supervisors[holder->count];
}

/* A peer sends one message, which says what it is. */
static void serve_peer(struct holder *holder, size_t index)
{
    struct message request;
    const int peer = holder->peers[index].fd;
    if (holder->roles[index] != ROLE_UNKNOWN || !channel_receive(peer, &request, NULL)) {
        drop_peer(holder, index);
    } else if (request.type == MESSAGE_REVOKE) {
        holder->roles[index] = ROLE_REVOKER;
        end_runs(holder,
                 (remit_error){REMIT_DENIED, CAUSE_REVOKED,
                               "the token is denied: it was revoked. It needs a new token"});
    } else if (request.type == MESSAGE_DESTROY) {
        end_runs(holder, (remit_error){REMIT_CONFLICT, 0, HOLDER_REPLACED});
        drop_peer(holder, index);
    } else {
        holder->roles[index] = ROLE_RUN;
        holder->supervisors[index] = request.number;
        give_space(holder, peer);
    }
}

/* A run stays connected until its sandbox is gone, so the answer means that all of them are. */
static void answer_revokers(struct holder *holder)
{
    for (size_t i = 1; i < holder->count; i++)
        if (holder->roles[i] == ROLE_RUN)
            return;
    for (size_t i = holder->count; i-- > 1;)
        if (holder->roles[i] == ROLE_REVOKER) {
            channel_send(holder->peers[i].fd, MESSAGE_EXITED, holder->ended, -1);
            holder->ended = 0;
            drop_peer(holder, i);
        }
}

static bool is_listed(const struct holder *holder, const struct revocation_list *list,
                      const char *hop)
{
    bool found = false;
    return revocation_list_has(list, document_text(holder->record, "grant"), hop, &found, NULL) ==
               REMIT_OK &&
           found;
}

/* The runs see an expiry or a listed revocation for themselves. */
static bool is_over(struct holder *holder)
{
    json_t *renewed = NULL;
    if (holder_read_record(HOLDER_DIRECTORY_FD, &renewed, NULL) == REMIT_OK) {
        json_decref(holder->record);
        holder->record = renewed;
    }
    SCOPED(revocation_list) list = {.fd = -1};
    if (clock_now() >= number(holder, "expiry") ||
        faccessat(HOLDER_DIRECTORY_FD, HOLDER_SOCKET, F_OK, 0) != 0)
        return true;
    if (revocation_list_open(holder->home, &list, NULL) != REMIT_OK ||
        !is_listed(holder, &list, NULL))
        return false;
    bool is_revoked = is_listed(holder, &list, "");
    const json_t *prefixes = json_object_get(holder->record, "prefixes");
    for (size_t i = 0; i < json_array_size(prefixes) && !is_revoked; i++)
        is_revoked = is_listed(holder, &list, json_string_value(json_array_get(prefixes, i)));
    return is_revoked;
}

/* A revocation that the list lacks is known only here. */
static bool is_needed(struct holder *holder)
{
    if (holder->count > 1)
        return true;
    return (holder->refusal.status == REMIT_DENIED || !is_empty(holder)) && !is_over(holder);
}

static void serve(struct holder *holder)
{
    holder->peers[holder->count++] = (struct pollfd){HOLDER_LISTENER_FD};
    do {
        /* Past the limit, peers wait in the listener's backlog. */
        holder->peers[0].events = holder->count < COUNT(holder->peers) ? POLLIN : 0;
        if (poll(holder->peers, holder->count, POLL_MS) <= 0)
            continue;
        for (size_t i = holder->count; i-- > 1;)
            if (holder->peers[i].revents != 0)
                serve_peer(holder, i);
        answer_revokers(holder);
        const int peer =
            holder->peers[0].revents != 0 ? accept4(HOLDER_LISTENER_FD, NULL, NULL, 0) : -1;
        if (peer >= 0) {
            holder->roles[holder->count] = ROLE_UNKNOWN;
            holder->peers[holder->count++] = (struct pollfd){peer, POLLIN};
        }
    } while (is_needed(holder));
}

/* What a failure leaves goes with the sweep of expired tokens. */
static void remove_files(struct holder *holder)
{
    /* A token's own directory is used by others too. */
    const bool is_last =
        is_over(holder) || string_starts(document_text(holder->record, "directory"), LINE_PREFIX);
    static const char *const files[] = {HOLDER_SOCKET, HOLDER_RECORD, LASTING_LOCK, HOLDER_LOCK};
    for (size_t i = 0; i < COUNT(files); i++)
        unlinkat(HOLDER_DIRECTORY_FD, files[i], 0);
    SCOPED_FD parent = is_last ? openat(HOLDER_DIRECTORY_FD, "..", O_PATH | O_CLOEXEC) : -1;
    if (parent >= 0)
        unlinkat(parent, document_text(holder->record, "directory"), AT_REMOVEDIR);
}

/* It outlives its caller, so it leaves the caller's session, and any signal may end it. */
static void detach(void)
{
    setsid();
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

/* The parent exits here, so that the caller has no child to reap later. */
static remit_status set_up(struct holder *holder, remit_error *err)
{
    const uid_t user = geteuid();
    const gid_t group = getegid();
    TRY(holder_read_record(HOLDER_DIRECTORY_FD, &holder->record, err));
    const pid_t child = namespaces_fork(NAMESPACES_OF_HOLDER, err);
    if (child < 0)
        return REMIT_SETUP;
    if (child > 0)
        _exit(EXIT_SUCCESS);
    TRY(namespaces_map_ids(user, group, err));
    return mount_space(holder, err);
}

void holder_main(const char *home)
{
    struct holder holder = {home, .space = -1};
    remit_error error;
    detach();
    if (set_up(&holder, &error) != REMIT_OK)
        holder.refusal = error;
    serve(&holder);
    remove_files(&holder);
    _exit(EXIT_SUCCESS);
}
