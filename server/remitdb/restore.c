/* Backup, restore, and recovery of a store that was rolled back. */
#include "remitdb/remitdb.h"

#include "base/file.h"
#include "domain/approvals.h"
#include "domain/clients.h"
#include "domain/freezes.h"
#include "domain/revocations.h"
#include "store/service_table.h"
#include "store/sqlite.h"

#include <stdio.h>
#include <time.h>

remit_status run_backup(struct job *job, remit_error *err)
{
    SCOPED(temp_file) temp_file = {0};
    TRY(job_require_sqlite(job, err));
    TRY(temp_file_create(job->operand, &temp_file, err));
    TRY(sqlite_copy(job->address.location, temp_file.temporary, SQLITE_BACKUP, err));
    TRY(temp_file_publish(&temp_file, err));
    buffer_printf(&job->output, "wrote %s; it is of use only with the master secret\n",
                  job->operand);
    return REMIT_OK;
}

/* The time in microseconds: nothing counts that fast, from 1 or from an earlier restore. */
static int64_t next_generation(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

/*
 * Nothing here can know what was revoked or minted in the time that is lost, so no earlier token
 * may live. New keys end them all, and revocations end those that a tool has verified already.
 */
static remit_status invalidate_all_tokens(struct job *job, struct sql *sql, remit_error *err)
{
    static const char reason[] = "the store was restored";
    const struct client remitdb = {.name = "remitdb", .role = ""};
    json_auto_t *revoked = json_array();
    if (revoked == NULL)
        return FAIL_MEMORY(err);
    TRY(sql_begin(sql, err));
    const json_int_t fresh = next_generation();
    TRY(job_record(job, sql, "restore",
                   json_pack("{s:s,s:I}", "target", "restored: every earlier key is withdrawn",
                             "generation", fresh),
                   err));
    TRY(service_row_advance(sql, fresh, err));
    TRY(approvals_cancel(&(struct approval_actor){sql, &job->service, "remitdb", reason},
                         (struct approval_filter){0}, NULL, err));
    TRY(revoke_matching(&(struct revoke_context){sql, &job->service, &remitdb, reason, revoked},
                        (struct grant_filter){0}, err));
    buffer_printf(&job->output,
                  "replaced every key and revoked %zu live grant%s: no earlier token is valid\n"
                  "Check remit client list: later changes to clients and policies may be lost.\n",
                  json_array_size(revoked), json_array_size(revoked) == 1 ? "" : "s");
    return sql_exec(sql, "COMMIT", err);
}

remit_status run_recover(struct job *job, remit_error *err)
{
    SCOPED_SQL sql = NULL;
    TRY(job_claim_home(job, err));
    TRY(job_connect(job, job->address, &sql, err));
    return invalidate_all_tokens(job, sql, err);
}

/* A store of an older version has no such table, and so no freezes. */
static remit_status repeat_freezes(struct job *job, struct sql *sql, struct sql *old,
                                   remit_error *err)
{
    const struct client remitdb = {.name = "remitdb", .role = ""};
    SCOPED(freeze_list) rows = {0};
    json_auto_t *revoked = json_array();
    if (freeze_rows(old, &rows, NULL) != REMIT_OK)
        return REMIT_OK;
    for (size_t i = 0; i < rows.count; i++) {
        SCOPED(freeze) freeze = {0};
        TRY(freeze_begin(
            &(struct revoke_context){sql, &job->service, &remitdb, rows.items[i].reason, revoked},
            rows.items[i].user_name, &freeze, err));
    }
    if (rows.count > 0)
        buffer_add_string(&job->output, "kept the freezes; remit freeze lists them\n");
    return REMIT_OK;
}

/* The backup's key may be the one that leaked. A store of an older version has no rotations. */
static remit_status repeat_rotation(struct job *job, struct sql *sql, struct sql *old,
                                    const struct client *client, remit_error *err)
{
    bool is_rotated = false;
    SCOPED(new_client) unused = {0};
    json_auto_t *request = json_object();
    if (client_row_is_rotated(old, client, &is_rotated, NULL) != REMIT_OK || !is_rotated)
        return REMIT_OK;
    buffer_printf(&job->output, "the client %s was rotated after the backup, so it is %s\n",
                  client->name,
                  client->identity != NULL ? "removed: add it again"
                                           : "without a key: use remit client rotate, or for the "
                                             "admin remitd --reset-admin-key");
    if (client->identity != NULL)
        return client_mark_removed(sql, &job->service, client, "remitdb", err);
    return client_rotate(sql, &job->service, client->name, request, "remitdb", &unused, err);
}

/*
 * The store that is replaced may still be readable, and know of clients that were removed since.
 * It may be the reason for the restore too, so nothing is taken from it that would let anyone in.
 */
static remit_status repeat_removals(struct job *job, struct sql *sql, remit_error *err)
{
    SCOPED_SQL old = NULL;
    SCOPED(client_list) clients = {0};
    bool is_readable = !file_is_absent(job->address.location) &&
                       sqlite_driver.open(job->address.location, &old, NULL) == REMIT_OK;
    TRY(client_rows(sql, &clients, err));
    TRY(sql_begin(sql, err));
    for (size_t i = 0; old != NULL && i < clients.count; i++) {
        const struct client *client = &clients.items[i];
        bool removed = false;
        is_readable &= client_row_is_removed(old, client->id, &removed, NULL) == REMIT_OK;
        if (!removed) {
            TRY(repeat_rotation(job, sql, old, client, err));
            continue;
        }
        TRY(client_mark_removed(sql, &job->service, client, "remitdb", err));
        buffer_printf(&job->output, "removed the client %s again\n", client->name);
    }
    if (old != NULL)
        TRY(repeat_freezes(job, sql, old, err));
    if (!is_readable)
        buffer_add_string(&job->output,
                          "The store that is replaced cannot be read, so clients that "
                          "were removed after the backup are back, and later freezes are lost.\n");
    return sql_exec(sql, "COMMIT", err);
}

static remit_status prepare_copy(struct job *job, const char *path, remit_error *err)
{
    SCOPED_SQL sql = NULL;
    TRY(job_connect(job, (struct store_address){&sqlite_driver, path}, &sql, err));
    /* The file is about to change its name, so no commit may stay in a log beside it. */
    TRY(sql_exec(sql, "PRAGMA journal_mode=DELETE", err));
    TRY(job_verify(job, sql, err));
    TRY(repeat_removals(job, sql, err));
    return invalidate_all_tokens(job, sql, err);
}

/* The database goes first: without its log, it would pass for whole and be out of date. */
static remit_status set_aside(const char *path, const char *aside, remit_error *err)
{
    for (size_t i = 0; sqlite_suffixes[i] != NULL; i++) {
        SCOPED(buffer) from = {0};
        SCOPED(buffer) to = {0};
        buffer_printf(&from, "%s%s", path, sqlite_suffixes[i]);
        buffer_printf(&to, "%s%s", aside, sqlite_suffixes[i]);
        TRY(buffer_check(&from, err));
        TRY(buffer_check(&to, err));
        if (!file_is_absent(from.data) && rename(from.data, to.data) != 0)
            return FAIL_ERRNO(err, REMIT_SETUP, "cannot rename %.512s", from.data);
    }
    return REMIT_OK;
}

/* Whether or not it succeeds, it says where the old store went. */
static remit_status replace_store(struct job *job, struct temp_file *temp_file, remit_error *err)
{
    SCOPED(buffer) aside = {0};
    buffer_printf(&aside, "%s.replaced-%lld", job->address.location, (long long)next_generation());
    TRY(buffer_check(&aside, err));
    remit_status status = set_aside(job->address.location, aside.data, err);
    if (status == REMIT_OK)
        status = temp_file_publish(temp_file, err);
    if (file_is_absent(aside.data))
        return status;
    TRY_AT(status, err, "the restore is unfinished, and the old store has been moved to %.512s",
           aside.data);
    buffer_printf(&job->output, "The store that was replaced is now %s\n", aside.data);
    return REMIT_OK;
}

remit_status run_restore(struct job *job, remit_error *err)
{
    SCOPED(temp_file) temp_file = {0};
    TRY(job_require_sqlite(job, err));
    TRY(job_claim_home(job, err));
    TRY(temp_file_create(job->address.location, &temp_file, err));
    TRY(sqlite_copy(job->operand, temp_file.temporary, SQLITE_IN_USE, err));
    TRY(prepare_copy(job, temp_file.temporary, err));
    return replace_store(job, &temp_file, err);
}
