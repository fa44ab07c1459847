/* What `remit changes` and `remit undo` share: finding a task's journal, and words for it. */
#ifndef CLI_REMIT_TASK_HISTORY_H
#define CLI_REMIT_TASK_HISTORY_H

#include "program/options.h"
#include "sandbox/undo/history.h"

extern const struct flag task_history_flags[];

/* Finds the journal that those flags name. It is not loaded yet. */
MUST_CHECK remit_status task_history_find(const struct options *options, struct history *out,
                                          remit_error *err);

/* Warns of each reason why the journal may lack changes. False if there is none. */
bool task_history_warn_of_gaps(const struct history *history);

/* A line for each ref that is no longer where it was: as a result, or else as a note. */
MUST_CHECK remit_status task_history_note_refs(const struct history *history, bool is_result,
                                               remit_error *err);

/* {"path", "change", "kept"}, or NULL if memory ran out. */
json_t *item_to_json(const struct item *item);

/* "added", "modified" or "removed". */
const char *item_change_name(const struct item *item);

/* runs_later.c: might something outside the sandbox run or obey this file without being asked? */
bool item_runs_later(const struct item *item);

/* changes_diff.c: prints a unified diff, escaped. */
MUST_CHECK remit_status item_print_diff(const struct history *history, const struct item *item,
                                        remit_error *err);

#endif
