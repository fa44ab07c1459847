/*
 * Resolving a call's path as the command sees it. Only the right result depends on this: whatever
 * path comes out is then decided, and opened on the host's side without following a link.
 */
#include "sandbox/changes/call.h"

#include "base/tree.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>

#define DELETED " (deleted)"

struct view_walk {
    const struct call *call;
    struct location *location;
    struct resolved_path *resolved; /* until the walk ends, the root is the empty path */
    size_t len;
    size_t links;
    size_t aliases;
    struct span rest;
    char pending[2 * PATH_MAX]; /* holds `rest` once a link was followed */
};

void location_clear(struct location *location)
{
    fd_clear(&location->object);
}

/* The paths are left unset, since zeroing them would take longer than most changes' decisions. */
void change_init(struct change *change, enum change_type type)
{
    struct change_end *const ends[] = {&change->target, &change->source};
    for (size_t i = 0; i < COUNT(ends); i++) {
        memset((void *)ends[i]->resolved.aliases, 0, sizeof ends[i]->resolved.aliases);
        ends[i]->resolved.detours = NULL;
        resolved_path_clear(&ends[i]->resolved);
        ends[i]->parent = -1;
        ends[i]->info = (struct stat){0};
    }
    change->type = type;
    change->new_type = 0;
    change->link_text = NULL;
    change->truncates = change->source_is_unnamed = false;
    change->may_block_reads = change->may_block_search = false;
}

int change_end_open(struct change_end *end)
{
    char *path = end->resolved.path;
    char *slash = strrchr(path, '/');
    fd_clear(&end->parent);
    *slash = '\0';
    end->parent = tree_open(AT_FDCWD, slash == path ? "/" : path, O_PATH | O_DIRECTORY);
    *slash = '/';
    if (end->parent < 0)
        return errno;
    const int cause =
        fstatat(end->parent, slash + 1, &end->info, AT_SYMLINK_NOFOLLOW) == 0 ? 0 : errno;
    if (cause != 0)
        end->info = (struct stat){0};
    end->resolved.type = end->info.st_mode & S_IFMT;
    return cause == ENOENT ? 0 : cause;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino &&
           (a->st_mode & S_IFMT) == (b->st_mode & S_IFMT);
}

int change_end_anchor(const struct change_end *end)
{
    SCOPED_FD fd =
        openat(end->parent, path_base(end->resolved.path), O_PATH | O_NOFOLLOW | O_CLOEXEC);
    struct stat info;
    return fd >= 0 && fstat(fd, &info) == 0 && is_same_file(&info, &end->info) ? fd_take(&fd) : -1;
}

int locate_open(const struct call *call, const char *path, int flags)
{
    const bool is_root = path[0] == '\0' || path[1] == '\0';
    return tree_open(call->changes->setup.root, is_root ? "." : path + 1, O_PATH | flags);
}

bool locate_exists(const struct call *call, const char *path)
{
    SCOPED_FD fd = locate_open(call, path, O_NOFOLLOW);
    return fd >= 0;
}

static bool is_name(struct span name, const char *text)
{
    return span_equal(name, span_of(text));
}

static bool go_down(struct view_walk *walk, struct span name)
{
    if (walk->len + 1 + name.len >= PATH_MAX)
        return false;
    char *end = walk->resolved->path + walk->len;
    end[0] = '/';
    memcpy(end + 1, name.data, name.len);
    end[1 + name.len] = '\0';
    walk->len += 1 + name.len;
    return true;
}

static void go_up(struct view_walk *walk)
{
    while (walk->len > 0 && walk->resolved->path[--walk->len] != '/')
        continue;
    walk->resolved->path[walk->len] = '\0';
}

/* Adds the rest of the path as it is written. False if that would take a look at a file. */
static bool append_rest(struct view_walk *walk)
{
    for (struct span rest = walk->rest, name; path_next(&rest, &name);)
        if (!is_name(name, ".") && (is_name(name, "..") || !go_down(walk, name)))
            return false;
    return true;
}

/* Denies and guarded names match the path through a link too, as in a check. */
static bool add_alias(struct view_walk *walk)
{
    const size_t len = walk->len;
    append_rest(walk);
    const bool added = string_copy(walk->resolved->path, &walk->resolved->aliases[walk->aliases++],
                                   NULL) == REMIT_OK;
    walk->resolved->path[walk->len = len] = '\0';
    return added;
}

