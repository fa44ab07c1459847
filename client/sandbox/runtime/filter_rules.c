/* The sandbox's system-call filter closes the ways out that namespaces and Landlock leave open. */
#include "program/filter_compiler.h"
#include "sandbox/paths.h"
#include "sandbox/runtime/filter.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define REFUSE SCMP_ACT_ERRNO(EPERM)

enum {
    FCHMODAT2 = 452, /* these are newer than libseccomp 2.5.4, and the same on every architecture */
    SETXATTRAT = 463,
    REMOVEXATTRAT = 466,
    IOPRIO_OF_GROUP = 2,
    SET_DELEGATION = 1040 /* F_SETDELEG */
};

const struct filter_table filter_table = {"sandbox_filters", FILTER_VARIANTS, SCMP_ACT_ALLOW};

static bool refuse_calls(scmp_filter_ctx filter)
{
    static const int refused[] = {
        /* New namespaces would bring back the capabilities to rearrange mounts. */
        SCMP_SYS(unshare), SCMP_SYS(setns), SCMP_SYS(mount), SCMP_SYS(umount2),
        SCMP_SYS(pivot_root), SCMP_SYS(open_tree), SCMP_SYS(move_mount), SCMP_SYS(fsopen),
        SCMP_SYS(fspick), SCMP_SYS(mount_setattr),
        /* No namespace separates these. */
        SCMP_SYS(keyctl), SCMP_SYS(add_key), SCMP_SYS(request_key), SCMP_SYS(open_by_handle_at),
        SCMP_SYS(syslog), SCMP_SYS(bpf), SCMP_SYS(perf_event_open), SCMP_SYS(userfaultfd),
        SCMP_SYS(fanotify_init)};
    /* A filter cannot see these calls' arguments, and their callers fall back on older ones. */
    static const int absent[] = {SCMP_SYS(clone3), SCMP_SYS(openat2), SCMP_SYS(io_uring_setup),
                                 FCHMODAT2,        SETXATTRAT,        REMOVEXATTRAT};
    int failed = seccomp_rule_add(filter, REFUSE, SCMP_SYS(clone), 1, ARG_HAS(0, CLONE_NEWUSER));
    for (size_t i = 0; i < COUNT(refused); i++)
        failed |= seccomp_rule_add(filter, REFUSE, refused[i], 0);
    for (size_t i = 0; i < COUNT(absent); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), absent[i], 0);
    return failed == 0;
}

/* These type into, or reprogram, the terminal that the caller's shell will read next. */
static bool refuse_terminal_tricks(scmp_filter_ctx filter)
{
    static const unsigned requests[] = {TIOCSTI, TIOCLINUX, TIOCSETD};
    int failed = 0;
    for (size_t i = 0; i < COUNT(requests); i++)
        failed |= seccomp_rule_add(filter, REFUSE, SCMP_SYS(ioctl), 1, ARG_IS(1, requests[i]));
    return failed == 0;
}

/* A lease makes the supervisor's next open of the file wait, with its locks held. */
static bool refuse_leases(scmp_filter_ctx filter)
{
    const uint32_t action = SCMP_ACT_ERRNO(EACCES);
    return seccomp_rule_add(filter, action, SCMP_SYS(fcntl), 1, ARG_IS(1, F_SETLEASE)) == 0 &&
           seccomp_rule_add(filter, action, SCMP_SYS(fcntl), 1, ARG_IS(1, SET_DELEGATION)) == 0;
}

/* Some families, such as VSOCK, reach out of a network namespace. */
static bool refuse_other_families(scmp_filter_ctx filter, int call)
{
    const uint32_t action = SCMP_ACT_ERRNO(EAFNOSUPPORT);
    int failed = seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_GT, AF_NETLINK));
    for (unsigned family = AF_INET + 1; family < AF_NETLINK; family++)
        if (family != AF_INET6)
            failed |= seccomp_rule_add(filter, action, call, 1, SCMP_A0(SCMP_CMP_EQ, family));
    return failed == 0;
}

/* A set-id file in a granted tree would hand this user to anyone who runs it on the host. */
static bool refuse_set_id(scmp_filter_ctx filter, unsigned bit)
{
    static const struct {
        int call;
        unsigned mode;
    } changes[] = {{SCMP_SYS(chmod), 1}, {SCMP_SYS(fchmod), 1}, {SCMP_SYS(fchmodat), 2},
                   {SCMP_SYS(creat), 1}, {SCMP_SYS(mknod), 1},  {SCMP_SYS(mknodat), 2}};
    static const unsigned creating[] = {O_CREAT, O_TMPFILE};
    int failed = 0;
    for (size_t i = 0; i < COUNT(changes); i++)
        failed |=
            seccomp_rule_add(filter, REFUSE, changes[i].call, 1, ARG_HAS(changes[i].mode, bit));
    for (size_t i = 0; i < COUNT(creating); i++) {
        failed |= seccomp_rule_add(filter, REFUSE, SCMP_SYS(open), 2, ARG_HAS(1, creating[i]),
                                   ARG_HAS(2, bit));
        failed |= seccomp_rule_add(filter, REFUSE, SCMP_SYS(openat), 2, ARG_HAS(2, creating[i]),
                                   ARG_HAS(3, bit));
    }
    return failed == 0;
}

