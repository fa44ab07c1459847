/* A task's wait for approval. */
#ifndef CLI_TASK_TASK_APPROVAL_H
#define CLI_TASK_TASK_APPROVAL_H

#include "cli/task/task_life.h"

/*
 * Waits for the request `id`, and sets mint->token. A signal that would end this process still
 * does, once the request is withdrawn, since nobody would collect it.
 */
MUST_CHECK remit_status task_await_approval(const struct options *options, remit_service *service,
                                            const char *id, struct task_mint *mint,
                                            remit_error *err);

#endif