static void note_ending(struct location *location, const char *path)
{
    struct span last = {0};
    for (struct span rest = span_of(path), name; path_next(&rest, &name);)
        last = name;
    location->ends_in_dots = is_name(last, ".") || is_name(last, "..");
    location->wants_directory |= location->ends_in_dots || string_ends(path, "/");
}

static bool is_last(const struct view_walk *walk)
{
    struct span rest = walk->rest;
    struct span name;
    return !path_next(&rest, &name);
}

/* Goes on with `text` in place of the name that was just reached. */
static bool substitute(struct view_walk *walk, const char *text)
{
    const size_t len = strlen(text);
    if (walk->links++ == LINKS_MAX || len + 1 + walk->rest.len > sizeof walk->pending)
        return false;
    if (is_last(walk))
        note_ending(walk->location, text);
    memmove(walk->pending + len + 1, walk->rest.data, walk->rest.len);
    memcpy(walk->pending, text, len);
    walk->pending[len] = '/';
    walk->rest = (struct span){walk->pending, len + 1 + walk->rest.len};
    walk->len = text[0] == '/' ? 0 : walk->len;
    go_up(walk);
    return true;
}

/* The kernel would resolve these two for the supervisor, which that /proc does not have. */
static bool follow_self(struct view_walk *walk, bool is_thread)
{
    char text[sizeof "-9223372036854775808/task/-9223372036854775808"];
    struct thread *thread = walk->call->thread;
    const int len = snprintf(text, sizeof text, "%ld", thread_status(thread, "NStgid", 10));
    if (is_thread)
        (void)snprintf(text + len, sizeof text - (size_t)len, "/task/%ld",
                       thread_status(thread, "NSpid", 10));
    return substitute(walk, text);
}

static bool follow_link(struct view_walk *walk, int link, const struct stat *info)
{
    char text[PATH_MAX];
    const ssize_t len = readlinkat(link, "", text, sizeof text - 1);
    if (len <= 0 || walk->links == LINKS_MAX)
        return false;
    text[len] = '\0';
    if (!path_is_within(walk->resolved->path, "/proc"))
        return add_alias(walk) && substitute(walk, text);
    if (is_last(walk)) {
        /* Nothing in /proc can be swapped for another link. */
        fd_clear(&walk->location->object);
        walk->location->object =
            openat(walk->call->changes->setup.root, walk->resolved->path + 1, O_PATH | O_CLOEXEC);
        walk->location->object_is_writable =
            (info->st_mode & S_IWUSR) != 0 && strstr(walk->resolved->path, "/fd/") != NULL;
    }
    return substitute(walk, text);
}

/* Even "." and ".." are looked up, which takes the right to search. */
static bool can_search(const struct call *call, const char *path)
{
    SCOPED_FD fd = locate_open(call, path, O_DIRECTORY);
    return fd >= 0 && faccessat(fd, "", X_OK, AT_EMPTY_PATH | AT_EACCESS) == 0;
}

static bool walk_in_view(struct view_walk *walk, bool follows_last)
{
    for (struct span name; path_next(&walk->rest, &name);) {
        if (is_name(name, ".") || is_name(name, "..")) {
            if (!can_search(walk->call, walk->resolved->path))
                return false;
            if (is_name(name, ".."))
                go_up(walk);
            continue;
        }
        if (!go_down(walk, name))
            return false;
        const char *path = walk->resolved->path;
        if (is_last(walk) && (!follows_last || walk->location->object >= 0))
            return true;
        if (string_equal(path, "/proc/self") || string_equal(path, "/proc/thread-self")) {
            if (!follow_self(walk, !is_name(name, "self")))
                return false;
            continue;
        }
        SCOPED_FD fd = locate_open(walk->call, path, O_NOFOLLOW);
        struct stat info;
        if (fd < 0 || fstat(fd, &info) != 0)
            return append_rest(walk);
        if (S_ISLNK(info.st_mode) ? !follow_link(walk, fd, &info)
                                  : !S_ISDIR(info.st_mode) && !is_last(walk))
            return false;
    }
    return true;
}

/* False if a link is in the way. */
static bool find_place(const struct call *call, bool follows_last, struct location *out,
                       struct change_end *end)
{
    const char *path = end->resolved.path;
    out->place = places_find(call->changes->places, path);
    if (out->place == PLACE_HOST) {
        out->error = change_end_open(end);
        if (out->error == 0 && out->ends_in_dots && end->resolved.type != S_IFDIR &&
            end->resolved.type != S_IFLNK)
            out->error = end->resolved.type == 0 ? ENOENT : ENOTDIR;
        return out->error != ELOOP && !(follows_last && end->resolved.type == S_IFLNK);
    }
    SCOPED_FD fd = locate_open(call, path, follows_last ? 0 : O_NOFOLLOW);
    return fd >= 0 || errno != ELOOP;
}

