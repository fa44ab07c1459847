/*
 * A journal's log. All of a task's sandboxes append to it, so its order is the order of events.
 * Each record has a keyed checksum, and a reader skips what a write that was cut short has left.
 */
#ifndef SANDBOX_UNDO_LOG_H
#define SANDBOX_UNDO_LOG_H

#include "sandbox/undo/file_state.h"
#include "sandbox/undo/store.h"

enum record_type {
    RECORD_BEFORE = 1, /* a session's first change of the path */
    RECORD_CONTENT,    /* its first change of content, after one of metadata alone */
    RECORD_AFTER,      /* what the session left there */
    RECORD_OPENED,     /* undo is about to give a directory of this mode all its owner's rights */
    RECORD_UNDOING,    /* undo is about to take a step that is not atomic */
    RECORD_UNDONE,     /* what the log has said of the path so far no longer counts */
    RECORD_SHARED,     /* a file is about to lose this name, and has others */
    RECORD_NAMES,      /* it is about to go, and so the path in `extra` may lose its guard */
    RECORD_LINKED      /* a link is about to stand for a directory that was there before */
};

enum record_flag {
    RECORD_RISKS_CONTENT = 1, /* the content is kept under the state's name, or else is lost */
    RECORD_IGNORED = 2,       /* git ignores the file */
    RECORD_BY_TOOL = 4,       /* a harness makes the change: see expected.h */
    RECORD_UNSEEN = 8         /* the path was out of reach; `state.changed` is the time */
};

struct record {
    enum record_type type;
    unsigned flags;
    uint32_t session;
    const char *path;
    struct file_state state;
    struct span extra;
};

void log_encode(const struct store *store, const struct record *record, struct buffer *out);

/* Appends what was encoded, in one write, and empties the buffer. */
MUST_CHECK bool log_flush(const struct store *store, struct buffer *records);

struct log_reader {
    const struct store *store;
    off_t offset; /* of the next record */
    bool has_failed;
    struct buffer chunk; /* the rest is private */
    size_t at;
};

/* False at the end, or after a failure. The record's strings last until the next call. */
bool log_next(struct log_reader *reader, struct record *out);
void log_reader_clear(struct log_reader *reader);

#endif
