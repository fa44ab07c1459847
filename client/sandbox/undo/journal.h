/* The supervisor's side of undo: it notes each path that a task changes, and keeps what was there.
 */
#ifndef SANDBOX_UNDO_JOURNAL_H
#define SANDBOX_UNDO_JOURNAL_H

#include "sandbox/state/change.h"

/* One thread at a time may use it. */
struct journal;

/* It touches no file before the first change. `notify` shows the user a line. */
MUST_CHECK remit_status journal_open(const remit_token *token, bool keeps_content,
                                     void (*notify)(const char *message), struct journal **out,
                                     remit_error *err);

/* Before each permitted change, which may still fail. A failure here refuses the change. */
MUST_CHECK remit_status journal_before_change(struct journal *journal, const struct change *change,
                                              remit_error *err);

/* Was nothing at `path` when the task first changed it, in this sandbox or an earlier one? */
bool journal_task_made(struct journal *journal, const char *path);

/* Once the sandbox's processes are gone: records the state that they left. It takes NULL. */
void journal_close(struct journal *journal);

#endif
