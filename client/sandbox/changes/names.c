/* The calls that make, remove and move names. What the kernel refuses first is no refusal. */
#include "sandbox/changes/call.h"

#include "scope/path.h"
#include "verify/anchor.h"

#include <fcntl.h>
#include <stdio.h>

static const char *name_of(const struct change_end *end)
{
    return path_base(end->resolved.path);
}

int expect_absent(const struct call *call, const struct location *location,
                  const struct change_end *end, mode_t type)
{
    if (location->place != PLACE_HOST && location->place != PLACE_PRIVATE &&
        locate_exists(call, end->resolved.path))
        return -EEXIST;
    const int answer = location_answer(call, location, end);
    if (answer != 0)
        return answer;
    if (end->resolved.type != 0)
        return -EEXIST;
    return location->wants_directory && type != S_IFDIR ? -ENOENT : 0;
}

static int permit_creation(const struct call *call, mode_t type, struct change *change)
{
    SCOPED(location) location = LOCATION_INIT;
    change->new_type = type;
    locate(call, &call->target, 0, &location, &change->target);
    const int answer = expect_absent(call, &location, &change->target, type);
    return answer != 0 ? answer : call_permit(call, change);
}

static int make_node(const struct call *call, mode_t type)
{
    SCOPED(change) change;
    change_init(&change, CHANGE_CREATE);
    const int answer = permit_creation(call, type, &change);
    if (answer != 0)
        return answer;
    const struct change_end *end = &change.target;
    const mode_t mode = (mode_t)call->values[0] & ALLPERMS;
    const mode_t own = call_take_umask(call);
    const int made = type == S_IFDIR ? mkdirat(end->parent, name_of(end), mode)
                                     : mknodat(end->parent, name_of(end), type | mode, 0);
    umask(own);
    return call_finish(call, &change, made);
}

int serve_mkdir(const struct call *call)
{
    return make_node(call, S_IFDIR);
}

int serve_mknod(const struct call *call)
{
    const mode_t type = (mode_t)call->values[0] & S_IFMT;
    if (type == S_IFCHR || type == S_IFBLK)
        return -EPERM;
    if (type != 0 && type != S_IFREG && type != S_IFIFO && type != S_IFSOCK)
        return CALL_CONTINUE;
    if (mode_hands_out_root((mode_t)call->values[0]))
        return -EPERM;
    return make_node(call, type != 0 ? type : S_IFREG);
}

int serve_symlink(const struct call *call)
{
    char text[PATH_MAX];
    if (!thread_read_string(call->thread, call->values[0], text, sizeof text) || text[0] == '\0')
        return CALL_CONTINUE;
    SCOPED(change) change;
    change_init(&change, CHANGE_CREATE);
    change.link_text = text;
    const int answer = permit_creation(call, S_IFLNK, &change);
    if (answer != 0)
        return answer;
    return call_finish(call, &change,
                       symlinkat(text, change.target.parent, name_of(&change.target)));
}

int serve_unlink(const struct call *call)
{
    SCOPED(change) change;
    change_init(&change, CHANGE_REMOVE);
    SCOPED(location) location = LOCATION_INIT;
    const struct change_end *end = &change.target;
    locate(call, &call->target, 0, &location, &change.target);
    if ((call->flags & ~AT_REMOVEDIR) != 0 || location.ends_in_dots)
        return CALL_CONTINUE;
    int answer = location_answer(call, &location, end);
    if (answer != 0)
        return answer;
    if (end->resolved.type == 0)
        return -ENOENT;
    const bool is_directory = end->resolved.type == S_IFDIR;
    if (location.wants_directory && call->flags == 0)
        return is_directory ? -EISDIR : -ENOTDIR;
    if (is_directory != (call->flags == AT_REMOVEDIR)) {
        if (faccessat(end->parent, ".", W_OK | X_OK, AT_EACCESS) != 0)
            return -errno;
        return is_directory ? -EISDIR : -ENOTDIR;
    }
    if ((answer = call_permit(call, &change)) != 0)
        return answer;
    return call_finish(call, &change, unlinkat(end->parent, name_of(end), call->flags));
}

static int check_rename(const struct call *call, const struct change *change,
                        const struct location *from, const struct location *to)
{
    const mode_t source = change->source.resolved.type;
    const mode_t target = change->target.resolved.type;
    const bool swaps = change->type == CHANGE_EXCHANGE;
    if (from->ends_in_dots || to->ends_in_dots)
        return !from->ends_in_dots && call->flags == RENAME_NOREPLACE ? -EEXIST : -EBUSY;
    if (source == 0 || (swaps && target == 0))
        return -ENOENT;
    if (target != 0 && call->flags == RENAME_NOREPLACE)
        return -EEXIST;
    if ((from->wants_directory && source != S_IFDIR) ||
        (to->wants_directory && (swaps ? target : source) != S_IFDIR))
        return -ENOTDIR;
    return 0;
}

