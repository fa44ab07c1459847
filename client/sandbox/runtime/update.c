#include "sandbox/runtime/update.h"

#include "base/tree.h"
#include "program/child.h"
#include "sandbox/runtime/attach.h"
#include "sandbox/runtime/namespaces.h"
#include "sandbox/runtime/steps.h"
#include "scope/path.h"

#include <fcntl.h>

/* `tree` is a mount to pass, or -1. */
static remit_status send_update(int channel, enum message_type type, const struct buffer *fields,
                                int tree, remit_error *err)
{
    SCOPED_FD packet = -1;
    TRY(packet_to_file(fields, &packet, err));
    struct message answer;
    if (!channel_send_message(channel, &(struct message){type}, (const int[]){packet, tree},
                              tree >= 0 ? 2 : 1) ||
        !channel_receive(channel, &answer, NULL))
        return FAIL(err, REMIT_SYSTEM, "the sandbox has ended");
    return answer.type == MESSAGE_READY ? REMIT_OK : message_failure(&answer, err);
}

static remit_status ask_init(int channel, enum message_type type, const char *path, int tree,
                             remit_error *err)
{
    SCOPED(buffer) fields = {0};
    packet_add_string(&fields, "path", path);
    return send_update(channel, type, &fields, tree, err);
}

remit_status update_graft(int channel, const struct buffer *fields, int tree, remit_error *err)
{
    return send_update(channel, MESSAGE_GRAFT, fields, tree, err);
}

remit_status update_home_links(int channel, json_t *links, remit_error *err)
{
    SCOPED(buffer) text = {0};
    SCOPED(buffer) fields = {0};
    document_write(&text, links);
    TRY(buffer_check(&text, err));
    packet_add_string(&fields, "links", text.data);
    return send_update(channel, MESSAGE_DIRECTORY, &fields, -1, err);
}

remit_status update_mask(int channel, const char *path, remit_error *err)
{
    return ask_init(channel, MESSAGE_MASK, path, -1, err);
}

struct host_mount {
    const char *path;
    uint64_t attributes;
};

static remit_status copy_mount(void *context, int *tree, remit_error *err)
{
    const struct host_mount *wanted = context;
    if (unshare(NAMESPACES_OF_HOLDER) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot create user and mount namespaces");
    const int source = tree_open(AT_FDCWD, wanted->path, O_PATH | O_NOFOLLOW);
    *tree = attach_copy(source, wanted->attributes | MOUNT_ATTR_NODEV);
    return *tree >= 0 ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot copy its mount");
}

/* Init has left the host's mounts behind, so a child with namespaces of its own copies this one. */
remit_status update_copy_from_host(const char *path, uint64_t attributes, int *tree,
                                   remit_error *err)
{
    return child_run(copy_mount, &(struct host_mount){path, attributes}, tree, err);
}

remit_status update_attach(int channel, const char *path, remit_error *err)
{
    SCOPED_FD tree = -1;
    mode_t type = 0;
    TRY(type_or_fault(path, &type, err));
    if (type != 0)
        TRY(update_copy_from_host(path, MOUNT_ATTR_RDONLY, &tree, err));
    return ask_init(channel, MESSAGE_ATTACH, path, tree, err);
}

static bool replace_mount(int root, const char *path, int tree)
{
    SCOPED_FD parent = update_open_parent(root, path);
    const char *name = path_base(path);
    if (parent < 0)
        return false;
    while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
        continue;
    if (unlinkat(parent, name, 0) != 0 && errno != ENOENT &&
        unlinkat(parent, name, AT_REMOVEDIR) != 0)
        return false;
    if (tree < 0)
        return true;
    struct stat info;
    if (fstat(tree, &info) != 0 ||
        (S_ISDIR(info.st_mode) ? mkdirat(parent, name, 0) : mknodat(parent, name, S_IFREG, 0)) != 0)
        return false;
    return attach_at(tree, root, path);
}

static remit_status link_home(struct view *view, const struct packet *packet, remit_error *err)
{
    json_t *links = NULL;
    TRY(document_parse_object(packet_get(packet, "links"), &links, err));
    json_decref(view->home_links);
    view->home_links = links;
    command_link_home(links);
    return REMIT_OK;
}

static remit_status apply(struct view *view, struct incoming *request, remit_error *err)
{
    TRY(packet_read(request->fds.items[0], &request->packet, err));
    const char *path = packet_get(&request->packet, "path").data;
    SCOPED_FD root = open("/", O_PATH | O_CLOEXEC);
    const int tree = request->fds.count > 1 ? request->fds.items[1] : -1;
    if (request->message.type == MESSAGE_GRAFT)
        return graft_mount(view, root, &request->packet, tree, err);
    if (request->message.type == MESSAGE_DIRECTORY)
        return link_home(view, &request->packet, err);
    if (request->message.type == MESSAGE_ATTACH) {
        if (!replace_mount(root, path, tree))
            return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot mount it");
        return REMIT_OK;
    }
    /* It is not blank, since git may track it. */
    const struct mount mask = {(char *)path, NULL, MOUNT_MASK, .may_vanish = true};
    TRY(mounts_add(&view->mounts, mask, err));
    return masks_mount(root, &mask, 0) ? REMIT_OK : FAIL_ERRNO(err, REMIT_SYSTEM, "cannot mask it");
}

remit_status update_serve(const struct runtime *runtime, remit_error *err)
{
    SCOPED(incoming) request = {0};
    if (!channel_receive_fds(runtime->updates, &request.message, &request.fds) ||
        request.fds.count == 0)
        return FAIL(err, REMIT_SYSTEM, "the supervisor has gone");
    const remit_status status = apply(runtime->view, &request, err);
    /* What cannot be hidden ends the sandbox. */
    if (status != REMIT_OK && request.message.type == MESSAGE_MASK)
        TRY_AT(status, err, "a denied path has appeared");
    if (status == REMIT_OK)
        channel_send(runtime->updates, MESSAGE_READY, 0, -1);
    else
        channel_send_error(runtime->updates, MESSAGE_FAILED, err);
    return REMIT_OK;
}
