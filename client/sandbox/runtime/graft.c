#include "sandbox/runtime/graft.h"

#include "program/child.h"
#include "program/helper.h"
#include "sandbox/runtime/attach.h"
#include "sandbox/runtime/namespaces.h"
#include "sandbox/runtime/steps.h"
#include "scope/path.h"

#include <fcntl.h>
#include <sys/wait.h>

#define ETC_PATH "/etc"

struct grafting {
    int updates;
    int old_root;
    const struct view *old;
    const struct view *view;
    json_t *old_mounts; /* by path: the position of the last that is mounted there */
    json_t *new_mounts;
    json_t *done; /* the paths that have been grafted */
    int root;     /* of the new view */
};

static bool is_mounted(const struct mount *mount)
{
    return !mount->is_covered && mount->type != MOUNT_DIRECTORY && mount->type != MOUNT_LINK;
}

static json_t *index_mounts(const struct view *view)
{
    json_auto_t *index = json_object();
    for (size_t i = 0; i < view->mounts.count; i++)
        if (!view->mounts.items[i].is_covered &&
            json_object_set_new_nocheck(index, view->mounts.items[i].path,
                                        json_integer((json_int_t)i)) != 0)
            return NULL;
    return json_incref(index);
}

static const struct mount *find_mount(const struct view *view, const json_t *index,
                                      const char *path)
{
    const json_t *position = json_object_get(index, path);
    return position != NULL ? &view->mounts.items[json_integer_value(position)] : NULL;
}

static struct span bytes_of(const struct view *view, const struct mount *mount)
{
    for (size_t i = 0; mount->is_copy && i < view->copy_count; i++)
        if (string_equal(view->copies[i].path, mount->source))
            return view->copies[i].bytes;
    return span_of("");
}

bool graft_is_needed(int root, int host_root, const char *path)
{
    SCOPED_FD shown = attach_find(root, path);
    SCOPED_FD wanted = attach_find(host_root, path);
    struct stat inside;
    struct stat outside;
    return wanted >= 0 && fstat(wanted, &outside) == 0 &&
           (shown < 0 || fstat(shown, &inside) != 0 || inside.st_dev != outside.st_dev ||
            inside.st_ino != outside.st_ino);
}

static bool is_unchanged(const struct grafting *grafting, const char *path)
{
    const struct mount *was = find_mount(grafting->old, grafting->old_mounts, path);
    const struct mount *now = find_mount(grafting->view, grafting->new_mounts, path);
    if (now != NULL && mount_shows_host(now) &&
        graft_is_needed(grafting->old_root, grafting->root, path))
        return false;
    return was != NULL && now != NULL && was->type == now->type && was->is_copy == now->is_copy &&
           (was->type != MOUNT_LINK || string_equal(was->source, now->source)) &&
           (was->tree > 0) == (now->tree > 0) &&
           (was->type != MOUNT_FRAME || was->access == now->access) &&
           span_equal(bytes_of(grafting->old, was), bytes_of(grafting->view, now));
}

/* Processes may be at work in such a mount, so it is moved onto a graft that covers it. */
static bool stays(const struct mount *mount, const char *graft)
{
    return mount_shows_host(mount) && path_is_within(mount->path, graft) &&
           !string_equal(mount->path, graft) && type_without_links(mount->path) == S_IFDIR;
}

/* Does the graft at `graft` show `path`, and no mount that stays? */
static bool is_part_of(const struct view *old, const char *graft, const char *path)
{
    if (!path_is_within(path, graft))
        return false;
    for (size_t i = 0; i < old->mounts.count; i++)
        if (old->mounts.items[i].type == MOUNT_HOST &&
            path_is_within(path, old->mounts.items[i].path) && stays(&old->mounts.items[i], graft))
            return false;
    return true;
}

static bool is_done(const struct grafting *grafting, const char *path)
{
    const char *graft = NULL;
    json_t *value = NULL;
    json_object_foreach(grafting->done, graft, value)
        if (is_part_of(grafting->old, graft, path))
            return true;
    return false;
}

