/* The system calls of remit-egress: it has memory, threads, and the sockets that it is handed. */
#include "program/filter_compiler.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>

const struct filter_table filter_table = {"egress_filter", 1, SCMP_ACT_ERRNO(EPERM)};

static bool allow_runtime(scmp_filter_ctx filter)
{
    static const int calls[] = {
        SCMP_SYS(brk),           SCMP_SYS(munmap),       SCMP_SYS(mremap),
        SCMP_SYS(madvise),       SCMP_SYS(futex),        SCMP_SYS(set_robust_list),
        SCMP_SYS(rseq),          SCMP_SYS(sched_yield),  SCMP_SYS(rt_sigprocmask),
        SCMP_SYS(rt_sigaction),  SCMP_SYS(rt_sigreturn), SCMP_SYS(sigaltstack),
        SCMP_SYS(gettid),        SCMP_SYS(getpid),       SCMP_SYS(sched_getaffinity),
        SCMP_SYS(clock_gettime), SCMP_SYS(exit),         SCMP_SYS(restart_syscall),
        SCMP_SYS(exit_group),    SCMP_SYS(getrandom)};
    int failed = 0;
    for (size_t i = 0; i < COUNT(calls); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 1, ARG_LACKS(2, PROT_EXEC));
    failed |=
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mprotect), 1, ARG_LACKS(2, PROT_EXEC));
    failed |=
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(clone), 1, ARG_HAS(0, CLONE_THREAD));
    /* A filter cannot see its flags, and glibc falls back on clone. */
    failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);
    return failed == 0;
}

static bool allow_sockets(scmp_filter_ctx filter)
{
    static const int calls[] = {SCMP_SYS(recvfrom), SCMP_SYS(recvmsg),  SCMP_SYS(poll),
                                SCMP_SYS(ppoll),    SCMP_SYS(shutdown), SCMP_SYS(close)};
    int failed = 0;
    for (size_t i = 0; i < COUNT(calls); i++)
        failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, calls[i], 0);
    /* With this flag a send is a connect. */
    failed |=
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendto), 1, ARG_LACKS(3, MSG_FASTOPEN));
    failed |=
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(sendmsg), 1, ARG_LACKS(2, MSG_FASTOPEN));
    failed |= seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(setsockopt), 2,
                               ARG_IS(1, SOL_SOCKET), ARG_IS(2, SO_RCVTIMEO));
    return failed == 0;
}

bool filter_add_rules(scmp_filter_ctx filter, unsigned variant)
{
    (void)variant;
    return allow_runtime(filter) && allow_sockets(filter);
}