/* A descriptor names a file and not a path, so its path counts only if that file is still there. */
static void confirm_object(struct location *out, struct change_end *end)
{
    struct stat info;
    const bool is_known = fstat(out->object, &info) == 0;
    if (!is_known ||
        (out->place == PLACE_HOST && (out->error != 0 || !is_same_file(&info, &end->info))))
        out->place = PLACE_PRIVATE;
}

static bool start_walk(struct view_walk *walk, int directory, const char *path)
{
    char *start = walk->resolved->path;
    start[0] = '\0';
    if (path[0] != '/' && (!thread_path_of(walk->call->thread, directory, start) ||
                           (string_ends(start, DELETED) && !locate_exists(walk->call, start))))
        return false;
    walk->len = string_equal(start, "/") ? 0 : strlen(start);
    walk->links = walk->aliases = 0;
    walk->rest = span_of(path);
    return true;
}

void locate_path(const struct call *call, int directory, const char *path, int flags,
                 struct location *out, struct change_end *end)
{
    struct view_walk walk;
    walk.call = call;
    walk.location = out;
    walk.resolved = &end->resolved;
    out->place = PLACE_PRIVATE;
    if (path[0] == '\0' || !start_walk(&walk, directory, path)) {
        end->resolved.path[0] = '\0';
        return;
    }
    note_ending(out, path);
    const bool follows_last = (flags & LOCATE_FOLLOW) != 0 || out->ends_in_dots ||
                              ((flags & LOCATE_SLASH) != 0 && out->wants_directory);
    const size_t start = walk.len;
    if (!out->ends_in_dots && append_rest(&walk) && walk.len > 0 &&
        find_place(call, follows_last, out, end))
        return;

    end->resolved.path[walk.len = start] = '\0';
    out->place = PLACE_PRIVATE;
    if (!walk_in_view(&walk, follows_last) || walk.len == 0) {
        end->resolved.path[0] = '\0';
        return;
    }
    if (!find_place(call, follows_last && out->object < 0, out, end))
        out->place = PLACE_PRIVATE;
    if (out->object >= 0)
        confirm_object(out, end);
}

/* What is open for writing is no read-only mount's, and was decided when it was opened. */
static void locate_descriptor(const struct call *call, int fd, int flags, struct location *out,
                              struct change_end *end)
{
    out->place = PLACE_PRIVATE;
    out->object = thread_take_fd(call->thread, fd);
    const int mode = fcntl(out->object, F_GETFL);
    out->object_is_writable = mode >= 0 && (mode & O_ACCMODE) != O_RDONLY;
    if (mode < 0 || ((mode & O_PATH) != 0 && (flags & LOCATE_EMPTY) == 0))
        return;
    struct stat info;
    if (out->object_is_writable && (flags & LOCATE_WRITABLE) == 0 &&
        fstat(out->object, &info) == 0 && S_ISREG(info.st_mode))
        return;
    if (!descriptor_path(out->object, end->resolved.path))
        return;
    if (!find_place(call, false, out, end))
        out->place = PLACE_PRIVATE;
    confirm_object(out, end);
}

void locate(const struct call *call, const struct operand *operand, int flags, struct location *out,
            struct change_end *end)
{
    char path[PATH_MAX];
    out->place = PLACE_PRIVATE;
    const bool has_path = !operand->is_descriptor;
    if (has_path && !thread_read_string(call->thread, operand->path, path, sizeof path))
        return;
    if (has_path && (path[0] != '\0' || (flags & LOCATE_EMPTY) == 0))
        locate_path(call, operand->directory, path, flags, out, end);
    else if (has_path && operand->directory == AT_FDCWD)
        locate_path(call, AT_FDCWD, ".", flags, out, end);
    else
        locate_descriptor(call, operand->directory, flags, out, end);
}

int location_answer(const struct call *call, const struct location *location,
                    const struct change_end *end)
{
    if (location->place == PLACE_PRIVATE)
        return CALL_CONTINUE;
    if (location->place == PLACE_HOST)
        return -location->error;
    remit_error reason;
    if (path_refusal(call->changes, KIND_WRITE, &end->resolved, &reason) == REMIT_NO_MEMORY)
        return -ENOMEM;
    return call_refuse(call, end->resolved.path, &reason);
}
