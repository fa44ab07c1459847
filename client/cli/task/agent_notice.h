/* What Remit has to say while an agent runs. On a terminal it is kept until the agent has ended. */
#ifndef CLI_TASK_AGENT_NOTICE_H
#define CLI_TASK_AGENT_NOTICE_H

#include "base/error.h"

struct notices {
    int output; /* standard error */
    int kept;   /* a file in memory that a forked child shares; or -1, and they are shown at once */
};

void notices_open(struct notices *notices);

/* In the shape of a `notify` callback, whose context is the notices. */
void notices_add(const char *message, void *context);

/* For what cannot wait. A terminal also gets it as a notification, which draws nothing. */
PRINTF(2, 3) void notices_alert(struct notices *notices, const char *format, ...);

/* Shows those that were kept. */
void notices_clear(struct notices *notices);

#endif
