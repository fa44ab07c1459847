/* Building the sandbox's root from a view. It runs in init, inside the new namespaces. */
#include "sandbox/runtime/steps.h"

#include "base/tree.h"
#include "sandbox/runtime/attach.h"
#include "scope/path.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define FAIL_MOUNT(err, path)                                                                      \
    FAIL_ERRNO(err, REMIT_SETUP, "cannot mount %.512s in the sandbox", path)

static bool mount_new(int root, const char *path, const char *type, const char *const options[],
                      unsigned attributes)
{
    SCOPED_FD tree = attach_new(type, options, attributes);
    return attach_at(tree, root, path);
}

static bool mount_tmpfs(int root, const char *path, const char *mode)
{
    return mount_new(root, path, "tmpfs", (const char *const[]){"mode", mode, NULL},
                     MOUNT_ATTR_NODEV);
}

static bool make_read_only(int root, const char *path)
{
    SCOPED_FD mount = attach_find(root, path);
    return attach_seal(mount);
}

static int open_source(int root, const struct mount *mount)
{
    if (mount->is_copy)
        return attach_find(root, mount->source);
    return tree_open(AT_FDCWD, mount->path, O_PATH);
}

static bool mount_one(int root, const struct view *view, size_t index)
{
    const struct mount *mount = &view->mounts.items[index];
    /* A device stays writable on a read-only mount, but its mode and owner do not. */
    bool writable =
        mount->access == ACCESS_WRITE && mount->type != MOUNT_DEVICE && !view->is_supervised;
    uint64_t attributes = (writable ? 0U : MOUNT_ATTR_RDONLY) |
                          (path_is_within(mount->path, "/dev") ? 0U : MOUNT_ATTR_NODEV);
    if (mount->is_covered)
        return true;
    /* A root that is absent now is attached there later. */
    if (view_follows(view, mount))
        fd_clear(&(int){attach_make_parent(root, mount->path)});
    switch (mount->type) {
    case MOUNT_SELF:
    case MOUNT_MASK:
        return masks_mount(root, mount, index);
    case MOUNT_FRAME:
        return mount_tmpfs(root, mount->path, mount->access == ACCESS_NONE ? "0111" : "0755");
    case MOUNT_PRIVATE:
        return attach_at(string_equal(mount->path, VIEW_HOME) ? view->home_tree : view->tmp_tree,
                         root, mount->path);
    case MOUNT_DIRECTORY:
        return attach_make_directory(root, mount->path, 0755);
    case MOUNT_LINK:
        return attach_make_link(root, mount->path, mount->source);
    default:
        if (mount->tree > 0)
            return attach_at(mount->tree, root, mount->path);
        return attach_copy_at(root, mount->path, open_source(root, mount), attributes) ||
               (mount->may_vanish && errno == ENOENT);
    }
}

static bool mount_shared_memory(int root, int64_t size)
{
    SCOPED_FD tree = attach_new_bounded_tmpfs(size, "1777");
    return attach_at(tree, root, "/dev/shm");
}

static bool build_dev(int root, const struct runtime *runtime)
{
    static const char *const links[][2] = {{"/dev/fd", "/proc/self/fd"},
                                           {"/dev/stdin", "/proc/self/fd/0"},
                                           {"/dev/stdout", "/proc/self/fd/1"},
                                           {"/dev/stderr", "/proc/self/fd/2"},
                                           {"/dev/ptmx", "pts/ptmx"}};
    bool built = mount_tmpfs(root, "/dev", "0755") &&
                 mount_shared_memory(root, runtime->shared_memory_size) &&
                 mount_new(root, "/dev/pts", "devpts",
                           (const char *const[]){"ptmxmode", "0666", "mode", "0620", NULL},
                           MOUNT_ATTR_NOEXEC) &&
                 masks_make(root, runtime->view);
    for (size_t i = 0; built && i < COUNT(links); i++)
        built = attach_make_link(root, links[i][0], links[i][1]);

    /* ttyname(3) must find the caller's terminal somewhere in /dev. */
    if (!built || runtime->terminal == NULL)
        return built;
    return attach_copy_at(root, "/dev/console", tree_open(AT_FDCWD, runtime->terminal, O_PATH),
                          MOUNT_ATTR_RDONLY);
}

/* Root may write to /proc/sys, and read these, without any capability. Init is not shown at all. */
static bool build_proc(int root)
{
    static const char *const private_files[] = {
        "/proc/keys",       "/proc/timer_list", "/proc/vmallocinfo", "/proc/slabinfo",
        "/proc/kpageflags", "/proc/kpagecount", "/proc/kpagecgroup", "/proc/cmdline"};
    bool built =
        mount_new(root, "/proc", "proc", (const char *const[]){"hidepid", "ptraceable", NULL},
                  MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC);
    for (size_t i = 0; built && i < COUNT(private_files); i++)
        built = masks_mount(
            root, &(struct mount){(char *)private_files[i], .type = MOUNT_MASK, .may_vanish = true},
            0);
    return built;
}

