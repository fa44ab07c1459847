/* From a view's points to its mounts: a point is mounted where it differs from what encloses it. */
#include "sandbox/plan/view.h"

#include "scope/path.h"

#include <sys/mman.h>

enum {
    MOUNTS_MAX = 50000,
    WATCHED_MAX = 256 /* each takes a descriptor in the supervisor */
};

remit_status mounts_add(struct mounts *list, struct mount mount, remit_error *err)
{
    if (list->count == MOUNTS_MAX)
        return FAIL(err, REMIT_SETUP,
                    "the token needs more than %d mounts; deny whole directories instead",
                    MOUNTS_MAX);
    struct mount *items = array_grow(list->items, list->count, sizeof *items);
    if (items == NULL)
        return FAIL_MEMORY(err);
    list->items = items;
    struct mount *copy = &items[list->count++];
    *copy = mount;
    copy->path = copy->source = NULL;
    TRY(string_copy(mount.path, &copy->path, err));
    return mount.source == NULL ? REMIT_OK : string_copy(mount.source, &copy->source, err);
}

void mounts_clear(struct mounts *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].path);
        free(list->items[i].source);
    }
    free(list->items);
}

void view_release_copies(struct view *view)
{
    for (size_t i = 0; i < view->copy_count; i++) {
        munmap((void *)view->copies[i].bytes.data, view->copies[i].bytes.len);
        view->copies[i].bytes = (struct span){0};
    }
}

void view_clear(struct view *view)
{
    mounts_clear(&view->points);
    mounts_clear(&view->mounts);
    placeholders_clear(&view->placeholders);
    view_release_copies(view);
    free(view->copies);
    json_decref(view->deny_targets);
    json_decref(view->roots);
    json_decref(view->dropped_roots);
    json_decref(view->guarded);
    json_decref(view->home_links);
    json_decref(view->variables);
}

/* A tree's paths follow its own directly. At one path, what shows comes before what limits. */
static int compare(const void *left, const void *right)
{
    const struct mount *a = left;
    const struct mount *b = right;
    size_t at = 0;
    while (a->path[at] == b->path[at] && a->path[at] != '\0')
        at++;
    int a_rank = a->path[at] == '/' ? 1 : 2 * (unsigned char)a->path[at];
    int b_rank = b->path[at] == '/' ? 1 : 2 * (unsigned char)b->path[at];
    if (a_rank != b_rank)
        return a_rank - b_rank;
    if (a->type != b->type)
        return (int)a->type - (int)b->type;
    if (a->is_tracked != b->is_tracked)
        return (int)b->is_tracked - (int)a->is_tracked;
    return (int)a->may_vanish - (int)b->may_vanish;
}

/*
 * The mount that the path lies in, or NULL for the bare root. It moves when a mount is added. Paths
 * come in order, so only the last mount and those around it can hold the next.
 */
static struct mount *enclosing(const struct mounts *mounts, const char *path)
{
    for (size_t at = mounts->count; at > 0; at = mounts->items[at - 1].outer) {
        struct mount *mount = &mounts->items[at - 1];
        if (mount->type != MOUNT_DIRECTORY && path_is_within(path, mount->path))
            return mount;
    }
    return NULL;
}

static remit_status add_mount(struct view *view, struct mount mount, remit_error *err)
{
    const struct mount *outer = enclosing(&view->mounts, mount.path);
    mount.outer = outer != NULL ? (size_t)(outer - view->mounts.items) + 1 : 0;
    return mounts_add(&view->mounts, mount, err);
}

bool view_blanks(const struct view *view, const char *path)
{
    const char *name = path_base(path);
    return view->blanks_dotenv && (string_starts(name, ".env.") || string_ends(name, ".env"));
}

static enum access host_access(const struct mount *mount)
{
    return mount != NULL && (mount->type == MOUNT_HOST || mount->type == MOUNT_SELF) ? mount->access
                                                                                     : ACCESS_NONE;
}

