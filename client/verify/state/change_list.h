/*
 * The `changes` of a receipt: many paths that one run changed, in little space. Each entry is the
 * string "SECONDS SHARED REST". SECONDS counts from the receipt's time. The path is the first
 * SHARED bytes of the one before it, and then REST. A final slash marks a tree that was renamed.
 */
#ifndef VERIFY_STATE_CHANGE_LIST_H
#define VERIFY_STATE_CHANGE_LIST_H

#include "base/document.h"

#include <limits.h>

enum {
    CHANGE_LIST_MAX = 1000,
    CHANGE_SECONDS_MAX = 10,
    CHANGE_PATH_MAX = 4 * PATH_MAX + 128 /* every byte escaped, and the note of a redaction */
};

/* A shipper that packs changes sets this flag beside `observed`. That of release 0.1 drops them. */
#define CHANGES_FOLLOW "changes_follow"

struct changed_path {
    const char *path;
    int64_t seconds;
    bool is_tree;
};

/* Adds `path` with each byte that is not UTF-8 as \xNN. */
void change_path_escape(struct buffer *out, const char *path);

/* `path` as the log holds it: escaped, and with secrets redacted. It may point into `storage`. */
const char *change_path_safe(const char *path, struct buffer *storage);

/* It starts zeroed. */
struct change_list {
    json_t *entries;
    struct buffer last;
    struct buffer entry;
    size_t common_len; /* of the deepest path that all are at or below, which starts `last` */
    size_t bytes;
};

void change_list_clear(struct change_list *list);

/* The path must be absolute, and UTF-8. */
MUST_CHECK remit_status change_list_add(struct change_list *list, const struct changed_path *change,
                                        remit_error *err);

/* Sets a receipt's `changes`, and as its `target` the deepest path that all are at or below. */
MUST_CHECK remit_status change_list_store(const struct change_list *list, json_t *receipt,
                                          remit_error *err);

/* Set `entries`, and zero the rest. */
struct change_reader {
    const json_t *entries;
    size_t count; /* of those that were read */
    struct changed_path current;
    struct buffer path;
};

void change_reader_clear(struct change_reader *reader);

/* False at the end, and at an entry that is malformed. */
bool change_reader_next(struct change_reader *reader);

/* After change_reader_next() gave false: fails unless that was the end. */
MUST_CHECK remit_status change_reader_check(const struct change_reader *reader, remit_error *err);

#endif
