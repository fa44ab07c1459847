/*
 * The calls that can fail, and how. An errno such as ENOENT is left out where only a kernel that
 * lied about a file could give it.
 */
#include "injector.h"

#include <errno.h>
#include <fcntl.h>
#include <gnutls/gnutls.h>
#include <linux/magic.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <stddef.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MEMORY CAUSES(ENOMEM)
#define DESCRIPTOR CAUSES(EMFILE, ENOMEM)
#define PROCESS CAUSES(EAGAIN)
#define DISK CAUSES(EIO)
#define LOOKUP CAUSES(ENOMEM, EIO)
#define OPEN CAUSES(EMFILE, EIO)
#define GROWTH CAUSES(ENOSPC, EIO)
#define SEND CAUSES(ENOBUFS)

/* Integers and pointers travel alike, and passing on arguments that were not given is harmless. */
typedef long any_call(long a, long b, long c, long d, long e, long f, long g);

#define WRAP_AS(name, label, causes, failure)                                                      \
    REPLACES any_call wrap_##name __asm__(#name);                                                  \
    long wrap_##name(long a, long b, long c, long d, long e, long f, long g)                       \
    {                                                                                              \
        const int *const possible = (causes);                                                      \
        if (possible != NULL && STRIKES(label, possible))                                          \
            return (failure);                                                                      \
        return ((any_call *)NEXT(name))(a, b, c, d, e, f, g);                                      \
    }
#define WRAP_GIVING(name, causes, failure) WRAP_AS(name, #name, causes, failure)
#define WRAP(name, causes) WRAP_GIVING(name, causes, -1)
#define WRAP_TLS(name) WRAP_GIVING(gnutls_##name, MEMORY, GNUTLS_E_MEMORY_ERROR)

static bool is_in_memory(int fd)
{
    const int saved = errno;
    struct statfs system;
    const bool is_tmpfs =
        ((__typeof__(fstatfs) *)NEXT(fstatfs))(fd, &system) == 0 && system.f_type == TMPFS_MAGIC;
    errno = saved;
    return is_tmpfs;
}

static const char *name_raw_call(long number)
{
    switch (number) {
    case SYS_openat2:
        return "openat2";
    case SYS_clone:
        return "clone";
    case SYS_capset:
        return "capset";
    case SYS_seccomp:
        return "seccomp";
    case SYS_pivot_root:
        return "pivot_root";
    case SYS_landlock_create_ruleset:
    case SYS_landlock_add_rule:
    case SYS_landlock_restrict_self:
        return "landlock";
    default:
        return NULL;
    }
}

WRAP_GIVING(malloc, MEMORY, 0)
WRAP_GIVING(calloc, MEMORY, 0)
WRAP_GIVING(realloc, MEMORY, 0)
WRAP(mmap, MEMORY)

WRAP(open, OPEN)
WRAP(openat, OPEN)
WRAP(__open_2, OPEN)
WRAP(__openat_2, OPEN)
WRAP(mkostemp, OPEN)
WRAP_GIVING(opendir, OPEN, 0)
WRAP_GIVING(fdopendir, MEMORY, 0)
WRAP_GIVING(readdir, DISK, 0)
WRAP(stat, LOOKUP)
WRAP(lstat, LOOKUP)
WRAP(fstatat, LOOKUP)
WRAP(statx, LOOKUP)
WRAP(statfs, LOOKUP)
WRAP(access, LOOKUP)
WRAP(faccessat, LOOKUP)
WRAP(readlink, LOOKUP)
WRAP(readlinkat, LOOKUP)
WRAP_GIVING(realpath, LOOKUP, 0)
WRAP_GIVING(__realpath_chk, LOOKUP, 0)
WRAP_GIVING(getcwd, MEMORY, 0)
WRAP(chdir, LOOKUP)
WRAP(fchdir, DISK)
WRAP(fstat, is_in_memory((int)a) ? NULL : DISK)
WRAP(fstatfs, DISK)
WRAP(fstatvfs, DISK)
WRAP(read, DISK)
WRAP(pread, DISK)
WRAP(lgetxattr, LOOKUP)
WRAP(llistxattr, LOOKUP)
WRAP(flock, CAUSES(ENOLCK))

WRAP(write, GROWTH)
WRAP(pwrite, GROWTH)
WRAP(copy_file_range, GROWTH)
WRAP(sendfile, GROWTH)
WRAP_GIVING(posix_fallocate, GROWTH, errno)
WRAP(fsync, DISK)
WRAP(fdatasync, DISK)
WRAP(truncate, DISK)
WRAP(ftruncate, DISK)
WRAP(mkdir, LOOKUP)
WRAP(mkdirat, LOOKUP)
WRAP(mknodat, LOOKUP)
WRAP(link, GROWTH)
WRAP(linkat, GROWTH)
WRAP(symlinkat, GROWTH)
WRAP(rename, GROWTH)
WRAP(renameat, GROWTH)
WRAP(renameat2, GROWTH)
WRAP(unlink, DISK)
WRAP(unlinkat, DISK)
WRAP(chmod, DISK)
WRAP(fchmod, is_in_memory((int)a) ? NULL : DISK)
WRAP(fchmodat, DISK)
WRAP(chown, DISK)
WRAP(futimens, DISK)
WRAP(utimensat, DISK)
WRAP(setxattr, GROWTH)
WRAP(removexattr, DISK)

