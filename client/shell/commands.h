/* The simple commands of a bash line as they were written, for whoever matches rules against text.
 */
#ifndef SHELL_COMMANDS_H
#define SHELL_COMMANDS_H

#include "base/document.h"

/*
 * An array of {"assignments":[WORD], "words":[WORD], "reads":[WORD], "writes":[WORD], "is_plain"},
 * with one for every command at any depth. A word that is computed stands as it was written. A
 * command is plain if it has no such word and no redirect.
 */
MUST_CHECK remit_status shell_list_commands(const char *line, json_t **out, remit_error *err);

#endif
