/*
 * The model's keys, as credentials that last as long as one task. Each is a file in the task's
 * directory, and a link to it in the home claims a name: agent-HARNESS, or with -2 and so on.
 */
#ifndef CLI_TASK_AGENT_KEY_H
#define CLI_TASK_AGENT_KEY_H

#include "adapters/profile/profile.h"

/* Registers each key whose host `allow` reaches, and adds its credential to `allow`. */
MUST_CHECK remit_status agent_keys_hold(struct profile *profile, const char *task_directory,
                                        struct scope *allow, remit_error *err);

void agent_keys_release(const char *home, const char *task_directory);

#endif
