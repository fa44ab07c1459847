/*
 * What a running `remit task` or `remit agent` keeps in the home: a directory with its token, and a
 * record {"request":BODY,"program","start":TIME,"issued":TIME,"expiry":TIME,"key":KEY_ID,
 * "grants":[ID,...],"end":TIME} of all that was minted for it. Only an agent's task may lack "end",
 * and only it has "project", and "data" as in lasting_data.h.
 */
#ifndef CLI_TASK_TASK_STATE_H
#define CLI_TASK_TASK_STATE_H

#include "base/tree.h"
#include "program/options.h"
#include "service/call.h"

/* In an agent's task directory: what is $HOME inside. */
#define TASK_HOME "home"

struct task {
    char *directory;
    char *token_file;
    json_t *record;
    int running; /* start it at -1; locked for as long as the task runs */
};

void task_clear(struct task *task);

static inline int64_t task_time(const struct task *task, const char *field)
{
    return json_integer_value(json_object_get(task->record, field));
}

static inline const char *task_id(const struct task *task)
{
    return document_text(json_object_get(task->record, "request"), "task");
}

static inline bool task_is_agent(const struct task *task)
{
    return json_object_get(task->record, "project") != NULL;
}

/* The id of its newest grant, or "". */
const char *task_grant(const struct task *task);

/* A task without a token. `details` has the first fields of its record. */
MUST_CHECK remit_status task_create(const char *home, json_t *details, struct task *out,
                                    remit_error *err);

/* Fills `task` with the next one that runs and has a token. `listing` starts zeroed. */
bool task_next_live(const char *home, struct listing *listing, struct task *task);

/* The live task with this id, or with NULL the only one. */
MUST_CHECK remit_status task_find(const char *home, const char *id, struct task *out,
                                  remit_error *err);

/* Each waits for a lock that lasts until the descriptor is closed, or gives -1. */
MUST_CHECK int task_lock(const struct task *task);
MUST_CHECK int task_lock_additions(const struct task *task);

/* Reads the record again. REMIT_CONFLICT if the task has no token, as when it was stopped. */
MUST_CHECK remit_status task_reload(struct task *task, remit_error *err);

/* Under task_lock(), these save the record; and the token that was minted from `request`. */
MUST_CHECK remit_status task_save_record(const struct task *task, remit_error *err);
MUST_CHECK remit_status task_save_token(struct task *task, json_t *request, const char *token,
                                        remit_error *err);

/* The process that runs the task, or 0 if it is not known. */
pid_t task_owner(const struct task *task);

/* Takes its token and keys away and ends its sandboxes, without the service. `record` is then
 * complete. */
MUST_CHECK remit_status task_stop(const char *home, struct task *task, remit_error *err);

/* After task_stop: saves what lasts of an agent's home, and removes the rest. */
void task_save_home(const char *home, const struct task *task);

/* After task_stop: revokes every grant of the task. */
MUST_CHECK remit_status task_revoke(const struct task *task, remit_service *service,
                                    remit_error *err);

void task_remove(const struct task *task);

/* Has any receipt in this home failed to be written since the task began? */
bool task_may_have_lost_receipts(const char *home, const struct task *task);

/* Ends the tasks whose process was killed. */
void task_sweep(const struct options *options, const char *home);

#endif
