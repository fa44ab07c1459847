/* What `remit task` and the hook know of each other. */
#ifndef ADAPTERS_HOOK_SESSION_H
#define ADAPTERS_HOOK_SESSION_H

#include "base/error.h"

/* The event's name in every harness. */
#define SESSION_START "SessionStart"

/* A task makes an empty file, named as its token's with this added. The hook writes to it. */
#define HANDSHAKE_SUFFIX ".heard"

/*
 * Set by a task whose start hook gives Claude Code's shell the function that follows a `cd`.
 * Spelled out in each line, that would be more than its rules can judge.
 */
#define SHELL_FUNCTION_VARIABLE "REMIT_SHELL_FUNCTION"

/* At a session's start: defines that function, if the task asked for it. */
MUST_CHECK remit_status session_define_function(const char *remit, remit_error *err);

/* Sets the variables by which the hook finds the token. False if memory ran out. */
MUST_CHECK bool session_set_variables(const char *home, const char *token_file);

/* Tells the task that started the harness, if one did, that the hook runs. */
void handshake_make(void);
bool handshake_is_made(const char *path);

#endif
