/* Judging a bash line: each of its steps goes to the one decision. */
#ifndef SHELL_LINE_H
#define SHELL_LINE_H

#include "verify/decision.h"

/* Receives each program that the line may start, where it exists already. */
typedef remit_status program_visitor(const struct place *program, void *context, remit_error *err);

/* What the entry "*" of `exec` stands for. */
extern const struct action line_any_command;

/* May the token run anything? Then in a sandbox any line is as good as `bash -c LINE`. */
bool line_is_free(const remit_token *token);

/* `visit` may be NULL. */
MUST_CHECK remit_status decide_line(const remit_token *token, const char *line,
                                    program_visitor *visit, void *context, remit_error *err);

#endif
