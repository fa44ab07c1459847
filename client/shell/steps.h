/* Everything that a bash line may do, as actions for the decision. */
#ifndef SHELL_STEPS_H
#define SHELL_STEPS_H

#include "scope/entry.h"
#include "shell/scratch.h"

enum command_form {
    COMMAND_PROGRAM,
    COMMAND_BUILTIN, /* no file runs, but it needs a grant by its name */
    COMMAND_HARMLESS /* it needs no grant, though a deny still refuses it */
};

struct step {
    enum kind kind;          /* exec, read, write, net or env */
    const char *target;      /* an absolute path, HOST:PORT, or a variable */
    const char *const *argv; /* exec: the words that are known */
    bool open_ended;         /* exec: unknown words follow them */
    enum command_form form;
};

typedef remit_status step_visitor(const struct step *step, void *data, remit_error *err);

/*
 * Visits every step, whether or not its branch would be taken. One that depends on the working
 * directory is visited for each that the line may be in. REMIT_DENIED, by name, for what cannot be
 * known before the line runs.
 */
MUST_CHECK remit_status shell_visit_for(const struct request_context *context, const char *line,
                                        step_visitor *visit, void *data, remit_error *err);

/* The same for a shell that this process would start. */
MUST_CHECK remit_status shell_visit(const char *line, step_visitor *visit, void *data,
                                    remit_error *err);

/*
 * shell_visit_for() for a shell in a sandbox, where a redirect to the scratch space is no step. If
 * it may run anything, neither is a file that is not known yet, since `tee` could open it, and
 * `source FILE` is also the step `bash FILE`.
 */
MUST_CHECK remit_status shell_visit_confined(const struct shell_scratch *scratch,
                                             bool may_run_anything, const char *line,
                                             step_visitor *visit, void *data, remit_error *err);

#endif
