/* Appending a run's changes to the spool, with one system call each. spool_files.h has the form. */
#include "verify/state/spool.h"

#include "base/clock.h"
#include "verify/state/change_list.h"
#include "verify/state/spool_files.h"

#include <sys/resource.h>

void change_writer_clear(struct change_writer *writer)
{
    spool_writer_clear(&writer->file);
    buffer_clear(&writer->subject);
    buffer_clear(&writer->line);
}

static void add_hex(struct buffer *out, uint64_t number)
{
    char *digits = buffer_extend(out, SPOOL_NUMBER_DIGITS);
    for (size_t i = SPOOL_NUMBER_DIGITS; digits != NULL && i-- > 0; number >>= 4)
        digits[i] = "0123456789abcdef"[number & 0xf];
}

static remit_status make_line(struct change_writer *writer, const struct spool_change *change,
                              remit_error *err)
{
    SCOPED(buffer) storage = {0};
    struct buffer *line = &writer->line;
    if (line->failed)
        buffer_clear(line);
    buffer_truncate(line, 0);
    buffer_add(line, (const char[]){'\n', SPOOL_CHANGE}, 2);
    buffer_add(line, writer->id, SPOOL_NUMBER_DIGITS);
    add_hex(line, ++writer->count);
    add_hex(line, (uint64_t)clock_now());
    buffer_add_byte(line, change->is_tree ? SPOOL_TREE : ' ');
    document_write_string(line, span_of(change_path_safe(change->path, &storage)));
    buffer_add_byte(line, '\n');
    TRY(buffer_check(&storage, err));
    return buffer_check(line, err);
}

/* The time comes first: the shipper takes the file after it, if at all. */
static bool renew_lease(struct change_writer *writer)
{
    const int64_t now = clock_awake_ms();
    struct rlimit limit;
    uint64_t size = 0;
    if (writer->file.owner != getpid() || !spool_writer_is_current(&writer->file, &size))
        return false;
    /* Near a limit, spool_append() must judge each line. */
    writer->has_room = size < SPOOL_QUOTA && getrlimit(RLIMIT_FSIZE, &limit) == 0 &&
                       limit.rlim_cur == RLIM_INFINITY;
    writer->leased_at = now;
    return true;
}

static bool has_lease(struct change_writer *writer, int64_t age_max)
{
    return clock_awake_ms() - writer->leased_at < age_max || renew_lease(writer);
}

/* *may_be_sent: the line is in a file that the shipper has taken, and may have read already. */
static bool append_under_lease(struct change_writer *writer, bool *may_be_sent)
{
    const struct buffer *line = &writer->line;
    if (writer->file.owner == 0 || !has_lease(writer, SPOOL_LEASE_MS / 2) || !writer->has_room)
        return false;
    const ssize_t written = write(writer->file.fd, line->data, line->len);
    /* A line that lacks only its last newline is whole. */
    *may_be_sent = written >= (ssize_t)line->len - 1;
    return written == (ssize_t)line->len && has_lease(writer, SPOOL_LEASE_MS);
}

static remit_status append_with_header(const char *home, struct change_writer *writer,
                                       const struct spool_change *change, remit_error *err)
{
    SCOPED(buffer) lines = {0};
    buffer_printf(&lines, "\n%c%.*s", SPOOL_HEADER, SPOOL_NUMBER_DIGITS, writer->id);
    change->write_fields(change, &lines);
    buffer_add(&lines, writer->line.data, writer->line.len);
    spool_writer_clear(&writer->file);
    TRY(buffer_check(&lines, err));
    struct spool_entry entry = change->entry;
    entry.lines = buffer_span(&lines);
    entry.writer = &writer->file;
    writer->leased_at = -SPOOL_LEASE_MS;
    return spool_append(home, &entry, err);
}

/* Does the header that the open file has describe this change too? */
static bool has_same_subject(const struct change_writer *writer, const struct spool_change *change)
{
    struct span rest = buffer_span(&writer->subject);
    return !writer->subject.failed && span_skip(&rest, change->run) &&
           span_equal(rest, span_of(change->exemption)) &&
           spool_writer_serves(&writer->file, &change->entry);
}

static remit_status append_change(const char *home, struct change_writer *writer,
                                  const struct spool_change *change, remit_error *err)
{
    if (!has_same_subject(writer, change)) {
        change_writer_clear(writer);
        buffer_printf(&writer->subject, "%s%s", change->run, change->exemption);
        secret_random_id(writer->id);
    }
    TRY(make_line(writer, change, err));
    bool may_be_sent = false;
    if (append_under_lease(writer, &may_be_sent))
        return REMIT_OK;
    if (may_be_sent)
        writer->line.data[1] = SPOOL_REPEAT;
    return append_with_header(home, writer, change, err);
}

remit_status spool_append_change(const char *home, struct change_writer *writer,
                                 const struct spool_change *change, remit_error *err)
{
    if (!trylock_acquire(&writer->lock)) {
        SCOPED(change_writer) own = {0};
        return append_change(home, &own, change, err);
    }
    const remit_status status = append_change(home, writer, change, err);
    trylock_release(&writer->lock);
    return status;
}
