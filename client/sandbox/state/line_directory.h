/*
 * The directory in the home where a sandbox's processes find each other. The tokens of one line
 * share it if they have the same caveats after the seal. It is private to this user and this boot.
 */
#ifndef SANDBOX_STATE_LINE_DIRECTORY_H
#define SANDBOX_STATE_LINE_DIRECTORY_H

#include "verify/verifier.h"

#define LINE_PREFIX "line-"

/* The lasting sandbox listens on the first, and keeps the second locked. */
#define LASTING_SOCKET "sandbox"
#define LASTING_LOCK "sandbox.lock"

/* With its process id: where a supervisor keeps its current token for the calls from inside. */
#define TOKEN_COPY_PREFIX "token-"

/*
 * Its path; it may not exist. A token that a wider one has replaced gets its token_directory,
 * since it must not see what the wider one has left.
 */
MUST_CHECK remit_status line_directory_find(const remit_token *token, char **out, remit_error *err);

/* Tells the line's holder of a renewed token, if there is one. One that permits less ends it. */
MUST_CHECK remit_status line_directory_renew(const remit_token *token, remit_error *err);

/* Marks as expired the directories whose holder has gone, and whose tokens have. */
MUST_CHECK remit_status line_directories_sweep(const char *home, remit_error *err);

#endif
