/*
 * Making the sandbox's /etc as one mount, in a child with a mount namespace of its own.
 *
 * It is an overlay on the host's, so that nothing needs to be searched. An overlay reads with the
 * rights of whoever made it: root makes it as nobody, and so the kernel refuses root, at any time,
 * what it would refuse anyone. Where there can be no overlay, it is a copy of what is public.
 *
 * The child fills the layers, waits for MESSAGE_ATTACH with the view's mount points, and answers
 * with the mount.
 */
#include "sandbox/plan/baseline.h"
#include "sandbox/plan/baseline_parts.h"

#include "base/file.h"
#include "base/tree.h"
#include "program/channel.h"
#include "program/child.h"
#include "program/helper.h"
#include "program/packet.h"
#include "program/process.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* A directory that every host has, and that the child can do without. */
#define LAYERS "/proc"
#define ATTRIBUTES (MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID)
#define FAIL_TO_MOUNT(err) FAIL_ERRNO(err, REMIT_SETUP, "cannot mount /etc in the sandbox")

enum {
    NOBODY = 65534,
    MOUNT_TABLE_MAX = 16 * 1024 * 1024,
    MOUNT_POINT_FIELD = 5
};

/* An overlay would show what lies under such a mount, as under a container's /etc/hosts. */
static bool may_have_mounts_in_etc(void)
{
    SCOPED(buffer) table = {0};
    if (file_read("/proc/self/mountinfo", MOUNT_TABLE_MAX, &table, NULL) != REMIT_OK)
        return true;
    for (struct span rest = buffer_span(&table), line, field; span_split(&rest, '\n', &line);) {
        for (int i = 0; i < MOUNT_POINT_FIELD; i++)
            span_split(&line, ' ', &field);
        if (span_skip(&field, ETC "/"))
            return true;
    }
    return false;
}

static bool write_setting(const char *path, const char *value)
{
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    return fd >= 0 && file_write_fd(fd, span_of(value));
}

/* Files can be made only under ids that are mapped, and only a dumpable process may map them. */
static bool enter_user_namespace(void)
{
    char user[sizeof "4294967295 4294967295 1"];
    char group[sizeof user];
    (void)snprintf(user, sizeof user, "%u %u 1", geteuid(), geteuid());
    (void)snprintf(group, sizeof group, "%u %u 1", getegid(), getegid());
    return unshare(CLONE_NEWUSER) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 &&
           write_setting("/proc/self/setgroups", "deny") &&
           write_setting("/proc/self/uid_map", user) &&
           write_setting("/proc/self/gid_map", group) && prctl(PR_SET_DUMPABLE, 0) == 0;
}

/* Only for files: under nobody's real id, that user's processes could signal or trace this one. */
static bool read_as_nobody(void)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct only_mounting[2] = {{1U << CAP_SYS_ADMIN, 1U << CAP_SYS_ADMIN}};
    (void)setfsgid(NOBODY);
    (void)setfsuid(NOBODY);
    return setfsgid(NOBODY) == NOBODY && setfsuid(NOBODY) == NOBODY && setgroups(0, NULL) == 0 &&
           syscall(SYS_capset, &header, only_mounting) == 0;
}

static int make_layer(const char *path)
{
    return mkdir(path, 0755) == 0 ? tree_open(AT_FDCWD, path, O_PATH | O_DIRECTORY) : -1;
}

static int mount_overlay(void)
{
    SCOPED_FD context = fsopen("overlay", FSOPEN_CLOEXEC);
    if (context < 0 ||
        fsconfig(context, FSCONFIG_SET_STRING, "lowerdir",
                 LAYERS "/copies:" LAYERS "/whiteouts:" ETC, 0) != 0 ||
        fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) != 0)
        return -1;
    return fsmount(context, FSMOUNT_CLOEXEC, ATTRIBUTES);
}