/* Until they are moved, it has masks in their place, since init would not repair what is below. */
static remit_status add_staying(const struct grafting *grafting, const char *path,
                                struct buffer *fields, remit_error *err)
{
    const char *last = NULL;
    for (size_t i = 0; i < grafting->old->mounts.count; i++) {
        const struct mount *mount = &grafting->old->mounts.items[i];
        if (!stays(mount, path) || (last != NULL && path_is_within(mount->path, last)))
            continue;
        last = mount->path;
        packet_add_string(fields, "staying", last);
        if (!masks_mount(grafting->root, &(struct mount){mount->path, .type = MOUNT_MASK}, 0))
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot cover %.512s", last);
    }
    return REMIT_OK;
}

/* Init may make a place to mount on only in the sandbox's own directories. */
static bool lies_in_host(const struct view *view, const struct mount *mount)
{
    if (mount == NULL)
        return true;
    const struct mount *outer = mount->outer > 0 ? &view->mounts.items[mount->outer - 1] : NULL;
    return outer != NULL && outer->type != MOUNT_FRAME && outer->type != MOUNT_PRIVATE;
}

/* A granted path may not exist yet, and what was hidden may have gone. */
static remit_status send_tree(const struct grafting *grafting, const char *path, bool may_create,
                              struct buffer *fields, remit_error *err)
{
    packet_add_string(fields, "path", path);
    packet_add_string(fields, "may_create", may_create ? "" : NULL);
    SCOPED_FD source = attach_find(grafting->root, path);
    SCOPED_FD tree = attach_copy(source, 0);
    if (tree < 0 && errno != ENOENT)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy the mount of %.512s", path);
    TRY_AT(update_graft(grafting->updates, fields, tree, err), err, "%.512s", path);
    return REMIT_OK;
}

static remit_status graft(const struct grafting *grafting, const char *path, bool may_create,
                          remit_error *err)
{
    const struct mounts *mounts = &grafting->view->mounts;
    SCOPED(buffer) fields = {0};
    TRY(add_staying(grafting, path, &fields, err));
    for (const struct mount *mount = mounts->items; mount < mounts->items + mounts->count;
         mount++) {
        if (!is_part_of(grafting->old, path, mount->path))
            continue;
        update_add_mount(&fields, mount);
        /* Init needs a copy's source to put it back, and a command to confirm its program. */
        SCOPED(buffer) of_source = {0};
        if (mount->is_copy)
            TRY(send_tree(grafting, mount->source, true, &of_source, err));
    }
    TRY(send_tree(grafting, path, may_create, &fields, err));
    return json_object_set_new_nocheck(grafting->done, path, json_true()) == 0 ? REMIT_OK
                                                                               : FAIL_MEMORY(err);
}

static remit_status add_name(const struct grafting *grafting, const struct mount *mount,
                             remit_error *err)
{
    SCOPED(buffer) fields = {0};
    packet_add_string(&fields, "path", mount->path);
    packet_add_string(&fields, "may_create", "");
    packet_add_string(&fields, mount->type == MOUNT_LINK ? "link" : "directory",
                      mount->type == MOUNT_LINK ? mount->source : "");
    return update_graft(grafting->updates, &fields, -1, err);
}

static remit_status add_mount(const struct grafting *grafting, const struct mount *mount,
                              remit_error *err)
{
    const struct view *view = grafting->view;
    if (mount->is_covered || is_unchanged(grafting, mount->path) || is_done(grafting, mount->path))
        return REMIT_OK;
    /* Nothing can be made in the sandbox's /etc, so all of it is replaced. */
    const struct mount *etc = find_mount(view, grafting->new_mounts, ETC_PATH);
    if (etc != NULL && etc->tree > 0 && path_is_within(mount->path, ETC_PATH))
        return graft(grafting, ETC_PATH, false, err);
    if (is_mounted(mount))
        return graft(grafting, mount->path, !lies_in_host(view, mount), err);
    return lies_in_host(view, mount) ? REMIT_OK : add_name(grafting, mount, err);
}