/* Mounts each directory between `outer` and `path`; a frame only the first of them. */
static remit_status mount_between(struct view *view, size_t outer_len, const struct mount *inner,
                                  enum mount_type type, remit_error *err)
{
    for (const char *slash = inner->path + outer_len;
         *slash != '\0' && (slash = strchr(slash + 1, '/')) != NULL;) {
        SCOPED(buffer) directory = {0};
        buffer_add(&directory, inner->path, (size_t)(slash - inner->path));
        TRY(buffer_check(&directory, err));
        TRY(add_mount(view,
                      (struct mount){directory.data, NULL, type, ACCESS_WRITE, inner->may_vanish},
                      err));
        if (type == MOUNT_FRAME)
            break;
    }
    return REMIT_OK;
}

static remit_status arrange_limit(struct view *view, struct mount point, const struct mount *outer,
                                  remit_error *err)
{
    enum access around = host_access(outer);
    bool is_same_path = around != ACCESS_NONE && string_equal(outer->path, point.path);
    if (around == ACCESS_NONE || outer->is_program ||
        (!point.is_copy && point.access >= around && (around != ACCESS_WRITE || is_same_path)))
        return REMIT_OK;
    if (view->is_supervised && point.access != ACCESS_NONE && !point.is_copy)
        return REMIT_OK;
    /* A mount point cannot be renamed, so no ancestor can carry the limited path away. */
    if (around == ACCESS_WRITE && !view->is_supervised)
        TRY(mount_between(view, strlen(outer->path), &point, MOUNT_SELF, err));
    point.type = point.access == ACCESS_NONE ? MOUNT_MASK : MOUNT_SELF;
    point.is_blank = !point.is_tracked && view_blanks(view, point.path);
    return add_mount(view, point, err);
}

static remit_status arrange_point(struct view *view, struct mount point, remit_error *err)
{
    struct mount *outer = enclosing(&view->mounts, point.path);
    if (point.type == MOUNT_SELF || (point.is_copy && host_access(outer) != ACCESS_NONE))
        return arrange_limit(view, point, outer, err);

    bool is_own = point.type == MOUNT_PRIVATE || point.type == MOUNT_DEVICE;
    bool is_shown = host_access(outer) >= (point.type == MOUNT_HOST ? point.access : ACCESS_READ);
    /* The baseline's /etc lacks files that a grant shows. */
    if (is_shown && point.type == MOUNT_HOST && outer->tree > 0)
        is_shown = false;
    bool is_taken = outer != NULL && point.type != MOUNT_HOST &&
                    (outer->type == MOUNT_MASK || string_equal(outer->path, point.path));
    if (!is_own &&
        (is_shown || is_taken || string_equal(point.path, "/") ||
         path_is_within(point.path, "/proc") || (outer != NULL && outer->type == MOUNT_LINK)))
        return REMIT_OK;

    point.is_covered = view->is_supervised && point.type == MOUNT_HOST &&
                       host_access(outer) != ACCESS_NONE && outer->tree <= 0;
    if (outer != NULL && outer->type == MOUNT_MASK)
        outer->type = MOUNT_FRAME;
    /* Without a frame, a write beside a granted path would seem to work, and be lost. */
    if (outer != NULL && outer->type == MOUNT_PRIVATE) {
        TRY(mount_between(view, strlen(outer->path), &point, MOUNT_FRAME, err));
        if (point.type == MOUNT_DIRECTORY &&
            enclosing(&view->mounts, point.path)->type == MOUNT_PRIVATE)
            point = (struct mount){point.path, NULL, MOUNT_FRAME, ACCESS_READ};
    }
    return add_mount(view, point, err);
}

remit_status view_arrange(struct view *view, remit_error *err)
{
    qsort(view->points.items, view->points.count, sizeof *view->points.items, compare);
    for (size_t i = 0; i < view->points.count; i++)
        TRY(arrange_point(view, view->points.items[i], err));
    size_t watched = 0;
    for (size_t i = 0; view->is_supervised && i < view->mounts.count && watched < WATCHED_MAX;
         i++) {
        struct mount *mount = &view->mounts.items[i];
        mount->is_watched =
            mount->type == MOUNT_MASK && !mount->is_blank && !baseline_holds(mount->path);
        watched += mount->is_watched;
    }
    return REMIT_OK;
}
