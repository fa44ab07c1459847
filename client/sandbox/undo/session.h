/* One sandbox's part of a journal, as journal.c and session.c share it. */
#ifndef SANDBOX_UNDO_SESSION_H
#define SANDBOX_UNDO_SESSION_H

#include "base/secret.h"
#include "sandbox/undo/budget.h"
#include "sandbox/undo/ignore.h"
#include "sandbox/undo/log.h"
#include "sandbox/undo/settled.h"

/* What a change may do to the file at a path. */
enum risk {
    RISK_METADATA,
    RISK_CONTENT,
    RISK_UNLINK
};

/* What one command and its children have changed. */
struct session {
    char run[ID_SIZE];
    uint32_t number; /* 0 until the first change */
    off_t start;     /* of its records in the log */
    struct hash_set paths;
};

struct journal {
    const remit_token *token;
    bool keeps_content;
    bool is_for_tool;
    bool has_gap;
    int fault; /* an errno for which the change at hand is refused, or 0 */
    struct store store;
    struct session session;
    struct session *others; /* that have made changes, and have not ended */
    size_t other_count;
    size_t record_count;
    struct hash_set first_seen;    /* for session_first_found() */
    struct buffer replacing_links; /* read along with that */
    off_t read_until;
    struct budget budget;
    struct ignore ignore;
    struct settled settled;
    struct buffer records;
    struct buffer extra;
};

/*
 * Notes a path, and keeps its content, unless this session has. `parent` is a descriptor on its
 * directory, or -1 if nothing is at the path.
 */
void session_note(struct journal *journal, const char *path, int parent, enum risk risk);

/* Marks the journal as incomplete, and says so once. */
void session_note_gap(struct journal *journal, const char *path, const char *why);

/* After a failure with errno: a fault refuses the change, and anything else leaves a gap. */
void session_note_failure(struct journal *journal, const char *path);

/* Before a file loses one of several names: the others keep what was done under this one. */
void session_note_shared(struct journal *journal, const char *path, int parent);

/* Appends a record that has no state, unless this session has already. It sets errno. */
MUST_CHECK bool session_note_once(struct journal *journal, const struct record *record);

/* What was at a path when the task first changed it. They are also the flags in `first_seen`. */
enum found {
    FOUND_UNCHANGED,
    FOUND_NOTHING,
    FOUND_SOMETHING /* or it cannot be told */
};

enum found session_first_found(struct journal *journal, const char *path);

/* After that, for the same path. */
bool session_found_directory(const struct journal *journal, const char *path);

/* The state that names the content which the path had before the task. */
bool session_find_original(struct journal *journal, const char *path, struct file_state *out);

/* Records what is now at each path that the session noted. */
void session_finish(struct journal *journal);

#endif
