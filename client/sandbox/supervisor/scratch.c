/* A sandbox's side of the scratch space: finding the holder, or starting it. */
#include "sandbox/supervisor/scratch.h"

#include "base/file.h"
#include "base/text.h"
#include "program/channel.h"
#include "sandbox/state/holders.h"
#include "sandbox/state/line_directory.h"
#include "verify/state/home.h"
#include "verify/verifier.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define DEFAULT_SIZE_MAX ((int64_t)4 << 30)

enum {
    MEMORY_SHARE = 4,
    ATTEMPTS_MAX = 30000,
    STARTS_MAX = 3,
    RETRY_MICROSECONDS = 1000
};

static remit_status read_size(int64_t *out, remit_error *err)
{
    static const char *const units[][4] = {
        {"K", "KB", "KiB"}, {"M", "MB", "MiB"}, {"G", "GB", "GiB"}};
    const char *typed = home_setting(SCRATCH_SIZE_VARIABLE);
    if (typed == NULL) {
        const int64_t share = (int64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / MEMORY_SHARE;
        *out = share > 0 && share < DEFAULT_SIZE_MAX ? share : DEFAULT_SIZE_MAX;
        return REMIT_OK;
    }
    const size_t digits = strspn(typed, TEXT_DIGITS);
    const char *unit = typed + digits + strspn(typed + digits, " ");
    int64_t count = 0;
    if (text_to_number((struct span){typed, digits}, INT32_MAX, &count) && count > 0)
        for (size_t i = 0; i < COUNT(units); i++)
            for (const char *const *name = units[i]; *name != NULL; name++)
                if (strcasecmp(unit, *name) == 0) {
                    *out = count << (10 * (i + 1));
                    return REMIT_OK;
                }
    return FAIL_INPUT(err, "%s=%.100s: expected a size such as 512M or 8G", SCRATCH_SIZE_VARIABLE,
                      typed);
}

static remit_status spawn_holder(const char *home, int listener, int directory, int lock,
                                 pid_t *parent, remit_error *err)
{
    SCOPED_FD program = open("/proc/self/exe", O_PATH | O_CLOEXEC);
    if (program < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot find this program's own file");
    const struct helper_launch launch = {program,
                                         (const char *const[]){HOLDER_NAME, home, NULL},
                                         {listener, directory, lock},
                                         HOLDER_FD_COUNT};
    return helper_spawn(&launch, parent, err);
}

/* A sweep renames it first. */
static bool is_still_at(int directory, const char *path)
{
    struct stat opened;
    struct stat named;
    return fstat(directory, &opened) == 0 && lstat(path, &named) == 0 &&
           opened.st_ino == named.st_ino;
}

/* Leaves `holder` at -1 if another holder is starting or ending just now. */
static remit_status create(const remit_token *token, const char *path, struct scratch *out,
                           remit_error *err)
{
    const int directory = out->directory;
    SCOPED_FD lock = holder_lock(directory);
    if (lock < 0 && errno == EWOULDBLOCK)
        return REMIT_OK;
    if (lock < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write to %.512s", path);
    if (!is_still_at(directory, path))
        return REMIT_OK;
    out->was_lost |= unlinkat(directory, HOLDER_SOCKET, 0) == 0;
    json_auto_t *record = json_pack("{s:[],s:[],s:[],s:I,s:s}", "grants", "keys", "hops", "size",
                                    (json_int_t)out->size, "directory", strrchr(path, '/') + 1);
    TRY_AT(holder_write_record(directory, record, token_parsed(token), err), err, "%.512s", path);
    SCOPED_FD listener = directory_listen(directory, HOLDER_SOCKET);
    if (listener < 0 || (out->holder = directory_connect(directory, HOLDER_SOCKET)) < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make a socket in %.512s", path);
    return spawn_holder(token_home(token), listener, directory, lock, &out->starter, err);
}

/* Leaves `home` at -1 if the holder has ended meanwhile. */
static remit_status receive_mounts(struct scratch *out, remit_error *err)
{
    int *const mounts[] = {&out->tmp, &out->home};
    struct message answer;
    channel_send(out->holder, MESSAGE_SCRATCH, getpid(), -1);
    for (size_t i = 0; i < COUNT(mounts) && channel_receive(out->holder, &answer, mounts[i]); i++)
        if (answer.type == MESSAGE_FAILED)
            return message_failure(&answer, err);
    return REMIT_OK;
}

/* Leaves `directory` at -1 if it has just been swept. */
static remit_status open_directory(const char *path, struct scratch *out, remit_error *err)
{
    /* It need not outlast a crash, so the usual case is spared the sync. */
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        TRY(file_make_directories(path, err));
    out->directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC | O_NOFOLLOW);
    struct stat info;
    if (out->directory < 0 && errno == ENOENT)
        return REMIT_OK;
    if (out->directory < 0 || fstat(out->directory, &info) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot open %.512s", path);
    /* A group shares the directory above it. */
    if (info.st_uid != geteuid())
        return FAIL(err, REMIT_SYSTEM, "%.512s belongs to another user", path);
    return REMIT_OK;
}

/* What a token with more authority has left must not be seen, so its holder makes way. */
static remit_status join_holder(const remit_token *token, struct scratch *out, remit_error *err)
{
    TRY(receive_mounts(out, err));
    if (out->home < 0)
        return REMIT_CONFLICT;
    bool is_earlier = false;
    const remit_status status = holder_add_token(out->directory, token, &is_earlier, err);
    const bool makes_way = status == REMIT_CONFLICT && !is_earlier;
    SCOPED_FD holder = makes_way ? directory_connect(out->directory, HOLDER_SOCKET) : -1;
    if (holder >= 0)
        channel_send(holder, MESSAGE_DESTROY, 0, -1);
    return status;
}

remit_status scratch_start(const remit_token *token, struct scratch *out, remit_error *err)
{
    TRY(read_size(&out->size, err));
    TRY(line_directory_find(token, &out->path, err));
    TRY(open_directory(out->path, out, err));
    out->holder = directory_connect(out->directory, HOLDER_SOCKET);
    return out->holder < 0 && out->directory >= 0 ? create(token, out->path, out, err) : REMIT_OK;
}

remit_status scratch_open(const remit_token *token, struct scratch *out, remit_error *err)
{
    for (int attempts = 0, starts = 0; attempts < ATTEMPTS_MAX && starts < STARTS_MAX; attempts++) {
        if (out->path == NULL)
            TRY(scratch_start(token, out, err));
        starts += out->starter != 0;
        const remit_status status =
            out->holder >= 0 ? join_holder(token, out, err) : REMIT_CONFLICT;
        if (status != REMIT_CONFLICT) {
            /* A holder that could not start is still the starter, and stays for its peers. */
            if (status != REMIT_OK)
                fd_clear(&out->holder);
            helper_reap(out->starter);
            out->starter = 0;
            return status;
        }
        scratch_clear(out);
        usleep(RETRY_MICROSECONDS);
    }
    return FAIL(err, REMIT_SYSTEM, "the holder of the token's /tmp, in %.512s, does not answer",
                token_home(token));
}

void scratch_clear(struct scratch *scratch)
{
    fd_clear(&scratch->holder);
    fd_clear(&scratch->tmp);
    fd_clear(&scratch->home);
    fd_clear(&scratch->directory);
    string_clear(&scratch->path);
    helper_reap(scratch->starter);
    scratch->starter = 0;
}

remit_status scratch_read_refusal(const struct scratch *scratch, remit_error *err)
{
    struct message message;
    if (!channel_receive(scratch->holder, &message, NULL))
        return FAIL(err, REMIT_SYSTEM, "the holder of the token's /tmp was ended from outside");
    return message_failure(&message, err);
}

int64_t scratch_exhausted_size(const struct scratch *scratch)
{
    struct statvfs usage;
    if (fstatvfs(scratch->tmp, &usage) != 0 || (usage.f_bfree > 0 && usage.f_ffree > 0))
        return 0;
    return (int64_t)(usage.f_blocks * usage.f_frsize);
}
