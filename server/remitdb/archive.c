/*
 * Retention. The oldest records are checked and written to a file; a mark says that they are in
 * it; and only then do they leave, in steps that let the service write in between.
 */
#include "remitdb/remitdb.h"

#include "base/clock.h"
#include "base/file.h"
#include "domain/log.h"
#include "domain/log_check.h"
#include "domain/roster.h"
#include "issue/signer.h"
#include "store/approval_table.h"
#include "store/feed_table.h"
#include "store/fields.h"
#include "store/grant_table.h"
#include "token/claims.h"

#include <fcntl.h>
#include <inttypes.h>

enum {
    PAGE = 1000,
    PAUSE_MICROSECONDS = 100000 /* SQLite's busy handler retries at least this often */
};

struct archive {
    struct job *job;
    struct sql *sql;
    int64_t cutoff;
    int64_t after;            /* the last record of the archive before */
    struct log_position last; /* the row or mark of the last record that an archive has */
    struct roster roster;     /* as of that record */
    int fd;
    struct buffer lines; /* not yet written */
};

static void archive_clear(struct archive *archive)
{
    sql_clear(&archive->sql);
    log_position_clear(&archive->last);
    roster_clear(&archive->roster);
    fd_clear(&archive->fd);
    buffer_clear(&archive->lines);
}

/* It consumes `value`. */
static void add_line(struct archive *archive, json_t *value)
{
    document_write(&archive->lines, value);
    buffer_add_byte(&archive->lines, '\n');
    json_decref(value);
}

static remit_status flush(struct archive *archive, remit_error *err)
{
    TRY(buffer_check(&archive->lines, err));
    if (!file_write_fd(archive->fd, buffer_span(&archive->lines)))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot write %.512s", archive->job->operand);
    buffer_truncate(&archive->lines, 0);
    return REMIT_OK;
}

/* A record stays while its line or request may be revoked, answered, or used for a receipt. */
static remit_status is_old(const struct archive *archive, const json_t *record, bool *old,
                           remit_error *err)
{
    /* A receipt's own time comes from its host, and is not trusted. */
    const char *time = field_text(record, "received_at");
    const char *id = field_text(record, "grant");
    int64_t written = 0;
    int64_t line_expiry = 0;
    SCOPED(approval) approval = {0};
    TRY(time_parse(time != NULL ? time : document_text(record, "time"), &written, err));
    if (id != NULL && secret_is_id(id))
        TRY(line_read_expiry(archive->sql, grant_line(id), &line_expiry, err));
    if (id != NULL && string_equal(document_text(record, "type"), "approval"))
        TRY(approval_row_by_id(archive->sql, id, &approval, err));
    *old = written < archive->cutoff && line_expiry < archive->cutoff &&
           !string_equal(text_or_empty(approval.state), "pending");
    return REMIT_OK;
}

/* The archive's signature must not vouch for what someone else wrote. */
static remit_status archive_row(struct archive *archive, const struct log_row *row,
                                bool *is_archived, remit_error *err)
{
    json_auto_t *problem = NULL;
    json_auto_t *record = log_describe(row);
    TRY(log_check_row(archive->sql, &archive->job->service, &archive->last, row, &problem, err));
    if (problem != NULL)
        return FAIL(err, REMIT_CONFLICT,
                    "nothing was archived, because the log does not verify: record %" PRId64 ": %s",
                    row->seq, json_string_value(problem));
    TRY(is_old(archive, record, is_archived, err));
    if (!*is_archived)
        return REMIT_OK;
    TRY(roster_apply(&archive->roster, record, err));
    add_line(archive, json_incref(record));
    const struct log_position position = log_row_position(row);
    log_position_clear(&archive->last);
    archive->last = log_position_retain(&position);
    return REMIT_OK;
}

static remit_status write_records(struct archive *archive, remit_error *err)
{
    const unsigned char *master = archive->job->service.master;
    if (ROW_FOUND(&archive->last))
        add_line(archive, json_pack("{s:o}", "archived",
                                    log_start_make(master, archive->after, archive->last.hash,
                                                   clock_now())));
    for (bool more = true; more;) {
        SCOPED(log_row_list) rows = {0};
        const struct log_filter next = {.cursor = archive->last.seq, .limit = PAGE};
        TRY(log_rows(archive->sql, &next, &rows, err));
        more = rows.count > 0;
        for (size_t i = 0; more && i < rows.count; i++)
            TRY(archive_row(archive, &rows.items[i], &more, err));
        TRY(flush(archive, err));
    }
    add_line(archive, json_pack("{s:o}", "checkpoint",
                                checkpoint_make(master, archive->last.seq, archive->last.hash,
                                                clock_now())));
    return flush(archive, err);
}

