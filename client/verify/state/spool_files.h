/* What the spool's writer and its shipper share. */
#ifndef VERIFY_STATE_SPOOL_FILES_H
#define VERIFY_STATE_SPOOL_FILES_H

#include "verify/state/spool.h"

#define SPOOL_LINES "lines" /* the file in a grant's directory */

/* For a lock or a rename that the other side is in the middle of. */
enum {
    SPOOL_ATTEMPTS_MAX = 200,
    SPOOL_RETRY_MICROSECONDS = 500
};

/*
 * A receipt is a line of JSON. Changes have shorter lines, in which each number is 16 hex digits:
 *
 *     =WRITER{...}                   the fields that this writer's changes share
 *     +WRITER COUNT TIME FLAG "PATH" a change, without the spaces; its id is WRITER and COUNT
 *     !...                           the same, if an earlier file may have ended with it
 *     .sealed                        added by the shipper, which ignores the changes after it
 *
 * A writer that has seen the file under its name may append to it for SPOOL_LEASE_MS without
 * looking again, because the shipper waits for longer between taking the file and sealing it.
 */
enum {
    SPOOL_HEADER = '=',
    SPOOL_CHANGE = '+',
    SPOOL_REPEAT = '!',
    SPOOL_SEAL = '.',
    SPOOL_TREE = 't',
    SPOOL_NUMBER_DIGITS = 16,
    SPOOL_LEASE_MS = 4
};
#define SPOOL_SEAL_TEXT "sealed"

/* Is the writer's open file that of the entry's token? */
bool spool_writer_serves(const struct spool_writer *writer, const struct spool_entry *entry);

/* Does its path still name its open file? Then the shipper has not taken that. */
bool spool_writer_is_current(const struct spool_writer *writer, uint64_t *size);

/*
 * A real receipt has no nested or floating-point fields. The service would drop them, but they
 * could make a batch too deep or too long, and it would then be refused every time.
 */
void spool_drop_invalid_fields(json_t *receipt);

/* Opens the spool's directory, and creates it if need be. -1 on failure. */
int spool_open_directory(const char *home);

#endif