static remit_status send_grafts(const struct grafting *grafting, const struct runtime *wider,
                                remit_error *err)
{
    /* Lifted masks come first, since new mounts may lie below them. */
    for (size_t i = 0; i < grafting->old->mounts.count; i++) {
        const struct mount *was = &grafting->old->mounts.items[i];
        const bool hides =
            was->type == MOUNT_MASK || (was->type == MOUNT_FRAME && was->access == ACCESS_NONE);
        if (hides && json_object_get(grafting->new_mounts, was->path) == NULL &&
            !is_done(grafting, was->path))
            TRY(graft(grafting, was->path, false, err));
    }
    for (size_t i = 0; i < grafting->view->mounts.count; i++)
        TRY(add_mount(grafting, &grafting->view->mounts.items[i], err));
    if (wider->tool_names != NULL)
        TRY(graft(grafting, BROKER_NAMES, true, err));
    return update_home_links(grafting->updates, grafting->view->home_links, err);
}

/* The scratch space is in use in the sandbox, and is no part of any graft. */
static remit_status build(struct grafting *grafting, const struct runtime *wider, uid_t user,
                          gid_t group, remit_error *err)
{
    TRY(namespaces_prepare(user, group, err));
    wider->view->tmp_tree = attach_new_bounded_tmpfs(1, "0700");
    wider->view->home_tree = attach_new_bounded_tmpfs(1, "0700");
    int parts = -1;
    TRY(root_build(wider, &parts, err));
    grafting->root = open("/", O_PATH | O_CLOEXEC);
    return send_grafts(grafting, wider, err);
}

struct graft_job {
    struct grafting *grafting;
    const struct runtime *wider;
};

/* After fork(3), which leaves the allocator usable, as a bare clone among threads would not. */
// NOLINTNEXTLINE(readability-non-const-parameter): it is a child_work
static remit_status build_in_namespaces(void *context, int *fd, remit_error *err)
{
    (void)fd;
    const struct graft_job *job = context;
    const uid_t user = geteuid();
    const gid_t group = getegid();
    const pid_t child = namespaces_fork(NAMESPACES_OF_SANDBOX, err);
    if (child < 0)
        return REMIT_SETUP;
    if (child == 0)
        return build(job->grafting, job->wider, user, group, err);
    /* That child gives the answer. */
    helper_reap(child);
    _exit(EXIT_SUCCESS);
}

static remit_status check_is_wider(const struct view *old, const struct view *view,
                                   remit_error *err)
{
    for (size_t i = 0; i < old->mounts.count; i++) {
        const struct mount *mount = &old->mounts.items[i];
        if (mount->type != MOUNT_HOST || mount->is_copy)
            continue;
        mode_t type = 0;
        TRY(type_or_fault(mount->path, &type, err));
        if (view_access(view, mount->path, type) == ACCESS_NONE &&
            view_access(old, mount->path, type) != ACCESS_NONE)
            return FAIL(err, REMIT_DENIED, "the new token does not show %.512s", mount->path);
    }
    if (!string_equal(old->tmp, view->tmp))
        return FAIL(err, REMIT_CONFLICT, "the host's /tmp cannot replace the sandbox's own");
    return REMIT_OK;
}

remit_status graft_view(int updates, int root, const struct view *old, const struct runtime *wider,
                        remit_error *err)
{
    TRY(check_is_wider(old, wider->view, err));
    json_auto_t *old_mounts = index_mounts(old);
    json_auto_t *new_mounts = index_mounts(wider->view);
    json_auto_t *done = json_object();
    if (old_mounts == NULL || new_mounts == NULL || done == NULL)
        return FAIL_MEMORY(err);
    struct grafting grafting = {updates, root, old, wider->view, old_mounts, new_mounts, done};
    return child_run(build_in_namespaces, &(struct graft_job){&grafting, wider}, NULL, err);
}
