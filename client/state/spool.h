/*
 * The spool of receipts. Each grant has a directory with one file of lines, to which any number of
 * processes append. The shipper renames the directory, sends the lines, and then removes it.
 */
#ifndef STATE_SPOOL_H
#define STATE_SPOOL_H

#include "base/document.h"

/* The directory of tokens that fail verification. */
#define SPOOL_UNVERIFIED "unverified"

enum {
    SPOOL_QUOTA = 64 * 1024 * 1024
};

struct spool_entry {
    const char *grant;
    struct span lines;
    /* Lines that a file needs only once, by their id, which may be NULL. */
    const char *chain_id;
    void (*write_chain)(const void *context, struct buffer *out);
    const void *context;
};

/* Adds a line so that a torn one before it costs only itself. */
void spool_add_line(struct buffer *out, const json_t *value);

MUST_CHECK remit_status spool_append(const char *home, const struct spool_entry *entry,
                                     remit_error *err);

/* Gets an array of receipts. It may get them again, after a failure or a crash. */
typedef remit_status spool_sender(json_t *receipts, void *context, remit_error *err);

/* *complete says that all that was written before the call has been sent. */
MUST_CHECK remit_status spool_ship(const char *home, spool_sender *send, void *context,
                                   bool *complete, remit_error *err);

#endif
