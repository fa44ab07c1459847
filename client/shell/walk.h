/* The state of the walk over a parsed line, and the functions that its files share. */
#ifndef SHELL_WALK_H
#define SHELL_WALK_H

#include "shell/steps.h"
#include "shell/syntax.h"

enum {
    DIRECTORIES_MAX = 31
};

/* The directories that the shell may be in: a bit for each of `directories`, and CWD_OTHER. */
typedef uint32_t cwd_set;
#define CWD_OTHER ((cwd_set)1 << DIRECTORIES_MAX)

/* Where the shell may be once a command has succeeded, and once it has failed. */
struct cwd_outcome {
    cwd_set succeeded;
    cwd_set failed;
};

struct walk {
    const struct request_context *context; /* its token is not used */
    const struct script *script;
    step_visitor *visit;
    void *data;
    remit_error *err;
    const struct shell_scratch *scratch; /* NULL outside a sandbox */
    bool may_run_anything;               /* see shell_visit_confined */

    char *directories[DIRECTORIES_MAX];
    size_t directory_count;
    bool has_cd;        /* there is a `cd` somewhere */
    bool has_unset;     /* there is an `unset`, after which a function may be a program again */
    bool cwd_unknown;   /* a function that changes directory has been defined */
    bool has_sourced;   /* a file that was not read may have changed directory */
    bool fs_may_differ; /* a program may have changed the file system by now */
    size_t conditional_depth; /* how many conditions and subshells enclose this point */

    cwd_set aborted_in; /* where an error may have made bash drop the rest of a line */
    size_t lines_left;

    json_t *functions; /* a set of names, as an object's keys */
    json_t *variables; /* each name's traits */
};

/* A command's words from its name on. */
struct invocation {
    const struct word *words;
    size_t count;
    bool may_be_skipped; /* a redirect could fail first */
    cwd_set cwd;
    struct cwd_outcome *outcome;
};

/* walk.c */
MUST_CHECK remit_status walk_as_program(struct walk *walk, const struct invocation *call,
                                        const char *name);

/* variables.c */
MUST_CHECK remit_status walk_variable(struct walk *walk, struct span name, unsigned traits);
MUST_CHECK remit_status walk_check_variables(struct walk *walk);

/* directories.c */
MUST_CHECK remit_status walk_start(struct walk *walk, cwd_set *cwd);
MUST_CHECK remit_status walk_cd(struct walk *walk, const struct invocation *call);
MUST_CHECK remit_status walk_refuse_per_process(struct walk *walk, const struct word *word);

/* Gives `word` its value, in `known`, if it is a plain path below the sandbox's $TMPDIR. */
MUST_CHECK remit_status walk_expand_tmpdir(struct walk *walk, const struct word **word,
                                           struct word *known);
bool walk_knows_directory(const struct walk *walk, cwd_set cwd);

/* Visits `step` for each path that `word` may mean: as its target, or as its program. */
MUST_CHECK remit_status walk_path(struct walk *walk, const struct word *word, cwd_set cwd,
                                  struct step step, const char **slot_in_argv);

/* builtins.c */
struct shell_builtin {
    const char *name;
    enum command_form form;
    remit_status (*check)(struct walk *walk, const struct invocation *call); /* may be NULL */
};

const struct shell_builtin *builtin_find(const struct word *name);
bool builtin_declares(const struct shell_builtin *builtin);

/* Drops `command`, `builtin` or `exec` and its options. *unwrapped says whether it did. */
MUST_CHECK remit_status builtin_unwrap(struct walk *walk, struct invocation *call, bool *unwrapped);

#endif