static int mount_copies(int copies)
{
    SCOPED_FD tree = open_tree(copies, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    struct mount_attr change = {.attr_set = ATTRIBUTES};
    if (tree < 0 || mount_setattr(tree, "", AT_EMPTY_PATH, &change, sizeof change) != 0)
        return -1;
    return fd_take(&tree);
}

static remit_status prepare_layers(bool is_overlay, struct etc_layers *layers, remit_error *err)
{
    umask(0);
    if (((!is_overlay || geteuid() != 0) && !enter_user_namespace()) || unshare(CLONE_NEWNS) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot create user and mount namespaces");
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("tmpfs", LAYERS, "tmpfs", MS_NODEV | MS_NOSUID, "mode=0755") != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot mount inside a user namespace");
    if ((layers->copies = make_layer(LAYERS "/copies")) < 0 ||
        (is_overlay && (layers->whiteouts = make_layer(LAYERS "/whiteouts")) < 0))
        return FAIL_TO_MOUNT(err);
    return etc_layers_fill(layers, err);
}

struct etc_job {
    bool may_overlay;
    int channel;
};

static remit_status build(void *context, int *out, remit_error *err)
{
    const struct etc_job *job = context;
    const int kept[] = {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, job->channel};
    descriptors_keep_only(kept, COUNT(kept));
    const bool is_overlay = job->may_overlay && !may_have_mounts_in_etc();
    SCOPED(etc_layers) layers = {-1, -1};
    const remit_status prepared = prepare_layers(is_overlay, &layers, err);
    /* Even a failure waits, since an answer would be lost if the request were left unread. */
    struct message request;
    SCOPED_FD file = -1;
    if (!channel_receive(job->channel, &request, &file))
        return FAIL(err, REMIT_SYSTEM, "the view needs no /etc");
    TRY(prepared);
    SCOPED(packet) points = {0};
    TRY(packet_read(file, &points, err));
    TRY(etc_layers_add_mount_points(&layers, packet_take_list(&points, "path"), err));
    if (!is_overlay)
        *out = mount_copies(layers.copies);
    else if (geteuid() != 0 || read_as_nobody())
        *out = mount_overlay();
    return *out >= 0 ? REMIT_OK : FAIL_TO_MOUNT(err);
}

static remit_status start(struct etc_builder *builder, bool may_overlay, remit_error *err)
{
    TRY(child_fork(&builder->pid, &builder->channel, err));
    if (builder->pid == 0)
        child_work_and_answer(build, &(struct etc_job){may_overlay, builder->channel},
                              builder->channel);
    return REMIT_OK;
}

void etc_builder_start(struct etc_builder *builder)
{
    const remit_status ignored = start(builder, true, NULL);
    (void)ignored;
}

void etc_builder_clear(struct etc_builder *builder)
{
    if (builder->pid == 0)
        return;
    /* Another child may have a copy of the descriptor. */
    shutdown(builder->channel, SHUT_RDWR);
    fd_clear(&builder->channel);
    helper_reap(builder->pid);
    *builder = (struct etc_builder){0};
}

static remit_status finish(const struct etc_builder *builder, const struct view *view, int *out,
                           remit_error *err)
{
    SCOPED(buffer) fields = {0};
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (point->type == MOUNT_HOST && string_starts(point->path, ETC "/"))
            packet_add_string(&fields, "path", point->path);
    }
    SCOPED_FD file = -1;
    TRY(packet_to_file(&fields, &file, err));
    if (!channel_send_message(builder->channel, &(struct message){MESSAGE_ATTACH}, &file, 1))
        return FAIL(err, REMIT_SYSTEM, "cannot prepare the sandbox's /etc");
    return child_await_answer(builder->channel, out, err);
}

static remit_status make_now(const struct view *view, bool may_overlay, int *out, remit_error *err)
{
    SCOPED(etc_builder) builder = {0};
    TRY(start(&builder, may_overlay, err));
    return finish(&builder, view, out, err);
}

/* Such a grant's mount point must come and go with the file, and an overlay cannot be changed. */
static bool has_writable_grant(const struct view *view)
{
    for (size_t i = 0; i < view->points.count; i++) {
        const struct mount *point = &view->points.items[i];
        if (view_follows(view, point) && string_starts(point->path, ETC "/"))
            return true;
    }
    return false;
}

static remit_status make_best(const struct view *view, int *out, remit_error *err)
{
    if (view->etc_builder != NULL && view->etc_builder->pid != 0)
        return finish(view->etc_builder, view, out, err);
    return make_now(view, true, out, err);
}

remit_status etc_make_tree(const struct view *view, int *out, remit_error *err)
{
    if (!has_writable_grant(view) && make_best(view, out, err) == REMIT_OK)
        return REMIT_OK;
    return make_now(view, false, out, err);
}
