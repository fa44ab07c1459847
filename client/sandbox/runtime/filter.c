#include "sandbox/runtime/steps.h"

#include "program/confine.h"
#include "sandbox/runtime/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

remit_status filter_confine(bool is_supervised, bool guards_group, remit_error *err)
{
    /* Shared directories have the group bit, so only root's group loses it. A supervisor can tell
     * them from files. */
    const unsigned variant = (getegid() == 0 && !is_supervised ? FILTER_SET_GROUP_ID : 0U) |
                             (guards_group ? FILTER_GROUP_SIGNALS : 0U);
    return seccomp_enforce(&sandbox_filters[variant], err);
}

remit_status filter_trap_changes(int *listener, remit_error *err)
{
    /* A signal must not undo the wait for a call that the supervisor may have made already. */
    const unsigned long flags =
        SECCOMP_FILTER_FLAG_NEW_LISTENER | SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
    if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0)
        *listener = (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags,
                                 &sandbox_filters[FILTER_OF_CHANGES]);
    if (*listener < 0)
        return FAIL_ERRNO(err, REMIT_SETUP, "the kernel gives no seccomp listener");
    return REMIT_OK;
}
