/* Init's side of graft.h. */
#include "sandbox/runtime/steps.h"

#include "base/tree.h"
#include "sandbox/runtime/attach.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>

/*
 * A mount travels as one word: its type, its access, whether it is blank, and its path. That of a
 * copy starts with the name of its source.
 */
enum {
    MOUNT_WORD_FIELDS = 3
};

void update_add_mount(struct buffer *fields, const struct mount *mount)
{
    SCOPED(buffer) word = {0};
    buffer_printf(&word, "%d%d%d%s%s", mount->type, mount->access, mount->is_blank,
                  mount->is_copy ? path_base(mount->source) : "", mount->path);
    packet_add_string(fields, "mount", buffer_text(&word));
    fields->failed |= word.failed;
}

static remit_status note_mount(struct mounts *mounts, const char *word, remit_error *err)
{
    const char *name = word + MOUNT_WORD_FIELDS;
    const int len = (int)strcspn(name, "/");
    char source[sizeof((struct copy *)NULL)->path];
    (void)snprintf(source, sizeof source, VIEW_PARTS "/%.*s", len, name);
    return mounts_add(mounts,
                      (struct mount){(char *)name + len, len > 0 ? source : NULL,
                                     (enum mount_type)(word[0] - '0'), (enum access)(word[1] - '0'),
                                     .may_vanish = true, .is_copy = len > 0,
                                     .is_blank = word[2] == '1'},
                      err);
}

static bool is_within_any(const char *path, const char *const *trees)
{
    for (; *trees != NULL; trees++)
        if (path_is_within(path, *trees))
            return true;
    return false;
}

/* Positions name the watched masks, so those that the graft replaces are only disarmed. */
static remit_status note_mounts(struct mounts *mounts, const char *path, const char *const *staying,
                                const char *const *words, remit_error *err)
{
    for (struct mount *mount = mounts->items; mount < mounts->items + mounts->count; mount++)
        if (path_is_within(mount->path, path) && !is_within_any(mount->path, staying))
            mount->type = MOUNT_DIRECTORY;
    for (; *words != NULL; words++)
        TRY(note_mount(mounts, *words, err));
    return REMIT_OK;
}

int update_open_parent(int root, const char *path)
{
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%s", path);
    SCOPED_FD existing = -1;
    char *slash = NULL;
    do {
        slash = strrchr(above, '/');
        *slash = '\0';
        existing = attach_find(root, slash == above ? "/" : above);
    } while (existing < 0 && errno == ENOENT && slash != above);
    SCOPED_FD copy = open_tree(existing, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_clr = MOUNT_ATTR_RDONLY};
    if (copy < 0 || mount_setattr(copy, "", AT_EMPTY_PATH, &change, sizeof change) != 0)
        return -1;
    return attach_make_parent(copy, path + (slash - above));
}

static bool make_name(int root, const char *path, const struct packet *packet, int tree)
{
    SCOPED_FD parent = update_open_parent(root, path);
    const char *name = path_base(path);
    const char *link = packet_get(packet, "link").data;
    struct stat info = {.st_mode = packet_get(packet, "directory").data != NULL ? S_IFDIR : 0};
    if (parent < 0 || (tree >= 0 && fstat(tree, &info) != 0))
        return false;
    if (link != NULL && type_without_links(path) == S_IFLNK)
        unlinkat(parent, name, 0);
    int result = 0;
    if (link != NULL)
        result = symlinkat(link, parent, name);
    else if (S_ISDIR(info.st_mode))
        result = mkdirat(parent, name, 0755);
    else if (tree >= 0)
        result = mknodat(parent, name, S_IFREG | 0644, 0);
    return result == 0 || errno == EEXIST;
}

/* Nothing can be mounted on what the host has removed, so such a mount goes first. */
static bool mount_on_top(int root, const char *path, int tree)
{
    for (;;) {
        SCOPED_FD target = attach_find(root, path);
        if (attach_on(tree, target))
            return true;
        if (target < 0 || errno != ENOENT || umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) != 0)
            return false;
    }
}

/* They are opened first, since the graft hides them. */
static bool mount_over(int root, const char *path, int tree, const char *const *staying)
{
    size_t count = 0;
    while (staying[count] != NULL)
        count++;
    int *kept = calloc(count + 1, sizeof *kept);
    for (size_t i = 0; kept != NULL && i < count; i++)
        kept[i] = attach_find(root, staying[i]);
    bool is_done = kept != NULL && mount_on_top(root, path, tree);
    for (size_t i = 0; kept != NULL && i < count; i++) {
        SCOPED_FD mount = kept[i];
        SCOPED_FD place = attach_find(root, staying[i]);
        is_done = is_done && attach_on(mount, place);
    }
    free(kept);
    return is_done;
}

remit_status graft_mount(struct view *view, int root, struct packet *packet, int tree,
                         remit_error *err)
{
    const char *path = packet_get(packet, "path").data;
    const char *const *staying = packet_take_list(packet, "staying");
    const char *const *words = packet_take_list(packet, "mount");
    if (packet_get(packet, "may_create").data != NULL && !make_name(root, path, packet, tree))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot make it in the sandbox");
    if (tree >= 0 && !mount_over(root, path, tree, staying))
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot mount it in the sandbox");
    if (tree < 0 && *words == NULL)
        return REMIT_OK;
    return note_mounts(&view->mounts, path, staying, words, err);
}
