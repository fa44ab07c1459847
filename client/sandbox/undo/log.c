#include "sandbox/undo/log.h"

#include <stddef.h>

/* The path and its NUL follow, then the state and the extra unless both are empty. */
struct head {
    uint32_t checksum; /* of all that follows it */
    uint16_t mark;
    uint8_t type;
    uint8_t flags;
    uint32_t session;
    uint16_t path_size;
    uint16_t rest_size;
};

enum {
    MARK = 0xfe00,
    RECORD_MAX = sizeof(struct head) + PATH_MAX + sizeof(struct file_state) + EXTRA_MAX,
    CHUNK_SIZE = 128 * 1024
};

static uint32_t checksum_of(const struct store *store, const char *record, size_t size)
{
    const size_t skipped = offsetof(struct head, mark);
    return (uint32_t)store_hash(store, (struct span){record + skipped, size - skipped});
}

void log_encode(const struct store *store, const struct record *record, struct buffer *out)
{
    const bool has_state =
        record->state.mode != 0 || record->state.changed != 0 || record->extra.len > 0;
    const struct head head = {
        .mark = MARK,
        .type = (uint8_t)record->type,
        .flags = (uint8_t)record->flags,
        .session = record->session,
        .path_size = (uint16_t)(strlen(record->path) + 1),
        .rest_size = (uint16_t)(has_state ? sizeof record->state + record->extra.len : 0),
    };
    const size_t start = out->len;
    buffer_add(out, &head, sizeof head);
    buffer_add(out, record->path, head.path_size);
    if (has_state)
        buffer_add(out, &record->state, sizeof record->state);
    if (record->extra.len > 0)
        buffer_add(out, record->extra.data, record->extra.len);
    if (out->failed)
        return;
    const uint32_t checksum = checksum_of(store, out->data + start, out->len - start);
    memcpy(out->data + start, &checksum, sizeof checksum);
}

bool log_flush(const struct store *store, struct buffer *records)
{
    if (records->failed) {
        buffer_clear(records);
        errno = ENOMEM;
        return false;
    }
    const size_t len = records->len;
    errno = ENOSPC; /* for a short write */
    const bool is_written = len == 0 || write(store->log, records->data, len) == (ssize_t)len;
    buffer_truncate(records, 0);
    return is_written;
}

/* So that the chunk holds `size` bytes from the offset on, if the log does. */
static bool has_bytes(struct log_reader *reader, size_t size)
{
    if (reader->chunk.len - reader->at >= size)
        return true;
    reader->at = 0;
    buffer_truncate(&reader->chunk, 0);
    char *into = buffer_extend(&reader->chunk, CHUNK_SIZE);
    const ssize_t got =
        into == NULL ? -1 : pread(reader->store->log, into, CHUNK_SIZE, reader->offset);
    reader->has_failed |= got < 0;
    buffer_truncate(&reader->chunk, got < 0 ? 0 : (size_t)got);
    return reader->chunk.len >= size;
}

static void skip(struct log_reader *reader, size_t size)
{
    reader->at += size;
    reader->offset += (off_t)size;
}

static bool decode(const struct head *head, const char *path, struct record *out)
{
    if (head->path_size < 2 || head->path_size > PATH_MAX || path[0] != '/' ||
        strnlen(path, head->path_size) != head->path_size - 1U ||
        (head->rest_size > 0 && head->rest_size < sizeof out->state))
        return false;
    *out = (struct record){head->type, head->flags, head->session, path, .extra = {"", 0}};
    if (head->rest_size > 0) {
        const char *rest = path + head->path_size;
        memcpy(&out->state, rest, sizeof out->state);
        out->extra = (struct span){rest + sizeof out->state, head->rest_size - sizeof out->state};
    }
    return true;
}

bool log_next(struct log_reader *reader, struct record *out)
{
    for (struct head head; !reader->has_failed && has_bytes(reader, sizeof head);) {
        memcpy(&head, reader->chunk.data + reader->at, sizeof head);
        const size_t size = sizeof head + head.path_size + head.rest_size;
        if (head.mark != MARK || size > RECORD_MAX || !has_bytes(reader, size) ||
            head.checksum != checksum_of(reader->store, reader->chunk.data + reader->at, size) ||
            !decode(&head, reader->chunk.data + reader->at + sizeof head, out)) {
            skip(reader, reader->at < reader->chunk.len);
            continue;
        }
        skip(reader, size);
        return true;
    }
    return false;
}

void log_reader_clear(struct log_reader *reader)
{
    buffer_clear(&reader->chunk);
    reader->at = 0;
}
