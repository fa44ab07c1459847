/* The calls that change a mode, an owner, times or attributes, and the one that asks for access. */
#include "sandbox/changes/call.h"

#include "verify/anchor.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/limits.h>
#include <linux/posix_acl_xattr.h>
#include <sys/time.h>
#include <sys/xattr.h>
#include <utime.h>

/* `path` leads to the file itself through /proc, even if that is a symbolic link. */
typedef int metadata_setter(const struct call *call, const char *path, const void *value);

struct attribute {
    char name[XATTR_NAME_MAX + 1];
    struct buffer value;
};

static int locate_flags(const struct call *call)
{
    return ((call->flags & AT_SYMLINK_NOFOLLOW) != 0 ? LOCATE_SLASH : LOCATE_FOLLOW) |
           ((call->flags & AT_EMPTY_PATH) != 0 ? LOCATE_EMPTY : 0);
}

static int expect_present(const struct location *location, const struct change_end *end)
{
    if (end->resolved.type == 0)
        return -ENOENT;
    return location->wants_directory && end->resolved.type != S_IFDIR ? -ENOTDIR : 0;
}

static int set_mode(const struct call *call, const char *path, const void *value);
static int set_owner(const struct call *call, const char *path, const void *value);
static int set_attribute(const struct call *call, const char *path, const void *value);

/* Installers set the mode that a hook has already, and `chown -R` passes over guarded files. */
static bool changes_nothing(const struct call *call, metadata_setter *set,
                            const struct change_end *end)
{
    const struct stat *info = &end->info;
    const bool keeps_mode = set == set_mode && !S_ISLNK(info->st_mode) &&
                            (call->values[0] & ALLPERMS) == (info->st_mode & ALLPERMS);
    const bool keeps_owner =
        set == set_owner && ((gid_t)call->values[1] == (gid_t)-1 || info->st_gid == getegid());
    return (keeps_mode || keeps_owner) && (info->st_mode & (S_ISUID | S_ISGID)) == 0 &&
           info->st_uid == geteuid() && change_end_is_granted(call->changes, end);
}

/* The owner's mode bits that are sure to remain. An access list sets them too. */
static mode_t owner_keeps(const struct call *call, metadata_setter *set, const void *value)
{
    if (set == set_mode)
        return (mode_t)call->values[0] & S_IRWXU;
    const struct attribute *attribute = value;
    if (set != set_attribute || !string_starts(attribute->name, "system.") ||
        string_equal(attribute->name, "system.posix_acl_default"))
        return S_IRWXU;
    /* The kernel refuses a list that does not start with the owner. */
    struct {
        struct posix_acl_xattr_header header;
        struct posix_acl_xattr_entry owner;
    } list;
    if (!string_equal(attribute->name, "system.posix_acl_access") ||
        attribute->value.len < sizeof list)
        return 0;
    memcpy(&list, attribute->value.data, sizeof list);
    return ((mode_t)le16toh(list.owner.e_perm) << 6) & S_IRWXU;
}