/* A script that joins its standard input and output to HOST PORT through the proxy. */
static void write_connector(uint16_t proxy_port, struct buffer *out)
{
    buffer_printf(out,
                  "#!/bin/bash\n"
                  "host=$1; [[ $host == *:* ]] && host=[$host]\n"
                  "exec 3<>/dev/tcp/127.0.0.1/%u || exit\n"
                  "printf 'CONNECT %%s:%%s HTTP/1.1\\r\\n\\r\\n' \"$host\" \"$2\" >&3\n"
                  "read -r _ status _ <&3\n"
                  "while read -r line <&3 && [[ $line != $'\\r' ]]; do :; done\n"
                  "[[ $status == 200 ]] || { cat <&3 >&2; exit 1; }\n"
                  "cat <&0 >&3 2>&- &\n"
                  "exec cat <&3\n",
                  proxy_port);
}

static bool shows_host_etc(const struct view *view)
{
    return view_access(view, "/etc/ssh", S_IFDIR) != ACCESS_NONE ||
           view_access(view, "/etc", S_IFDIR) != ACCESS_NONE;
}

static bool add_ssh_route(int root, const struct runtime *runtime)
{
    static const char config[] = "ProxyCommand " VIEW_PARTS "/connect %h %p\n"
                                 "UserKnownHostsFile " VIEW_HOME "/.ssh/known_hosts\n"
                                 "UpdateHostKeys no\n";
    SCOPED(buffer) script = {0};
    write_connector(runtime->proxy_port, &script);
    if (script.failed ||
        !attach_make_file(root, VIEW_PARTS "/connect", 0555, buffer_span(&script)) ||
        !attach_make_file(root, VIEW_PARTS "/ssh_config", 0444, span_of(config)))
        return false;
    /* Where the token shows the host's /etc, nothing may be created in it. */
    SCOPED_FD existing = attach_find(root, "/etc/ssh/ssh_config");
    return (existing < 0 && shows_host_etc(runtime->view)) ||
           attach_copy_at(root, "/etc/ssh/ssh_config", attach_find(root, VIEW_PARTS "/ssh_config"),
                          MOUNT_ATTR_RDONLY);
}

static bool listen_for_calls(int root, int listener)
{
    struct sockaddr_un address = {AF_UNIX};
    memcpy(address.sun_path, "." BROKER_SOCKET, sizeof "." BROKER_SOCKET);
    return fchdir(root) == 0 && bind(listener, (struct sockaddr *)&address, sizeof address) == 0 &&
           listen(listener, SOMAXCONN) == 0;
}

/* A wider view needs only the names, and has no listener. */
static bool add_shims(int root, const struct runtime *runtime)
{
    bool added =
        (runtime->broker_listener < 0 || listen_for_calls(root, runtime->broker_listener)) &&
        attach_copy_at(root, BROKER_SHIM, open(runtime->shim, O_PATH | O_CLOEXEC),
                       MOUNT_ATTR_RDONLY);
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(runtime->tool_names, name, value) {
        char path[PATH_MAX];
        (void)snprintf(path, sizeof path, BROKER_NAMES "/%s", name);
        added = added && attach_make_link(root, path, BROKER_SHIM);
    }
    return added;
}

static remit_status fill_root(int root, const struct runtime *runtime, int *parts, remit_error *err)
{
    const struct mounts *mounts = &runtime->view->mounts;
    if (!build_dev(root, runtime))
        return FAIL_MOUNT(err, "a private /dev");
    if (!build_proc(root))
        return FAIL_MOUNT(err, "a private /proc");
    SCOPED_FD own = attach_find(root, VIEW_PARTS);
    if (runtime->view->is_supervised && (*parts = attach_copy(own, 0)) < 0)
        return FAIL_MOUNT(err, VIEW_PARTS);
    for (size_t i = 0; i < runtime->view->copy_count; i++) {
        const struct copy *copy = &runtime->view->copies[i];
        if (!attach_make_file(root, copy->path, copy->mode, copy->bytes))
            return FAIL_MOUNT(err, "the copy of a pinned file");
    }
    if (runtime->tool_names != NULL && !add_shims(root, runtime))
        return FAIL_MOUNT(err, runtime->shim);
    for (size_t i = 0; i < mounts->count; i++)
        if (!mount_one(root, runtime->view, i))
            return FAIL_MOUNT(err, mounts->items[i].path);
    if (runtime->proxy_port != 0 && !add_ssh_route(root, runtime))
        return FAIL_MOUNT(err, "/etc/ssh/ssh_config");

    for (size_t i = 0; i < mounts->count; i++)
        if (mounts->items[i].type == MOUNT_FRAME && !make_read_only(root, mounts->items[i].path))
            return FAIL_MOUNT(err, mounts->items[i].path);
    return make_read_only(root, "/dev") && attach_seal(root) ? REMIT_OK : FAIL_MOUNT(err, "/");
}

/* The new root lies on top of the old, which absolute paths go on reaching until the pivot. */
remit_status root_build(const struct runtime *runtime, int *parts, remit_error *err)
{
    if (mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot mount inside a user namespace");
    SCOPED_FD root =
        attach_new("tmpfs", (const char *const[]){"mode", "0755", NULL}, MOUNT_ATTR_NODEV);
    if (root < 0 || move_mount(root, "", AT_FDCWD, "/", MOVE_MOUNT_F_EMPTY_PATH) != 0)
        return FAIL_MOUNT(err, "a new root");
    mode_t mask = umask(0);
    TRY(fill_root(root, runtime, parts, err));
    umask(mask);
    if (fchdir(root) != 0 || syscall(SYS_pivot_root, ".", ".") != 0 ||
        umount2(".", MNT_DETACH) != 0 || chdir("/") != 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot move into the new root");
    return REMIT_OK;
}
