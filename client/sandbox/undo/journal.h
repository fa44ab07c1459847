/* The supervisor's side of undo: it notes each path that a task changes, and keeps what was there.
 */
#ifndef SANDBOX_UNDO_JOURNAL_H
#define SANDBOX_UNDO_JOURNAL_H

#include "sandbox/state/change.h"

/* One thread at a time may use it. */
struct journal;

/*
 * Before the command starts. Until journal_close it holds a lock, on a descriptor, that keeps undo
 * from running. `notify` shows the user a line, and may be NULL.
 */
MUST_CHECK remit_status journal_open(const remit_token *token, bool keeps_content,
                                     void (*notify)(const char *message), struct journal **out,
                                     remit_error *err);

/* Opens or makes a file that all of the account's tasks share. `name` starts with a dot. */
MUST_CHECK remit_status journal_open_common(struct journal *journal, const char *name, int *out,
                                            remit_error *err);

/* Before each permitted change, which may still fail. A failure here refuses the change. */
MUST_CHECK remit_status journal_before_change(struct journal *journal, const struct change *change,
                                              remit_error *err);

/* After such a change has failed, so that its file is left with no link more. It keeps errno. */
void journal_after_failure(struct journal *journal);

/*
 * Before a harness's own tool writes or removes the resolved `path`. `result` is what the file
 * should then hold, or NULL. The journal is for no other use afterwards.
 */
MUST_CHECK remit_status journal_before_tool(struct journal *journal, const char *path,
                                            const struct buffer *result, remit_error *err);

/* Notes that a sandbox of the token's task may change files without telling the journal. */
MUST_CHECK remit_status journal_note_unobserved(const remit_token *token, remit_error *err);

/* Was nothing at `path` when the task first changed it, in this sandbox or an earlier one? */
bool journal_task_made(struct journal *journal, const char *path);

/* Was something there then? True also if that cannot be told, and false for an unchanged path. */
bool journal_task_found(struct journal *journal, const char *path);

/* Was it a directory then, or is it one now that the task has not changed? */
bool journal_task_found_directory(struct journal *journal, const char *path);

/* Before `path` goes or changes: while it was there, git might have run or obeyed `named`. */
MUST_CHECK remit_status journal_note_named(struct journal *journal, const char *path,
                                           const char *named, remit_error *err);

/* Before a link arrives where such a directory was, or on the way from there. */
MUST_CHECK remit_status journal_note_replacing_link(struct journal *journal, const char *path,
                                                    remit_error *err);

/* Adds the paths of those links, each ending in a NUL. */
void journal_replacing_links(struct journal *journal, struct buffer *out);

/* Adds what a regular file of up to 1 MB held before the task. False if unchanged, or not kept. */
MUST_CHECK bool journal_read_original(struct journal *journal, const char *path,
                                      struct buffer *out);

/* The changes that follow are those of the command with this id in its receipts. */
void journal_select_run(struct journal *journal, const char *run);

/* Once that command's processes are gone: what happens to its files later is not its work. */
void journal_end_run(struct journal *journal);

/* Once the sandbox's processes are gone: records the state that they left. It takes NULL. */
void journal_close(struct journal *journal);

#endif
