/* Putting back what a task changed. It may be killed at any point, and run again. */
#ifndef SANDBOX_UNDO_UNDO_H
#define SANDBOX_UNDO_UNDO_H

#include "sandbox/undo/history.h"

/* Selects what is at or below an absolute path. False if the task never changed anything there. */
bool undo_select(struct history *history, const char *path);

/*
 * Takes a history that is locked and loaded, but not examined. Afterwards, each selected item that
 * `needs_undo` either `is_done` or has an `obstacle`. `saved` gets the directory that holds the
 * files which were replaced or removed, unless there were none.
 */
MUST_CHECK remit_status undo_run(struct history *history, bool forces, struct buffer *saved,
                                 remit_error *err);

#endif
