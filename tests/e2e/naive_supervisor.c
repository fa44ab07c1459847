/*
 * naive_supervisor GRANTED DENIED COMMAND...: the mistake that the race test must catch. It checks
 * the path of each change, and then lets the kernel go on with the call, which reads it again.
 * It knows only the calls that racer.c makes.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRAP(call)                                                                                 \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF)

static const char *granted, *denied;

/* The filter binds this process too, which only ever opens files to read them. */
static int listen_for_changes(void)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        TRAP(SYS_fchmod),
        TRAP(SYS_fchmodat),
        TRAP(SYS_fchownat),
        TRAP(SYS_utimensat),
        TRAP(SYS_linkat),
        TRAP(SYS_unlinkat),
        TRAP(SYS_renameat2),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, O_WRONLY, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof rules / sizeof *rules, rules};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0)
        return -1;
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                        &program);
}

static bool is_below(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/* Asks the kernel, so that the answer was true at one moment. */
static bool is_writable(const char *path)
{
    char link[32], real[PATH_MAX] = "";
    int fd = open(path, O_PATH);
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    bool is_known = readlink(link, real, sizeof real - 1) > 0;
    (void)close(fd);
    return is_known && is_below(real, granted) && !is_below(real, denied);
}

static bool read_name(unsigned pid, __u64 address, char *name, size_t size)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%u/mem", pid);
    int memory = open(path, O_RDONLY);
    ssize_t length = pread(memory, name, size - 1, (off_t)address);
    (void)close(memory);
    return length > 0;
}

/* `first` is the argument with the directory; the next one has the path. */
static bool permits_path(const struct seccomp_notif *call, int first)
{
    static const char self[] = "/proc/self/";
    const int directory = (int)call->data.args[first], number = call->data.nr;
    char name[64] = "", path[128];
    if (number != SYS_fchmod &&
        !read_name(call->pid, call->data.args[first + 1], name, sizeof name))
        return false;
    if (strncmp(name, self, strlen(self)) == 0)
        (void)snprintf(path, sizeof path, "/proc/%u/%s", call->pid, name + strlen(self));
    else if (directory == AT_FDCWD)
        (void)snprintf(path, sizeof path, "/proc/%u/cwd/%s", call->pid, name);
    else
        (void)snprintf(path, sizeof path, "/proc/%u/fd/%d/%s", call->pid, directory, name);

    bool follows = number != SYS_fchmod && number != SYS_unlinkat && number != SYS_renameat2;
    bool creates = number == SYS_openat && (call->data.args[2] & O_CREAT) != 0;
    if (!follows || creates || (number == SYS_linkat && first > 0))
        *strrchr(path, '/') = '\0';
    return is_writable(path);
}

static void answer(int listener)
{
    struct seccomp_notif call = {0};
    if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call) != 0)
        return;
    bool has_two_paths = call.data.nr == SYS_linkat || call.data.nr == SYS_renameat2;
    struct seccomp_notif_resp response = {.id = call.id};
    if (permits_path(&call, 0) && (!has_two_paths || permits_path(&call, 2)))
        response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    else
        response.error = -EACCES;
    (void)ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int main(int argc, char *argv[])
{
    int listener = argc > 3 ? listen_for_changes() : -1;
    if (listener < 0)
        return 2;
    granted = argv[1];
    denied = argv[2];
    pid_t child = fork();
    if (child == 0) {
        execvp(argv[3], argv + 3);
        _exit(127);
    }
    struct pollfd events[] = {{listener, POLLIN}, {(int)syscall(SYS_pidfd_open, child, 0), POLLIN}};
    while (child > 0 && poll(events, 2, -1) > 0 && events[1].revents == 0)
        answer(listener);
    int status = 0;
    return waitpid(child, &status, 0) == child && WIFEXITED(status) ? WEXITSTATUS(status) : 1;
}
