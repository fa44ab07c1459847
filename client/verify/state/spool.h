/*
 * The spool of receipts. Each grant has a directory with one file of lines, to which any number of
 * processes append. The shipper renames the directory, sends the lines, and then removes it.
 */
#ifndef VERIFY_STATE_SPOOL_H
#define VERIFY_STATE_SPOOL_H

#include "base/document.h"
#include "base/secret.h"
#include "base/trylock.h"

#include <sys/stat.h>

/* The directory of tokens that fail verification. */
#define SPOOL_UNVERIFIED "unverified"

enum {
    SPOOL_QUOTA = 64 * 1024 * 1024
};

/* Caches the open file for the next entry of the same token. It starts zeroed. */
struct spool_writer {
    struct trylock lock;
    pid_t owner; /* 0 if none is open. A forked child must not use it: it may have closed the fd */
    int fd;
    dev_t device;
    ino_t inode;
    char *path;
    char grant[ID_SIZE];
    char chain_id[ID_SIZE];
};

void spool_writer_clear(struct spool_writer *writer);

struct spool_entry {
    const char *grant;
    struct span lines;
    /* A token's chain is written once per file, and is known by this id, which may be NULL. */
    const char *chain_id;
    void (*write_chain)(const void *context, struct buffer *out);
    const void *context;
    struct spool_writer *writer; /* may be NULL */
};

/* A receipt's id: the time in milliseconds, which keeps the log's index local, and 80 random bits.
 */
void spool_make_id(char id[ID_SIZE]);

/* Adds a line with a newline on both sides, so that a partial line before it cannot corrupt it. */
void spool_add_line(struct buffer *out, const json_t *value);

MUST_CHECK remit_status spool_append(const char *home, const struct spool_entry *entry,
                                     remit_error *err);

/* The state of one process's changes. It starts zeroed. */
struct change_writer {
    struct trylock lock;
    struct spool_writer file;
    struct buffer subject; /* the run and the exemption that the file's header has */
    struct buffer line;
    char id[ID_SIZE];
    uint64_t count;
    int64_t leased_at;
    bool has_room;
};

void change_writer_clear(struct change_writer *writer);

struct spool_change {
    struct spool_entry entry; /* without `lines` and `writer` */
    const char *run;
    const char *exemption; /* or "" */
    /* Adds the JSON object that has the other fields of the receipt. It is seldom called. */
    void (*write_fields)(const struct spool_change *change, struct buffer *out);
    const char *path;
    bool is_tree;
};

/* Usually one write(2). A forked child must not add to a run that its parent has added to. */
MUST_CHECK remit_status spool_append_change(const char *home, struct change_writer *writer,
                                            const struct spool_change *change, remit_error *err);

/* Receives an array of receipts. After a failure or a crash it may receive them again. */
typedef remit_status spool_sender(json_t *receipts, void *context, remit_error *err);

/* *complete says that all that was written before the call has been sent. */
MUST_CHECK remit_status spool_ship(const char *home, spool_sender *send, void *context,
                                   bool *complete, remit_error *err);

/*
 * The same for a shipper that polls. It leaves a grant's file for a few seconds while a command is
 * changing paths, so that many share one record.
 */
MUST_CHECK remit_status spool_ship_settled(const char *home, spool_sender *send, void *context,
                                           bool *complete, remit_error *err);

/* Waits until all that was sent is stored. */
typedef remit_status spool_finisher(void *context, remit_error *err);

/* A sender that returns before it has stored a batch, so that the next is parsed meanwhile. */
struct spool_queue {
    spool_sender *send;
    spool_finisher *finish; /* called at the end of each file, even after a failure */
    void *context;
    bool lets_settle;
};

MUST_CHECK remit_status spool_ship_queued(const char *home, const struct spool_queue *queue,
                                          bool *complete, remit_error *err);

/* Might the spool hold receipts of this grant that have not been sent? */
bool spool_has_unsent(const char *home, const char *grant);

/* Tries again to remove the stray files that spool_ship could only rename. */
MUST_CHECK remit_status spool_sweep(const char *home, remit_error *err);

#endif
