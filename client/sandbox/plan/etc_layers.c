/* Filling the directories of which the sandbox's /etc is made. */
#include "sandbox/plan/baseline_parts.h"

#include "base/file.h"
#include "base/tree.h"
#include "scope/guarded.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/sendfile.h>

#define FIRST_WHITEOUT ".remit"
#define SSH_CONFIG ETC "/ssh/ssh_config"

enum {
    DEPTH_MAX = 32,
    SEND_MAX = 1 << 30
};

void etc_layers_clear(struct etc_layers *layers)
{
    fd_clear(&layers->copies);
    fd_clear(&layers->whiteouts);
    json_decref(layers->rules);
    buffer_clear(&layers->path);
}

static const char *below_etc(const char *path)
{
    return path + sizeof ETC;
}

/* The layers hold links as the host has them, so no path in them is followed through one. */
static int open_parent(int layer, const char *path)
{
    char whole[PATH_MAX];
    (void)snprintf(whole, sizeof whole, "./%.*s", (int)(path_base(path) - below_etc(path)),
                   below_etc(path));
    SCOPED_FD directory = tree_open(layer, whole, O_PATH | O_DIRECTORY);
    if (directory >= 0)
        return fd_take(&directory);
    directory = tree_open(layer, ".", O_PATH);
    struct span rest = {below_etc(path), (size_t)(path_base(path) - below_etc(path))};
    for (struct span name; directory >= 0 && path_next(&rest, &name) && name.len <= NAME_MAX;) {
        char text[NAME_MAX + 1] = {0};
        memcpy(text, name.data, name.len);
        SCOPED_FD above = fd_take(&directory);
        if (mkdirat(above, text, 0755) == 0 || errno == EEXIST)
            directory = tree_open(above, text, O_PATH | O_DIRECTORY);
    }
    return fd_take(&directory);
}

/* An empty directory, an empty file, or with S_IFCHR a whiteout. What is there already stays. */
static bool make_node(int layer, const char *path, mode_t type)
{
    const bool is_top = strchr(below_etc(path), '/') == NULL;
    SCOPED_FD opened = is_top ? -1 : open_parent(layer, path);
    const int parent = is_top ? layer : opened;
    if (parent < 0)
        return errno == ENOTDIR;
    if (type == S_IFDIR)
        return mkdirat(parent, path_base(path), 0755) == 0 || errno == EEXIST;
    /* A further name is cheaper than a further inode. */
    if (type == S_IFCHR)
        return linkat(layer, FIRST_WHITEOUT, parent, path_base(path), 0) == 0 || errno == EEXIST;
    return mknodat(parent, path_base(path), type | 0644, 0) == 0 || errno == EEXIST;
}

static bool copy_link(int from, int to, const char *name)
{
    char target[PATH_MAX] = {0};
    return readlinkat(from, name, target, sizeof target - 1) <= 0 ||
           symlinkat(target, to, name) == 0 || errno == EEXIST;
}

static bool copy_file(const char *path, int source, const struct stat *info, int to,
                      enum etc_rule rule)
{
    SCOPED(buffer) text = {0};
    if (rule == ETC_CHECKED && !etc_read_checked(source, path, &text))
        return true;
    SCOPED_FD copy =
        openat(to, path_base(path), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, info->st_mode & 0777);
    if (copy < 0)
        return errno == EEXIST;
    ssize_t sent = 0;
    while (rule == ETC_SHOWN && (sent = sendfile(copy, source, NULL, SEND_MAX)) > 0)
        continue;
    return sent == 0 && file_write_fd(copy, buffer_span(&text)) &&
           futimens(copy, (const struct timespec[]){info->st_atim, info->st_mtim}) == 0;
}

static bool copy_entry(struct etc_layers *layers, int from, int to, mode_t type,
                       enum etc_rule rule);

static bool copy_entries(struct etc_layers *layers, int from, int to, enum etc_rule rule)
{
    const size_t len = layers->path.len;
    SCOPED(listing) listing = {0};
    if (to < 0 || !listing_open(&listing, from, "."))
        return false;
    for (const struct dirent *entry; (entry = listing_next(&listing)) != NULL;) {
        buffer_add_byte(&layers->path, '/');
        buffer_add_string(&layers->path, entry->d_name);
        if (layers->path.failed ||
            !copy_entry(layers, from, to, listing_type(&listing, entry), rule))
            return false;
        buffer_truncate(&layers->path, len);
    }
    return errno == 0;
}

/* `from` and `to` are the directories that hold it. What is kept out, or has gone, is no failure.
 */