static int set_metadata(const struct call *call, metadata_setter *set, const void *value)
{
    if ((call->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0)
        return CALL_CONTINUE;
    SCOPED(change) change;
    change_init(&change, CHANGE_METADATA);
    const mode_t kept = owner_keeps(call, set, value);
    change.may_block_reads = (kept & S_IRUSR) == 0;
    change.may_block_search = change.may_block_reads || (kept & S_IXUSR) == 0;
    SCOPED(location) location = LOCATION_INIT;
    locate(call, &call->target, locate_flags(call), &location, &change.target);
    int answer = location_answer(call, &location, &change.target);
    if (answer != 0 || (answer = expect_present(&location, &change.target)) != 0 ||
        changes_nothing(call, set, &change.target) || (answer = call_permit(call, &change)) != 0)
        return answer;
    SCOPED_FD anchor = change_end_anchor(&change.target);
    if (anchor < 0)
        return CALL_RETRY;
    return call_finish(call, &change, set(call, anchor_link(anchor).path, value));
}

/* The other filter has refused the set-user-ID bit. */
static int set_mode(const struct call *call, const char *path, const void *value)
{
    (void)value;
    const mode_t mode = (mode_t)call->values[0] & ALLPERMS;
    struct stat info;
    if (mode_hands_out_root(mode) && (stat(path, &info) != 0 || !S_ISDIR(info.st_mode))) {
        errno = EPERM;
        return -1;
    }
    return chmod(path, mode);
}

/* Only a change to the host's files is a refusal. */
static int refuse_privilege(const struct call *call, const char *cause)
{
    SCOPED(change) change;
    change_init(&change, CHANGE_METADATA);
    SCOPED(location) location = LOCATION_INIT;
    const struct change_end *end = &change.target;
    locate(call, &call->target, locate_flags(call) | LOCATE_WRITABLE, &location, &change.target);
    int answer = location_answer(call, &location, end);
    if (answer == CALL_CONTINUE)
        return -EPERM;
    if (answer != 0 || (answer = expect_present(&location, end)) != 0)
        return answer;
    return call_refuse_privilege(call, end->resolved.path, cause, EPERM);
}

/* The bit is harmless on a directory. The kernel must not make such a call: it cannot tell. */
int serve_chmod(const struct call *call)
{
    const int answer = set_metadata(call, set_mode, NULL);
    if ((answer == CALL_CONTINUE || answer == -EPERM) &&
        mode_hands_out_root((mode_t)call->values[0]))
        return refuse_privilege(call, SET_GROUP_ID_CAUSE);
    return answer;
}

static int set_owner(const struct call *call, const char *path, const void *value)
{
    (void)value;
    return chown(path, (uid_t)call->values[0], (gid_t)call->values[1]);
}

/* With another of the user's groups, a set-group-ID file would hand that group to anyone. */
int serve_chown(const struct call *call)
{
    const uid_t user = (uid_t)call->values[0];
    const gid_t group = (gid_t)call->values[1];
    const bool is_own_user = user == (uid_t)-1 || user == geteuid();
    if (is_own_user && (group == (gid_t)-1 || group == getegid()))
        return set_metadata(call, set_owner, NULL);
    if (geteuid() == 0 || (is_own_user && group_member(group)))
        return refuse_privilege(call, "a command cannot give a file to another user or group");
    return -EPERM;
}

static int set_times(const struct call *call, const char *path, const void *value)
{
    return utimensat(AT_FDCWD, path, call->values[0] != 0 ? value : NULL, 0);
}

/* These calls take a null path for the descriptor itself. */
static int serve_times(const struct call *call, const struct timespec times[2])
{
    struct call named = *call;
    named.target.is_descriptor = call->target.path == 0 && call->target.directory != AT_FDCWD;
    if (named.target.is_descriptor && call->flags != 0)
        return CALL_CONTINUE;
    return set_metadata(&named, set_times, times);
}

static bool read_times(const struct call *call, void *out, size_t len)
{
    return call->values[0] == 0 || thread_read(call->thread, call->values[0], out, len);
}

int serve_utime(const struct call *call)
{
    struct utimbuf times = {0};
    if (!read_times(call, &times, sizeof times))
        return CALL_CONTINUE;
    return serve_times(call, (const struct timespec[]){{times.actime}, {times.modtime}});
}

int serve_utimes(const struct call *call)
{
    struct timeval given[2] = {0};
    struct timespec times[2];
    if (!read_times(call, given, sizeof given))
        return CALL_CONTINUE;
    for (size_t i = 0; i < COUNT(times); i++) {
        if (given[i].tv_usec < 0 || given[i].tv_usec >= 1000000)
            return -EINVAL;
        times[i] = (struct timespec){given[i].tv_sec, given[i].tv_usec * 1000};
    }
    return serve_times(call, times);
}

int serve_utimensat(const struct call *call)
{
    struct timespec times[2] = {0};
    if (!read_times(call, times, sizeof times) ||
        (times[0].tv_nsec == UTIME_OMIT && times[1].tv_nsec == UTIME_OMIT))
        return CALL_CONTINUE;
    return serve_times(call, times);
}

static void attribute_clear(struct attribute *attribute)
{
    buffer_clear(&attribute->value);
}

static int set_attribute(const struct call *call, const char *path, const void *value)
{
    const struct attribute *attribute = value;
    return setxattr(path, attribute->name, attribute->value.data, attribute->value.len,
                    (int)call->values[3]);
}

int serve_setxattr(const struct call *call)
{
    SCOPED(attribute) attribute = {0};
    const size_t len = call->values[2];
    if (len > XATTR_SIZE_MAX)
        return -E2BIG;
    char *value = buffer_extend(&attribute.value, len);
    if (attribute.value.failed)
        return -ENOMEM;
    if (!thread_read_string(call->thread, call->values[0], attribute.name, sizeof attribute.name) ||
        !thread_read(call->thread, call->values[1], value, len))
        return CALL_CONTINUE;
    return set_metadata(call, set_attribute, &attribute);
}

static int remove_attribute(const struct call *call, const char *path, const void *value)
{
    (void)call;
    return removexattr(path, value);
}

int serve_removexattr(const struct call *call)
{
    char name[XATTR_NAME_MAX + 1];
    if (!thread_read_string(call->thread, call->values[0], name, sizeof name))
        return CALL_CONTINUE;
    return set_metadata(call, remove_attribute, name);
}

/* Asking is no attempt, so it leaves no receipt. */
int serve_access(const struct call *call)
{
    const int mode = (int)call->values[0];
    if ((mode & ~(R_OK | W_OK | X_OK)) != 0 ||
        (call->flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH | AT_EACCESS)) != 0)
        return CALL_CONTINUE;
    SCOPED(change) change;
    change_init(&change, CHANGE_WRITE);
    change.truncates = true;
    SCOPED(location) location = LOCATION_INIT;
    const struct change_end *end = &change.target;
    locate(call, &call->target, locate_flags(call), &location, &change.target);
    if (location.place != PLACE_HOST || location.error != 0 || expect_present(&location, end) != 0)
        return CALL_CONTINUE;
    SCOPED(verdict) verdict = {0};
    remit_error error;
    change.type = end->resolved.type == S_IFREG ? CHANGE_WRITE : CHANGE_METADATA;
    if (change_decide(call->changes, &change, NULL, &verdict, &error) != REMIT_OK)
        return -EACCES;
    SCOPED_FD anchor = change_end_anchor(end);
    if (anchor < 0)
        return CALL_RETRY;
    const int asked = geteuid() == 0 && change_end_is_roots(end) ? mode & ~W_OK : mode;
    return faccessat(anchor, "", asked, AT_EMPTY_PATH | AT_EACCESS) == 0 ? 0 : -errno;
}
