/*
 * A harness's own tool writes after the hook has returned, so nobody records its final state. The
 * hook notes what the file should come to hold. Whoever opens the journal next and finds exactly
 * that records the final state in its place. Anything else may be the user's work.
 */
#ifndef SANDBOX_UNDO_EXPECTED_H
#define SANDBOX_UNDO_EXPECTED_H

#include "sandbox/undo/store.h"

void expected_add(const struct store *store, uint32_t session, const char *path,
                  struct span content);

/* A file that is as it was stays expected, unless it is at or below `given_up`, which may be NULL.
 */
void expected_settle(const struct store *store, const char *given_up);

#endif
