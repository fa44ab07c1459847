#include "sandbox/undo/session.h"

#include "sandbox/undo/log.h"
#include "scope/path.h"

#include <time.h>

/* In `paths`. */
enum {
    IS_NOTED = 1,
    IS_SETTLED = 2 /* what was there first needs nothing more */
};

/* In `first_seen`, beside enum found. */
enum {
    FOUND_MASK = FOUND_NOTHING | FOUND_SOMETHING,
    FOUND_DIRECTORY = 4
};

enum {
    RECORDS_A_DISK_CHECK = 4096,
    BATCH_SIZE = 64 * 1024
};

void session_note_gap(struct journal *journal, const char *path, const char *why)
{
    journal->store.header->gaps |= GAP_UNLOGGED;
    if (journal->has_gap || journal->budget.notify == NULL)
        return;
    journal->has_gap = true;
    remit_error line;
    error_set(&line, REMIT_OK, 0,
              "remit changes and remit undo will miss %.400s, and maybe more: %s", path, why);
    journal->budget.notify(line.message);
}

void session_note_failure(struct journal *journal, const char *path)
{
    if (os_error_is_fault(errno))
        journal->fault = errno;
    else
        session_note_gap(journal, path, strerror(errno));
}

static void keep_content(struct journal *journal, struct record *record, uint64_t hash, int parent,
                         enum risk risk)
{
    if (!journal->keeps_content || !S_ISREG(record->state.mode) ||
        settled_has(&journal->settled, &journal->store, hash, &record->state))
        return;
    const bool is_ignored = ignore_matches(&journal->ignore, &journal->store, record->path);
    if (is_ignored)
        record->flags |= RECORD_IGNORED;
    if (!budget_keep(&journal->budget, &(struct kept_file){record->path, parent, &record->state,
                                                           is_ignored, risk == RISK_UNLINK}))
        journal->fault = errno;
}

/* The log may use the disk's reserve, but only as much of it as the first check lets pass. */
static bool log_has_room(struct journal *journal)
{
    if ((journal->record_count + 1) % RECORDS_A_DISK_CHECK == 0 &&
        !store_has_room(&journal->store, 0))
        return false;
    journal->record_count++;
    return true;
}

void session_note(struct journal *journal, const char *path, int parent, enum risk risk)
{
    const uint64_t hash = store_hash(&journal->store, span_of(path));
    const unsigned known = hash_set_get(&journal->session.paths, hash);
    if (journal->fault != 0 || (known & IS_SETTLED) != 0 || (known != 0 && risk == RISK_METADATA))
        return;
    struct record record = {known != 0 ? RECORD_CONTENT : RECORD_BEFORE,
                            journal->is_for_tool ? RECORD_BY_TOOL : 0, journal->session.number,
                            path};
    if (parent >= 0 && !file_state_read(parent, path_base(path), &record.state)) {
        session_note_failure(journal, path);
        return;
    }
    /* Content can wait until it is at risk, unless it can be reached under another name. */
    const bool settles =
        risk != RISK_METADATA || !S_ISREG(record.state.mode) || record.state.links > 1;
    if (!log_has_room(journal)) {
        session_note_gap(journal, path, "the disk of Remit's home is nearly full");
        return;
    }
    errno = 0;
    if (!hash_set_add(&journal->session.paths, hash, 0)) {
        if (errno == ENOMEM)
            journal->fault = errno;
        else
            session_note_gap(journal, path, "the command has changed too many paths");
        return;
    }
    file_state_read_extra(path, &record.state, &journal->extra);
    if (record.state.mode != 0 && record.state.extra_hash == 0 && os_error_is_fault(errno))
        journal->fault = errno;
    record.extra = buffer_span(&journal->extra);
    if (settles) {
        record.flags |= RECORD_RISKS_CONTENT;
        keep_content(journal, &record, hash, parent, risk);
    }
    if (journal->fault != 0)
        return;
    log_encode(&journal->store, &record, &journal->records);
    if (!log_flush(&journal->store, &journal->records))
        session_note_failure(journal, path);
    if (journal->fault == 0)
        hash_set_add(&journal->session.paths, hash, settles ? IS_NOTED | IS_SETTLED : IS_NOTED);
}

void session_note_shared(struct journal *journal, const char *path, int parent)
{
    struct record record = {RECORD_SHARED, 0, journal->session.number, path};
    if (!file_state_read(parent, path_base(path), &record.state)) {
        session_note_failure(journal, path);
        return;
    }
    if (!log_has_room(journal))
        return;
    log_encode(&journal->store, &record, &journal->records);
    if (!log_flush(&journal->store, &journal->records))
        session_note_failure(journal, path);
}

