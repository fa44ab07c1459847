#include "cli/task/task_state.h"

#include "adapters/profile/lasting_data.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "cli/common/output.h"
#include "cli/request/mint.h"
#include "cli/task/agent_key.h"
#include "cli/task/agent_project.h"
#include "sandbox/state/holders.h"
#include "token/claims.h"
#include "verify/state/home.h"

#include <fcntl.h>
#include <sys/stat.h>

#define ADDITIONS "additions"
#define OWNER "owner"
#define RUNNING "running"
#define TOKEN "token"

void task_clear(struct task *task)
{
    free(task->directory);
    free(task->token_file);
    json_decref(task->record);
    fd_clear(&task->running);
    *task = (struct task){.running = -1};
}

static remit_status locate(const char *home, const char *name, struct task *task, remit_error *err)
{
    SCOPED(buffer) path = {0};
    buffer_printf(&path, "%s/" HOME_TASKS "/%s", home, name);
    TRY(buffer_take(&path, &task->directory, err));
    return home_path(task->directory, TOKEN, &task->token_file, err);
}

static remit_status read_record(const struct task *task, json_t **out, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(task->directory, TASK_RECORD, &path, err));
    return document_read(path, out, err);
}

const char *task_grant(const struct task *task)
{
    const json_t *ids = json_object_get(task->record, "grants");
    return remote_text_at(ids, json_array_size(ids) - 1);
}

remit_status task_save_record(const struct task *task, remit_error *err)
{
    SCOPED_STRING text = NULL;
    TRY(document_to_string(task->record, &text, err));
    return home_save_line(task->directory, TASK_RECORD, text, err);
}

/* The record comes first, so that no token is in use that would not be revoked. */
remit_status task_save_token(struct task *task, json_t *request, const char *token,
                             remit_error *err)
{
    SCOPED(parsed_token) parsed = {0};
    TRY(parsed_token_read(span_of(token), &parsed, err));
    TRY(document_set(request, "user", json_string(parsed.claims.user), err));
    TRY(document_set(task->record, "request", json_incref(request), err));
    TRY(document_set(task->record, "issued", json_integer(clock_now()), err));
    TRY(document_set(task->record, "expiry", json_integer(parsed.claims.expiry), err));
    TRY(document_set(task->record, "key", json_string(parsed.claims.key_id), err));
    TRY(document_append(json_object_get(task->record, "grants"),
                        json_string(parsed.claims.grant_id), err));
    TRY(task_save_record(task, err));
    return home_save_line(task->directory, TOKEN, token, err);
}

static int open_in(const struct task *task, const char *name, int flags)
{
    SCOPED_FD directory = open(task->directory, O_PATH | O_CLOEXEC);
    return openat(directory, name, flags | O_CLOEXEC, 0600);
}

/* Whoever fails to write a receipt sets its time, so a group's members may too. */
static remit_status make_unrecorded_marker(const char *home, remit_error *err)
{
    SCOPED_STRING path = NULL;
    TRY(home_path(home, HOME_UNRECORDED, &path, err));
    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0660);
    if (fd < 0 ? errno != EEXIST
               : fchmod(fd, 0660) != 0 || futimens(fd, (const struct timespec[2]){0}) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", path);
    return REMIT_OK;
}

bool task_may_have_lost_receipts(const char *home, const struct task *task)
{
    SCOPED_STRING path = NULL;
    struct stat marker;
    /* A file's time can be a tick behind the clock. */
    return home_path(home, HOME_UNRECORDED, &path, NULL) != REMIT_OK || lstat(path, &marker) != 0 ||
           marker.st_mtime >= json_integer_value(json_object_get(task->record, "start")) - 1;
}

/* The kernel names the holder of a process's lock, in any namespace. It lasts until the exit. */
static void mark_owner(const struct task *task)
{
    SCOPED_FD fd = open_in(task, OWNER, O_WRONLY | O_CREAT);
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0)
        fd_take(&fd);
}

pid_t task_owner(const struct task *task)
{
    SCOPED_FD fd = open_in(task, OWNER, O_RDONLY);
    struct flock lock = {.l_type = F_RDLCK};
    const bool is_known = fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_known && lock.l_pid > 0 ? lock.l_pid : 0;
}