static bool copy_entry(struct etc_layers *layers, int from, int to, mode_t type, enum etc_rule rule)
{
    const char *path = layers->path.data;
    const char *name = path_base(path);
    const json_int_t own = json_integer_value(json_object_get(layers->rules, path));
    if (own > rule)
        rule = (enum etc_rule)own;
    if (rule == ETC_HIDDEN || path_depth(path) > DEPTH_MAX)
        return true;
    if (type == S_IFLNK)
        return copy_link(from, to, name);
    if ((type != S_IFREG && type != S_IFDIR) || guarded_path_match(path, false).found)
        return true;

    SCOPED_FD source = tree_open(from, name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    struct stat info;
    if (source < 0)
        return errno == EACCES || errno == ENOENT || errno == ELOOP;
    if (fstat(source, &info) != 0 || !mode_is_public(info.st_mode))
        return true;
    if (S_ISREG(info.st_mode))
        return copy_file(path, source, &info, to, rule);
    if (mkdirat(to, name, 0755) != 0 && errno != EEXIST)
        return false;
    SCOPED_FD made = tree_open(to, name, O_PATH | O_DIRECTORY);
    return copy_entries(layers, source, made, rule);
}

static bool set_path(struct etc_layers *layers, const char *path, size_t len)
{
    buffer_truncate(&layers->path, 0);
    buffer_add(&layers->path, path, len);
    return !layers->path.failed;
}

/* Cuts the path short at the first directory that is not public or is hidden. True if it did. */
static bool cut_at_closed_directory(struct etc_layers *layers)
{
    char *path = layers->path.data;
    for (char *slash = path + sizeof ETC; (slash = strchr(slash, '/')) != NULL; *slash++ = '/') {
        struct stat info;
        *slash = '\0';
        if (lstat(path, &info) != 0 || !S_ISDIR(info.st_mode) || !mode_is_public(info.st_mode) ||
            json_integer_value(json_object_get(layers->rules, path)) == ETC_HIDDEN) {
            buffer_truncate(&layers->path, (size_t)(slash - path));
            return true;
        }
    }
    return false;
}

/* A whiteout holds whatever the host later puts under the name. */
static bool cover(struct etc_layers *layers, const char *path, enum etc_rule rule)
{
    struct stat info;
    if (!set_path(layers, path, strlen(path)))
        return false;
    const bool is_closed = cut_at_closed_directory(layers);
    if (!make_node(layers->whiteouts, layers->path.data, S_IFCHR))
        return false;
    if (is_closed || rule == ETC_HIDDEN || lstat(path, &info) != 0)
        return true;
    if (!set_path(layers, path, (size_t)(path_base(path) - path)))
        return false;
    SCOPED_FD from = tree_open(AT_FDCWD, layers->path.data, O_PATH | O_DIRECTORY);
    SCOPED_FD to = open_parent(layers->copies, path);
    return from >= 0 && to >= 0 && set_path(layers, path, strlen(path)) &&
           copy_entry(layers, from, to, info.st_mode & S_IFMT, rule);
}

static bool add_mount_point(struct etc_layers *layers, const char *path)
{
    mode_t type = 0;
    if (type_or_fault(path, &type, NULL) != REMIT_OK || !set_path(layers, path, strlen(path)))
        return false;
    if (layers->whiteouts >= 0) {
        /* The name is all that is needed, and the overlay could not look into a private one. */
        (void)cut_at_closed_directory(layers);
        if (!make_node(layers->whiteouts, layers->path.data, S_IFCHR))
            return false;
    }
    if (type != 0 || string_equal(path, SSH_CONFIG))
        return make_node(layers->copies, path, type == S_IFDIR ? S_IFDIR : S_IFREG);
    SCOPED_FD parent = open_parent(layers->copies, path);
    return parent >= 0;
}

static bool fill(struct etc_layers *layers)
{
    if (layers->whiteouts < 0) {
        SCOPED_FD etc = tree_open(AT_FDCWD, ETC, O_PATH | O_DIRECTORY);
        return set_path(layers, ETC, strlen(ETC)) &&
               copy_entries(layers, etc, layers->copies, ETC_SHOWN);
    }
    if (mknodat(layers->whiteouts, FIRST_WHITEOUT, S_IFCHR, 0) != 0)
        return false;
    const char *path = NULL;
    json_t *rule = NULL;
    json_object_foreach(layers->rules, path, rule)
        if (!cover(layers, path, (enum etc_rule)json_integer_value(rule)))
            return false;
    return true;
}

static remit_status fail_at_path(const struct etc_layers *layers, remit_error *err)
{
    return FAIL_ERRNO(err, REMIT_SETUP, "cannot prepare %.512s for the sandbox",
                      buffer_text(&layers->path));
}

remit_status etc_layers_fill(struct etc_layers *layers, remit_error *err)
{
    layers->rules = json_object();
    if (layers->rules == NULL)
        return FAIL_MEMORY(err);
    TRY(etc_find_rules(layers->rules, err));
    return fill(layers) ? REMIT_OK : fail_at_path(layers, err);
}

remit_status etc_layers_add_mount_points(struct etc_layers *layers, const char *const *paths,
                                         remit_error *err)
{
    for (; *paths != NULL; paths++)
        if (!add_mount_point(layers, *paths))
            return fail_at_path(layers, err);
    /* The route through the proxy is mounted here. */
    struct stat info;
    if (lstat(SSH_CONFIG, &info) == 0 && S_ISREG(info.st_mode) && path_is_public(SSH_CONFIG))
        return REMIT_OK;
    return add_mount_point(layers, SSH_CONFIG) ? REMIT_OK : fail_at_path(layers, err);
}
