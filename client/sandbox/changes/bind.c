/* Binding a command's Unix socket to a path in one of the host's trees. */
#include "sandbox/changes/call.h"

#include "scope/path.h"

#include <fcntl.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>

/* There is no bindat(2), but this thread has a working directory of its own. */
static int bind_in_parent(const struct call *call, int socket, const struct change_end *end)
{
    struct sockaddr_un address = {AF_UNIX};
    const size_t len = strlen(path_base(end->resolved.path));
    errno = ENAMETOOLONG;
    if (len > sizeof address.sun_path || fchdir(end->parent) != 0)
        return -1;
    memcpy(address.sun_path, path_base(end->resolved.path), len);
    const mode_t own = call_take_umask(call);
    const int bound = bind(socket, (const struct sockaddr *)&address, sizeof address);
    umask(own);
    return chdir("/") == 0 ? bound : -1;
}

/* The directory from which `spelled` leads to `path` by its names alone. */
static bool find_start(const char *spelled, const char *path, char out[PATH_MAX])
{
    SCOPED(buffer) names = {0};
    for (struct span rest = span_of(spelled), name; path_next(&rest, &name);)
        if (!span_equal(name, span_of(".")))
            buffer_printf(&names, "/%.*s", (int)name.len, name.data);
    if (names.failed || !string_ends(path, buffer_text(&names)))
        return false;
    const size_t len = strlen(path) - names.len;
    (void)snprintf(out, PATH_MAX, "%.*s/", (int)len, path);
    return spelled[0] != '/' || len == 0;
}

/*
 * A socket reports the address that it was bound by, and servers pass that on to their clients. So
 * a child binds it as spelled, among mounts that follow no link. There it can only lead to `end`.
 */
static bool bind_as_spelled(const struct call *call, int socket, const char *spelled,
                            const struct change_end *end)
{
    char start[PATH_MAX];
    if (strchr(spelled, '/') == NULL || !find_start(spelled, end->resolved.path, start))
        return false;
    struct sockaddr_un address = {AF_UNIX};
    memcpy(address.sun_path, spelled, strnlen(spelled, sizeof address.sun_path));
    struct mount_attr no_links = {.attr_set = MOUNT_ATTR_NOSYMFOLLOW};
    const mode_t own = call_take_umask(call);
    const pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWNS, 0, 0, 0, 0);
    if (child == 0) {
        const bool is_bound =
            mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &no_links, sizeof no_links) == 0 &&
            chdir(start) == 0 &&
            bind(socket, (const struct sockaddr *)&address, sizeof address) == 0;
        syscall(SYS_exit_group, is_bound ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    umask(own);
    int status = 0;
    return child > 0 && waitpid(child, &status, (int)__WCLONE) == child && status == 0;
}

int serve_bind(const struct call *call)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    const size_t len = (socklen_t)call->values[2];
    struct sockaddr_un address = {0};
    if (len <= start || len > sizeof address ||
        !thread_read(call->thread, call->values[1], &address, len) ||
        address.sun_family != AF_UNIX || address.sun_path[0] == '\0')
        return CALL_CONTINUE;
    char path[sizeof address.sun_path + 1] = {0};
    memcpy(path, address.sun_path, sizeof address.sun_path);
    SCOPED_FD socket = thread_take_fd(call->thread, (int)call->values[0]);
    int family = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family}) != 0 ||
        family != AF_UNIX)
        return CALL_CONTINUE;

    SCOPED(change) change;
    change_init(&change, CHANGE_CREATE);
    change.new_type = S_IFSOCK;
    SCOPED(location) location = LOCATION_INIT;
    locate_path(call, AT_FDCWD, path, 0, &location, &change.target);
    int answer = expect_absent(call, &location, &change.target, S_IFSOCK);
    if (answer != 0 || (answer = call_permit(call, &change)) != 0)
        return answer == -EEXIST ? -EADDRINUSE : answer;
    if (bind_as_spelled(call, socket, path, &change.target))
        return call_finish(call, &change, 0);
    return call_finish(call, &change, bind_in_parent(call, socket, &change.target));
}
