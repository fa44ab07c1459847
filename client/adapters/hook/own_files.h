/* The files that a harness keeps for one session: saved outputs, plans and a scratchpad. */
#ifndef ADAPTERS_HOOK_OWN_FILES_H
#define ADAPTERS_HOOK_OWN_FILES_H

#include "adapters/hook/hook.h"

/* Is this access to one of this session's own files, which need no grant? A deny still holds. */
bool own_file_permits(const struct hook_call *call, enum kind kind, const char *path);

/* Adds Claude Code's directory for the session's temporary files. False for any other call. */
bool own_scratchpad(const struct hook_call *call, struct buffer *out);

#endif