/* "My process group" is the one name that reaches processes outside the PID namespace. */
static bool refuse_group_calls(scmp_filter_ctx filter, bool guards_signals)
{
    return seccomp_rule_add(filter, REFUSE, SCMP_SYS(setpriority), 2, ARG_IS(0, PRIO_PGRP),
                            ARG_IS(1, 0)) == 0 &&
           seccomp_rule_add(filter, REFUSE, SCMP_SYS(ioprio_set), 2, ARG_IS(0, IOPRIO_OF_GROUP),
                            ARG_IS(1, 0)) == 0 &&
           (!guards_signals ||
            seccomp_rule_add(filter, REFUSE, SCMP_SYS(kill), 1, ARG_IS(0, 0)) == 0);
}

static bool trap_opens(scmp_filter_ctx filter)
{
    static const unsigned changing[] = {O_WRONLY, O_RDWR, O_CREAT, O_TRUNC};
    int failed = 0;
    for (size_t i = 0; i < COUNT(changing); i++) {
        failed |=
            seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(open), 1, ARG_HAS(1, changing[i]));
        failed |=
            seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(openat), 1, ARG_HAS(2, changing[i]));
    }
    return failed == 0;
}

/* sandbox/changes/calls.c serves each of these. What is missing here fails on a read-only mount. */
static bool trap_changes(scmp_filter_ctx filter)
{
    static const int calls[] = {
        SCMP_SYS(creat),        SCMP_SYS(truncate),  SCMP_SYS(mkdir),       SCMP_SYS(mkdirat),
        SCMP_SYS(mknod),        SCMP_SYS(mknodat),   SCMP_SYS(symlink),     SCMP_SYS(symlinkat),
        SCMP_SYS(link),         SCMP_SYS(linkat),    SCMP_SYS(unlink),      SCMP_SYS(unlinkat),
        SCMP_SYS(rmdir),        SCMP_SYS(rename),    SCMP_SYS(renameat),    SCMP_SYS(renameat2),
        SCMP_SYS(chmod),        SCMP_SYS(fchmod),    SCMP_SYS(fchmodat),    SCMP_SYS(chown),
        SCMP_SYS(lchown),       SCMP_SYS(fchown),    SCMP_SYS(fchownat),    SCMP_SYS(utime),
        SCMP_SYS(utimes),       SCMP_SYS(futimesat), SCMP_SYS(utimensat),   SCMP_SYS(setxattr),
        SCMP_SYS(lsetxattr),    SCMP_SYS(fsetxattr), SCMP_SYS(removexattr), SCMP_SYS(lremovexattr),
        SCMP_SYS(fremovexattr), SCMP_SYS(bind),      SCMP_SYS(execve),      SCMP_SYS(execveat)};
    const uint32_t trap = SCMP_ACT_NOTIFY;
    int failed = seccomp_rule_add(filter, trap, SCMP_SYS(access), 1, ARG_HAS(1, W_OK)) |
                 seccomp_rule_add(filter, trap, SCMP_SYS(faccessat), 1, ARG_HAS(2, W_OK)) |
                 seccomp_rule_add(filter, trap, SCMP_SYS(faccessat2), 1, ARG_HAS(2, W_OK)) |
                 seccomp_rule_add(filter, trap, SCMP_SYS(close), 1,
                                  SCMP_A0(SCMP_CMP_MASKED_EQ, UINT32_MAX - (STAND_IN_FDS - 1),
                                          STAND_IN_FIRST_FD));
    for (size_t i = 0; i < COUNT(calls); i++)
        failed |= seccomp_rule_add(filter, trap, calls[i], 0);
    return failed == 0 && trap_opens(filter);
}

bool filter_add_rules(scmp_filter_ctx filter, unsigned variant)
{
    if (variant == FILTER_OF_CHANGES)
        return trap_changes(filter);
    return refuse_calls(filter) && refuse_terminal_tricks(filter) && refuse_leases(filter) &&
           refuse_other_families(filter, SCMP_SYS(socket)) &&
           refuse_other_families(filter, SCMP_SYS(socketpair)) && refuse_set_id(filter, S_ISUID) &&
           ((variant & FILTER_SET_GROUP_ID) == 0 || refuse_set_id(filter, S_ISGID)) &&
           refuse_group_calls(filter, (variant & FILTER_GROUP_SIGNALS) != 0);
}