remit_status task_create(const char *home, json_t *details, struct task *out, remit_error *err)
{
    char name[ID_SIZE];
    secret_random_id(name);
    TRY(locate(home, name, out, err));
    TRY(file_make_directories(out->directory, err));
    out->running = open_in(out, RUNNING, O_WRONLY | O_CREAT);
    if (fcntl(out->running, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot lock %.512s", out->directory);
    mark_owner(out);
    TRY(make_unrecorded_marker(home, err));
    out->record = json_pack("{s:[],s:I}", "grants", "start", (json_int_t)clock_now());
    if (json_object_update(out->record, details) != 0)
        return FAIL_MEMORY(err);
    return task_save_record(out, err);
}

static bool is_running(const struct task *task)
{
    SCOPED_FD fd = open_in(task, RUNNING, O_RDONLY);
    struct flock lock = {.l_type = F_RDLCK};
    return fcntl(fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/* Fills `task` with the next one that has a record. `listing` starts zeroed. */
static bool next_task(const char *home, struct listing *listing, struct task *task)
{
    SCOPED_STRING path = NULL;
    if (listing->stream == NULL) {
        SCOPED_FD directory = home_path(home, HOME_TASKS, &path, NULL) == REMIT_OK
                                  ? open(path, O_PATH | O_CLOEXEC)
                                  : -1;
        if (directory < 0 || !listing_open(listing, directory, "."))
            return false;
    }
    for (const struct dirent *entry; (entry = listing_next(listing)) != NULL;) {
        task_clear(task);
        if (locate(home, entry->d_name, task, NULL) == REMIT_OK &&
            read_record(task, &task->record, NULL) == REMIT_OK)
            return true;
    }
    return false;
}

bool task_next_live(const char *home, struct listing *listing, struct task *task)
{
    while (next_task(home, listing, task))
        if (is_running(task) && !file_is_absent(task->token_file))
            return true;
    return false;
}

remit_status task_find(const char *home, const char *id, struct task *out, remit_error *err)
{
    SCOPED(listing) listing = {0};
    SCOPED(task) task = {.running = -1};
    SCOPED(buffer) ids = {0};
    size_t count = 0;
    while (task_next_live(home, &listing, &task)) {
        if (id != NULL && !string_equal(id, task_id(&task)))
            continue;
        buffer_printf(&ids, "%s%s", count++ > 0 ? ", " : "", task_id(&task));
        task_clear(out);
        *out = task;
        task = (struct task){.running = -1};
    }
    if (count == 0)
        return FAIL(err, REMIT_NOT_FOUND, "no task %s%sruns on this home", id != NULL ? id : "",
                    id != NULL ? " " : "");
    return count == 1 ? REMIT_OK
                      : FAIL_INPUT(err, "several tasks run: %.600s. Name one with --task",
                                   buffer_text(&ids));
}

int task_lock(const struct task *task)
{
    SCOPED_FD fd = open_in(task, ".", O_RDONLY);
    return lock_exclusive(fd) ? fd_take(&fd) : -1;
}

int task_lock_additions(const struct task *task)
{
    SCOPED_FD fd = open_in(task, ADDITIONS, O_WRONLY | O_CREAT);
    return fcntl(fd, F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}) == 0 ? fd_take(&fd) : -1;
}

remit_status task_reload(struct task *task, remit_error *err)
{
    json_auto_t *record = NULL;
    if (!is_running(task) || file_is_absent(task->token_file))
        return FAIL(err, REMIT_CONFLICT, "the task has ended");
    TRY(read_record(task, &record, err));
    json_decref(task->record);
    task->record = json_incref(record);
    return REMIT_OK;
}

void task_remove(const struct task *task)
{
    if (!tree_remove(AT_FDCWD, task->directory) && errno != ENOENT)
        output_warning("cannot remove %.512s: %s", task->directory, strerror(errno));
}

static remit_status end_sandboxes(const char *home, const json_t *grants, remit_error *err)
{
    json_auto_t *selectors = json_array();
    json_auto_t *ended = json_array();
    for (size_t i = 0; i < json_array_size(grants); i++)
        TRY(document_append(selectors, json_pack("{s:O}", "grant", json_array_get(grants, i)),
                            err));
    return holders_revoke(home, selectors, ended, err);
}

remit_status task_stop(const char *home, struct task *task, remit_error *err)
{
    SCOPED_FD lock = task_lock(task);
    (void)lock;
    agent_keys_release(home, task->directory);
    json_auto_t *record = NULL;
    const bool lacks_memory = read_record(task, &record, NULL) == REMIT_OK &&
                              json_object_update(task->record, record) != 0;
    remit_error error;
    if (end_sandboxes(home, json_object_get(task->record, "grants"), &error) != REMIT_OK)
        output_warning("a sandbox of the task may still run: %s", error.message);
    /* Last, or a sandbox that awaits a renewal would end first, and blame the expiry. */
    if (unlink(task->token_file) != 0 && errno != ENOENT)
        output_warning("cannot remove %.512s: %s", task->token_file, strerror(errno));
    return lacks_memory ? FAIL_MEMORY(err) : REMIT_OK;
}

void task_save_home(const char *home, const struct task *task)
{
    SCOPED_FD lock = task_lock(task);
    SCOPED_STRING path = NULL;
    const json_t *data = json_object_get(task->record, "data");
    remit_error error;
    if (lock < 0 || data == NULL ||
        home_path(task->directory, TASK_HOME, &path, NULL) != REMIT_OK || file_is_absent(path))
        return;
    project_note_changes(home, json_object_get(task->record, "request"));
    if (lasting_data_save(data, path, &error) != REMIT_OK)
        output_warning("%s", error.message);
    tree_remove(AT_FDCWD, path);
}

/* Revoking one grant revokes its line. */
remit_status task_revoke(const struct task *task, remit_service *service, remit_error *err)
{
    const json_t *ids = json_object_get(task->record, "grants");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        const char *id = remote_text_at(ids, i);
        if (!secret_is_id(id) || !string_ends(remote_text_at(ids, i + 1), grant_line(id)))
            TRY(remit_service_revoke(service, id, err));
    }
    return REMIT_OK;
}

static remit_status end_killed(const struct options *options, const char *home, struct task *task,
                               remit_error *err)
{
    SCOPED(remote) remote = {0};
    TRY(task_stop(home, task, err));
    task_save_home(home, task);
    TRY(mint_connect(options, task_grant(task), &remote, err));
    return task_revoke(task, remote.service, err);
}

void task_sweep(const struct options *options, const char *home)
{
    SCOPED(listing) listing = {0};
    SCOPED(task) task = {.running = -1};
    while (next_task(home, &listing, &task)) {
        remit_error error;
        if (is_running(&task))
            continue;
        if (end_killed(options, home, &task, &error) == REMIT_OK ||
            task_time(&task, "expiry") < clock_now())
            task_remove(&task);
        else
            output_warning("the token of the killed task %.200s is not revoked: %s", task_id(&task),
                           error.message);
    }
}
