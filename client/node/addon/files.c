/* The file operations. They run on Node's thread pool, since opening can wait. */
#include "addon.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

/* As in lib/native.js. */
enum action {
    ACT_OPEN,
    ACT_MKDIR,
    ACT_UNLINK,
    ACT_RMDIR,
    ACT_RENAME
};

struct file_job {
    const remit_token *token;
    enum action action;
    char **paths;
    int flags;
    mode_t mode;
    int fd;
    remit_error error;
    napi_ref token_reference; /* keeps the garbage collector from freeing `token` */
    napi_deferred deferred;
    napi_async_work work;
};

static remit_status perform(struct file_job *job)
{
    const char *path = job->paths[0];
    switch (job->action) {
    case ACT_OPEN:
        return remit_open(job->token, path, job->flags, job->mode, &job->fd, &job->error);
    case ACT_MKDIR:
        return remit_mkdir(job->token, path, job->mode, &job->error);
    case ACT_UNLINK:
        return remit_unlink(job->token, path, 0, &job->error);
    case ACT_RMDIR:
        return remit_unlink(job->token, path, AT_REMOVEDIR, &job->error);
    case ACT_RENAME:
        return remit_rename(job->token, path, job->paths[1], &job->error);
    }
    return job->error.status;
}

static void execute_job(napi_env env, void *data)
{
    (void)env;
    struct file_job *job = data;
    job->error.status = perform(job);
}

static void free_job(napi_env env, struct file_job *job)
{
    if (job->work != NULL)
        napi_delete_async_work(env, job->work);
    if (job->token_reference != NULL)
        napi_delete_reference(env, job->token_reference);
    words_free(job->paths);
    free(job);
}

static void complete_job(napi_env env, napi_status status, void *data)
{
    (void)status;
    struct file_job *job = data;
    if (job->error.status != REMIT_OK)
        napi_reject_deferred(env, job->deferred, value_of_error(env, &job->error));
    else if (napi_resolve_deferred(env, job->deferred, value_of_number(env, job->fd)) != napi_ok &&
             job->fd >= 0)
        close(job->fd); /* its worker is ending */
    free_job(env, job);
}

static bool queue_job(napi_env env, struct file_job *job, napi_value token, napi_value *promise)
{
    return napi_create_reference(env, token, 1, &job->token_reference) == napi_ok &&
           napi_create_async_work(env, NULL, value_of_text(env, "remit"), execute_job, complete_job,
                                  job, &job->work) == napi_ok &&
           napi_create_promise(env, &job->deferred, promise) == napi_ok &&
           napi_queue_async_work(env, job->work) == napi_ok;
}

/* (token, action, paths, flags, mode) gives a promise of a descriptor, or of -1. */
napi_value addon_act(napi_env env, napi_callback_info info)
{
    struct arguments call;
    arguments_read(&call, env, info);
    struct file_job *job = malloc(sizeof *job);
    if (job == NULL) {
        arguments_refuse(&call, REMIT_NO_MEMORY, "out of memory");
        return arguments_finish(&call, NULL);
    }
    *job = (struct file_job){argument_handle(&call, 0),
                             (enum action)argument_number(&call, 1),
                             argument_words(&call, 2, 1),
                             argument_number(&call, 3),
                             (mode_t)argument_number(&call, 4),
                             .fd = -1,
                             .error = {REMIT_SETUP, 0, "the operation was not made"}};
    napi_value promise = NULL;
    if (call.error.status == REMIT_OK && queue_job(env, job, call.values[0], &promise))
        return promise;
    arguments_refuse(&call, REMIT_NO_MEMORY, "out of memory");
    free_job(env, job);
    return arguments_finish(&call, NULL);
}

/*
 * (from, to) closes `from`, and leaves its file in `to`. Node cannot make a
 * FileHandle of a descriptor, so the checked file replaces that of an existing one.
 */
napi_value addon_move_descriptor(napi_env env, napi_callback_info info)
{
    struct arguments call;
    arguments_read(&call, env, info);
    const int from = argument_number(&call, 0);
    const int to = argument_number(&call, 1);
    if (call.error.status != REMIT_OK)
        return arguments_finish(&call, NULL);
    if (dup3(from, to, O_CLOEXEC) < 0)
        arguments_refuse(&call, REMIT_SYSTEM, "cannot hand over the file's descriptor");
    close(from);
    return arguments_finish(&call, NULL);
}