static remit_status mark_archived(const struct archive *archive, remit_error *err)
{
    const struct service *service = &archive->job->service;
    SCOPED(log_position) mark = {0};

    TRY(sql_begin(archive->sql, err));
    TRY(log_read_mark(archive->sql, service, LOG_ARCHIVED, &mark, err));
    if (mark.seq != archive->after)
        return FAIL(err, REMIT_CONFLICT, "another archive was made meanwhile");
    TRY(log_set_mark(archive->sql, service, LOG_ARCHIVED, &archive->last, err));
    /* These two rows stay, so neither the feed nor the log ever uses a number again. */
    TRY(feed_row_insert(archive->sql, &(struct feed_entry){0}, err));
    json_t *target = json_sprintf("archived records %" PRId64 " to %" PRId64, archive->after + 1,
                                  archive->last.seq);
    TRY(job_record(archive->job, archive->sql, "archive",
                   json_pack("{s:o,s:O}", "target", target, "roster", archive->roster.state), err));
    return sql_exec(archive->sql, "COMMIT", err);
}

static remit_status remove_page(const struct archive *archive, bool *more, remit_error *err)
{
    const struct service *service = &archive->job->service;
    SCOPED(log_position) removed = {0};
    SCOPED(log_position) last = {0};
    TRY(sql_begin(archive->sql, err));
    TRY(log_read_mark(archive->sql, service, LOG_REMOVED, &removed, err));
    const int64_t next = removed.seq + PAGE;
    const int64_t end = archive->last.seq;
    *more = next < end;
    TRY(log_row_last(archive->sql, *more ? next : end, &last, err));
    if (last.seq > removed.seq) {
        TRY(log_rows_remove(archive->sql, last.seq, err));
        TRY(log_set_mark(archive->sql, service, LOG_REMOVED, &last, err));
    } else if (*more) {
        return FAIL(err, REMIT_CONFLICT, "records are missing; run remit audit verify");
    }
    return sql_exec(archive->sql, "COMMIT", err);
}

static remit_status write_file(struct archive *archive, remit_error *err)
{
    struct job *job = archive->job;
    SCOPED(temp_file) temp_file = {0};
    TRY(temp_file_create(job->operand, &temp_file, err));
    archive->fd = open(temp_file.temporary, O_WRONLY | O_CLOEXEC);
    if (archive->fd < 0)
        return FAIL_ERRNO(err, REMIT_SYSTEM, "cannot write %.512s", temp_file.temporary);
    TRY(write_records(archive, err));
    if (archive->last.seq == archive->after) {
        buffer_add_string(&job->output, "no record is old enough; no file was written\n");
        return REMIT_OK;
    }
    TRY(temp_file_publish(&temp_file, err));
    TRY_AT(mark_archived(archive, err), err, "%.512s is written, but no record was removed",
           job->operand);
    buffer_printf(&job->output, "archived records %" PRId64 " to %" PRId64 " in %s\n",
                  archive->after + 1, archive->last.seq, job->operand);
    return REMIT_OK;
}

remit_status run_archive(struct job *job, remit_error *err)
{
    SCOPED(archive) archive = {job, .fd = -1};
    int64_t age = 0;
    if (!options_has(&job->options, "older-than"))
        return FAIL_INPUT(err, "--older-than is required; see remitdb archive --help");
    TRY_AT(duration_parse(options_value(&job->options, "older-than"), &age, err), err,
           "--older-than");
    archive.cutoff = clock_now() - age;
    TRY(job_connect(job, job->address, &archive.sql, err));
    TRY(log_read_mark(archive.sql, &job->service, LOG_ARCHIVED, &archive.last, err));
    archive.after = archive.last.seq;
    TRY(roster_open(archive.sql, &job->service, archive.after, &archive.roster, err));
    /* Otherwise hiding that record for a moment would make every older client uncheckable for good.
     */
    if (roster_is_lost(&archive.roster))
        return FAIL(err, REMIT_CONFLICT,
                    "nothing was archived, because the record of the last archive is missing or "
                    "edited; run remit audit verify");
    TRY(write_file(&archive, err));
    for (bool more = true; more; usleep(more ? PAUSE_MICROSECONDS : 0))
        TRY_AT(remove_page(&archive, &more, err), err,
               "the archive is whole, and the next run removes the rest of its records");
    return REMIT_OK;
}
