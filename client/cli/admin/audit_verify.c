#include "cli/admin/audit_verify.h"

#include "base/base64.h"
#include "base/file.h"
#include "base/secret.h"
#include "base/text.h"
#include "cli/common/output.h"
#include "cli/request/remote.h"
#include "service/pages.h"
#include "token/record.h"

#include <stdio.h>

enum {
    LINE_BYTES_MAX = 64 * DOCUMENT_MAX, /* an archive's record lists every client */
    PROGRESS_ON_TERMINAL = 1000,
    PROGRESS_IN_FILE = 100000
};

struct log_check {
    const struct options *options;
    struct key key;
    json_t *trusted;  /* the auditor's own checkpoint, or NULL */
    json_int_t seq;   /* of the last record seen */
    json_int_t start; /* the records up to this one are in archives that were not given */
    json_int_t shown; /* as progress */
    char hash[HASH_HEX_SIZE];
    size_t problems;
    json_t *unchecked; /* what the service could not compare with the log, or NULL */
};

static void log_check_clear(struct log_check *check)
{
    json_decref(check->trusted);
    json_decref(check->unchecked);
}

/* 0 if it has no valid sequence number. */
static json_int_t seq_of(const json_t *object)
{
    const json_int_t seq = json_integer_value(json_object_get(object, "seq"));
    return seq > 0 ? seq : 0;
}

static remit_status fetch_checkpoint(const struct options *options, struct remote *remote,
                                     json_t **out, remit_error *err)
{
    TRY(remote_open(options, HOME_ADMIN_KEY, remote, err));
    return service_get(remote->service, "/v1/audit/checkpoint", NULL, out, err);
}

remit_status audit_checkpoint(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *checkpoint = NULL;
    TRY(fetch_checkpoint(options, &remote, &checkpoint, err));
    return output_json(checkpoint, err);
}

remit_status audit_public_key(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *checkpoint = NULL;
    TRY(fetch_checkpoint(options, &remote, &checkpoint, err));
    return output_field("key", document_text(checkpoint, "key"), options_has(options, "json"), err);
}

static remit_status export_start(json_t *start, void *checkpoint, remit_error *err)
{
    (void)checkpoint;
    json_auto_t *line = json_pack("{s:O}", "archived", start);
    return output_json(line, err);
}

static remit_status export_record(json_t *record, void *checkpoint, bool *stop, remit_error *err)
{
    *stop = seq_of(record) >= seq_of(checkpoint);
    return output_json(record, err);
}

remit_status audit_export(const struct options *options, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *checkpoint = NULL;
    json_auto_t *filter = json_object();
    TRY(fetch_checkpoint(options, &remote, &checkpoint, err));
    TRY(remote_read_log(remote.service, filter, export_start, export_record, checkpoint, err));
    json_auto_t *last = json_pack("{s:O}", "checkpoint", checkpoint);
    return output_json(last, err);
}

/* Consumes `text`. A `seq` of 0 means that the problem is not with one record. */
static remit_status report_problem(struct log_check *check, json_int_t seq, json_t *text,
                                   remit_error *err)
{
    json_auto_t *problem =
        json_pack("{s:o,s:o}", "seq", seq > 0 ? json_integer(seq) : json_null(), "problem", text);
    check->problems++;
    if (options_has(check->options, "json"))
        return output_json(problem, err);
    const char *what = document_text(problem, "problem");
    if (seq > 0)
        return output_line(err, "record %" JSON_INTEGER_FORMAT ": %s", seq, what);
    return output_line(err, "%s", what);
}

static void show_progress(struct log_check *check, json_int_t done)
{
    const bool on_terminal = isatty(STDERR_FILENO);
    if (llabs(done - check->shown) < (on_terminal ? PROGRESS_ON_TERMINAL : PROGRESS_IN_FILE))
        return;
    check->shown = done;
    (void)fprintf(stderr, "checked %" JSON_INTEGER_FORMAT " records%s", done,
                  on_terminal ? "\r" : "\n");
}

static remit_status compare_with_checkpoint(struct log_check *check, remit_error *err)
{
    if (check->trusted == NULL || check->seq != seq_of(check->trusted) ||
        string_equal(check->hash, document_text(check->trusted, "hash")))
        return REMIT_OK;
    return report_problem(
        check, check->seq,
        json_string("it is not the record that the kept checkpoint signed: the log was rewritten"),
        err);
}