bool session_note_once(struct journal *journal, const struct record *record)
{
    const uint64_t parts[] = {record->type, store_hash(&journal->store, span_of(record->path)),
                              store_hash(&journal->store, record->extra)};
    const uint64_t hash =
        store_hash(&journal->store, (struct span){(const char *)parts, sizeof parts});
    if (hash_set_get(&journal->session.paths, hash) != 0)
        return true;
    log_encode(&journal->store, record, &journal->records);
    return log_flush(&journal->store, &journal->records) &&
           hash_set_add(&journal->session.paths, hash, IS_NOTED);
}

static unsigned found_flags(mode_t mode)
{
    if (S_ISDIR(mode))
        return FOUND_SOMETHING | FOUND_DIRECTORY;
    return mode == 0 ? FOUND_NOTHING : FOUND_SOMETHING;
}

/* It is seldom asked, so the log is read only now, and each record once. */
enum found session_first_found(struct journal *journal, const char *path)
{
    SCOPED(log_reader) reader = {&journal->store, journal->read_until};
    struct hash_set *seen = &journal->first_seen;
    for (struct record record; log_next(&reader, &record);) {
        const uint64_t hash = store_hash(&journal->store, span_of(record.path));
        if (record.type == RECORD_LINKED)
            buffer_add(&journal->replacing_links, record.path, strlen(record.path) + 1);
        else if (record.type == RECORD_UNDONE)
            hash_set_drop(seen, hash, FOUND_MASK | FOUND_DIRECTORY);
        else if (record.type == RECORD_BEFORE && hash_set_get(seen, hash) == 0 &&
                 !hash_set_add(seen, hash, found_flags(record.state.mode)))
            return FOUND_SOMETHING;
        journal->read_until = reader.offset;
    }
    /* After a gap, a path that was there may first appear as absent. */
    if (reader.has_failed || journal->replacing_links.failed ||
        (journal->store.header->gaps & GAP_UNLOGGED) != 0)
        return FOUND_SOMETHING;
    return (enum found)(hash_set_get(seen, store_hash(&journal->store, span_of(path))) &
                        FOUND_MASK);
}

bool session_found_directory(const struct journal *journal, const char *path)
{
    const uint64_t hash = store_hash(&journal->store, span_of(path));
    return (hash_set_get(&journal->first_seen, hash) & FOUND_DIRECTORY) != 0;
}

bool session_find_original(struct journal *journal, const char *path, struct file_state *out)
{
    SCOPED(log_reader) reader = {&journal->store};
    bool is_found = false;
    for (struct record record; log_next(&reader, &record);) {
        if (!string_equal(record.path, path))
            continue;
        if (record.type == RECORD_UNDONE) {
            is_found = false;
        } else if (!is_found && (record.flags & RECORD_RISKS_CONTENT) != 0) {
            is_found = true;
            *out = record.state;
        }
    }
    return is_found && !reader.has_failed && S_ISREG(out->mode);
}

static void add_final_state(struct journal *journal, struct cursor *cursor, const char *path,
                            struct buffer *settled)
{
    struct record record = {RECORD_AFTER, 0, journal->session.number, path};
    if (!cursor_read_state(cursor, path, &record.state)) {
        struct timespec now;
        clock_gettime(CLOCK_REALTIME, &now);
        record.flags = RECORD_UNSEEN;
        record.state.changed = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    }
    /* For all else, the change time tells whether the attributes were changed. */
    if (S_ISDIR(record.state.mode))
        file_state_read_extra(path, &record.state, &journal->extra);
    log_encode(&journal->store, &record, &journal->records);
    if (!S_ISREG(record.state.mode))
        return;
    const uint64_t hash = store_hash(&journal->store, span_of(path));
    if ((hash_set_get(&journal->session.paths, hash) & IS_SETTLED) != 0)
        settled_add(&journal->store, hash, &record.state, settled);
}

/* A path that is left without a final state is one that undo will not touch unasked. */
void session_finish(struct journal *journal)
{
    SCOPED(log_reader) reader = {&journal->store, journal->session.start};
    SCOPED(cursor) cursor = {.fd = -1};
    SCOPED(buffer) settled = {0};
    const off_t end = lseek(journal->store.log, 0, SEEK_END);
    bool has_more = true;
    while (has_more) {
        struct record record;
        has_more = reader.offset < end && log_next(&reader, &record);
        if (has_more && record.type == RECORD_BEFORE && record.session == journal->session.number)
            add_final_state(journal, &cursor, record.path, &settled);
        if (has_more && journal->records.len < BATCH_SIZE)
            continue;
        if (!log_flush(&journal->store, &journal->records))
            return;
        settled_flush(&journal->store, &settled);
    }
}