WRAP(dup, CAUSES(EMFILE))
WRAP(fcntl, (int)b == F_DUPFD_CLOEXEC ? CAUSES(EMFILE) : NULL)
WRAP(pipe2, DESCRIPTOR)
WRAP(eventfd, DESCRIPTOR)
WRAP(signalfd, DESCRIPTOR)
WRAP(memfd_create, DESCRIPTOR)
WRAP(pidfd_open, DESCRIPTOR)
WRAP(pidfd_getfd, CAUSES(EMFILE, EPERM))
WRAP(process_vm_readv, CAUSES(ENOMEM, EPERM, EFAULT))
WRAP(ioctl, (unsigned)b == SECCOMP_IOCTL_NOTIF_ADDFD ? CAUSES(EMFILE) : NULL)
WRAP(poll, MEMORY)
WRAP(__poll_chk, MEMORY)

WRAP(socket, DESCRIPTOR)
WRAP(socketpair, DESCRIPTOR)
WRAP(accept4, DESCRIPTOR)
WRAP(bind, MEMORY)
WRAP(listen, CAUSES(EADDRINUSE))
WRAP(connect, MEMORY)
WRAP(getsockname, SEND)
WRAP(getpeername, CAUSES(ENOTCONN))
WRAP(send, SEND)
WRAP(sendto, SEND)
WRAP(sendmsg, SEND)
WRAP(recv, MEMORY)
WRAP(recvfrom, MEMORY)
WRAP_GIVING(getaddrinfo, MEMORY, EAI_MEMORY)
WRAP_GIVING(getnameinfo, MEMORY, EAI_MEMORY)

WRAP_TLS(init)
WRAP_TLS(priority_set_direct)
WRAP_TLS(alpn_set_protocols)
WRAP_TLS(credentials_set)
WRAP_TLS(server_name_set)
WRAP_TLS(handshake)
WRAP_TLS(record_recv)
WRAP_TLS(record_send)
WRAP_TLS(certificate_allocate_credentials)
WRAP_TLS(certificate_set_x509_key)
WRAP_TLS(certificate_set_x509_trust_mem)
WRAP_TLS(certificate_verify_peers)
WRAP_TLS(x509_crt_init)
WRAP_TLS(x509_crt_set_key)
WRAP_TLS(x509_crt_set_subject_alt_name)
WRAP_TLS(x509_crt_sign2)

WRAP(fork, PROCESS)
WRAP_GIVING(pthread_create, PROCESS, errno)
WRAP(execve, MEMORY)
WRAP(execv, MEMORY)
WRAP(fexecve, MEMORY)
WRAP(unshare, MEMORY)
WRAP_AS(syscall, name_raw_call(a),
        name_raw_call(a) == NULL ? NULL
        : a == SYS_openat2       ? CAUSES(EMFILE, ENOMEM, EIO)
                                 : MEMORY,
        -1)
WRAP(mount, MEMORY)
WRAP(umount2, MEMORY)
WRAP(mount_setattr, MEMORY)
WRAP(move_mount, CAUSES(ENOMEM, ENOSPC))
WRAP(open_tree, DESCRIPTOR)
WRAP(fsopen, DESCRIPTOR)
WRAP(fsconfig, MEMORY)
WRAP(fsmount, DESCRIPTOR)

/* It reports a filter, as in a container, so that the supervisor probes for a listener. */
REPLACES long wrap_prctl(int option, long b, long c, long d, long e) __asm__("prctl");
long wrap_prctl(int option, long b, long c, long d, long e)
{
    if (option == PR_GET_SECCOMP)
        return SECCOMP_MODE_FILTER;
    if ((option == PR_SET_SECCOMP || option == PR_CAPBSET_DROP || option == PR_SET_SECUREBITS) &&
        STRIKES("prctl", MEMORY))
        return -1;
    return ((__typeof__(wrap_prctl) *)NEXT(prctl))(option, b, c, d, e);
}

/* Without room for its descriptors, a message arrives without them. */
REPLACES ssize_t recvmsg(int fd, struct msghdr *message, int flags)
{
    const ssize_t len = ((__typeof__(recvmsg) *)NEXT(recvmsg))(fd, message, flags);
    struct cmsghdr *rights = len >= 0 ? CMSG_FIRSTHDR(message) : NULL;
    if (rights == NULL || rights->cmsg_type != SCM_RIGHTS || !STRIKES("recvmsg", CAUSES(EMFILE)))
        return len;
    for (size_t at = 0; CMSG_LEN(at) < rights->cmsg_len; at += sizeof fd) {
        memcpy(&fd, CMSG_DATA(rights) + at, sizeof fd);
        close(fd);
    }
    memset(rights, 0, rights->cmsg_len);
    message->msg_controllen = 0;
    message->msg_flags |= MSG_CTRUNC;
    return len;
}