/* `start` says where a log or an archive begins, which must be where the previous one ended. */
static remit_status check_start(json_t *start, void *context, remit_error *err)
{
    struct log_check *check = context;
    remit_error cause;
    if (log_start_verify(start, &check->key, &cause) != REMIT_OK)
        return report_problem(check, 0, json_string(cause.message), err);
    if (check->seq == 0)
        check->start = seq_of(start);
    else if (check->seq != seq_of(start) ||
             !string_equal(check->hash, document_text(start, "hash")))
        TRY(report_problem(
            check, seq_of(start),
            json_sprintf("a part starts after it, but the part before ends at record "
                         "%" JSON_INTEGER_FORMAT ": an archive is missing, or out of order",
                         check->seq),
            err));
    check->seq = seq_of(start);
    (void)snprintf(check->hash, sizeof check->hash, "%s", document_text(start, "hash"));
    return compare_with_checkpoint(check, err);
}

/* After a problem the chain goes on from the hash that the record claims, to find any others. */
static remit_status check_record(json_t *record, void *context, bool *stop, remit_error *err)
{
    struct log_check *check = context;
    char claimed[HASH_HEX_SIZE];
    bool is_intact = false;
    (void)snprintf(claimed, sizeof claimed, "%s", document_text(record, "hash"));
    json_object_del(record, "hash");
    TRY(record_has_hash(record, check->hash, claimed, &is_intact, err));

    const json_int_t seq = seq_of(record);
    if (seq - 1 != check->seq)
        TRY(report_problem(check, seq,
                           json_sprintf("it follows record %" JSON_INTEGER_FORMAT
                                        ": records were removed or reordered",
                                        check->seq),
                           err));
    else if (!is_intact)
        TRY(report_problem(check, seq,
                           json_string("its hash is wrong: it, or the hash before it, was edited"),
                           err));
    check->seq = seq;
    memcpy(check->hash, claimed, sizeof claimed);
    show_progress(check, seq);
    *stop = false;
    return compare_with_checkpoint(check, err);
}

static remit_status check_reaches_checkpoint(struct log_check *check, remit_error *err)
{
    if (check->trusted != NULL && seq_of(check->trusted) < check->start)
        return report_problem(
            check, seq_of(check->trusted),
            json_string("the kept checkpoint is of this record, which is in an archive: "
                        "verify the archives and an export as one file"),
            err);
    if (check->seq >= seq_of(check->trusted))
        return REMIT_OK;
    return report_problem(
        check, 0,
        json_sprintf("the tail was cut: the log ends at record %" JSON_INTEGER_FORMAT
                     ", and the kept checkpoint is at %" JSON_INTEGER_FORMAT,
                     check->seq, seq_of(check->trusted)),
        err);
}

/* Anyone can recompute the hashes, so the last record must be covered by a signature. */
static remit_status check_line(struct log_check *check, struct span line, size_t number,
                               bool *is_signed, remit_error *err)
{
    json_auto_t *record = NULL;
    remit_error cause;
    bool stop = false;
    *is_signed = false;
    if (document_parse_object(line, &record, &cause) != REMIT_OK)
        return report_problem(
            check, 0, json_sprintf("line %zu is no record: %s", number, cause.message), err);
    if (json_object_size(record) == 1 && json_object_get(record, "archived") != NULL)
        return check_start(json_object_get(record, "archived"), check, err);
    const json_t *checkpoint =
        json_object_size(record) == 1 ? json_object_get(record, "checkpoint") : NULL;
    if (checkpoint == NULL)
        return check_record(record, check, &stop, err);
    *is_signed = true;
    if (checkpoint_verify(checkpoint, &check->key, &cause) != REMIT_OK)
        return report_problem(check, 0, json_string(cause.message), err);
    if (seq_of(checkpoint) != check->seq ||
        !string_equal(document_text(checkpoint, "hash"), check->hash))
        return report_problem(
            check, seq_of(checkpoint),
            json_string("the export's checkpoint does not match it: the tail was cut, or "
                        "the log rewritten"),
            err);
    return REMIT_OK;
}

/* Not fgets, because a NUL must not hide the rest of its line from the check. */
static bool read_line(FILE *file, struct buffer *line)
{
    buffer_truncate(line, 0);
    for (int byte = 0; byte != '\n' && line->len < LINE_BYTES_MAX && (byte = getc(file)) != EOF;)
        buffer_add_byte(line, (unsigned char)byte);
    return line->len > 0 && !line->failed;
}

static remit_status check_lines(struct log_check *check, FILE *file, remit_error *err)
{
    SCOPED(buffer) line = {0};
    bool is_signed = false;
    for (size_t number = 1; read_line(file, &line); number++) {
        if (number == 1)
            TRY(text_refuse_utf16(buffer_span(&line), err));
        if (text_trim(buffer_span(&line)).len > 0)
            TRY(check_line(check, buffer_span(&line), number, &is_signed, err));
    }
    TRY(buffer_check(&line, err));
    if (ferror(file))
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read the export");
    if (!is_signed && !(check->seq > 0 && check->seq == seq_of(check->trusted)))
        TRY(report_problem(
            check, 0,
            json_string("no checkpoint signs the last records: the tail was cut, or this is "
                        "not from remit audit export"),
            err));
    return check_reaches_checkpoint(check, err);
}