int serve_rename(const struct call *call)
{
    if (call->flags != 0 && call->flags != RENAME_NOREPLACE && call->flags != RENAME_EXCHANGE)
        return -EINVAL;
    SCOPED(change) change;
    change_init(&change, call->flags == RENAME_EXCHANGE ? CHANGE_EXCHANGE : CHANGE_RENAME);
    SCOPED(location) from = LOCATION_INIT;
    SCOPED(location) to = LOCATION_INIT;
    locate(call, &call->source, 0, &from, &change.source);
    if (from.place == PLACE_HOST && from.error != 0)
        return -from.error;
    locate(call, &call->target, 0, &to, &change.target);
    /* Between the sandbox's own files and the host's, the kernel answers EXDEV, and mv copies. */
    if (from.place == PLACE_PRIVATE || to.place == PLACE_PRIVATE)
        return CALL_CONTINUE;
    int answer = location_answer(call, &from, &change.source);
    if (answer != 0 || (answer = location_answer(call, &to, &change.target)) != 0 ||
        (answer = check_rename(call, &change, &from, &to)) != 0 ||
        (answer = call_permit(call, &change)) != 0)
        return answer;
    return call_finish(call, &change,
                       renameat2(change.source.parent, name_of(&change.source),
                                 change.target.parent, name_of(&change.target),
                                 (unsigned)call->flags));
}

/* A file from O_TMPFILE shows as DIRECTORY/#INODE (deleted). No other nameless file can be linked.
 */
static bool find_unnamed(const struct call *call, const struct location *from,
                         struct change *change)
{
    struct stat info;
    struct change_end *source = &change->source;
    if (from->object < 0 || fstat(from->object, &info) != 0 || !S_ISREG(info.st_mode) ||
        info.st_nlink != 0 || !descriptor_path(from->object, source->resolved.path) ||
        places_find(call->changes->places, source->resolved.path) != PLACE_HOST ||
        change_end_open(source) != 0)
        return false;
    source->info = info;
    source->resolved.type = S_IFREG;
    return change->source_is_unnamed = true;
}

static int check_link_source(const struct call *call, const struct location *from,
                             struct change *change)
{
    if (find_unnamed(call, from, change))
        return 0;
    const int answer = location_answer(call, from, &change->source);
    if (answer != 0)
        return answer;
    const mode_t type = change->source.resolved.type;
    if (type == 0)
        return -ENOENT;
    return from->wants_directory && type != S_IFDIR ? -ENOTDIR : 0;
}

/* If not, the kernel can say why. A lookup that has failed leaves no path. */
static bool is_present(const struct call *call, const struct location *location,
                       const struct change_end *end)
{
    return location->object >= 0 ||
           (end->resolved.path[0] != '\0' && locate_exists(call, end->resolved.path));
}

int serve_link(const struct call *call)
{
    if ((call->flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0)
        return -EINVAL;
    SCOPED(change) change;
    change_init(&change, CHANGE_LINK);
    SCOPED(location) from = LOCATION_INIT;
    SCOPED(location) to = LOCATION_INIT;
    const int flags = LOCATE_SLASH | LOCATE_WRITABLE |
                      ((call->flags & AT_SYMLINK_FOLLOW) != 0 ? LOCATE_FOLLOW : 0) |
                      ((call->flags & AT_EMPTY_PATH) != 0 ? LOCATE_EMPTY : 0);
    locate(call, &call->source, flags, &from, &change.source);
    locate(call, &call->target, 0, &to, &change.target);
    if (to.place == PLACE_PRIVATE)
        return CALL_CONTINUE;
    int answer = check_link_source(call, &from, &change);
    const bool is_private = answer == CALL_CONTINUE && is_present(call, &from, &change.source);
    if ((answer != 0 && !is_private) ||
        (answer = expect_absent(call, &to, &change.target, S_IFREG)) != 0)
        return answer;
    /* The kernel would say EROFS, on which no program falls back on a copy. */
    if (is_private)
        return -EXDEV;
    if (change.source.resolved.type == S_IFDIR)
        return -EPERM;
    if ((answer = call_permit(call, &change)) != 0)
        return answer;
    const struct change_end *target = &change.target;
    if (change.source_is_unnamed)
        return call_finish(call, &change,
                           linkat(AT_FDCWD, anchor_link(from.object).path, target->parent,
                                  name_of(target), AT_SYMLINK_FOLLOW));
    return call_finish(
        call, &change,
        linkat(change.source.parent, name_of(&change.source), target->parent, name_of(target), 0));
}
