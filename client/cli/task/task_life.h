/* The steps that `remit task` and `remit agent` share, from the first mint to the report. */
#ifndef CLI_TASK_TASK_LIFE_H
#define CLI_TASK_TASK_LIFE_H

#include "base/secret.h"
#include "cli/request/remote.h"
#include "cli/task/task_state.h"

/* Gives a new task's request its id and audience, unless the options have. */
MUST_CHECK remit_status task_name_request(const struct options *options, json_t *request,
                                          remit_error *err);

/* Refuses a home whose login would mint tokens that it cannot verify. */
MUST_CHECK remit_status task_check_login(const char *home, remit_error *err);

/* As mint_connect, but it starts the local service if need be. */
MUST_CHECK remit_status task_connect(const struct options *options, const char *home,
                                     const char *grant_id, struct remote *out, remit_error *err);

/* What a task asks the service for. */
struct task_mint {
    json_t *request;
    const char *renews;   /* NULL for a new line */
    int64_t ttl;          /* 0 for the service's choice */
    bool may_shorten;     /* if the policy refuses `ttl` */
    bool waits;           /* for approval */
    const char *collects; /* an earlier request that needed approval, in place of a new one */

    char *token;
    char pending[ID_SIZE]; /* with REMIT_DENIED: the request that waits for approval, or "" */
    char grant_id[ID_SIZE];
    int64_t expiry;
    bool was_shortened;
};

MUST_CHECK remit_status task_mint(const struct options *options, remit_service *service,
                                  struct task_mint *mint, remit_error *err);
void task_mint_clear(struct task_mint *mint);

/* For a token that no task has taken over. A renewal is left, since its line would go with it. */
void task_mint_discard(remit_service *service, const struct task_mint *mint);

/* Refuses a token that permits less than the task's own, since it would end the sandbox. */
MUST_CHECK remit_status task_check_successor(const struct task *task, const struct task_mint *mint,
                                             remit_error *err);

/* Of a grant as the service shows it. */
bool task_grant_is_renewable(const json_t *grant);

/* Stops the task, revokes its grants, and reports what it did. */
MUST_CHECK remit_status task_finish(const struct options *options, const char *home,
                                    struct task *task, remit_error *err);

#endif