static remit_status verify_file(struct log_check *check, const char *typed, remit_error *err)
{
    SCOPED(buffer) path = {0};
    TRY(home_input_path(typed, &path, err));
    SCOPED_FD fd = file_open(path.data);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    if (file == NULL)
        return FAIL_ERRNO(err, REMIT_SETUP, "cannot read %.512s", path.data);
    (void)fd_take(&fd);
    remit_status status = check_lines(check, file, err);
    (void)fclose(file);
    return status;
}

static remit_status verify_service(struct log_check *check, remit_error *err)
{
    SCOPED(remote) remote = {0};
    json_auto_t *query = json_object();
    json_int_t checked = 0;
    TRY(remote_open(check->options, HOME_ADMIN_KEY, &remote, err));
    for (bool more = true; more;) {
        json_auto_t *page = NULL;
        TRY(service_get(remote.service, "/v1/audit/verify", query, &page, err));
        const json_t *problems = json_object_get(page, "problems");
        if (!json_is_array(problems))
            return FAIL(err, REMIT_UNAVAILABLE, "the service's answer holds no verdict");
        for (size_t i = 0; i < json_array_size(problems); i++)
            TRY(report_problem(check, seq_of(json_array_get(problems, i)),
                               json_incref(json_object_get(json_array_get(problems, i), "problem")),
                               err));
        checked = json_integer_value(json_object_get(page, "checked"));
        check->start = seq_of(document_field(page, "archived"));
        show_progress(check, checked);
        more = document_field(page, "next") != NULL;
        if (more)
            TRY(document_set(query, "cursor", json_incref(document_field(page, "next")), err));
        else
            check->unchecked = json_incref(document_field(page, "unchecked"));
    }

    /* An auditor with a checkpoint does not trust the service, so verify the chain here too. */
    json_auto_t *filter = json_object();
    if (check->trusted != NULL && check->problems == 0)
        TRY(remote_read_log(remote.service, filter, check_start, check_record, check, err));
    else
        check->seq = checked;
    return check_reaches_checkpoint(check, err);
}

static remit_status read_key_and_checkpoint(struct log_check *check, remit_error *err)
{
    const char *key = options_value(check->options, "public-key");
    const char *path = options_value(check->options, "checkpoint");
    if (path != NULL)
        TRY(home_read_document(path, &check->trusted, err));
    /* The auditor supplied the checkpoint, so the key inside it is trusted. */
    if (key == NULL && path != NULL)
        key = document_text(check->trusted, "key");
    if (key == NULL && options_has(check->options, "file"))
        return FAIL_INPUT(err, "--file needs --public-key or --checkpoint");
    if (key == NULL)
        return REMIT_OK;
    if (!base64_decode_exact(text_trim(span_of(key)), check->key.bytes, sizeof check->key.bytes))
        return FAIL_INPUT(
            err, "expected the public key that remit audit key prints, or a checkpoint with it");
    if (path == NULL && !options_has(check->options, "file"))
        return FAIL_INPUT(err, "--public-key needs --file or --checkpoint to check");
    if (path != NULL)
        TRY_AT(checkpoint_verify(check->trusted, &check->key, err), err, "%.512s", path);
    return REMIT_OK;
}

remit_status audit_verify(const struct options *options, remit_error *err)
{
    SCOPED(log_check) check = {options};
    TRY(secret_init(err));
    TRY(read_key_and_checkpoint(&check, err));
    if (options_has(options, "file"))
        TRY(verify_file(&check, options_value(options, "file"), err));
    else
        TRY(verify_service(&check, err));
    for (size_t i = 0; !options_has(options, "json") && i < json_array_size(check.unchecked); i++)
        TRY(output_line(err, "not checked: %s", remote_text_at(check.unchecked, i)));
    if (check.problems > 0)
        return FAIL(err, REMIT_DENIED, "the log does not verify: %zu problem%s", check.problems,
                    check.problems == 1 ? "" : "s");
    json_auto_t *result = json_pack(
        "{s:b,s:I,s:o*,s:O*}", "verified", true, "records", check.seq - check.start, "archived",
        check.start > 0 ? json_integer(check.start) : NULL, "unchecked", check.unchecked);
    SCOPED(buffer) line = {0};
    buffer_printf(&line, "verified %" JSON_INTEGER_FORMAT " records", check.seq - check.start);
    if (check.start > 0)
        buffer_printf(&line, " that follow %" JSON_INTEGER_FORMAT " in archives", check.start);
    buffer_printf(&line, "%s\n",
                  check.trusted != NULL ? ", and the kept checkpoint"
                                        : "; only a kept checkpoint would show a cut tail");
    if (options_has(options, "json"))
        return output_json(result, err);
    return output_text(&line, err);
}
