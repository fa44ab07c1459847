/* The supervisor's channels to the processes that use its sandbox. */
#ifndef SANDBOX_SUPERVISOR_CALLER_H
#define SANDBOX_SUPERVISOR_CALLER_H

#include "program/helper.h"

/* The descriptors that the supervisor starts with. */
enum {
    CALLER_FD = HELPER_FIRST_FD,
    EGRESS_PROGRAM_FD,
    SUPERVISOR_FD_COUNT = 2
};

enum {
    CALLERS_MAX = 256
};

/* False if there are too many. Removing one closes it. */
MUST_CHECK bool caller_add(int channel, bool has_joined);
void caller_set_joined(int channel);
void caller_remove(int channel);
size_t caller_count(void);

/* This thread serves that caller, who gets its notices, and those that nobody was there for. */
void caller_attend(int channel);

/* Shows the user a line, which must be safe to show. Any thread may call it. */
void caller_notify(const char *message);

/* Tells every caller why the sandbox has ended, and those that have not joined it to try again. */
void caller_fail_all(const remit_error *error);

/*
 * A caller may be stopped, and the supervisor must not wait for it while it has a sandbox to
 * watch. So meanwhile notices are dropped before they fill the channel, which leaves answers room.
 */
void caller_set_notices_optional(bool are_optional);

#endif
